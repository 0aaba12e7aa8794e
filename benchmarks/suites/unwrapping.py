"""Phase unwrapping compared with scikit-image, whirlwind and SNAPHU."""

import argparse
import hashlib
import json
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import peers
import scenes
import scores
from harness import (
    find_data_files,
    iter_phase_scenes,
    load_dem,
    measure_peak_bytes,
    register_suite,
    time_call,
)
from measurements import Measurement, Rows, make_duration, make_ratio
from skimage import io, transform

import napari_sna as sna

N_SEEDS = 6
MAX_PEER_ERROR_PERCENT = 3  # caps the target on scenes where every peer fails


def compute_peer_errors(scene: scenes.Scene) -> dict[str, float]:
    """Return each peer's cycle error percent, cached in a temporary file since SNAPHU is slow."""
    digest = hashlib.sha1(scene.igram.tobytes()).hexdigest()
    cache = Path(tempfile.gettempdir(), f"sna-peer-errors-{digest}.json")
    if not cache.exists():
        results = (run(scene) for run in peers.UNWRAPPERS.values())
        errors = [
            scores.compute_cycle_error_percent(phase, scene.true_phase, scene.score_mask)
            for phase in results
        ]
        cache.write_text(json.dumps(errors))
    return dict(zip(peers.UNWRAPPERS, json.loads(cache.read_text()), strict=True))


def count_component_errors(
    phase: np.ndarray, components: np.ndarray, scene: scenes.Scene
) -> tuple[float, int, int]:
    """Count the errors and scored pixels in the 20 largest components, and all scored pixels."""
    labels, sizes = np.unique(components[scene.score_mask & (components > 0)], return_counts=True)
    largest = [
        scene.score_mask & (components == label) for label in labels[np.argsort(sizes)[-20:]]
    ]
    n_errors = sum(
        scores.compute_cycle_error_percent(phase, scene.true_phase, mask) / 100 * mask.sum()
        for mask in largest
    )
    return n_errors, sum(mask.sum() for mask in largest), scene.score_mask.sum()


@register_suite
def benchmark_unwrap(args: argparse.Namespace) -> Rows:
    """Default settings on six seeds of every scene, against the best peer for each."""
    scene_errors, component_counts = defaultdict(list), []
    for seed in range(N_SEEDS * args.seed, N_SEEDS * (args.seed + 1)):
        for scene in iter_phase_scenes(args, seed):
            phase, labels = sna.unwrap(scene.igram, scene.coherence, scene.nlooks, mask=scene.mask)
            residual = np.angle(scene.igram * np.exp(-1j * phase))[scene.score_mask]
            assert np.abs(residual).max() < 1e-2, f"{scene.name}: not congruent with the input"
            error = scores.compute_cycle_error_percent(phase, scene.true_phase, scene.score_mask)
            errors_of_peers = compute_peer_errors(scene).values()
            scene_errors[scene.name].append([error, min(errors_of_peers), *errors_of_peers])
            component_counts.append(count_component_errors(phase, labels, scene))
    errors = {name: np.array(rows) for name, rows in scene_errors.items()}
    best_peer_errors = np.minimum(
        [table[:, 1] for table in errors.values()], MAX_PEER_ERROR_PERCENT
    )
    errors["Mean"] = np.mean(list(errors.values()), axis=0)
    targets = [*best_peer_errors + 0.05, best_peer_errors.mean(0) / 2]
    for (name, table), maximum in zip(errors.items(), targets, strict=True):
        columns = ("napari-sna", "Best peer", *peers.UNWRAPPERS)
        means = (Measurement(mean, "{:.2f}") for mean in table.mean(axis=0))
        yield {
            "Scene": name,
            **dict(zip(columns, means, strict=True)),
            "Seeds on target": Measurement(np.sum(table[:, 0] <= maximum), minimum=N_SEEDS),
        }
    n_errors, n_covered, n_scored = np.sum(component_counts, axis=0)
    yield {
        "Pixels in the 20 largest components": Measurement(
            n_covered / n_scored, "{:.0%}", minimum=0.9
        ),
        "Cycle errors within them": Measurement(n_errors / n_covered, "{:.2%}", maximum=0.002),
    }


