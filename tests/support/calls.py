"""Valid calls of the public functions, and a recorder of the `_core` calls that they make."""

import dataclasses
import inspect
from collections import defaultdict
from functools import cache, partial
from types import WrapperDescriptorType
from unittest import mock

import dask
import numpy as np
from support.phases import make_smooth_phase, simulate_speckle

import napari_sna as sna
from napari_sna import _core
from napari_sna.rendering import glossy_objects

CORE_FUNCTIONS = {name: value for name, value in vars(_core).items() if inspect.isbuiltin(value)}
# The classes that bind a constructor. Result structs and enums have a built-in `__init__`.
OPTION_STRUCTS = {
    name: value
    for name, value in vars(_core).items()
    if inspect.isclass(value) and not isinstance(value.__init__, WrapperDescriptorType)
}


@cache
def make_public_calls(side):
    """Return partial functions with only keyword arguments, on about `side`**2 pixels."""
    rng = np.random.default_rng(0)
    shape = (side, side + 5)
    image = glossy_objects(shape).image
    volume = rng.random((5, side // 2, side // 2), np.float32)
    mask, probabilities = rng.random(shape) > 0.05, rng.random(shape, np.float32)
    mask[:, side // 2 : side // 2 + 3] = False  # A gap to bridge.
    mask[:3, :3] = mask[-3:, -3:] = True
    painted = np.zeros(shape, np.uint8)
    painted[0, 0], painted[0, 1], painted[-1, -1] = 1, 2, 3
    points = np.argwhere(painted)
    superpixels = np.add.outer(np.arange(shape[0]) // 3 * side, np.arange(shape[1]) // 3)
    truth = make_smooth_phase(shape)
    igram, corr = simulate_speckle(truth, coherence=0.7)
    edges = rng.integers(side**2 // 4, size=(side**2, 2))
    costs = rng.normal(size=len(edges))
    hierarchy, unwrapped = sna.segment(image), sna.unwrap(igram, corr, mask=mask)

    segment = partial(sna.segment, image=image, mask=mask)
    unwrap = partial(sna.unwrap, igram=igram, corr=corr, mask=mask, weights=probabilities)
    illumination = {"noise": [2.0, 3.0, 4.0], "white": [1.0, 0.9, 0.8], "ignore_highlights": True}
    block_size = 2 * side // 3
    return {
        "segment": segment,
        "segment volume": partial(sna.segment, image=volume, spacing=(2, 1, 1), connectivity=3),
        "segment superpixels": partial(segment, regions=superpixels, boundaries=probabilities),
        "segment edge": partial(
            segment, model="edge", boundaries=probabilities, beta_map=probabilities
        ),
        "segment mean": partial(segment, model="mean", distance="same-class", **illumination),
        "segment mixed": partial(segment, model="mixed", sampler="hcf", regions=superpixels),
        "segment histogram": partial(segment, model="histogram", sampler="icm"),
        "segment pooled": partial(segment, model="pooled", distance="lab"),
        "segment anneal": partial(
            segment, sampler="anneal", beta=[50.0, 900.0], temperature=[90.0, 0.0], n_labels=4
        ),
        "segment frames": partial(sna.segment, image=volume[:, :2], frame_axis=1),
        "segment blocks": partial(segment, block_size=block_size),
        "segment edge blocks": partial(segment, model="edge", block_size=block_size),
        "correct": partial(
            sna.correct, result=hierarchy, image=image, strokes=painted, together=[[(2, 2), (9, 9)]]
        ),
        "correct labels": partial(sna.correct, result=hierarchy, image=image, labels=superpixels),
        "measure_objects": partial(
            sna.measure_objects, labels=superpixels, image=image, spacing=(2.0, 1.0), units="µm"
        ),
        "measure_objects volume": partial(
            sna.measure_objects, labels=(3 * volume).astype(np.uint8), image=volume
        ),
        "multicut": partial(sna.multicut, edges=edges, costs=costs),
        "multicut thorough": partial(
            sna.multicut, edges=edges[:side] % side, costs=costs[:side], effort="thorough"
        ),
        "multicut lifted": partial(
            sna.multicut,
            edges=edges,
            costs=costs,
            lifted_edges=np.r_[edges[:2], edges[:side] // 2 + [0, 1]],
            lifted_costs=np.r_[np.inf, -np.inf, costs[:side]],
            lower_bound=True,
        ),
        "multicut matrix": partial(sna.multicut, edges=np.triu(rng.normal(size=(14, 14)))),
        "make_lifted_edges": partial(
            sna.make_lifted_edges, edges=edges, node_labels=np.arange(side**2 // 4) % 3
        ),
        "build_region_graph": partial(
            sna.build_region_graph, labels=superpixels, boundaries=probabilities
        ),
        "segment_affinities": partial(
            sna.segment_affinities,
            affinities=np.stack([probabilities, probabilities[::-1], probabilities[:, ::-1]]),
            offsets=[(0, 1), (-1, 0), (2, -3)],
            mask=mask,
            seeds=painted,
        ),
        "distance": partial(sna.distance, a=image, b=image[::-1], kind="angle"),
        "distance_map": partial(sna.distance_map, image=image, mask=mask, **illumination),
        "distance_map lab": partial(sna.distance_map, image=image, kind="lab", reference=(9, 9, 0)),
        "cluster": partial(sna.cluster, image=image, n_classes=3, mask=mask),
        "cluster principal": partial(
            sna.cluster, image=image, method="principal-components", painted=painted
        ),
        "cluster mrf": partial(sna.cluster, image=image, method="mrf", points=points, sweeps=3),
        "grow_regions": partial(sna.grow_regions, image=image, mask=mask),
        "grow_regions seeded": partial(sna.grow_regions, image=image, painted=painted),
        "unwrap": unwrap,
        "unwrap volume": partial(sna.unwrap, igram=3 * volume),
        "unwrap potts": partial(unwrap, method="potts"),
        "unwrap residual": partial(sna.unwrap, igram=igram, method="potts", cost="residual"),
        "unwrap blocks": partial(unwrap, block_size=block_size),
        "residues": partial(sna.residues, igram=igram, mask=mask),
        "height": partial(
            sna.height,
            phase=unwrapped,
            height_of_ambiguity=50.0,
            reference=8 * truth,
            fill_holes=True,
        ),
        "height geometry": partial(
            sna.height,
            phase=unwrapped.phase,
            components=unwrapped.components,
            tie_points=[(1, 1, 100.0)],
            wavelength=0.056,
            baseline=100.0,
            slant_range=8e5,
            incidence=30.0,
            range_spacing=5.0,
            flat_earth=True,
        ),
        "segment_objects": partial(
            sna.segment_objects, image=image, diameter=side / 2, mask=mask, seeds=painted
        ),
        "displacement": partial(
            sna.displacement, phase=unwrapped, wavelength=0.056, incidence=30.0
        ),
    }


def make_method_calls(hierarchy, classes):
    """Return partial functions for the methods of a `Hierarchy` and a `Classes`."""
    return {
        "labels": partial(hierarchy.__getitem__, level=hierarchy.level),
        "cut": partial(hierarchy.cut, n_regions=3),
        "children": partial(hierarchy.children, pixel=(1, 1)),
        "relabel": partial(hierarchy.relabel, mapping={1: 2**20}, n_reserved=5),
        "level_at": partial(hierarchy.level_at, height=1.0),
        "table": partial(hierarchy.table),
        "mean_image": partial(hierarchy.mean_image, level=0),
        "saliency": partial(hierarchy.saliency),
        "class table": partial(classes.table),
        "prototype_image": partial(classes.prototype_image),
    }


class CoreCall(partial):
    """A call of a `_core` function or constructor, whose option structs are `CoreCall`s too.

    A bound option struct is opaque, so only its constructor's arguments can be perturbed.
    """

    def __call__(self):
        def construct_if_struct(value):
            return value() if isinstance(value, CoreCall) else value

        keywords = {name: construct_if_struct(value) for name, value in self.keywords.items()}
        return self.func(*map(construct_if_struct, self.args), **keywords)


def record_core_calls(call):
    """Run `call`, and return a `CoreCall` for each `_core` function that it calls.

    It is the first of that function's calls with the most arguments.
    """
    calls, constructors = defaultdict(list), {}

    def record_call(function, args, keywords):
        def record_argument(value):
            is_struct = type(value) in OPTION_STRUCTS.values()
            return constructors[value] if is_struct else copy_if_array(value)

        keywords = {name: record_argument(value) for name, value in keywords.items()}
        if "progress" in keywords:
            keywords["progress"] = None  # The callback is valid only during the original call.
        return CoreCall(function, *map(record_argument, args), **keywords)

    def call_function(function, /, *args, **keywords):
        calls[function].append(record_call(function, args, keywords))
        return function(*args, **keywords)

    def call_constructor(struct, /, *args, **keywords):
        options = struct(*args, **keywords)
        constructors[options] = record_call(struct, args, keywords)
        return options

    spies = {name: partial(call_function, value) for name, value in CORE_FUNCTIONS.items()}
    spies |= {name: partial(call_constructor, value) for name, value in OPTION_STRUCTS.items()}
    with mock.patch.multiple(_core, **spies), dask.config.set(scheduler="synchronous"):
        call()
    return [max(group, key=lambda c: len(c.args) + len(c.keywords)) for group in calls.values()]


def copy_if_array(value):
    """Copy an argument that a call may modify in place."""
    return value.copy() if isinstance(value, np.ndarray) else value


def to_comparable(result):
    """Convert `result` to nested lists and dicts of NumPy arrays, for `assert_equal`."""
    if dataclasses.is_dataclass(result):
        result = {name: value for name, value in vars(result).items() if name != "block_labels"}
    if isinstance(result, dict):
        return {key: to_comparable(item) for key, item in result.items() if not key.startswith("_")}
    if isinstance(result, list | tuple):
        return [to_comparable(item) for item in result]
    return np.asarray(result) if hasattr(result, "__array__") else result
