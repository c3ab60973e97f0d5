"""A smooth model of the runs' MC noise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, ratio, zeroed
from prof_hm.core.parallel import by_bins, by_runs, in_slices
from prof_hm.core.runs import Runs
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

        def logs(values: Floats, errors: Floats) -> tuple[Floats, Floats, Floats]:
            stated = np.where((errors > 0) & np.isfinite(values), errors, np.nan)
            floor = np.nan_to_num(column_median(stated), nan=1.0) * _FLOOR
            return floor, np.log(values**2 + floor**2) / 2 + 0 * stated, 2 * np.log(stated)

        def excess(values: Floats, errors: Floats) -> Floats:
            _, x, y = logs(values, errors)
            return y - column_mean(y) - (x - column_mean(x))

        def fitted(values: Floats, errors: Floats) -> Floats:
            floor, x, y = logs(values, errors)
            centred = x - column_mean(x)
            # Where values hardly vary the power is barely measured, and stays near that of counts.
            both, own = (column_mean(centred * z) + _LEVER for z in (y - run[:, None], centred))
            power = np.where(np.fmin.reduce(values) < 0, 0.0, np.clip(zeroed(both / own), 0.0, 2.0))
            return np.array([zeroed(column_median(np.exp(y - power * x))), floor, power])

        run = zeroed(by_runs(lambda x: column_median(x.T), by_bins(excess, values, errors)))
        size, floor, power = by_bins(fitted, values, errors)
        return cls(size, floor, power, np.ones(len(size)), np.zeros(len(size)))

    def take(self, bins: Ints | slice) -> Noise:
        return Noise(*(by_bin[bins] for by_bin in vars(self).values()))

    def unchecked(self) -> Noise:
        """Return the noise as the runs state it."""
        return replace(self, unshared=np.ones(len(self.size)), common=np.zeros(len(self.size)))

    def fresh(self) -> Noise:
        """Return the noise of a run with events of its own."""
        return replace(self, unshared=np.minimum(self.unshared + self.common, 1.0))

    @property
    def hidden(self) -> Floats:
        """The share of a fresh run's noise whose correlations the left-out runs do not show."""
        return self.common / (self.unshared + self.common)

    def stated(self, mean: Floats) -> Floats:
        """Return the variance that a typical run would state."""
        return self.size * (mean**2 + self.floor**2) ** (self.power / 2)

    def log_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the log of `stated` with respect to the mean."""
        return self.power * mean / (mean**2 + self.floor**2)

    def run_factor(self, values: Floats, errors: Floats) -> Floats:
        """Return each run's variance over a typical run's: 2 for one with half the events."""

        def median(values: Floats, errors: Floats) -> Floats:
            stated = np.where(errors > 0, errors**2, np.nan)
            return zeroed(column_median(ratio(stated, self.stated(values), np.nan).T))

        return by_runs(median, values, errors)

    def of_runs(self, mean: Floats, values: Floats, errors: Floats) -> Floats:
        """Return the real noise variance of given runs, were ``mean`` their expectation."""
        return self.given(self.run_factor(values, errors), mean, errors)

    def given(self, factor: Floats, mean: Floats, errors: Floats) -> Floats:
        """Return `of_runs` from their `run_factor`, so that it can be had for some bins."""
        modelled = factor[:, None] * self.stated(mean)
        return self.unshared * (OWN_SHARE * errors**2 + (1 - OWN_SHARE) * modelled)

    def noise_dominated(self, left_out: Prediction, factor: Floats, errors: Floats) -> Bools:
        """Mark the bins whose scatter measures their noise.

        It does not where the model's own variance is the larger part, nor in a bin that is often
        empty, whose scatter lies in rare entries.
        """

        def dominated(at: slice) -> Bools:
            noise = (
                self.take(at).given(factor, left_out.mean[:, at], errors[:, at]) / self.unshared[at]
            )
            share = zeroed(column_mean(ratio(noise, left_out.variance[:, at] + noise)))
            return (share > _MOSTLY_NOISE) & ((errors[:, at] == 0).mean(axis=0) < _OFTEN_EMPTY)

        return in_slices(dominated, *errors.shape[::-1])

    def checked(self, left_out: Prediction, factor: Floats, runs: Runs) -> Noise:
        """Lower ``unshared`` where runs scatter clearly less than they state.

        Bins are judged alone, and together with the other bins of their histogram.
        """

        def scatter(at: slice) -> Floats:
            mean = left_out.mean[:, at]
            noise = self.take(at).given(factor, mean, runs.errors[:, at])
            total = left_out.variance[:, at] + noise
            square = np.minimum(ratio((runs.values[:, at] - mean) ** 2, total), LARGEST_SQUARE)
            seen = np.nan_to_num(column_mean(square), nan=1.0)
            return np.array(
                [seen, np.isfinite(square).sum(axis=0), zeroed(column_mean(ratio(noise, total)))]
            )

        seen, count, share = in_slices(scatter, len(runs.binning), len(runs))
        # The model's own variance shrinks with the scatter, so it is taken off the top.
        alone = np.maximum(ratio(seen - (1 - share), share, 1.0), np.maximum(seen / 2, _QUIETEST))
        telling, group = self.noise_dominated(left_out, factor, runs.errors), runs.binning.histogram
        alone = np.where(telling, np.minimum(alone, 1.0), 1.0)
        together = np.exp(np.bincount(group, np.log(alone))[group] / np.bincount(group)[group])
        # Each power of this is one standard deviation of a variance measured from so many runs.
        chance = np.exp(-np.sqrt(2 / np.maximum(count / runs.together, 1)))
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
