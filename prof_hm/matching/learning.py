"""Learn the discrepancy from the data: a floor, raised in the bins that the best fits miss.

A few bins of real data are missed by far more than the rest. One level for all bins that lets those
pass leaves a region that they alone shape, far from the best fit.

The emulator's error decides whether a miss is shown to be the generator's, but is not taken off it.
A fit goes where the emulator errs towards the data, so the real miss is often the larger.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.likelihood.descent import descend_all
from prof_hm.likelihood.objective import Objective
from prof_hm.matching.best_fit import best_of, box_of, trusting
from prof_hm.matching.calibration import most_by_chance
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.sampling.evolution import minimise

PULL = 2.0
"""What a bin's pull, without the emulator's error, is brought down to. Chance gives as much in one
bin of 22, and it leaves a region room to extend before the cutoff."""
_STARTS = 7
"""Descents from the best points, and as many from any, which may drain into other modes."""
_AS_GOOD = 2
"""Minima within this many standard deviations of chi-square fit as well as each other."""
_INSIDE = 0.9
"""A fit that has to be moved, or a test that has to be widened, ends this far inside the cutoff."""
_LOWER, _ROUNDS = 0.85, 40
"""Each round lowers the pull aimed at by this factor. All of them would take it to 0.003."""
_FAR = 1e30
"""More than any chi-square, so that a search first of all gets into the region."""


@dataclass(frozen=True, eq=False)
class Learnt:
    """How a wave came by its discrepancy.

    ``free`` marks the bins for which the user set none, and ``raised`` those of them that needed
    more than the ``floor``. Those ``in_doubt`` got more too, for a miss that may be the emulator's.
    ``fits`` are the unit points at which it was learnt, the wave's own best fit first, and
    ``pulls`` each bin's largest at any of them before it was raised.
    """

    floor: float
    free: Bools
    raised: Bools
    in_doubt: Bools
    fits: Floats
    pulls: Floats


def learn(
    rng: np.random.Generator,
    earlier: Region,
    cut: Cut,
    free: Bools,
    cloud: Floats,
    finish: Callable[[Cut, Floats], Cut],
) -> tuple[Cut, Learnt]:
    """Return the finished cut, with as much discrepancy in the ``free`` bins as the fits need.

    ``cut`` has the floor there. ``cloud`` holds points of the ``earlier`` region, and ``finish``
    chooses a cut's outputs and cutoff, given the best point.
    """
    likelihood, snap = cut.likelihood, earlier.space.lattice.snap
    floor, counted = likelihood.discrepancy, free & likelihood.model.trusted
    own = trusting(likelihood)
    # A tune has the user's weights, and no discrepancy.
    tuned = Objective(replace(likelihood, discrepancy=np.where(free, 0.0, floor)))
    found = [(x, fit) for x in (own, tuned) for fit in _best_fits(x, cloud, whole=not earlier.cuts)]
    result = finish(cut, found[0][1])

    # The earlier waves stand, and so does a discrepancy that the user has set.
    obeyed = replace(result, outputs=cut.outputs[~free[cut.outputs]])
    allowed = earlier.after(obeyed) if obeyed.outputs.size else earlier
    fits = np.array([_within(rng, allowed, cut, *one, cloud) for one in found])
    at = likelihood.departure(snap(fits))
    pulls, others = np.abs(at.pulls), at.outer - (floor * likelihood.target.size) ** 2

    chance = most_by_chance(cut.null_of(np.flatnonzero(counted)), PULL, cut.rule.error_rate(1))
    # The second pulls are those that would stand, were the emulator right.
    shown, possible = (
        (x[:, counted] > PULL).sum(axis=1).max() > chance
        for x in (pulls, ratio(np.abs(at.residual), np.sqrt(at.outer)))
    )
    shown = shown or _failing(result, snap(fits), counted, 1.0).any()
    aim = np.full(len(floor), PULL)
    for _ in range(_ROUNDS if shown or possible else 0):
        missing = np.maximum((at.residual / aim) ** 2 - others, 0.0).max(axis=0)
        shares = np.maximum(floor, counted * ratio(np.sqrt(missing), likelihood.target.size))
        result = finish(cut.with_discrepancy(shares), fits[0])
        # That pull is too much under a low cutoff, or for many bins that are judged as one.
        if not (failing := _failing(result, snap(fits), counted, _INSIDE)).any():
            break
        aim[failing] = _LOWER * np.minimum(aim, pulls[:, failing].max())[failing]
    widened = result.likelihood.discrepancy > floor
    raised = widened & shown & (pulls > aim).any(axis=0)
    marks = free, raised, widened & ~raised
    return result, Learnt(float(floor[free][0]), *marks, snap(fits), pulls.max(axis=0))


def _best_fits(objective: Objective, cloud: Floats, *, whole: bool) -> list[Floats]:
    """Return the best fit, in the ``whole`` box or else the cloud's, and every other as good.

    Learning at one of two such minima alone would rule the other out for no reason.
    """
    lattice = objective.space.lattice
    unit = lattice.snap(cloud)
    box = box_of(lattice, np.outer([0.0, 1.0], np.ones(unit.shape[1])) if whole else unit)
    best = best_of(objective.likelihood, unit, _STARTS)
    starts = np.vstack([(box.low + box.high) / 2, best, unit[:_STARTS]])
    reweight = objective.likelihood.method == "conv"  # as a tune does
    ends = descend_all(objective, box, starts, reweight=reweight)
    spread = np.sqrt(2 * (objective.weight**4).sum())
    top, fits = objective.deviance(ends[0][1]) + _AS_GOOD * spread, [ends[0][0]]
    for point, state in ends[1:]:
        if objective.deviance(state) <= top and np.abs(fits - point).max(axis=1).min() > 0.02:
            fits.append(point)
    return fits


def _within(
    rng: np.random.Generator,
    allowed: Region,
    cut: Cut,
    objective: Objective,
    fit: Floats,
    cloud: Floats,
) -> Floats:
    """Return a fit as a sampler's point or, if it is ruled out, the best point that is not."""
    lattice, held = allowed.space.lattice, objective.held(objective(fit))
    fit = lattice.scatter(rng, fit)

    def score(points: Floats) -> Floats:
        return np.where(cut.domain.covers(lattice.snap(points)), allowed.unit_worst(points), np.inf)

    def cost(points: Floats) -> Floats:
        scores = score(points)
        return np.where(scores > _INSIDE, _FAR * scores, held.values(lattice.snap(points)))

    if not allowed.cuts or score(fit[None])[0] <= 1:
        return fit
    moved = minimise(rng, cost, np.vstack([fit, cloud]))[0]
    return moved if score(moved[None])[0] <= 1 else fit


def _failing(cut: Cut, fits: Floats, counted: Bools, level: float) -> Bools:
    """Mark those of the ``counted`` bins by which a fit scores above a ``level``."""
    failed = cut.score(fits) > level
    if not cut.whiteners:  # any bin, since the next round may choose other outputs
        pulls = np.abs(cut.likelihood.departure(fits).pulls[failed])
        return counted & (pulls > level * cut.cutoff).any(axis=0)
    beyond = (cut.implausibility(fits)[failed] > level * cut.cutoff).any(axis=0)
    histogram = cut.likelihood.target.binning.histogram
    return counted & np.isin(histogram, np.unique(histogram[cut.outputs])[beyond])
