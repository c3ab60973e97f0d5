"""Weights to propose. Each is a factor for a whole histogram, on the weights that it was given."""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.likelihood.descent import descend
from prof_hm.likelihood.objective import Objective
from prof_hm.tuning.matrices import invert
from prof_hm.tuning.solution import Solution

_FURTHEST = 5.0
"""The most by which the search may multiply or divide a weight. Left free, it drives many weights
to zero, which would remove those histograms without a word."""

_STAY = 1e-3
"""The cost of the mean squared logarithm of those factors, as a share of the objective. There are
more weights than parameters, so many sets give one tune; this picks the most even."""

_STEPS = 40


def balanced(weight: Floats, group: Ints) -> Floats:
    """Scale weights so that each group of bins has the same sum of squares, and the mean is 1."""
    return normalised(weight / np.sqrt(np.bincount(group, weight**2))[group])


def normalised(weight: Floats) -> Floats:
    """Scale weights to a mean square of 1, which changes no tune."""
    return weight / np.sqrt(np.mean(weight**2))


def portfolio_objective(per_bin: Floats) -> float:
    """Return the mean plus the variance of the histograms' chi-square per bin."""
    return float(per_bin.mean() + per_bin.var())


def portfolio(fit: Solution, start: Floats, steering: Bools) -> Floats:
    """Return the weights whose tune has the least `portfolio_objective` (arXiv:2103.05751).

    Only the ``steering`` histograms count in it, and only their weights leave the ``start``; a
    weight of 0 there leaves a bin out. The paper searches without slopes. Here they follow from
    the tune's curvature, so the search takes a few dozen fits. Errors are held as at the tune.
    """
    from scipy.optimize import minimize

    kept, histogram = np.flatnonzero(start), fit.floating.target.binning.histogram
    likelihood, histogram = fit.floating.likelihood.narrowed(kept)[0], histogram[kept]
    bins, count = np.bincount(histogram, minlength=len(steering))[steering], int(steering.sum())
    last = [fit.point]

    def held(weight: Floats) -> Objective:
        objective = Objective(likelihood, fit.floating.goodness, weight)
        return objective.held(objective(fit.point))

    def summed(terms: Floats) -> Floats:
        return np.bincount(histogram, terms, len(steering))[steering].astype(float)

    def spread(values: Floats) -> Floats:
        every = np.zeros(len(steering))
        every[steering] = values
        return every[histogram]

    def weights(logs: Floats) -> Floats:
        return normalised(start[kept] * np.exp(spread(logs)))

    judge = held(np.ones(len(kept)))

    def cost(logs: Floats) -> tuple[float, Floats]:
        weight = weights(logs)
        last[0], state = descend(held(weight), fit.box, last[0], precision=1e-6)
        judged = judge(last[0])
        per_bin = summed(judged.terms) / bins
        value = portfolio_objective(per_bin)
        # The slope of the objective in the parameters, and then that of the tune in each weight.
        share = spread((1 + 2 * (per_bin - per_bin.mean())) / (count * bins))
        pulls = share * judged.solve(judged.residual) + judged.solve(share * judged.residual)
        free = fit.box.free & ~fit.box.touching(last[0])
        inverse = invert(state.curvature() * np.outer(free, free))[0]
        step = inverse @ (pulls @ judged.jacobian * free)
        own = state.finite_variance / weight**2
        by_bin = -2 * state.solve(state.jacobian @ step) * own * state.solve(state.residual)
        by_bin -= by_bin.sum() * weight**2 / len(weight)  # the weights are normalised
        value, slope = np.log(value + 1e-300), summed(by_bin) / (value + 1e-300)
        return count * (value + _STAY * np.mean(logs**2)), count * slope + 2 * _STAY * logs

    bounds, options = [np.log([1 / _FURTHEST, _FURTHEST])] * count, {"maxfun": _STEPS, "ftol": 1e-6}
    end = minimize(
        cost, np.zeros(count), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    found = 0 * start
    found[kept] = weights(end.x)
    return found
