"""Judge a surrogate by runs that it was not given."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prof_hm.core.arrays import (
    Bools,
    Floats,
    column_mean,
    column_median,
    cube_root_width,
    ratio,
    zeroed,
)
from prof_hm.core.parallel import by_bins, by_runs
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.protocol import Prediction

INFLATIONS = (1.0, 1.5, 2.0, 3.0, 4.5, 6.5, 9.0)
"""The factors tried on a failing bin's variance. One that needs more is not trusted."""

MAD_TO_SIGMA = 1.48  # a normal distribution's standard deviation over its median absolute one
SIGNIFICANT = 3.0  # the history-matching paper's bound for a standardised error

_TAIL = 0.01  # the share of values that may lie beyond it; a normal distribution has 0.003
_FALSE_ALARM = 1e-3  # the chance that a sound bin fails by its tail
_TOO_WIDE = 3.5  # standard deviations of a bin's mean square, a rarer false alarm still
_ROUNDING = 3e-7  # run files keep seven digits, which is noise too
# Standardised errors are cut to these sizes, so that one wild value decides nothing by itself.
_CLIP_IN_RUN, _CLIP_IN_BIN, _CLIP_IN_SCATTER = 10.0, 4.0, 8.0


def standardised(
    prediction: Prediction,
    values: Floats,
    errors: Floats,
    noise: Noise,
    factor: Floats | None = None,
) -> Floats:
    """Return (run - prediction) over the deviation of both; NaN where there is none.

    ``factor`` is the runs' `Noise.run_factor`, if that is known.
    """
    factor = noise.run_factor(values, errors) if factor is None else factor
    variance = prediction.variance + noise.given(factor, prediction.mean, errors)
    deviation = np.sqrt(variance + (_ROUNDING * values) ** 2) * (variance > 0)
    return ratio(values - prediction.mean, deviation, np.nan)


def outlying_runs(z: Floats, factor: float = SIGNIFICANT) -> Bools:
    """Mark the runs whose standardised errors are ``factor`` times as large as the other runs'."""
    size = np.sqrt(zeroed(by_runs(lambda x: column_mean(np.minimum(x**2, _CLIP_IN_RUN**2).T), z)))
    return size > factor * max(float(np.median(size)), 1.0)


def failing(z: Floats, together: float = 1.0) -> Bools:
    """Mark the bins with too many errors beyond 3, or too wide a spread, to be chance.

    So many rows ``together`` are one test; see `Runs.together`.
    """
    count, beyond = np.isfinite(z).sum(axis=0), (np.abs(z) > SIGNIFICANT).sum(axis=0)
    count, beyond = count / together, np.rint(beyond / together)
    too_many = _poisson_tail(beyond, _TAIL * count) <= _FALSE_ALARM
    spread = np.nan_to_num(column_mean(np.minimum(z**2, _CLIP_IN_BIN**2)))
    width = cube_root_width(np.maximum(count, 1))
    return too_many | (np.cbrt(spread) > 1 + _TOO_WIDE * width)


def _poisson_tail(seen: Floats, mean: Floats) -> Floats:
    """Return the chance of so many or more. Importing SciPy's would add a tenth to a small job."""
    k = np.arange(seen.max(initial=0))[:, None]
    logs = k * np.log(mean + 1e-300) - mean - np.cumsum(np.log(np.maximum(k, 1)), axis=0)
    return 1 - (np.exp(logs) * (k < seen)).sum(axis=0)


def error_ratio(mean: Floats, values: Floats, errors: Floats) -> Floats:
    """Return each bin's mean squared miss over the runs' mean squared MC error; 1 is the limit."""

    def of_some(values: Floats, errors: Floats, mean: Floats) -> Floats:
        square = (values - mean) ** 2 + 0 * errors
        return ratio(column_mean(square), column_mean(errors**2 + 0 * square), np.nan)

    return by_bins(of_some, values, errors, mean)


def geometric_mean(values: Floats) -> float:
    """Return the geometric mean of the positive entries; NaN if there are none."""
    usable = values[np.isfinite(values) & (values > 0)]
    return float(np.exp(np.log(usable).mean())) if usable.size else np.nan


@dataclass(frozen=True, eq=False)
class Scatter:
    """How left-out runs missed, with the correlation between bins kept.

    Each row of ``vectors`` is one run's standardised errors. A bin's error variance is the
    surrogate's own plus ``excess`` times that of surrogate and noise together: the misfit, beyond
    chance, that the surrogate does not own up to. ``kept`` marks the runs that have a row.
    """

    vectors: Floats
    excess: Floats
    kept: Bools | None = None

    @classmethod
    def of(cls, z: Floats) -> Self:
        kept = ~outlying_runs(z) & np.isfinite(z).any(axis=1)
        if not kept.any():
            return cls(z[kept], np.zeros(z.shape[1]))

        def with_excess(z: Floats) -> Floats:
            count = np.maximum(np.isfinite(z := z[kept]).sum(axis=0), 1)
            reach = _CLIP_IN_SCATTER * np.fmax(MAD_TO_SIGMA * column_median(np.abs(z)), 1.0)
            z = zeroed(np.clip(z, -reach, reach))
            square = (z**2).sum(axis=0) / count
            excess = np.where(square > 1 + SIGNIFICANT * np.sqrt(2 / count), square - 1, 0.0)
            return np.vstack([z * np.sqrt(len(z) / count / (1 + excess)), excess])

        table = by_bins(with_excess, z)
        return cls(table[:-1], table[-1], kept)
