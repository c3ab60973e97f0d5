"""The walls by which a sampler goes down to a region of very many bins.

A few hundred bins shape any region. The others are summed up in one wall. On the way down they are
left out, and so is the emulator's variance, for as long as `descend` finds that to matter little.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.matching.cut import SCORE, VERDICT, Cut, Exact
from prof_hm.matching.region import Region
from prof_hm.sampling.walls import Walls

_MANY = 900
"""Outputs of a cut, from which on it is worth while to choose among them."""
_NEAR, _FAR = 300, 60
"""Outputs that are chosen in the region itself, and in each larger cloud about it."""
_SHARES, _POINTS, _REACH = (1, 0.4, 0.15), 100, 4
"""Those clouds' sizes as shares of the start's, the points of each, and the standard deviations
over a cloud by which a wall is taken to reach beyond its mean."""


def leading_walls(region: Region, start: Floats, good: Floats) -> Walls:
    """Return a region's walls, given uniform points of the one before and some of its own."""
    *earlier, last = region.cuts
    if len(good) < _POINTS / 4 or not any(map(_large, region.cuts)):
        return region.walls
    own, snap = (good[:_POINTS], _NEAR), region.space.lattice.snap
    wider = [(good[0] + share * (start[:_POINTS] - good[0]), _FAR) for share in _SHARES]

    def chosen(cut: Cut, *clouds: tuple[Floats, int]) -> Ints:
        found = ((region.in_batches(partial(_bounds, cut), snap(x)), n) for x, n in clouds)
        reach = ((np.abs(x.mean(axis=0)) + _REACH * x.std(axis=0), n) for x, n in found)
        return np.unique(np.concatenate([np.argsort(-x)[: n + cut.rule.nth] for x, n in reach]))

    tests = [_summed_up(x, VERDICT, chosen(x, own) if _large(x) else None) for x in earlier]
    lead = chosen(last, own, *wider) if _large(last) else None
    walls = region.walls_of([*tests, _summed_up(last, SCORE, lead)])
    if lead is None:
        return walls
    likelihood, outputs = last.likelihood.narrowed(last.outputs[lead])
    few = replace(last, likelihood=likelihood, outputs=outputs)
    return replace(walls, rough=region.walls_of([*tests, partial(_bounds, few)]))


def _large(cut: Cut) -> bool:
    return len(cut.outputs) >= _MANY and not cut.whiteners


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
