"""Implausibility, Eqs. (2.5) and (2.6), and the rules that make one number of many bins."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError

RULES = ("max", "multivariate")
OUTPUTS = ("principal", "all")


@dataclass(frozen=True)
class Rule:
    """When a point is ruled out.

    ``max`` takes the ``nth`` largest implausibility of the outputs. ``multivariate`` takes the
    ``nth`` largest over histograms of Eq. (2.6), as an equivalent number of standard deviations.
    A ``cutoff`` of None is calibrated, so that all waves together lose the truth with at most the
    probability ``1 - keep``. ``outputs`` of None is principal for max, and all for multivariate.
    """

    measure: str = "max"
    nth: int = 1
    cutoff: float | None = None
    keep: float = 0.95
    outputs: str | None = None

    def __post_init__(self) -> None:
        if self.measure not in RULES or self.outputs not in (None, *OUTPUTS):
            raise InputError(f"choose a rule from {RULES} and outputs from {OUTPUTS}")
        if self.nth < 1 or not 0.5 <= self.keep < 1 or not (self.cutoff is None or self.cutoff > 0):
            raise InputError("nth must be at least 1, keep from 0.5 to below 1, and cutoff above 0")

    def error_rate(self, wave: int) -> float:
        """Return the share spent on a wave, counted from 1. The shares add up to 1 - keep."""
        return (1 - self.keep) / (wave * (wave + 1))


def nth_largest(values: Floats, nth: int) -> Floats:
    """Return each row's n-th largest value, or minus infinity if it has fewer."""
    if values.shape[1] < nth:
        return np.full(len(values), -np.inf)
    return values.max(axis=1) if nth == 1 else np.partition(values, -nth, axis=1)[:, -nth]


def equivalent_sigmas(square: Floats, bins: int) -> Floats:
    """Put a chi-square of some bins on the scale of one bin's implausibility.

    Wilson and Hilferty's cube root makes both nearly normal; one bin keeps its own value.
    """
    deviate = (np.cbrt(square / bins) - 1 + 2 / (9 * bins)) / np.sqrt(2 / (9 * bins))
    return np.maximum(deviate * np.sqrt(2 / 9) + 7 / 9, 0.0) ** 1.5
