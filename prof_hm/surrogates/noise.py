"""A smooth model of the runs' MC noise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, ratio
from prof_hm.surrogates.protocol import Prediction, Surrogate, Tangent

OWN_SHARE = 1 / 3
"""How much of a run's noise variance is taken from its own stated error.

Stated errors alone pull a fit towards bins that fluctuated low, and modelled errors alone pull it
up by half as much. For counts, this mixture cancels the two.
"""

LARGEST_SQUARE = 25.0  # of a value in units of its error; beyond it, one would decide an average
NOMINAL_ERROR = 1e-3  # of a bin's size: the unit of its noise if the runs state none
_FLOOR = 0.25  # of the usual error, so that an empty bin still has noise
_LEVER = 1e-3  # the variance of log(value) below which the runs cannot measure the power
_MOSTLY_NOISE = 0.6  # of the variance; with less, the scatter measures the surrogate instead
_OFTEN_EMPTY = 0.2  # of the runs
_QUIETEST = 1e-4  # of the stated variance, so that identical runs leave no zero to divide by


@dataclass(frozen=True, eq=False)
class Noise:
    """A typical run states the variance ``size * (mean**2 + floor**2) ** (power / 2)`` in a bin.

    ``power`` is 1 for counts, 2 for a fixed relative error and 0 for a fixed absolute one.
    ``unshared`` is the share of the stated variance that shows as scatter between the runs, and
    ``common`` the share that they have in common.
    """

    size: Floats
    floor: Floats
    power: Floats
    unshared: Floats
    common: Floats

    @classmethod
    def of(cls, values: Floats, errors: Floats) -> Noise:
        """Fit the model to arrays of runs by bins."""
        stated = np.where((errors > 0) & np.isfinite(values), errors, np.nan)
        floor = np.nan_to_num(column_median(stated), nan=1.0) * _FLOOR
        x, y = np.log(np.hypot(values, floor)) + 0 * stated, 2 * np.log(stated)
        x = x - column_mean(x)
        y = y - np.nan_to_num(column_median((y - column_mean(y) - x).T))[:, None]
        # Where the values hardly vary the power is barely measured, and stays near that of counts.
        power = np.nan_to_num((column_mean(x * y) + _LEVER) / (column_mean(x * x) + _LEVER))
        power = np.where(np.fmin.reduce(values, axis=0) < 0, 0.0, np.clip(power, 0.0, 2.0))
        size = np.nan_to_num(column_median(stated**2 / np.hypot(values, floor) ** power))
        return cls(size, floor, power, np.ones(len(size)), np.zeros(len(size)))

    def take(self, bins: Ints) -> Noise:
        return Noise(*(by_bin[bins] for by_bin in vars(self).values()))

    def fresh(self) -> Noise:
        """Return the noise of a run with events of its own."""
        return replace(self, unshared=np.minimum(self.unshared + self.common, 1.0))

    @property
    def hidden(self) -> Floats:
        """The share of a fresh run's noise whose correlations the left-out runs do not show."""
        return self.common / (self.unshared + self.common)

    def stated(self, mean: Floats) -> Floats:
        """Return the variance that a typical run would state."""
        return self.size * np.hypot(mean, self.floor) ** self.power

    def log_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the log of `stated` with respect to the mean."""
        return self.power * mean / (mean**2 + self.floor**2)

    def run_factor(self, values: Floats, errors: Floats) -> Floats:
        """Return each run's variance over a typical run's: 2 for one with half the events."""
        relative = ratio(np.where(errors > 0, errors**2, np.nan), self.stated(values), np.nan)
        return np.nan_to_num(column_median(relative.T))

    def of_runs(self, mean: Floats, values: Floats, errors: Floats) -> Floats:
        """Return the real noise variance of given runs, were ``mean`` their expectation."""
        modelled = self.run_factor(values, errors)[:, None] * self.stated(mean)
        return self.unshared * (OWN_SHARE * errors**2 + (1 - OWN_SHARE) * modelled)

    def noise_dominated(self, left_out: Prediction, values: Floats, errors: Floats) -> Bools:
        """Mark the bins whose scatter measures their noise.

        It does not where the model's own variance is the larger part, nor in a bin that is often
        empty, whose scatter lies in rare entries.
        """
        noise = self.of_runs(left_out.mean, values, errors) / self.unshared
        share = np.nan_to_num(column_mean(ratio(noise, left_out.variance + noise)))
        return (share > _MOSTLY_NOISE) & ((errors == 0).mean(axis=0) < _OFTEN_EMPTY)

    def checked(
        self, left_out: Prediction, values: Floats, errors: Floats, group: Ints, points: float = 1.0
    ) -> Noise:
        """Lower ``unshared`` where runs scatter clearly less than they state.

        Bins are judged alone, and together with the other bins of their ``group``. So many
        ``points`` share each sample of events.
        """
        noise = self.of_runs(left_out.mean, values, errors)
        total = left_out.variance + noise
        square = np.minimum(ratio((values - left_out.mean) ** 2, total), LARGEST_SQUARE)
        seen, count = np.nan_to_num(column_mean(square), nan=1.0), np.isfinite(square).sum(axis=0)
        share = np.nan_to_num(column_mean(ratio(noise, total)))
        # The model's own variance shrinks with the scatter, so it is taken off the top.
        alone = np.maximum(ratio(seen - (1 - share), share, 1.0), np.maximum(seen / 2, _QUIETEST))
        telling = self.noise_dominated(left_out, values, errors)
        alone = np.where(telling, np.minimum(alone, 1.0), 1.0)
        together = np.exp(np.bincount(group, np.log(alone))[group] / np.bincount(group)[group])
        # Each power of this is one standard deviation of a variance measured from so many runs.
        chance = np.exp(-np.sqrt(2 / np.maximum(count / points, 1)))
        unshared = np.where(together < chance**2, together, 1.0)
        differs = (alone < unshared * chance**4) | (alone * chance**3 > unshared)
        return replace(self, unshared=np.where(differs, alone, unshared))


@dataclass(frozen=True, eq=False)
class CappedError:
    """An MC error model that never exceeds ``largest``."""

    inner: Surrogate
    largest: Floats

    def mean(self, points: Floats) -> Floats:
        return np.minimum(self.inner.mean(points), self.largest)

    def predict(self, points: Floats) -> Prediction:
        return Prediction.exact(self.mean(points))

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        inner = self.inner.tangent(point, variance=False)
        below = inner.mean < self.largest
        error = np.where(below, inner.mean, self.largest)
        return Tangent.exact(error, inner.jacobian * below[:, None])

    def select(self, bins: Ints) -> CappedError:
        return CappedError(self.inner.select(bins), self.largest[bins])


@dataclass(frozen=True, eq=False)
class ModelledError:
    """Predicts the MC error that a run would state, from another surrogate's mean."""

    surrogate: Surrogate
    noise: Noise

    def mean(self, points: Floats) -> Floats:
        return np.sqrt(self.noise.stated(self.surrogate.mean(points)))

    def predict(self, points: Floats) -> Prediction:
        return Prediction.exact(self.mean(points))

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        inner = self.surrogate.tangent(point, variance=False)
        error = np.sqrt(self.noise.stated(inner.mean))
        slope = error * self.noise.log_slope(inner.mean) / 2
        return Tangent.exact(error, inner.jacobian * slope[:, None])

    def select(self, bins: Ints) -> ModelledError:
        return ModelledError(self.surrogate.select(bins), self.noise.take(bins))
