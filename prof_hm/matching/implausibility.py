"""Implausibility, Eqs. (2.5) and (2.6), and the rules that make one number of many bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.errors import InputError
from prof_hm.surrogates.comparison import Comparison
from prof_hm.surrogates.protocol import Prediction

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


@dataclass(frozen=True, eq=False)
class Departure:
    """Prediction minus data, and the parts of its variance; arrays are points by bins.

    ``data`` is the data's independent part, and ``coherent`` that of all nuisances.
    """

    residual: Floats
    surrogate: Floats
    data: Floats
    coherent: Floats
    discrepancy: Floats

    @cached_property
    def variance(self) -> Floats:
        return self.surrogate + self.data + self.coherent + self.discrepancy

    @cached_property
    def pulls(self) -> Floats:
        """Eq. (2.5), with its sign."""
        return ratio(self.residual, np.sqrt(self.variance))


@dataclass(frozen=True, eq=False)
class Gauge:
    """Measures points against the data. ``discrepancy`` is each bin's, as a share of its value."""

    comparison: Comparison
    discrepancy: Floats

    def narrowed(self, bins: Ints) -> tuple[Gauge, Ints]:
        """Return the least gauge that can measure some bins, and their places in it."""
        target = self.comparison.target
        histogram = target.binning.histogram
        # A normalised bin needs the others that share its factor.
        needed = np.isin(histogram, histogram[bins][target.norm[bins] > 0]) & (target.norm > 0)
        keep = np.union1d(bins, np.flatnonzero(needed))
        return Gauge(self.comparison.take(keep), self.discrepancy[keep]), np.searchsorted(
            keep, bins
        )

    @cached_property
    def _fixed(self) -> tuple[Floats, Floats]:
        target = self.comparison.target
        coherent = np.zeros(len(target.bins))
        for source in self.comparison.sources:
            coherent[source.bins] += source.shift**2
        # A measured zero has no size of its own, so its error stands in.
        return coherent, (self.discrepancy * np.maximum(np.abs(target.value), target.error)) ** 2

    def departure(self, points: Floats) -> Departure:
        """Compare the prediction at unit points with the data."""
        return self._compare(points, self.comparison.model.unit_predict(points))

    def upper_bounds(self, points: Floats) -> Floats:
        """Return the implausibilities that a surrogate without variance would give."""
        mean = self.comparison.model.surrogate.mean(points)
        found = self._compare(points, Prediction.exact(mean))
        return ratio(np.abs(found.residual), np.sqrt(found.variance), np.inf)

    def _compare(self, points: Floats, found: Prediction) -> Departure:
        comparison = self.comparison
        variance = comparison.surrogate_variance(found.mean, found.variance)
        k = comparison.norm.factor(found.mean)
        coherent, discrepancy = self._fixed
        if comparison.model.shifts:
            coherent = coherent + comparison.shift_variance(points, found.mean)
        data = comparison.data_variance(k * found.mean)[0]
        residual = k * found.mean - comparison.target.value
        return Departure(residual, k**2 * variance, data, coherent, discrepancy)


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
