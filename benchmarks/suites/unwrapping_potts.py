"""The Potts unwrapper on the scene that the thesis uses."""

import argparse

import numpy as np
import scenes
import scores
from harness import find_data_files, register_suite
from measurements import Measurement, Rows

import napari_sna as sna

# The options, and the percentage of cycle errors that the thesis reports for them.
SETTINGS = {
    '`cost="coherence"`': ({}, "12"),
    "with `phase_weight=0.08`": ({"phase_weight": 0.08}, "24"),
    '`cost="residual"`, `beta` from 0.5 to 1.05': (
        {"cost": "residual", "beta": np.linspace(0.5, 1.05, 12)},
        "14",
    ),
    '`cost="residual"`, `beta=0.2`': ({"cost": "residual"}, ""),
}


@register_suite
def benchmark_unwrap_potts(args: argparse.Namespace) -> Rows:
    """method="potts" on Long's Peak, with ten phase offsets that shift the fringe boundaries."""
    scene = scenes.read_ghiglia_pritt(
        find_data_files(args, "phase/ghiglia_pritt/longs.*.corr")[0].with_suffix("")
    )
    for name, (options, thesis_error) in SETTINGS.items():
        errors = []
        for offset in np.arange(10) * np.pi / 5:
            arrays = (scene.igram * np.exp(1j * offset), scene.coherence, scene.nlooks)
            phase, _ = sna.unwrap(*arrays, mask=scene.mask, method="potts", **options)
            errors.append(
                scores.compute_cycle_error_percent(
                    phase, scene.true_phase + offset, scene.score_mask
                )
            )
        error_range = f"{min(errors):.1f} to {max(errors):.1f}"
        mean = Measurement(np.mean(errors), "{:.1f}")
        yield {"Setting": name, "Mean": mean, "Range": error_range, "Thesis": thesis_error}
