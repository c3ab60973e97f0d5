"""The best fit, and the part of a region that fits nearly as well.

An early region is mostly made of places where the emulator knows too little to rule anything out.
The neighbourhood of the best fit can be so small a share of it that no uniform point lands there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.lattice import Lattice
from prof_hm.core.parallel import in_batches
from prof_hm.likelihood.descent import Box, Reached, descend, descend_all
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.sampling.evolution import minimise
from prof_hm.sampling.known_parts import GROWN
from prof_hm.sampling.mixture import log_size, spread
from prof_hm.sampling.moves import Steps, mix

_COARSE = 0.3
"""The gain in chi-square at which a descent stops that only has to find its valley."""
_STARTS = 4
"""The best of the pilot points, from which descents start beside the centre."""
_ANYWHERE, _BINS_OF_STARTS = 12, 20_000
"""Further starts, which find a valley that drains a third of the box 99 times in 100. Over the
bins, the second number limits them; with so many, `approach` takes every point down its valley."""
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
_ROUNDS, _SWEEPS = 4, 12
"""Rounds of moves that spread those points out, and the moves in each."""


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


def valleys(cut: Cut, box: Box, starts: Floats) -> list[Reached]:
    """Return the distinct ends of quick descents, the best first."""
    model = replace(cut.likelihood.model, surrogate=cut.rough.likelihood.model.surrogate)
    objective = trusting(replace(cut.likelihood, model=model))
    return descend_all(objective, box, starts, reweight=True, precision=_COARSE)


def around_minima(rng: np.random.Generator, cut: Cut, cloud: Floats) -> list[Floats]:
    """Return each minimum found within the range of a sampler's points, the best first, with a
    cloud of neighbours after it."""
    likelihood, lattice = cut.rough.likelihood, cut.likelihood.space.lattice
    box = box_of(lattice, unit := lattice.snap(cloud))
    # A narrow valley has none of the best points, so some start from anywhere.
    anywhere = unit[: min(_ANYWHERE, _BINS_OF_STARTS // len(likelihood.discrepancy))]
    starts = np.vstack([unit.mean(axis=0), best_of(likelihood, unit, _STARTS), anywhere])
    ends = valleys(cut, box, starts)
    ends[0] = descend(trusting(cut.likelihood), box, ends[0][0], reweight=True)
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


def other_parts(region: Region, others: Sequence[Floats]) -> list[Floats]:
    """Return points of the region around each of those ``others`` of `around_minima` that pass."""
    passing = (near for near in others if region.passes(near[:1])[0])
    clouds = (np.unique(_towards(x[0], x[1::2], region.passes), axis=0) for x in passing)
    return [points for points in clouds if len(points) > _NEIGHBOURS / 2]


def _towards(centre: Floats, aims: Floats, allowed: Callable[[Floats], Bools]) -> Floats:
    """Move from a centre towards each of some aims and away from it, about as far as is allowed."""
    aims = np.vstack([aims, np.clip(2 * centre - aims, 0, 1)])
    points, waiting = np.tile(centre, (len(aims), 1)), np.arange(len(aims))
    for share in 2 * 0.4 ** np.arange(9):
        passes = allowed(trial := np.clip(centre + share * (aims[waiting] - centre), 0, 1))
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
    if not len(inside := near[region.passes(near)]):
        return inside
    (*earlier, last), (_, d) = region.rough.cuts, near.shape

    def judged(points: Floats) -> Floats:
        """Return a row of scores, and one of deviances."""
        points = region.space.lattice.snap(points)
        return region.in_batches(lambda x: np.column_stack(last.with_deviance(x)), points).T

    def score(points: Floats, level: float = 1.0) -> Floats:
        scores, deviance = judged(points)
        scores[deviance > top] = np.inf
        if earlier and (rows := np.flatnonzero(scores <= level)).size:
            scores[rows[~Region(region.space, tuple(earlier)).passes(points[rows])]] = np.inf
        return scores

    bins = len(last.likelihood.discrepancy)
    best = inside[region.in_batches(last.likelihood.deviance, inside).argmin()]
    top = judged(best[None])[1, 0] + _PER_PARAMETER * d + _PER_BIN * bins
    points = _towards(best, near[1:], lambda x: score(x) <= 1)
    scores, steps = np.ones(len(points)), Steps()
    for _ in range(min(_ROUNDS, 1 + _BINS_A_ROUND // bins)):
        before = log_size(points)
        mix(rng, score, 1.0, points, scores, steps, memory=0.0, most=min(d + 2, _SWEEPS))
        if log_size(points) - before < GROWN:
            break
    points = np.unique(points, axis=0)
    return np.vstack([best, rng.permutation(points[region.passes(points)])])
