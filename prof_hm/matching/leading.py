"""The walls by which a sampler goes down to a region of very many bins.

A few hundred bins shape any region. The others are summed up in one wall. On the way down they are
left out, and the emulator's variance is held, for as long as `descend` finds that to matter little.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.matching.cut import SCORE, VERDICT, Cut
from prof_hm.matching.region import Region
from prof_hm.matching.screening import large, screened
from prof_hm.matching.sparing import Exact
from prof_hm.sampling.walls import Walls

_NEAR, _FAR = 600, 60
"""Outputs that are chosen in the region itself, and in each larger cloud about it."""
_SHARES, _POINTS = (1, 0.4, 0.15), 100
"""Those clouds' sizes as shares of the start's, and the points of each."""
_TYPICAL = 20
"""Points of the region that show by how much the emulator's variance lowers each wall."""


def leading_walls(region: Region, start: Floats, good: Floats) -> Walls:
    """Return a region's walls, given uniform points of the one before and some of its own."""
    *earlier, last = region.cuts
    if len(good) < _POINTS / 4 or not any(map(large, region.cuts)):
        return region.walls
    snap, good = region.space.lattice.snap, good[:_POINTS]

    def seen(cut: Cut, cloud: Floats) -> tuple[Floats, Floats]:
        found = region.in_batches(partial(_bounds, cut), snap(cloud))
        return np.abs(found.mean(axis=0)), found.std(axis=0)

    def nearest(cut: Cut) -> Ints:
        size, spread = seen(cut, good)
        return np.argsort((1 - size) / (spread + 1e-12))[: _NEAR + cut.rule.nth]

    def closer(cloud: Floats) -> Walls | None:
        cuts = screened(region, cloud).cuts
        if not any(x.replica for x in cuts):
            return None
        exact = [*(VERDICT for _ in earlier), SCORE]
        own = (x.replica.nearest(_NEAR + x.rule.nth) if x.replica else None for x in cuts)
        chosen = (old if new is None else new for old, new in zip(leads, own, strict=True))
        return region.walls_of([*map(_summed_up, cuts, exact, chosen)])

    leads = [nearest(x) if large(x) else None for x in region.cuts]
    tests = [_summed_up(x, VERDICT, lead) for x, lead in zip(earlier, leads, strict=False)]
    if leads[-1] is None:
        return replace(region.walls_of([*tests, _summed_up(last, SCORE, None)]), closer=closer)
    wider = (seen(last, good[0] + x * (start[:_POINTS] - good[0])) for x in _SHARES)
    steep = (np.argsort(-size - 3 * spread)[:_FAR] for size, spread in wider)
    few = last.only(lead := np.unique(np.concatenate([leads[-1], *steep])))
    there = few.likelihood.departure(snap(good[:_TYPICAL]))
    usual = np.sqrt(np.median(ratio(there.outer, there.variance, 1.0), axis=0))[few.outputs]
    rough = region.walls_of([*tests, lambda points: usual * _bounds(few, points)])
    exact = region.walls_of([*tests, _summed_up(last, SCORE, lead)])
    return replace(exact, rough=rough, closer=closer)


def _bounds(cut: Cut, points: Floats) -> Floats:
    likelihood = cut.likelihood
    return cut.walls_of(points, likelihood.compare(likelihood.predicted(points, variance=False)))


def _summed_up(cut: Cut, exact: Exact, lead: Ints | None) -> Callable[[Floats], Floats]:
    """Return the ``lead`` walls, and of the others as many of the largest as can give the score."""

    def walls(points: Floats) -> Floats:
        found, nth = cut.walls(points, exact), cut.rule.nth
        if lead is None:
            return found
        own, found[:, lead] = found[:, lead], 0.0
        return np.hstack([own, np.sort(np.partition(np.abs(found), -nth)[:, -nth:])])

    return walls
