"""What each histogram does to a tune: the fit is made again without it, and to it alone."""

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, Progress, cube_root_width, ratio
from prof_hm.likelihood.descent import bounded_step, descend
from prof_hm.likelihood.objective import Objective
from prof_hm.tuning.effects import inverse_at
from prof_hm.tuning.minimise import measured_curvature
from prof_hm.tuning.solution import Solution

_MAD = 1.4826  # a normal distribution's standard deviation over its median absolute deviation
_BEYOND = 0.5  # of a range: how far past the runs a parameter goes once nothing holds it
_SMALL, _STRAIGHT = 0.2, 0.02  # of an error and of a range: a move within both is not fitted again
_IDLE = 1e-3  # of the objective's unit: the curvature that holds a parameter without effect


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
        return (own - usual) / np.maximum(spread, usual * cube_root_width(self.bins))


def histogram_influence(fit: Solution, progress: Progress) -> Influence:
    """Fit again for each histogram, from the tune's point and within its bounds.

    Each such fit costs as much as all histograms together. So a small move, as nearly all are among
    many histograms, is taken from the slopes and the curvature at the tune.
    """
    whole, state, binning = fit.floating, fit.state, fit.floating.target.binning
    judge = whole.unweighted()
    here = judge(fit.point)
    judge = judge.held(here if fit.held else None)

    near = np.minimum(fit.point, 0.0) - _BEYOND, np.maximum(fit.point, 1.0) + _BEYOND
    box = replace(
        fit.box, low=np.maximum(fit.box.low, near[0]), high=np.minimum(fit.box.high, near[1])
    )

    def by_histogram(terms: Floats) -> Floats:
        return np.add.reduceat(terms, binning.offsets[:-1])

    def of_bins(chosen: Bools) -> Objective:
        return Objective(whole.likelihood.narrowed(np.flatnonzero(chosen))[0], whole.goodness)

    small = np.minimum(_SMALL * np.sqrt(np.diag(fit.uncertainty.covariance)), _STRAIGHT)
    curvature = measured_curvature(fit.objective, fit.point, state, box.free)
    chi2, rows = by_histogram(here.terms), []
    for h, (_, at) in enumerate(binning):
        move, fall = _without(fit, curvature, at)
        if (np.abs(move) <= small).all():
            residual = here.residual + here.jacobian @ move
            terms = residual * here.solve(residual)
        else:
            others = of_bins(binning.histogram != h)
            without = descend(others, box, fit.point, reweight=fit.held)[0]
            then, move, terms = fit.objective(without), without - fit.point, judge(without).terms
            fall = (state.value - state.terms[at].sum()) - (then.value - then.terms[at].sum())
        # Alone it says little of most parameters, and a floating variance would lure it away.
        own = of_bins(binning.histogram == h)
        alone = own.unweighted()(descend(own, box, fit.point, reweight=True, precision=0.03)[0])
        tension = max(fall, 0.0) / np.mean(whole.weight[at] ** 2)
        rows.append((min(alone.terms.sum(), chi2[h]), move, chi2 - by_histogram(terms), tension))
        progress("Leaving each histogram out", h + 1, len(chi2))
    least, moves, gains, tensions = map(np.array, zip(*rows, strict=True))
    drives = by_histogram(_information(fit))
    return Influence(np.diff(binning.offsets), chi2, least, drives, moves, gains, tensions)


def _without(fit: Solution, curvature: Floats, bins: slice) -> tuple[Floats, float]:
    """Return how a parabola's minimum moves without some bins, and how far the rest then falls.

    The move is infinite if there is no minimum. To leave bins out is to fit an offset to each.
    """
    state, box, point = fit.state, fit.box, fit.point
    solved = state.solve(np.eye(len(state.residual), bins.stop - bins.start, -bins.start))
    slopes = solved.T @ state.jacobian
    absorbed = slopes.T @ np.linalg.pinv(solved[bins], hermitian=True)
    slope = state.gradient / 2 - absorbed @ (solved.T @ state.residual)
    curvature = curvature - absorbed @ slopes + _IDLE * fit.objective.unit * np.eye(len(point))
    moving = box.movable(point, slope)
    if not (np.linalg.eigvalsh(curvature[moving][:, moving]) > 0).all():
        return point + np.inf, 0.0
    move = bounded_step(curvature, slope, box, point, moving)
    return move, float(-move @ (2 * slope + curvature @ move))


def _information(fit: Solution) -> Floats:
    """Return each bin's share of each parameter's plain variance; the priors have the rest."""
    inverse, solved = inverse_at(fit.box, fit.state)
    return ratio((fit.state.jacobian @ inverse) * (solved @ inverse), np.diag(inverse))
