"""The levels of a multiscale image, each subsampled from the previous one by a factor of 2."""

from collections.abc import Iterable, Sequence

_COARSEST_SIDE = 512


def compute_pyramid_strides(
    shape: Sequence[int], spatial_axes: Iterable[int], spacing: Sequence[float] | None = None
) -> list[tuple[int, ...]]:
    """Return each level's stride along every axis, from full resolution to the coarsest level.

    An axis is not subsampled while its pixel size is at least twice the smallest one.
    """
    spacing, axes = spacing or [1.0] * len(shape), list(spatial_axes)
    levels = [(1,) * len(shape)]
    while any(shape[axis] > _COARSEST_SIDE * levels[-1][axis] for axis in axes):
        strides = levels[-1]
        sizes = {i: spacing[i] * strides[i] for i in axes if shape[i] > strides[i]}
        halved = {axis for axis in sizes if sizes[axis] < 2 * min(sizes.values())}
        levels.append(tuple(2 * n if axis in halved else n for axis, n in enumerate(strides)))
    return levels
