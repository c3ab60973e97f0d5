"""The goodness of fit comes in kinds that differ by large factors, so each has a name of its own.

Plain chi-square has no weights, and takes each bin by itself with its whole error. Correlated
chi-square lets the nuisances shift bins together. What a fit minimised may be weighted, or robust.
"""

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.correlations import dense_shifts
from prof_hm.likelihood.low_rank import nuisance_weights
from prof_hm.likelihood.objective import ROBUST, Objective, State

PLAIN, CORRELATED = "plain chi2", "correlated chi2"


@dataclass(frozen=True, eq=False)
class Measure:
    """One goodness of fit at a point. ``terms`` are the bins' parts, and the priors have the rest.

    ``variance`` is each bin's own, for a prediction below the data and for one above.
    ``stiffness`` is the priors' curvature.
    """

    value: float
    terms: Floats
    variance: Floats
    stiffness: Floats
    objective: Objective
    state: State
    correlated: bool

    def by_histogram(self) -> dict[str, tuple[float, int]]:
        """Return each histogram's part, and its number of bins."""
        binning = self.objective.target.binning
        return {axis.path: (float(self.terms[at].sum()), len(axis)) for axis, at in binning}

    def nuisances(self) -> Floats:
        """Return as columns what the nuisances add to the covariance ``variance / weight^2``."""
        fixed = dense_shifts(self.objective.sources, len(self.terms))
        shifts = np.hstack([fixed, self.state.shifts])
        return shifts / np.sqrt(nuisance_weights(shifts, self.objective.weight))


def measures(minimised: Objective, point: Floats) -> dict[str, Measure]:
    """Return by name each goodness of fit that differs from the others at a unit point.

    The plain one is first, and the one that was minimised last.
    """
    likelihood, goodness, even = minimised.likelihood, minimised.goodness, minimised.as_chi2()
    at, prior, ones = even(point), likelihood.prior, even.weight
    of_priors = float(prior.chi2(point)) if prior else 0.0
    precision = prior.precision if prior else at.stiffness

    def sides(variance: Floats) -> Floats:
        return np.array([variance + likelihood.lean(sign * ones) for sign in (-1, 1)])

    def fitted(objective: Objective, state: State, value: float, stiffness: Floats) -> Measure:
        joined = bool(objective.sources or state.shifts.size)
        # The nuisances decide which side of an error counts, so that is held too.
        variance = np.array([state.variance] * 2) if joined else sides(state.even)
        return Measure(value, state.terms, variance, stiffness, objective, state, joined)

    whole = at.even + (at.shifts**2).sum(axis=1)
    for source in even.sources:
        whole[source.bins] += source.shift**2
    terms = at.residual**2 / (whole + likelihood.lean(at.residual))
    plain = Measure(float(terms.sum()) + of_priors, terms, sides(whole), precision, even, at, False)
    found = {PLAIN: plain}
    unweighted = fitted(even, at, float(at.terms.sum()) + of_priors, precision)
    if unweighted.correlated:
        found[CORRELATED] = unweighted

    state = minimised(point)
    own = fitted(minimised, state, state.value, state.stiffness)
    weighted = "weighted " * bool((minimised.weight != 1).any())
    if goodness.function in ROBUST:
        found[f"{weighted}robust goodness of fit ({goodness.function})"] = own
    elif weighted:
        found[weighted + (CORRELATED if own.correlated else "chi2")] = own
    elif not np.isclose(own.value, unweighted.value):
        found["chi2 with the priors as weighed"] = own
    return found