def compute_all_outputs(scene: scenes.Scene) -> np.ndarray:
    result = sna.unwrap(scene.igram, scene.coherence, scene.nlooks)
    phase, _, _ = map(np.asarray, (result.phase, result.components, result.confidence))
    return phase


@register_suite
def benchmark_unwrap_speed(args: argparse.Namespace) -> Rows:
    """Time and accuracy compared with whirlwind, the fastest accurate peer."""
    for side in (1024, 4096):
        scene = scenes.simulate_deformation(args.seed, side)
        phase, seconds = time_call(partial(compute_all_outputs, scene))
        peer_phase, peer_seconds = time_call(partial(peers.run_whirlwind, scene))
        error, peer_error = (
            scores.compute_cycle_error_percent(result, scene.true_phase, scene.score_mask)
            for result in (phase, peer_phase)
        )
        yield {
            "Frame": f"{side}²",
            "Time": make_duration(seconds),
            "Speedup": make_ratio(peer_seconds / seconds, minimum=10),
            "Cycle errors": Measurement(error, "{:.3f}%", maximum=peer_error + 0.01),
            "Peer cycle errors": Measurement(peer_error, "{:.3f}%"),
        }
    bytes_per_pixel = (
        measure_peak_bytes("unwrap", scene.igram, scene.coherence, scene.nlooks) / side**2
    )
    yield {"Frame": f"{side}²", "Peak bytes per pixel": Measurement(bytes_per_pixel, maximum=40)}


@register_suite
def benchmark_unwrap_worst(args: argparse.Namespace) -> Rows:
    """Time per pixel on pure noise and with a real island mask, relative to a typical frame."""

    def time_per_pixel(scene: scenes.Scene, mask: np.ndarray | None = None) -> float:
        call = partial(sna.unwrap, scene.igram, scene.coherence, scene.nlooks, mask=mask)
        return time_call(call)[1] / scene.igram.size

    island_mask = io.imread(find_data_files(args, "phase/island_mask/*.png")[0]) > 0
    rng = np.random.default_rng(args.seed)
    for side in (1024, 2048):
        frame = scenes.simulate_deformation(args.seed, side)
        noise = scenes.simulate_interferogram(
            rng, "noise", frame.true_phase, 0 * frame.true_phase, frame.nlooks
        )
        mask = transform.resize(island_mask, (side, side), order=0)
        baseline = time_per_pixel(frame)
        yield {
            "Frame": f"{side}²",
            "Relative time, pure noise": make_ratio(time_per_pixel(noise) / baseline, maximum=3),
            "Relative time, island mask": make_ratio(
                time_per_pixel(frame, mask) / baseline, maximum=3
            ),
        }


@register_suite
def benchmark_unwrap_layover(args: argparse.Namespace) -> Rows:
    """Mountains with layover, and the simulated scenes with and without coherence and looks."""
    height = load_dem(args, args.seed)
    for scene in (
        scenes.simulate_layover(height, args.seed),
        *scenes.simulate_scenes(height, args.seed),
    ):
        error, phase_only_error = (
            scores.compute_cycle_error_percent(
                sna.unwrap(scene.igram, *arguments, mask=scene.mask).phase,
                scene.true_phase,
                scene.score_mask,
            )
            for arguments in ((scene.coherence, scene.nlooks), ())
        )
        errors = {"napari-sna": error, "From the phase alone": phase_only_error}
        errors["Best peer"] = min(compute_peer_errors(scene).values())
        yield {
            "Scene": scene.name,
            **{name: Measurement(e, "{:.2f}") for name, e in errors.items()},
        }
