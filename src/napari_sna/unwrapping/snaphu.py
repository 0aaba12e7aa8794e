"""The parameters of `snaphu.unwrap` in snaphu-py 0.4, which `unwrap` also accepts."""

from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.files import PathLike
from napari_sna._utils.validation import validate_choice, validate_integer
from napari_sna.unwrapping.result import Unwrapped

_INIT_METHODS = ("mcf", "mst")
# The NumPy dtype kinds of each output, and their name in messages.
_OUTPUT_KINDS = {"unw": ("f", "a floating-point"), "conncomp": ("iu", "an integer")}


class SnaphuKeywords(TypedDict, total=False):
    """The keyword-only parameters, other than `mask`. docs/unwrapping.md gives their meaning."""

    unw: Any
    conncomp: Any
    min_conncomp_frac: float
    nproc: int
    phase_grad_window: tuple[int, int]
    ntiles: tuple[int, int]
    tile_overlap: int | tuple[int, int]
    tile_cost_thresh: int
    min_region_size: int
    single_tile_reoptimize: bool
    regrow_conncomps: bool
    scratchdir: PathLike | None
    delete_scratch: bool


def validate_snaphu_keywords(init: str, keywords: SnaphuKeywords, shape: tuple[int, ...]) -> None:
    """Reject an unknown keyword, and an output array that cannot hold a result of `shape`."""
    validate_choice("init", init, _INIT_METHODS)
    if unknown := keywords.keys() - SnaphuKeywords.__optional_keys__:
        raise TypeError(f"unwrap() got an unexpected keyword argument {min(unknown)!r}")
    for name, (kinds, description) in _OUTPUT_KINDS.items():
        output: Any = keywords.get(name)
        if output is None:
            continue
        if not hasattr(output, "dtype") or np.dtype(output.dtype).kind not in kinds:
            actual = getattr(output, "dtype", type(output).__name__)
            raise TypeError(f"{name} must be an array with {description} dtype, got {actual}")
        if tuple(output.shape) != shape:
            raise ValueError(f"{name} has shape {tuple(output.shape)}, but igram has {shape}")


def get_requested_threads(threads: int | None, keywords: SnaphuKeywords) -> int | None:
    """Return `threads`, or else `nproc`, whose values below 1 select all CPUs, as None does."""
    if threads is not None or "nproc" not in keywords:
        return threads
    return max(validate_integer("nproc", keywords["nproc"]), 0) or None


def write_outputs(result: Unwrapped, keywords: SnaphuKeywords) -> Unwrapped:
    """Fill `unw` and `conncomp`, and return a result that refers to them, as snaphu-py does."""
    if (unw := keywords.get("unw")) is not None:
        _copy_array(result.phase, unw)
        result = replace(result, phase=unw)
    if (conncomp := keywords.get("conncomp")) is not None:
        # Labels beyond the dtype's range, which are the smallest components, must not wrap around.
        max_label = min(np.iinfo(conncomp.dtype).max, np.iinfo(result.components.dtype).max)
        _copy_array(result.components * (result.components <= max_label), conncomp)
        result = replace(result, components=conncomp)
    return result


def _copy_array(source: Any, target: Any) -> None:
    source = source.astype(target.dtype, copy=False)
    if not is_lazy(source):
        target[0 : len(source)] = source
        return
    from dask.array.core import slices_from_chunks  # Dask is optional, and slow to import.

    # Dask's `store` would write to copies of `target` on a distributed scheduler.
    for box in slices_from_chunks(source.chunks):
        target[box] = source[box].compute()
