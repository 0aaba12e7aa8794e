"""Color: the speed of distances, maps and k-means, and the accuracy of models and classes."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import color_formulas
import numpy as np
import scenes
import scores
from harness import find_data_files, iter_labeled_photos, make_mosaic, register_suite, time_call
from measurements import Measurement, Row, Rows, make_duration, make_ratio
from skimage import io, measure, segmentation

import napari_sna as sna
from napari_sna.color.distances import KINDS
from napari_sna.segmentation.models import MODELS


def time_distance_map(
    image: np.ndarray, kind: str, reference: np.ndarray | None
) -> tuple[float, float]:
    """Return the time of `distance_map`, and its speedup over NumPy."""
    options = {"reference": reference, "noise": color_formulas.NOISE, "data_range": 255}
    peer = (
        color_formulas.compute_neighbor_distances
        if reference is None
        else color_formulas.compute_reference_distances
    )
    result, seconds = time_call(partial(sna.distance_map, image, kind, **options), 10)
    peer_result, peer_seconds = time_call(partial(peer, image, color_formulas.FORMULAS[kind]))
    np.testing.assert_allclose(result, peer_result, rtol=1e-2, atol=1e-5 * peer_result.max())
    return seconds, peer_seconds / seconds


@register_suite
def benchmark_distance_maps(args: argparse.Namespace) -> Rows:
    """Each distance map compared with the same formula in single-precision NumPy."""
    image = np.maximum(make_mosaic(args, 1024), 1)  # The printed formulas are undefined at black.
    for kind in color_formulas.FORMULAS:
        row: Row = {"Distance": f"`{kind}`"}
        for name, reference in (("neighbors", None), ("a color", color_formulas.REFERENCE)):
            seconds, speedup = time_distance_map(image, kind, reference)
            row |= {
                f"To {name}": make_duration(seconds),
                f"Speedup, {name}": make_ratio(speedup, minimum=5),
            }
        yield row


@register_suite
def benchmark_distance_speed(args: argparse.Namespace) -> Rows:
    """The time of `segment` under its slowest distance, relative to sqeuclidean."""
    image = make_mosaic(args, 512)
    for model in MODELS[1:]:
        run = partial(sna.segment, image, model=model)
        baseline_seconds = time_call(partial(run, distance="sqeuclidean"), 5)[1]
        max_seconds = max(
            time_call(partial(run, distance=kind, ignore_highlights=highlights))[1]
            for kind in KINDS[1:]
            for highlights in (False, True)[: 1 + (kind != "lab")]
        )
        yield {
            "`model`": f"`{model}`",
            "With `sqeuclidean`": make_duration(baseline_seconds),
            "Slowest distance, relative": make_ratio(max_seconds / baseline_seconds, maximum=2),
        }


@register_suite
def benchmark_kmeans(args: argparse.Namespace) -> Rows:
    """k-means compared with scikit-learn's at its defaults, over three seeds."""
    from sklearn.cluster import KMeans

    for side, n_classes in ((512, 4), (512, 8), (512, 16), (1024, 8)):
        image = make_mosaic(args, side)
        rows = image.reshape(-1, 3).astype(np.float32)
        runs = []
        for seed in range(3):
            result, seconds = time_call(partial(sna.cluster, image, n_classes, seed=seed), 2)
            peer_result, peer_seconds = time_call(
                partial(KMeans(n_classes, random_state=seed).fit, rows), 1
            )
            fitted = (
                result.prototypes[result.labels.ravel() - 1],
                peer_result.cluster_centers_[peer_result.labels_],
            )
            inertias = (np.square(rows - centers, dtype=float).sum() for centers in fitted)
            runs.append((seconds, peer_seconds, *inertias))
        seconds, peer_seconds, inertia, peer_inertia = np.mean(runs, axis=0)
        yield {
            "Input": f"{side}², {n_classes} classes",
            "Time": make_duration(seconds),
            "Speedup": make_ratio(peer_seconds / seconds, minimum=2),
            "Inertia relative to peer": Measurement(inertia / peer_inertia, "{:.4f}", maximum=1),
        }


def compute_covering(cases: list[tuple[np.ndarray, np.ndarray]], get_labels: Callable) -> float:
    image_scores = [scores.score_regions(get_labels(image), [truth]) for image, truth in cases]
    return scores.pool_scores(image_scores)[0]


