"""What each histogram does to a tune: the fit is made again without it, and to it alone."""

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, ratio
from prof_hm.likelihood.descent import descend
from prof_hm.likelihood.low_rank import invert
from prof_hm.likelihood.objective import Objective
from prof_hm.tuning.solution import Solution

_MAD = 1.4826  # a normal distribution's standard deviation over its median absolute deviation
_BEYOND = 0.5  # of a range: how far past the runs a parameter goes once nothing holds it


@dataclass(frozen=True, eq=False)
class Influence:
    """Arrays with a row for each histogram. Chi-squares have no weights.

    ``chi2`` is its own at the tune, and ``alone`` the least that it reaches by itself. ``drives``
    is its share of the fit's information on each parameter. Without it the unit point ``moves``,
    and each histogram's chi-square falls by ``gains``. ``tension`` is the weighted fall of the
    other histograms and the priors together, in units of this one's weight.
    """

    bins: Ints
    chi2: Floats
    alone: Floats
    drives: Floats
    moves: Floats
    gains: Floats
    tension: Floats

    @property
    def z_scores(self) -> Floats:
        """Return how far what each histogram costs the fit, per bin, lies above the usual.

        A precise histogram can drag the fit along and spoil the others. So its cost counts the
        tension, and it is held against the others as they are without it. Medians keep outliers
        from hiding each other, and chance sets the least spread.
        """
        # The cube root of a chi-square is nearly normal.
        own = np.cbrt(np.maximum(self.chi2 + self.tension, 0.0) / self.bins)
        others = np.cbrt(np.maximum(self.chi2 - self.gains, 0.0) / self.bins)
        others = others[~np.eye(len(own), dtype=bool)].reshape(len(own), -1)
        middle = np.median(others, axis=1)
        usual, spread = np.maximum(middle, 1.0), _MAD * np.median(abs(others.T - middle), axis=0)
        return (own - usual) / np.maximum(spread, usual * np.sqrt(2 / (9 * self.bins)))


def influence(fit: Solution, progress: Progress) -> Influence:
    """Fit again for each histogram, from the tune's point and within its bounds."""
    whole, state, binning = fit.floating, fit.state, fit.floating.target.binning
    judge = whole.unweighted()
    judge = judge.held(judge(fit.point) if fit.held else None)

    near = np.minimum(fit.point, 0.0) - _BEYOND, np.maximum(fit.point, 1.0) + _BEYOND
    box = replace(
        fit.box, low=np.maximum(fit.box.low, near[0]), high=np.minimum(fit.box.high, near[1])
    )

    def by_histogram(terms: Floats) -> Floats:
        return np.add.reduceat(terms, binning.offsets[:-1])

    def fitted_to(bins: Ints, reweight: bool, precision: float) -> Floats:
        some = Objective(whole.likelihood.narrowed(bins)[0], whole.goodness)
        return descend(some, box, fit.point, reweight=reweight, precision=precision)[0]

    chi2, rows = by_histogram(judge(fit.point).terms), []
    for h, (_, at) in enumerate(binning):
        without = fitted_to(np.flatnonzero(binning.histogram != h), fit.held, 1e-3)
        # Alone it says little of most parameters, and a floating variance would lure it away.
        own = fitted_to(np.flatnonzero(binning.histogram == h), True, 0.03)
        then = fit.objective(without)
        fall = (state.value - state.terms[at].sum()) - (then.value - then.terms[at].sum())
        rows.append(
            (
                min(judge.held(None)(own).terms[at].sum(), chi2[h]),
                without - fit.point,
                chi2 - by_histogram(judge(without).terms),
                max(fall, 0.0) / np.mean(whole.weight[at] ** 2),
            )
        )
        progress("Leaving each histogram out", h + 1, len(chi2))
    alone, moves, gains, tension = map(np.array, zip(*rows, strict=True))
    drives = by_histogram(_information(fit))
    return Influence(np.diff(binning.offsets), chi2, alone, drives, moves, gains, tension)


def _information(fit: Solution) -> Floats:
    """Return each bin's share of each parameter's plain variance; the priors have the rest."""
    state, free = fit.state, fit.box.free
    slopes = state.jacobian * free
    solved = state.solve(slopes)
    inverse = invert(slopes.T @ solved, state.stiffness * np.outer(free, free))[0]
    return ratio((slopes @ inverse) * (solved @ inverse), np.diag(inverse)) * free
