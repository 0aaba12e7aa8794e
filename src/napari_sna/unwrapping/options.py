"""The options of `unwrap` that determine its result."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from napari_sna._utils.errors import Option, OptionValueError
from napari_sna._utils.validation import (
    Schedule,
    validate_choice,
    validate_positive,
    validate_schedule,
)

METHODS = ("auto", "potts")
# The default beta schedule of each Potts cost. "coherence" uses section 8.5.1 of the thesis. That
# of "residual" is the best of nine that were tested on Long's Peak and on simulated scenes.
COSTS = {"coherence": [step / 10 for step in range(5, 14)], "residual": [0.2]}
# The cost modes of SNAPHU. The default cost fits smooth phase and preserves discontinuities too.
_SNAPHU_COSTS = ("smooth", "defo")
_POTTS_FIELDS = ("cost", "beta", "coherence_exponent", "phase_weight")


@dataclass(frozen=True, kw_only=True)
class UnwrapOptions:
    """Validated and normalized options. `unwrap` documents the fields."""

    nlooks: float | None = None
    frame_axis: int | None = None  # The caller validates it against the shape of the input.
    method: str = "auto"
    cost: str = "coherence"
    beta: Schedule = "auto"
    coherence_exponent: float = 2.0
    phase_weight: float = 0.4
    min_conncomp_frac: float = 0.0

    def __post_init__(self) -> None:
        validate_choice("method", self.method, METHODS)
        validate_choice("cost", self.cost, [*COSTS, *_SNAPHU_COSTS])
        if not (isinstance(fraction := self.min_conncomp_frac, Real) and 0 <= float(fraction) <= 1):
            raise ValueError(f"min_conncomp_frac must be in the range [0, 1], got {fraction!r}")
        vars(self).update(  # A frozen dataclass does not allow assignment.
            cost=UnwrapOptions.cost if self.cost in _SNAPHU_COSTS else self.cost,
            min_conncomp_frac=float(fraction),
            nlooks=None if self.nlooks is None else validate_positive("nlooks", self.nlooks),
            beta=list(validate_schedule("beta", self.beta, increasing=True)) or "auto",
            coherence_exponent=validate_positive("coherence_exponent", self.coherence_exponent),
            phase_weight=validate_positive("phase_weight", self.phase_weight),
        )
        if self.nlooks is not None and self.nlooks < 1:
            raise ValueError(f"nlooks must be at least 1, got {self.nlooks}")
        for name in _POTTS_FIELDS:
            if self.method != "potts" and getattr(self, name) != getattr(UnwrapOptions, name):
                raise OptionValueError(t"{Option(name)} requires {Option('method', 'potts')}")

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields that `method` uses, as a new JSON-serializable dict."""
        unused = [] if self.method == "potts" else [*_POTTS_FIELDS]
        if not self.min_conncomp_frac:
            unused.append("min_conncomp_frac")
        return {name: value for name, value in vars(self).items() if name not in unused}
