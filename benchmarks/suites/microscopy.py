"""The default segmentation of micrographs and hyperspectral images, against baselines."""

import argparse

import micrographs
from harness import register_suite
from measurements import Measurement, Rows

import napari_sna as sna


@register_suite
def benchmark_microscopy(args: argparse.Namespace) -> Rows:
    """Variation of information at the default level and the best cut, against each baseline."""
    for micrograph in micrographs.iter_cases(args):
        hierarchy = sna.segment(micrograph.image, **micrograph.options)
        default_vi = micrograph.compute_vi(hierarchy.labels)
        counts = micrographs.choose_region_counts(hierarchy.n_regions[0])
        best_cut_vi = min(
            default_vi, *(micrograph.compute_vi(hierarchy.cut(n_regions=n)) for n in counts)
        )
        baseline_vi = min(map(micrograph.compute_vi, micrograph.baseline(micrograph)))
        yield {
            "Input": micrograph.name,
            "Baseline": micrographs.BASELINE_NAMES[micrograph.baseline],
            "Baseline VI": Measurement(baseline_vi, "{:.3f}"),
            "Best cut": Measurement(best_cut_vi, "{:.3f}", maximum=baseline_vi),
            "Default level": Measurement(default_vi, "{:.3f}", maximum=1.2 * best_cut_vi),
        }
