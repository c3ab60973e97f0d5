"""The best fit, and the part of a region that fits nearly as well.

An early region is mostly made of places where the emulator knows too little to rule anything out.
The neighbourhood of the best fit can be so small a share of it that no uniform point lands there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.lattice import Lattice
from prof_hm.core.parallel import in_batches
from prof_hm.likelihood.descent import Box, descend_all
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective
from prof_hm.matching.region import Region
from prof_hm.sampling.evolution import minimise
from prof_hm.sampling.mixture import spread
from prof_hm.sampling.moves import Score, Steps, mix
from prof_hm.sampling.walls import score_of

_STARTS = 4
"""The best of the pilot points, from which descents start beside the centre."""
_ANYWHERE, _BINS_OF_STARTS = 12, 20_000
"""Further starts, which find a valley that drains a third of the box 99 times in 100. Over the
bins, the second number limits them; with so many, `approach` takes every point down its valley."""
_FILLING = 8
"""Rounds of moves by which points spread through another part of the region."""
_BETWEEN = np.linspace(0.1, 0.9, 9)[:, None]
_RANKED = 10**6
"""Points times bins that are predicted to choose among starts."""
_UNTRUSTED = 1e-6
"""The weight of a bin that rules nothing out; none at all would make the covariance singular."""
_WITHIN_SLICE = 0.1
"""The spread within a whole value's slice, so that most neighbours keep the best fit's values."""
_NEIGHBOURS, _WIDTH = 100, 2
"""Points about the best fit, and their spread in its errors, which is about that of a region."""
_CLEARLY = 0.95
"""A search stops at this score, so that the region is more than the point found."""
_PER_PARAMETER, _PER_BIN = 10, 0.2
"""The deviance by which a point may fit worse than the best. Errors are correlated between bins,
which the deviance ignores, so the allowance is wide."""
_BINS_A_ROUND = 4000
"""Over the bins, this limits the rounds after the first, which would cost as much as the volume."""
_ROUNDS, _SWEEPS, _SELDOM = 4, 12, 0.1
"""Rounds of moves that spread those points out, the moves in each, and the share of the points that
may lose a round's moves because they end where the fit is poor."""


def trusting(likelihood: Likelihood) -> Objective:
    """Return the chi-square that a wave's own best fit minimises: no weights, and trusted bins."""
    return Objective(likelihood, weight=np.where(likelihood.model.trusted, 1.0, _UNTRUSTED))


def box_of(lattice: Lattice, points: Floats) -> Box:
    """Return the range of some unit points."""
    low, high = points.min(axis=0), points.max(axis=0)
    return Box(low, high, lattice.within(low, high))


