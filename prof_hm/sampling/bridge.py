"""Measure a region's volume against a density that is known, and renew its points from it.

Points are drawn from a mixture fitted to the region. Only a sketch sees most of them, and decides
with what probability each is really evaluated, so those have a known intensity L(x). The n uniform
points have the intensity n/V. Each point of either kind then stands for a volume 1 / (n/V + L), and
V is the sum of those. This is Meng and Wong's bridge sampling. The draws measure what the mixture
covers, and the uniform points tell how much it misses; the error does not grow as V gets smaller.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import thread_map
from prof_hm.sampling.swarm import Guide, Half, Swarm

_MOST_DRAWS, _BATCH = 100, 2000
"""Draws for each uniform point, which cost about as much as moving it, and draws at a time."""
_COVERED = 0.7
"""The share of the uniform points around which the draws are to be as dense as they are."""
_EVALUATED, _BLIND = 1.5, 0.1
"""Evaluations for each uniform point: at most, and of draws that no sketch has judged."""
_ALIKE = 2.0
"""Uniform points are not quite independent; so many are counted as one."""


@dataclass(frozen=True, eq=False)
class _Draws:
    """``count`` draws from a guide's mixture, thinned to a ``ceiling`` of the log intensity less
    the sketch's height, and a ``few`` more that it has not judged."""

    guide: Guide
    count: int
    ceiling: float
    few: int

    def screened(self, points: Floats, log_density: Floats) -> Floats:
        """Return the log intensity of the draws that the sketch lets through."""
        height = self.guide.sketch.height(points) if self.guide.sketch else 0.0
        return np.minimum(np.log(self.count) + log_density, self.ceiling - height)

    def log_intensity(self, points: Floats, share: float) -> Floats:
        """Return that of all draws, if a ``share`` of those let through is evaluated."""
        density = self.guide.shape.log_density_at(points)
        screened = self.screened(points, density) + np.log(share)
        return np.logaddexp(screened, np.log(self.few) + density)

    def make(self, rng: np.random.Generator, most: int) -> tuple[Floats, float]:
        """Return the points to evaluate, and the share of those let through that are among them."""
        shape, found = self.guide.shape, []
        for start in range(0, self.count, _BATCH):
            y = shape.mixture.draw(rng, min(_BATCH, self.count - start))
            density = shape.log_density(y)
            needed = np.log(self.count) + density - rng.exponential(size=len(y))
            points = shape.back(y[rows := np.flatnonzero(needed < self.ceiling)])
            inside = np.abs(points - 0.5).max(axis=1) <= 0.5
            points, rows = points[inside], rows[inside]
            found.append(points[needed[rows] < self.screened(points, density[rows])])
        points = np.vstack(found)
        share = min(1.0, most / max(len(points), 1))
        blind = shape.back(shape.mixture.draw(rng, self.few))
        points = np.vstack([points[rng.random(len(points)) < share], blind])
        return points[np.abs(points - 0.5).max(axis=1) <= 0.5], share


def renew(swarm: Swarm, guides: list[Guide]) -> Floats:
    """Exchange points for drawn ones, which gives each mode its due share.

    Return a row for each half: the log volume, and its variance.
    """

    def draw(i: int) -> tuple[_Draws, Floats, float]:
        half, guide, n = swarm.halves[i], guides[i], len(swarm.halves[i].points)
        density = guide.shape.log_density_at(half.points)
        ceiling = np.log(n) - swarm.log_volume
        log_count = ceiling - np.quantile(density, 1 - _COVERED)
        count = int(np.exp(np.clip(log_count, np.log(n), np.log(_MOST_DRAWS * n))))
        draws = _Draws(guide, count, ceiling, 1 + int(_BLIND * n))
        return draws, *draws.make(half.rng, int(_EVALUATED * n))

    made, found = thread_map(draw, range(2)), []
    scored = swarm.evaluate([points for _, points, _ in made])
    for half, (draws, points, share), scores in zip(swarm.halves, made, scored, strict=True):
        inside = scores <= swarm.level
        both = np.vstack([half.points, points[inside]])
        found.append(_bridge(half, both, scores[inside], draws.log_intensity(both, share)))
    if measured := [x for x, variance in found if variance < 1]:
        swarm.log_volume = float(np.mean(measured))
    return np.array(found)


def _bridge(half: Half, both: Floats, scores: Floats, intensity: Floats) -> tuple[float, float]:
    n = len(half.points)
    if not len(scores):
        return 0.0, np.inf

    def shares(log_volume: float) -> Floats:
        """Return the volume that each point stands for, in units of V/n."""
        return expit(np.log(n) - log_volume - intensity)

    ends = np.log(n) - intensity.max() - 50, np.log(n) - intensity.min() + 50
    log_volume = brentq(lambda x: shares(x).sum() - n, *ends)
    weights = shares(log_volume)
    overlap = weights[n:].sum()
    variance = (_ALIKE * n * weights[:n].var() + (weights[n:] ** 2).sum()) / (overlap**2 + 1e-300)
    # That takes the points at their word. This is the least that their overlap allows.
    variance = max(variance, 1 / (weights @ (1 - weights) + 1e-300) - 1 / n)
    order = half.rng.permutation(len(both))
    passed = np.floor(np.cumsum(np.r_[half.rng.random(), weights[order]]))
    chosen = np.zeros(len(both), bool)
    chosen[order] = np.diff(passed) > 0
    for old, new in zip(np.flatnonzero(~chosen[:n]), np.flatnonzero(chosen[n:]), strict=False):
        half.points[old], half.scores[old] = both[n + new], scores[new]
    return float(log_volume), float(variance)
