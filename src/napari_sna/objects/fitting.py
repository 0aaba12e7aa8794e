"""`train_model`: adapting a model to a user's labeled images."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_sna._utils.files import PathLike
from napari_sna._utils.optional import import_optional
from napari_sna._utils.progress import Progress, validate_progress
from napari_sna._utils.validation import resolve_thread_count, validate_integer, validate_seed
from napari_sna.inputs.image import ChannelAxis, validate_image, validate_pixel_map
from napari_sna.objects.model import ObjectModel, load_model
from napari_sna.objects.preparation import prepare_image

if TYPE_CHECKING:
    from napari_sna.objects.training.crops import TrainingImage

_FINE_TUNING_STEPS, _SCRATCH_STEPS = 400, 3000
_FINE_TUNING_RATE, _SCRATCH_RATE = 5e-4, 2e-3


def train_model(
    images: Sequence[ArrayLike],
    labels: Sequence[ArrayLike],
    *,
    base_model: str | PathLike | ObjectModel | None = "general",
    channel: int | None = None,
    channel_axis: ChannelAxis = "auto",
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ObjectModel:
    """Train a model for `segment_objects` on a few fully or partly labeled images.

    It requires the `train` extra, and uses a CUDA GPU if PyTorch finds one.

    Parameters
    ----------
    images : list of array_like
        Images or volumes at one magnification. The labeled planes of a volume are used.
    labels : list of array_like of int
        For each image, its objects. 0 is background, and -1 is unlabeled.
    base_model : str, path, ObjectModel or None
        The model to start from. None starts from random weights, which needs many more labels.
    channel, channel_axis
        As for `segment_objects`.
    steps : int, optional
        The number of gradient steps. By default 400, or 3,000 without a `base_model`.
    seed : int
        On a CPU, the same inputs, seed and `threads` give the same model.
    threads : int, optional
        By default, every CPU available to the process.
    progress : callable, optional
        Called with the fraction done after each step. An exception from it cancels the training.

    Returns
    -------
    ObjectModel
        It records the diameter of the labeled objects, which `segment_objects` uses by default.
    """
    if not (isinstance(images, list | tuple) and isinstance(labels, list | tuple)):
        raise TypeError("images and labels must be lists of arrays, such as [image] and [labels]")
    if len(images) != len(labels):
        raise ValueError(f"images has {len(images)} entries, but labels has {len(labels)}")
    if steps is None:
        steps = _SCRATCH_STEPS if base_model is None else _FINE_TUNING_STEPS
    steps, seed = validate_integer("steps", steps, minimum=1), validate_seed(seed)
    threads, progress = resolve_thread_count(threads), validate_progress(progress)
    base_content = None if base_model is None else load_model(base_model, "base_model").content
    _block_conflicting_triton()
    for module in ("torch", "onnxscript"):
        import_optional(module, "train", "train_model")
    from napari_sna.objects.training.fine_tuning import fine_tune

    planes = _collect_planes(images, labels, channel, channel_axis)
    rate = _SCRATCH_RATE if base_model is None else _FINE_TUNING_RATE
    return ObjectModel(fine_tune(planes, base_content, steps, rate, seed, threads, progress))


def _block_conflicting_triton() -> None:
    """Make Triton unimportable if the process has loaded LLVM, as Mesa does for napari's canvas.

    PyTorch's optimizers import Triton, which training does not use. Its own copy of LLVM then binds
    to the loaded one, and crashes the process.
    """
    import psutil  # Imported locally, which keeps `import napari_sna` fast.

    if sys.platform == "linux" and any("libLLVM" in x.path for x in psutil.Process().memory_maps()):
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def _collect_planes(
    images: Sequence[ArrayLike],
    labels: Sequence[ArrayLike],
    channel: int | None,
    channel_axis: ChannelAxis,
) -> list[TrainingImage]:
    """Return the labeled planes, with one diameter for all and weights by their labeled area."""
    from napari_sna.objects.training.crops import TrainingImage, measure_diameter

    planes = []
    for index, (pixels, objects) in enumerate(zip(images, labels, strict=True)):
        image = validate_image(pixels, channel_axis=channel_axis)
        volume = _validate_labels(f"labels[{index}]", objects, image.shape)
        prepared = prepare_image(image, channel)
        if prepared.mask is not None:
            volume[~prepared.mask] = -1
        pairs = zip(prepared.intensity, volume, strict=True)
        planes += [(*pair, prepared.is_stain) for pair in pairs if pair[1].max() >= 0]
    diameters = [measure_diameter(plane) for _, plane, _ in planes if plane.max() > 0]
    if not diameters:
        raise ValueError("labels must contain at least one object, with a label above 0")
    diameter = float(np.median(diameters))
    return [
        TrainingImage(intensity, plane, diameter, is_stain, float(np.count_nonzero(plane >= 0)))
        for intensity, plane, is_stain in planes
    ]


def _validate_labels(name: str, labels: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Return the labels as (z, y, x), renumbered consecutively, so that float32 can hold them."""
    values = validate_pixel_map(name, labels, shape)
    is_masked, values = np.ma.getmaskarray(values), np.ma.filled(values, 0)
    if values.dtype.kind == "b":
        raise TypeError(f"{name} must give each object its own label, but is a boolean mask")
    if not np.array_equal(values, np.round(values)) or values.min() < -1:
        raise ValueError(f"{name} must hold integers from -1 (unlabeled) up")
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape) + 1
    return np.select([is_masked | (values < 0), values > 0], [-1, ranks]).astype(np.int32)
