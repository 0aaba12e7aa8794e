"""The options of `segment` in validated groups. Each field has the name of its keyword."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import (
    Schedule,
    is_auto,
    resolve_thread_count,
    validate_bool,
    validate_choice,
    validate_integer,
    validate_schedule,
    validate_seed,
)
from napari_sna.color.distances import KINDS, DistanceOptions

DISTANCES = ("auto", *KINDS)
SAMPLERS = ("auto", "icm", "anneal", "metropolis", "hcf")


@dataclass(frozen=True)
class ImageOptions:
    """How to interpret an image. `spacing` and `data_range` are validated with the image."""

    spacing: ArrayLike | None
    connectivity: int
    data_range: float | None
    alpha: bool

    def __post_init__(self) -> None:
        vars(self).update(  # A frozen dataclass does not allow assignment.
            connectivity=validate_integer("connectivity", self.connectivity, minimum=1),
            alpha=validate_bool("alpha", self.alpha),
        )


@dataclass(frozen=True)
class OptimizerOptions:
    """How the energy is minimized. After validation, a schedule is a tuple or "auto"."""

    beta: Schedule
    min_size: int | Literal["auto"]
    sampler: str
    temperature: Schedule
    n_labels: int | None
    relabel: bool
    nested: bool
    refine: bool

    def __post_init__(self) -> None:
        min_size, n_labels = self.min_size, self.n_labels
        vars(self).update(
            beta=validate_schedule("beta", self.beta, increasing=True) or "auto",
            min_size="auto" if is_auto(min_size) else validate_integer("min_size", min_size, 0),
            sampler=validate_choice("sampler", self.sampler, SAMPLERS),
            temperature=validate_schedule("temperature", self.temperature, increasing=False)
            or "auto",
            n_labels=None if n_labels is None else validate_integer("n_labels", n_labels, 2),
            relabel=validate_bool("relabel", self.relabel),
            nested=validate_bool("nested", self.nested),
            refine=validate_bool("refine", self.refine),
        )
        sampler, temperatures = self.sampler, self.temperatures
        if (sampler == "icm" and any(temperatures)) or (sampler == "hcf" and temperatures):
            raise OptionValueError(
                t"{Option('sampler', sampler)} is deterministic and does not accept "
                t"temperature {list(temperatures)}: use 'anneal' or 'metropolis'"
            )

    @property
    def betas(self) -> tuple[float, ...]:
        """The schedule of `beta`, which is empty for "auto"."""
        return self.beta if isinstance(self.beta, tuple) else ()

    @property
    def temperatures(self) -> tuple[float, ...]:
        """The schedule of `temperature`, which is empty for "auto"."""
        return self.temperature if isinstance(self.temperature, tuple) else ()

    def resolve_sampler(self) -> str:
        """Return `sampler` with "auto" resolved. "dominant" merges along dominant edges."""
        if self.sampler != "auto":
            return self.sampler
        if any(self.temperatures):
            return "anneal"
        return "icm" if self.temperatures or self.n_labels or not self.nested else "dominant"


@dataclass(frozen=True)
class ExecutionOptions:
    """The random seed and the thread count."""

    seed: int
    threads: int

    def __post_init__(self) -> None:
        vars(self).update(seed=validate_seed(self.seed), threads=resolve_thread_count(self.threads))


@dataclass(frozen=True)
class SegmentOptions:
    """The options that all frames share. `model` is one of `models.MODELS`."""

    model: str
    distance: str
    distance_options: DistanceOptions
    image: ImageOptions
    optimizer: OptimizerOptions
    execution: ExecutionOptions

    def __post_init__(self) -> None:
        validate_choice("distance", self.distance, DISTANCES)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Sort the keywords of `segment` into groups, ignoring those that are not fields."""
        types = DistanceOptions, ImageOptions, OptimizerOptions, ExecutionOptions
        groups: Any = (group(*(keywords[f.name] for f in fields(group))) for group in types)
        return cls(keywords["model"], keywords["distance"], *groups)