def segment_materials(image: np.ndarray) -> np.ndarray:
    return sna.segment(image, distance="same-class", ignore_highlights=True).labels


def render_glossy_cases(seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return [scenes.render_glossy_balls(100 * seed + i) for i in range(8)]


@register_suite
def benchmark_glossy(args: argparse.Namespace) -> Rows:
    """Materials under shading and highlights, compared with Felzenszwalb tuned on these scenes."""

    def make_row(name: str, score: float, minimum: float | None = None) -> Row:
        return {"Method": name, "Covering": Measurement(score, "{:.3f}", minimum)}

    cases = render_glossy_cases(args.seed)
    peer_covering = max(
        compute_covering(cases, partial(segmentation.felzenszwalb, scale=scale, min_size=size))
        for scale in (100, 300, 1000, 3000)
        for size in (200, 1000)
    )
    yield make_row(
        "`segment`, `same-class`",
        compute_covering(cases, segment_materials),
        max(0.95, (1 + peer_covering) / 2),
    )
    classes = partial(sna.cluster, n_classes=8, ignore_highlights=True)
    for name, method in {
        "`cluster`, `mrf`": partial(classes, method="mrf"),
        "`cluster`, `principal-components`": partial(classes, method="principal-components"),
        "`grow_regions`": partial(sna.grow_regions, ignore_highlights=True),
        "`cluster`, `kmeans`, highlights not ignored": partial(classes, ignore_highlights=False),
    }.items():
        yield make_row(
            name, compute_covering(cases, lambda image, method=method: method(image).labels)
        )
    yield make_row("scikit-image's Felzenszwalb, best of eight settings", peer_covering)


@register_suite
def benchmark_glossy_seeds(args: argparse.Namespace) -> Rows:
    """`segment` on the `glossy` scenes for 40 seeds, and the ground truth's components."""
    segment_coverings, component_coverings = [], []
    for seed in range(40 * args.seed, 40 * (args.seed + 1)):
        cases = render_glossy_cases(seed)
        segment_coverings.append(compute_covering(cases, segment_materials))
        component_coverings.append(
            compute_covering([(t, t) for _, t in cases], partial(measure.label, connectivity=1))
        )
    for name, coverings, minimum in (
        ("`segment`", segment_coverings, 40),
        ("Ground-truth components", component_coverings, None),
    ):
        yield {
            "Over 40 seeds": name,
            "Mean covering": Measurement(np.mean(coverings), "{:.3f}"),
            "Lowest": Measurement(min(coverings), "{:.3f}"),
            "Seeds that reach 0.95": Measurement(
                np.sum(np.array(coverings) >= 0.95), minimum=minimum
            ),
        }


@register_suite
def benchmark_specular(args: argparse.Namespace) -> Rows:
    """The agreement between segmentations of a real scene with and without its highlights."""
    methods: dict[str, dict[str, Any]] = {
        "same-class, ignoring highlights": {"distance": "same-class", "ignore_highlights": True},
        "same-class": {"distance": "same-class"},
        "lab": {"distance": "lab"},
    }
    for name, options in methods.items():
        rows, counts = [], []
        for path in find_data_files(args, "images/specular/shen/*_gt.bmp"):
            pair = (path.with_stem(path.stem.removesuffix("_gt")), path)
            glossy_labels, matte_labels = (
                sna.segment(io.imread(file), **options).labels for file in pair
            )
            rows.append(scores.score_regions(glossy_labels, [matte_labels]))
            counts.append((glossy_labels.max(), matte_labels.max()))
        regions = "{:.0f} and {:.0f}".format(*np.mean(counts, axis=0))
        yield {
            "`distance`": name,
            **scores.make_score_columns(rows),
            "Regions with and without": regions,
        }


@register_suite
def benchmark_models(args: argparse.Namespace) -> Rows:
    """Each model under lab with its automatic beta, on every fourth BSDS500 photograph."""
    photos = list(iter_labeled_photos(args))[::4]
    for model in ("edge", "mean", "mixed", "histogram", "pooled"):
        run = partial(sna.segment, model=model, distance="lab", min_size=50)
        rows = [scores.score_regions(run(image).labels, truths) for image, truths in photos]
        yield {"`model`": f"`{model}`", **scores.make_score_columns(rows)}
