"""Object models: ONNX files with metadata, and running them with onnxruntime."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_sna._utils.files import PathLike, open_atomic
from napari_sna._utils.optional import import_optional
from napari_sna.objects.conventions import DIAMETER_KEY, FORMAT_KEY, FORMAT_VERSION
from napari_sna.objects.intensity import Floats

MODEL_NAMES = ("general",)


@dataclass(frozen=True)
class ObjectModel:
    """A network for `segment_objects`, as `train_model` returns it.

    Attributes
    ----------
    content : bytes
        The ONNX file.
    """

    content: bytes = field(repr=False)

    @property
    def diameter(self) -> float | None:
        """The diameter of the training objects in pixels, or None if the model estimates it."""
        diameter = _read_metadata(self.content).get(DIAMETER_KEY)
        return None if diameter is None else float(diameter)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the ONNX file atomically. `segment_objects` accepts its path as `model`."""
        with open_atomic(path, overwrite=overwrite) as file:
            file.write(self.content)


@dataclass(frozen=True)
class Predictor:
    """A model, and what stays the same for all planes of one image."""

    model: ObjectModel
    is_stain: bool
    threads: int

    def compute_logits(self, planes: Floats) -> list[Floats]:
        """Map (n, y, x) planes to the logits of pixels and of diameters, as (n, class, y, x)."""
        inputs = {
            "intensity": np.ascontiguousarray(planes[:, None]),
            "is_stain": np.full((len(planes), 1, 1, 1), self.is_stain, np.float32),
        }
        session = _get_session_cache(os.getpid())(self.model.content, self.threads)
        return list(session.run(None, inputs))


def load_model(model: str | PathLike | ObjectModel, name: str = "model") -> ObjectModel:
    """Return the model with this name or path. `name` is the parameter, for messages."""
    if isinstance(model, ObjectModel):
        return model
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"{name} must be a name, a path or an ObjectModel, got {model!r}")
    if model in MODEL_NAMES:
        return _load_named_model(model)
    if not Path(model).is_file():
        raise FileNotFoundError(
            f"{name} must be one of {MODEL_NAMES} or a file, got {str(model)!r}"
        )
    content = Path(model).read_bytes()
    try:
        version = _read_metadata(content).get(FORMAT_KEY)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # The errors of onnxruntime have no common base class.
        raise ValueError(f"{model} is not an ONNX model: {error}") from error
    if version is None:
        raise ValueError(
            f"{model} was not made by train_model: to use another network, "
            "pass its affinities to segment_affinities"
        )
    if version != str(FORMAT_VERSION):
        raise ValueError(f"{model} has format version {version}: upgrade napari-sna")
    return ObjectModel(content)


@cache
def _load_named_model(name: str) -> ObjectModel:
    return ObjectModel(Path(__file__).with_name("weights").joinpath(f"{name}.onnx").read_bytes())


def _read_metadata(content: bytes) -> dict[str, str]:
    session = _get_session_cache(os.getpid())(content, 1)
    return dict(session.get_modelmeta().custom_metadata_map)


@cache
def _get_session_cache(process_id: int) -> Callable[[bytes, int], Any]:
    """Return this process's cached `_create_session`.

    A session's threads do not survive a fork, so a child may neither use nor destroy its parent's.
    """
    return lru_cache(maxsize=6)(_create_session)


def _create_session(content: bytes, threads: int) -> Any:
    runtime = import_optional("onnxruntime", "objects", "segment_objects")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    # Otherwise idle threads would keep spinning on the cores that the engine needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
