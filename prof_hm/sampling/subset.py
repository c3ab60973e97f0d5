"""Uniform points from a region of any size, and its volume, by subset simulation.

The cutoff comes down in levels. Each keeps a known share of the points, which are copied and
moved until they fill the smaller region again. The volume is the product of the shares.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats, Progress, latin_hypercube, silent
from prof_hm.core.errors import FitError
from prof_hm.sampling.moves import Score, Steps, Trail, mix, most_sweeps

MEMORY = 0.4
"""The correlation that copies may keep with their start. Later levels remove more of it, so only
the last one has to reach half of this."""
_KEPT = 0.3
"""The share that a level keeps. Fewer would save levels, but leave too few to take a shape from."""
_PER_PARAMETER = 30
"""With fewer particles for each parameter, the cloud would collapse along some direction."""
_FEWEST = 4
"""Survivors of a level: two for each half, or there is no difference to step along."""
_SMALLEST_VOLUME = 1e-80
"""Far below any real region's; levels that get here are closing in on a point that fails."""
_STUCK_LEVELS, _STUCK_FALL = 8, 0.02
"""If this many levels go less than this share of the way to the cutoff, they will not reach it."""


class StalledError(FitError):
    """The levels stopped falling before they reached the cutoff."""

    def __init__(self) -> None:
        super().__init__("the sampler could not reach the region; raise --particles")


@dataclass(frozen=True, eq=False)
class Population:
    """Uniform unit points of a region, its volume, and the variance of the volume's logarithm.

    ``memory`` is the largest correlation that moving left between a level's copies.
    """

    points: Floats
    volume: float = 1.0
    log_variance: float = 0.0
    memory: float = 0.0
    steps: Steps = field(default_factory=Steps)

    @classmethod
    def of_cube(cls, rng: np.random.Generator, count: int, dimension: int) -> Population:
        """Fill the whole cube."""
        return cls(latin_hypercube(rng, max(count, _PER_PARAMETER * dimension), dimension))

    @property
    def volume_error(self) -> float:
        return self.volume * float(np.sqrt(np.expm1(min(self.log_variance, 50.0))))


def inflation(recalled: float) -> float:
    """Return a step's variance over that for independent points.

    Copies that still resemble their ancestors count for less. The tests check the numbers against
    known volumes and evidences.
    """
    return 1.5 + 3 * min(recalled, 1.0) ** 2


def narrow(
    rng: np.random.Generator,
    score: Score,
    population: Population,
    progress: Progress = silent,
    step: str = "Sampling",
    *,
    last: bool = True,
) -> Population:
    """Go from a population to the part of its region where ``score <= 1``.

    The score has to be infinite outside the population's region. Unless this is the ``last``
    cut, the points are not mixed as thoroughly at the end.
    """
    points, volume, variance = population.points, population.volume, population.log_variance
    steps, worst, recalled = Steps(**vars(population.steps)), population.memory, 0.0
    (n, d), scores = points.shape, score(points, np.inf)
    levels: list[float] = []
    gap, trail = 0.0, Trail()
    while not levels or levels[-1] > 1:
        level = max(1.0, float(np.quantile(scores, _KEPT, method="lower")))
        # Whole values make plateaus, and a level on the highest one would cut nothing.
        if 1 < level < np.inf and level == scores.max() > scores.min():
            level = max(1.0, float(scores[scores < level].max()))
        kept = scores <= level
        if level == 1 and kept.all():
            break
        fall = levels[-_STUCK_LEVELS] - level if len(levels) > _STUCK_LEVELS else np.inf
        stuck = fall < _STUCK_FALL * (level - 1)
        if stuck or volume < _SMALLEST_VOLUME or kept.sum() < _FEWEST or not np.isfinite(level):
            raise StalledError
        levels.append(level)
        share = float(kept.mean())
        volume *= share
        variance += (1 - share) / (share * n) * inflation(recalled)
        survivors = [half[kept[half]] for half in np.split(np.arange(n), [n // 2])]
        gap += np.log((len(survivors[0]) + 0.5) / (len(survivors[1]) + 0.5))
        if min(map(len, survivors)) < kept.sum() / 5:  # one half was left behind, and starts afresh
            survivors = np.array_split(rng.permutation(np.flatnonzero(kept)), 2)
        sizes = (n // 2, n - n // 2)
        chosen = np.concatenate(
            [np.resize(rng.permutation(x), size) for x, size in zip(survivors, sizes, strict=True)]
        )
        points, scores = points[chosen], scores[chosen]
        memory = MEMORY if level > 1 else MEMORY / 2
        most = most_sweeps(d) * (1 if level > 1 or not last else 2)
        recalled = mix(
            rng, score, level, points, scores, steps, memory=memory, most=most, trail=trail
        )
        worst = max(worst, recalled)
        left = (level - 1) / (levels[0] - 1) if level > 1 else 0.0
        progress(step, round(100 * (1 - left**0.25)), 100)
    progress(step, 100, 100)
    # The two halves are separate estimates, and overrule the formula if they disagree by more.
    variance = max(variance, population.log_variance + gap**2 / 4)
    return Population(points, volume, variance, worst, steps)


def draw(rng: np.random.Generator, score: Score, population: Population, count: int) -> Floats:
    """Return ``count`` different uniform points of a population's region, in random order."""
    points, scores, trail = population.points.copy(), score(population.points, 1.0), Trail()
    steps, found = Steps(**vars(population.steps)), np.unique(population.points, axis=0)
    most = most_sweeps(points.shape[1]) // 6 + 2
    for _ in range(10 + 10 * count // len(points)):
        if len(found) >= count:
            return found[rng.permutation(len(found))[:count]]
        mix(rng, score, 1.0, points, scores, steps, memory=MEMORY, most=most, trail=trail)
        found = np.unique(np.vstack([found, points]), axis=0)
    raise StalledError