def best_of(likelihood: Likelihood, points: Floats, count: int) -> Floats:
    """Return so many unit points that fit well, from which to start descents."""
    bins = len(likelihood.discrepancy)
    points = points[:: 1 + len(points) * bins // _RANKED]
    return points[np.argsort(in_batches(likelihood.deviance, points, bins))[:count]]


def around_minima(rng: np.random.Generator, likelihood: Likelihood, cloud: Floats) -> list[Floats]:
    """Return each minimum found within the range of a sampler's points, the best first, with a
    cloud of neighbours after it."""
    lattice = likelihood.space.lattice
    unit = lattice.snap(cloud)
    box, objective = box_of(lattice, unit), trusting(likelihood)
    # A narrow valley has none of the best points, so some start from anywhere.
    anywhere = unit[: min(_ANYWHERE, _BINS_OF_STARTS // len(likelihood.discrepancy))]
    starts = np.vstack([unit.mean(axis=0), best_of(likelihood, unit, _STARTS), anywhere])
    ends = descend_all(objective, box, starts, reweight=True)
    centres = [lattice.scatter(rng, ends[0][0]), *(point for point, _ in ends[1:])]
    steps, found = _WIDTH * rng.standard_normal((_NEIGHBOURS, unit.shape[1])), []
    of_cloud, free = np.linalg.inv(spread(cloud)), np.outer(box.free, box.free)
    for centre, (_, state) in zip(centres, ends, strict=True):
        precision = of_cloud + state.curvature() * free
        for i, values in lattice.levels.items():
            precision[i, i] += (len(values) / _WITHIN_SLICE) ** 2
        root = np.linalg.inv(np.linalg.cholesky(precision))
        found.append(np.vstack([centre, np.clip(centre + steps @ root, 0, 1)]))
    return found


def other_parts(
    rng: np.random.Generator, region: Region, best: Floats, others: Sequence[Floats]
) -> list[Floats]:
    """Return points that fill the region around those ``others`` of `around_minima` that pass, and
    that a gap parts from the ``best`` point and from each other."""
    centres, found = [best], []
    for near in others:
        lines = (x + _BETWEEN * (near[0] - x) for x in centres)
        if not region.passes(near[:1])[0] or any(region.passes(x).all() for x in lines):
            continue
        centres.append(near[0])
        points = _towards(near[0], near[1:], region.passes)
        if len(np.unique(points, axis=0)) > len(points) / 2:
            move = _mover(rng, points)
            for _ in range(_FILLING):
                move(region.failing_score)
            found.append(points)
    return found


def _mover(rng: np.random.Generator, points: Floats) -> Callable[[Score], float]:
    """Return what gives points a round of moves, in place, to wherever a score is at most 1."""
    scores, steps = np.ones(len(points)), Steps()
    return lambda score: mix(rng, score, 1.0, points, scores, steps, memory=0.0, most=_SWEEPS)


def _towards(centre: Floats, aims: Floats, allowed: Callable[[Floats], Bools]) -> Floats:
    """Move from a centre towards each of some aims and away from it, about as far as is allowed."""
    aims = np.vstack([aims, np.clip(2 * centre - aims, 0, 1)])
    points, waiting = np.tile(centre, (len(aims), 1)), np.arange(len(aims))
    for share in 0.4 ** np.arange(8):
        passes = allowed(trial := centre + share * (aims[waiting] - centre))
        points[waiting[passes]], waiting = trial[passes], waiting[~passes]
        if not waiting.size:
            break
    return points


def least_implausible(
    rng: np.random.Generator, region: Region, near: Floats, wide: Callable[[], Floats]
) -> tuple[Floats, float]:
    """Return a point and its score, searching from the cloud ``near``, and then from ``wide``."""
    first = minimise(rng, region.unit_score, near, enough=_CLEARLY)
    second = first if first[1] <= 1 else minimise(rng, region.unit_score, wide(), enough=_CLEARLY)
    return second if second[1] < first[1] else first


def well_fitting(rng: np.random.Generator, region: Region, near: Floats) -> Floats:
    """Return the best of the points ``near`` the best fit that lies in the region, then others of
    the region that fit nearly as well. Return none if the region lies elsewhere."""
    likelihood, d = region.likelihood, near.shape[1]
    inside = near[region.passes(near)]
    if not len(inside):
        return inside
    deviance = partial(region.in_batches, likelihood.deviance)
    best = inside[(known := deviance(inside)).argmin()]
    top = known.min() + _PER_PARAMETER * d + _PER_BIN * len(likelihood.discrepancy)

    def fitting(points: Floats) -> Floats:
        at, last = (
            likelihood.departure(points := region.space.lattice.snap(points)),
            region.cuts[-1],
        )
        scores = score_of(last.walls_of(points, at), last.rule.nth)
        return np.where(likelihood.deviance(points, at) <= top, scores, np.inf)

    def score(points: Floats, level: float) -> Floats:
        scores = region.in_batches(fitting, points)
        if region.cuts[1:] and (rows := np.flatnonzero(scores <= level)).size:
            scores[rows[~Region(region.space, region.cuts[:-1]).passes(points[rows])]] = np.inf
        return scores

    binds = known.max() > top

    def allowed(points: Floats) -> Bools:
        nonlocal binds
        passes = region.passes(points)
        fits = deviance(points[passes]) <= top
        passes[passes], binds = fits, binds or not fits.all()
        return passes

    points = _towards(best, near[1:], allowed)
    # The deviance needs every variance. Where it seldom decides, it judges many moves at once.
    move = _mover(rng, points)
    for _ in range(min(_ROUNDS, 1 + _BINS_A_ROUND // len(likelihood.discrepancy))):
        before = points.copy()
        move(score if binds else region.failing_score)
        if not binds:
            poor = deviance(points) > top
            points[poor], binds = before[poor], poor.mean() > _SELDOM
    return np.vstack([best, rng.permutation(np.unique(points, axis=0))])
