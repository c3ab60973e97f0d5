"""Markov moves that keep points uniform in {x in the unit cube: score(x) <= level}.

Given a ``power`` in place of a level, they keep the density exp(-power * score).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.sampling.mixture import whitener
from prof_hm.sampling.shape import Shape

Score = Callable[[Floats, float], Floats]
"""Scores points, given a level. A point above the level may get any score above it."""

_STEPS = {"shaped": (0.25, 1e-4, 1.0), "local": (0.3, 1e-6, 2.0)}
"""The rate of acceptance towards which each kind of step adapts, near the 0.23 at which a random
walk mixes best, and its least and greatest size."""
_TRAIL, _TRAIL_GAP = 6, 6
"""Positions kept, and the sweeps between them, after which a position is mostly new."""


@dataclass
class Steps:
    """Step sizes, which carry over from one level to the next."""

    shaped: float = 0.7
    local: float = 1.0

    def adapt(self, kind: str, rate: float) -> None:
        """Lengthen a kind of step if it was accepted at a high rate, or else shorten it."""
        aim, least, most = _STEPS[kind]
        setattr(self, kind, min(max(getattr(self, kind) * np.exp(2 * (rate - aim)), least), most))


@dataclass
class Trail:
    """Earlier positions of the points, with their scores.

    Few points survive a level, and a shape fitted to those alone is too thin in some directions.
    """

    points: list[Floats] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)

    def add(self, points: Floats, scores: Floats) -> None:
        self.points = [*self.points[1 - _TRAIL :], points.copy()]
        self.scores = [*self.scores[1 - _TRAIL :], scores.copy()]

    def within(self, level: float, half: slice) -> list[Floats]:
        return [x[half][s[half] <= level] for x, s in zip(self.points, self.scores, strict=True)]


def local_step(rng: np.random.Generator, points: Floats, guide: Floats, step: float) -> Floats:
    """Step along the difference of two guide points, in all parameters or in a few."""
    n, d = points.shape
    difference = guide[rng.integers(len(guide), size=n)] - guide[rng.integers(len(guide), size=n)]
    few = rng.random((n, 1)) < 0.5
    moved = np.where(few, rng.random((n, d)).argsort(axis=1) < rng.integers(1, 3, (n, 1)), True)
    size = step * np.where(few, 1.5, 2 / d) * np.exp(rng.normal(0, 0.7, (n, 1)))
    return points + size * moved * difference


def most_sweeps(dimension: int) -> int:
    """Return when to give up moving. A random walk forgets in about a sweep for each parameter."""
    return 15 + dimension


def mix(
    rng: np.random.Generator,
    score: Score,
    level: float,
    points: Floats,
    scores: Floats,
    steps: Steps,
    *,
    memory: float,
    most: int = 0,
    power: float = 0.0,
) -> float:
    """Move the points in place, until they have forgotten their start; return what they recall.

    That is the larger of the correlation of the positions with their start, and three times that
    of the scores. Moving stops when it is below ``memory``, or after ``most`` sweeps.

    Each half is steered by the other's shape, since a point that helps to shape its own proposal
    is no longer uniform. Keep the halves' ancestries apart for the same reason.
    """
    (n, d), trail = points.shape, Trail()
    halves = (slice(0, n // 2), slice(n // 2, n))
    centre, white = points.mean(axis=0), whitener(points)
    start, start_high = (points - centre) @ white, scores > np.median(scores)
    recalled, unmoved = 1.0, np.ones(n, dtype=bool)
    for sweep in range(most or most_sweeps(d)):
        if sweep in (0, 6):  # at first the guides are copies of a few survivors
            shapes = [Shape(np.vstack([points[at], *trail.within(level, at)])) for at in halves]
            for at, shape in zip(halves, shapes, strict=True) if power else ():
                shape.patch(points[at], -power * scores[at])
        if sweep % _TRAIL_GAP == _TRAIL_GAP - 1:
            trail.add(points, scores)
        shaped = sweep % 4 != 3
        trial, jump = np.empty_like(points), np.zeros(n, bool)
        slack = rng.exponential(size=(n,)) if power else np.ones(n)
        # A small mode's component fits it poorly, and only short steps are taken there.
        step = steps.shaped * (np.minimum(2 * rng.random((n, 1)), 1) if power else np.ones((n, 1)))
        for at, shape in zip(halves, shapes[::-1], strict=True):
            if shaped:
                trial[at], slack[at], jump[at] = shape.propose(rng, points[at], step[at])
            else:
                trial[at] = local_step(rng, points[at], shape.guide, steps.local)
        hopeful = (slack > 0) | (power > 0)
        tried = np.flatnonzero(hopeful & ((trial >= 0) & (trial <= 1)).all(axis=1))
        found = score(trial[tried], level)
        passes = found < scores[tried] + slack[tried] / power if power else found <= level
        taken = tried[passes]
        points[taken], scores[taken], unmoved[taken] = trial[taken], found[passes], False

        rate = (~jump[taken]).sum() / max((~jump).sum(), 1)
        steps.adapt("shaped" if shaped else "local", rate)
        position = (start * ((points - centre) @ white)).sum() / (n * d)
        high = scores > np.median(scores)
        rank = 4 * ((high & start_high).mean() - high.mean() * start_high.mean())
        recalled = max(position, 3 * rank, 4 * unmoved.mean())
        if recalled < memory:
            break
    return float(recalled)
