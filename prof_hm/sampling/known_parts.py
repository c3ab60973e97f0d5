"""Give a swarm the parts of a region that it lost on the way down.

A part that holds a fifth of the region may hold a thousandth of a level above it. So where a point
of the region is known, and the swarm has few near it, a small swarm of its own fills that part and
measures it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.sampling.bridge import renew
from prof_hm.sampling.mixture import log_size
from prof_hm.sampling.moves import Steps
from prof_hm.sampling.shape import Shape
from prof_hm.sampling.swarm import Swarm
from prof_hm.sampling.walls import Walls

_FEWEST, _PER_PARAMETER = 200, 16
"""Points that fill a part."""
_ROUNDS, _MEMORY, GROWN = 12, 0.5, 0.7
"""Rounds of moves, what the points may recall of each one's start, and the gain in their log volume
below which they have filled the part."""
_SHARINGS = 3
"""Renewals, at most, in which several parts come by their shares."""
_OUTSKIRTS = 0.05
"""The share of a swarm's points that lie where it is thinnest."""
_LESSONS = 3
"""Of the evaluations in a part, one in so many goes to teach the swarm's sketch."""


def fill(rng: np.random.Generator, walls: Walls, known: Sequence[Floats], count: int) -> Swarm:
    """Return uniform points, and the volume, of the parts that hold some groups of points."""
    seeds = rng.permutation(np.vstack(known))
    swarm = Swarm(rng, walls, np.resize(seeds, (count, seeds.shape[1])), 1.0, Steps())
    swarm.lower(1.0)
    swarm.passing = True
    for _ in range(_ROUNDS):
        before = log_size(swarm.points)
        swarm.mix(_MEMORY, swarm.guides())
        if log_size(swarm.points) - before < GROWN:
            break
    swarm.passing, shape = False, Shape(swarm.points)
    swarm.log_volume = -float(np.median(shape.log_density_at(swarm.points)))
    guides = swarm.guides()
    for _ in range(min(len(known), _SHARINGS)):
        renew(swarm, guides)
    return swarm


def recover(swarm: Swarm, known: Sequence[Floats]) -> None:
    """Add the parts about those groups of ``known`` points that lie beyond a swarm's own."""
    thin = _outskirts(swarm.points)
    if lost := [points for points in known if thin(points).mean() > 0.5]:
        count = max(_FEWEST, _PER_PARAMETER * swarm.points.shape[1])
        part = fill(swarm.halves[0].rng, swarm.walls, lost, count)
        renew(swarm, swarm.guides())  # the levels give only a guess of the volume
        _join(swarm, part, thin)


def _outskirts(cloud: Floats) -> Callable[[Floats], Bools]:
    """Return a test for points that lie where a cloud has few."""
    density = Shape(cloud).log_density_at
    least = np.quantile(density(cloud), _OUTSKIRTS)
    return lambda points: density(points) < least


def _join(swarm: Swarm, part: Swarm, thin: Callable[[Floats], Bools]) -> None:
    """Where the swarm is ``thin`` and the part is not, take the part's points and volume."""
    beyond = _outskirts(part.points)
    ours = [~thin(x.points) | beyond(x.points) for x in swarm.halves]
    lacked = [thin(x.points) for x in part.halves]
    old = np.exp(swarm.log_volume) * np.concatenate(ours).mean()
    new = np.exp(part.log_volume) * np.concatenate(lacked).mean()
    swarm.log_volume = float(np.log(old + new))
    for half, other, *marks in zip(swarm.halves, part.halves, ours, lacked, strict=True):
        (own, theirs), n = map(np.flatnonzero, marks), len(half.points)
        count = int(n * new / (old + new) + half.rng.random()) if theirs.size else 0
        pick = half.rng.permutation
        rows = np.r_[np.resize(pick(own), n - count), n + np.resize(pick(theirs), count)]
        half.points = np.vstack([half.points, other.points])[rows]
        half.scores = np.r_[half.scores, other.scores][rows]
        half.seen += [[x[::_LESSONS] for x in seen] for seen in other.seen if count]
