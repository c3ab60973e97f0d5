"""Hold one real run against the data, and against the emulator's prediction of it.

The test is on the mean squared pull, over all bins and in each histogram. Bins err together, so
that mean scatters more than a chi-square's would. How much is taken from the left-out training
runs, and from how coherent the emulator's own error is, which a large run sees more of.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, cube_root_width, ratio
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.terms import SurrogateError
from prof_hm.surrogates.protocol import influence
from prof_hm.tuning.forecast import expected_terms

FALSE_ALARM = 1e-3
"""The chance that sound runs fail, were their pulls normal. Real tails are some times heavier."""

_LEEWAY = 2.0
"""The factor allowed on the emulator's variance. A fit seeks out the place where the emulator errs
towards the data: at Pythia's tune of 23 parameters the mean squared pull is 1.7 without it."""

_PRINTED = 1e-6  # of a value: a run's file keeps seven digits


@dataclass(frozen=True)
class Miss:
    """The root mean square of a run's pulls from the emulator, and the most that chance gives."""

    size: float
    limit: float

    @property
    def consistent(self) -> bool:
        return self.size <= self.limit


def real_terms(likelihood: Likelihood, values: Floats, errors: Floats) -> Floats:
    """Return each bin's (run - data)^2 / (data error^2 + run's error^2); NaN where it has none."""
    factor, target = likelihood.norm.factor(values), likelihood.target
    terms = ratio((factor * values - target.value) ** 2, target.error**2 + (factor * errors) ** 2)
    return terms + 0 * factor * values


def real_noise(
    likelihood: Likelihood, values: Floats, errors: Floats, groups: Sequence[slice]
) -> list[float | None]:
    """Return the standard deviation of `real_terms`' sum over each group of bins, between runs that
    differ in their random seed alone.

    Bins fluctuate together, as the left-out training runs show. A classic model has none of those.
    """
    if not (scatter := likelihood.model.scatter) or not len(scatter.vectors):
        return [None] * len(groups)
    factor, target = likelihood.norm.factor(values), likelihood.target
    total = target.error**2 + (own := factor * errors) ** 2
    slope = 2 * np.nan_to_num(ratio((factor * values - target.value) * own, total))
    # The run's own noise is in that slope, which so counts its square twice.
    square = 2 * np.nan_to_num(ratio(own**2, total) + 0 * values) ** 2
    found = (
        (np.mean((scatter.vectors[:, at] @ slope[at]) ** 2), square[at].sum()) for at in groups
    )
    return [float(np.sqrt(max(linear - twice, twice))) for linear, twice in found]


def run_size(likelihood: Likelihood, values: Floats, errors: Floats) -> float | None:
    """Return a run's events over those of a typical training run, as its errors give them."""
    noise = likelihood.model.noise
    factor = noise.run_factor(values[None], errors[None])[0] if noise else 0.0
    return float(1 / factor) if factor else None


def predicted_terms(
    likelihood: Likelihood, point: Floats, values: Floats, errors: Floats
) -> Floats:
    """Return what `real_terms` should be for a run of this size at a unit point.

    A classic model, which does not know its own error, is taken at its word.
    """
    if not likelihood.model.noise:
        mean = likelihood.model.surrogate.mean(point[None])[0]
        target, own = likelihood.target, (likelihood.norm.factor(mean) * errors) ** 2
        return real_terms(likelihood, mean, errors) + ratio(own, target.error**2 + own)
    likelihood, size = likelihood.with_method("conv"), run_size(likelihood, values, errors)
    return expected_terms(likelihood, likelihood.predicted(point[None]), 1 / size if size else 0)[0]


def misses(
    likelihood: Likelihood, point: Floats, values: Floats, errors: Floats, chance: float
) -> list[Miss | None]:
    """Test a run at a unit point: all bins together, and then each histogram.

    A sound run fails any of the tests with about this ``chance``. One without a bin that the
    emulator vouches for is None.
    """
    model = likelihood.model
    if model.noise:
        at = likelihood.with_method("conv").predicted(point[None])
        mean, own = at.found.mean[0], ratio(SurrogateError(model).variance(at), at.factor**2)[0]
        noise = model.noise.fresh().of_runs(mean[None], values[None], errors[None])[0]
    else:  # Professor takes a run's MC error for the polynomial's.
        found = model.unit_predict(point[None])
        mean, own, noise = found.mean[0], found.variance[0], errors**2
    variance = _LEEWAY * own + noise + (_PRINTED * values) ** 2
    square = ratio((values - mean) ** 2, variance, np.nan)
    tested = np.isfinite(square) & model.trusted

    # The emulator's part of each pull, with the runs' jackknife for the way it joins the bins.
    joined = np.nan_to_num(influence(model.surrogate, point).reshape(-1, len(mean)))
    joined = joined if len(joined) else np.ones((1, len(mean)))
    joined = joined * np.sqrt(ratio(_LEEWAY * own, variance * (joined**2).sum(axis=0)))
    left_out = model.scatter.vectors if model.scatter else np.zeros((0, len(mean)))
    histograms = [at.start + np.flatnonzero(tested[at]) for _, at in model.binning]
    chances = [chance / 2, *[chance / 2 / len(histograms)] * len(histograms)]
    return [
        Miss(float(np.sqrt(square[bins].mean())), _limit(left_out[:, bins], joined[:, bins], p))
        if bins.size
        else None
        for bins, p in zip([np.flatnonzero(tested), *histograms], chances, strict=True)
    ]


def _limit(left_out: Floats, joined: Floats, chance: float) -> float:
    """Return the root mean square pull that is passed with this chance."""
    from scipy.special import ndtri, stdtrit

    count = joined.shape[1]
    gram = joined @ joined.T if len(joined) < count else joined.T @ joined
    pairs = (gram**2).sum() - ((joined**2).sum(axis=0) ** 2).sum()
    variance = cube_root_width(count**2 / (count + pairs)) ** 2
    limit = 1 - variance - ndtri(chance) * np.sqrt(variance)
    if (runs := len(left_out)) > 2:
        seen = np.cbrt((left_out**2).mean(axis=1))
        spread = seen.std(ddof=1) * np.sqrt(1 + 1 / runs)
        limit = max(limit, seen.mean() - stdtrit(runs - 1, chance) * spread)
    return float(limit**1.5)
