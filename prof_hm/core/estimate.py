"""Parameter values with their errors: what a tune and a stored tune have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import Note
from prof_hm.core.space import Limits

CURVED = "non-linearity and other minima"
OUTDATED = "result"
"""The kind of a note on a fault of the release that stored a result."""


def with_curved(local: Floats, added: Floats) -> Floats:
    """Add errors in quadrature to a covariance. They are correlated as its own errors are."""
    return local * _growth(added, np.diag(local))


def _growth(added: Floats, variance: Floats) -> Floats:
    shares = ratio(added, np.sqrt(np.maximum(variance, 0.0)))
    return 1 + np.outer(shares, shares)


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate(Shown):
    """All values are in the parameters' own units. `Tune` describes the fields."""

    parameters: dict[str, float]
    errors: dict[str, float] = field(default_factory=dict)
    covariance: Floats | None = None
    budget: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    error_scale: float = 1.0
    minos: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    band_discrepancy: float | None = None
    gof: float | None = None
    chi2: float | None = None
    expected_chi2: float | None = None
    emulator_limited: bool | None = None
    emulator_share: float | None = None
    ndof: int | None = None
    valid: bool = True
    limits: Limits = field(default_factory=Limits)
    notes: tuple[Note, ...] = ()

    @property
    def local_covariance(self) -> Floats:
        """The covariance to carry to predictions by their slopes. It lacks the budget's line for
        non-linearity and other minima, which stands for other values with the same predictions."""
        assert self.covariance is not None
        line = [self.budget.get(CURVED, {}).get(name, 0.0) for name in self.parameters]
        added = self.error_scale * np.array(line)
        return self.covariance / _growth(added, np.diag(self.covariance) - added**2)

    @property
    def outdated(self) -> tuple[Note, ...]:
        """The notes on what the release that stored this got wrong."""
        return tuple(note for note in self.notes if note.kind == OUTDATED)

    @property
    def fitted_histograms(self) -> tuple[str, ...]:
        """The paths of the histograms that were fitted, as far as they are known."""
        return ()

    def _headline(self) -> str:
        name, value = ("goodness of fit", self.gof) if self.chi2 is None else ("chi2", self.chi2)
        fit = "" if value is None else f", {name} {value:.6g}"
        fit += "" if self.ndof is None else f" for {self.ndof} degrees of freedom"
        fit += ", limited by the emulator" if self.emulator_limited else ""
        fit += "" if self.valid else ", NOT CONVERGED"
        fit += f"; {len(self.notes)} notes" if self.notes else ""
        return f"{len(self.parameters)} parameters{fit}"

    def _rows(self) -> Rows:
        scale = dict.fromkeys(self.errors, self.error_scale) if self.error_scale > 1 else {}
        columns = {"value": self.parameters, "error": self.errors, **self.budget}
        columns["factor for the misfit"] = scale
        known = {title: column for title, column in columns.items() if column}
        rows = ([name, *(x.get(name, "") for x in known.values())] for name in self.parameters)
        return [["parameter", *known], *rows]
