"""Uniform points from a region of any size, and its volume.

The cutoff comes down in levels, as in subset simulation. Each keeps a share of the points, which
are copied and moved until they fill the smaller region again. The product of the shares is a first
guess of the volume. At the cutoff itself the volume is measured afresh, by `renew`, so the errors
of the levels and of earlier waves do not add up.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri

from prof_hm.core.arrays import Floats, Progress, latin_hypercube, ratio, silent
from prof_hm.core.errors import FitError
from prof_hm.sampling.approach import approach
from prof_hm.sampling.bridge import renew
from prof_hm.sampling.known_parts import fill, recover
from prof_hm.sampling.mixture import log_size
from prof_hm.sampling.moves import Steps
from prof_hm.sampling.swarm import Guide, Swarm
from prof_hm.sampling.walls import Walls

MEMORY = 0.4
"""The correlation that a result's points may keep with the earlier ones that they came from."""
_PASSING, _HURRIED = 0.6, 0.7
"""The same on the way there, where the points only have to keep the region's shape, and on the way
of a swarm that cannot afford all of its points."""
_KEPT = 0.2
"""The share that a level keeps. Fewer would save levels, but leave too few to take a shape from."""
_ON_THE_WAY, _ENOUGH = 0.5, 24
"""The least share of the points that go down the levels, and the least for each parameter. The
volume's precision depends on the last level alone, but fewer lose a small mode more often."""
_SLOW = 3
"""Sweeps of a level, beyond which renewing the points is the quicker way to part the copies."""
_ROUNDS = (2, 9)
"""Measurements of the volume: at least, and at most. The first third may still be settling."""
_PRECISION = 3.0
"""They go on until the volume's error is this over the root of the particles: 9% for 1,000. A gap
between two halves is a noisy sign of that error, and so is allowed more with each round."""
_UNKNOWN = 4.0
"""The variance of a log volume that could not be measured, and is only a guess."""
_PER_PARAMETER = 30
"""With fewer particles for each parameter, the cloud would collapse along some direction."""
_FEWEST = 4
"""Survivors of a level: two for each half, or there is no difference to step along."""
_SMALLEST_VOLUME = 1e-80
"""Far below any real region's; levels that get here are closing in on a point that fails."""
_RECENT = 6
"""Levels whose pace shows at what volume the cutoff would be reached. It only ever slackens."""
_TAIL, _NEGLIGIBLE = (0.02, 0.2), 10
"""Quantiles that show the lower tail of the scores, and the log of a factor in volume that leaves
no doubt."""
_LEFT, _SETTLING = 5, 2
"""`approach` stops at scores of exp(this / parameters), which leaves three levels or more.
So many rounds of moves follow it."""
_CLOSE = 0.5
"""Of the way from there to the cutoff, what is left when the points ask for `Walls.closer`."""
_CHECKED, _ALIKE = 32, 0.85
"""Points that compare rough scores with exact ones at each level, and the least usual ratio."""


class StalledError(FitError):
    """The levels stopped falling before they reached the cutoff."""

    def __init__(self) -> None:
        super().__init__("the sampler could not reach the region; raise --particles")


@dataclass(frozen=True, eq=False)
class Population:
    """Uniform unit points of a region, its volume, and the variance of the volume's logarithm."""

    points: Floats
    volume: float = 1.0
    log_variance: float = 0.0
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
    walls: Walls,
    population: Population,
    known: Sequence[Floats] = (),
    progress: Progress = silent,
    step: str = "Sampling",
    affordable: float = np.inf,
) -> Population:
    """Go from uniform points of what all tests but the last leave to those of the whole region.

    ``known`` are any groups of points of the region. Their surroundings get their due share, even
    if the levels lose them or never get there. If fewer points are ``affordable`` than there are,
    fewer go down the levels.
    """
    swarm = Swarm(rng, walls, population.points, population.volume, population.steps)
    share, n = float((swarm.scores <= 1).mean()), len(population.points)
    known = [points for points in known if len(points)]
    try:
        descend(swarm, progress, step, affordable, _negligible(population, known))
    except StalledError:
        if not known:
            raise
        swarm = fill(rng, walls, known, n)
    if share > _KEPT:  # counting is then as precise, and shows even a small cut for what it is
        volume = population.volume * share
        variance = population.log_variance + (1 - share) / (share * n) * inflation(0)
        if share < 1:
            swarm.mix(MEMORY, swarm.guides())
    else:
        recover(swarm, known)
        volume, variance = _measure(swarm, progress, step)
    progress(step, 100, 100)
    return Population(swarm.points, min(volume, population.volume), variance, swarm.steps)


def _negligible(start: Population, known: Sequence[Floats]) -> float:
    """Return a log volume that is nothing beside what some groups of known points span."""
    spans = (log_size(x) - log_size(start.points) for x in known if len(x) > 2 * x.shape[1])
    return float(np.log(start.volume)) + max(spans, default=-np.inf) - _NEGLIGIBLE


def descend(
    swarm: Swarm,
    progress: Progress = silent,
    step: str = "",
    affordable: float = np.inf,
    negligible: float = -np.inf,
) -> None:
    """Lower a swarm's level to 1, unless the log volume left there will be ``negligible``."""
    levels: list[float] = []
    sweeps, exact, swarm.passing = 0, swarm.walls, True
    n, d = swarm.points.shape
    stop, few = np.exp(_LEFT / d), int(min(n, max(affordable, _ON_THE_WAY * n, _ENOUGH * d)))
    memory = _HURRIED if few < n else _PASSING
    if exact.rough:
        exact = _rough_start(swarm, exact.rough, stop)
    closer = exact.closer
    while swarm.level > 1 or swarm.walls is not exact:
        if closer and swarm.level <= stop**_CLOSE:
            quicker, closer = closer(swarm.points), None
            if quicker:
                swarm.turn_to(exact := quicker, swarm.points)
                del levels[1:]
        if swarm.walls is not exact and not _still_alike(swarm, exact):
            swarm.turn_to(exact, swarm.points)
            del levels[1:]
        scores = swarm.scores
        level = max(1.0, float(np.quantile(scores, _KEPT, method="lower")))
        # Whole values make plateaus, and a level on the highest one would cut nothing.
        if 1 < level < np.inf and level == scores.max() > scores.min():
            level = max(1.0, float(scores[scores < level].max()))
        kept = scores <= level
        pace = np.log(levels[-_RECENT] / level) / _RECENT if len(levels) > _RECENT else np.inf
        room = swarm.log_volume - max(negligible, np.log(_SMALLEST_VOLUME))
        stuck = level > 1 and (room <= 0 or np.log(level) * -np.log(_KEPT) > pace * room)
        if stuck or kept.sum() < _FEWEST or not np.isfinite(level):
            raise StalledError
        levels.append(level)
        swarm.lower(level, count := few if level > 1 else n)
        if kept.sum() < count:
            guides = swarm.guides()
            # By moves alone a small mode's share would drift, and it might die out.
            slow = sweeps > _SLOW or any(guide.shape.lumpy for guide in guides)
            sweeps = swarm.mix(memory, guides, partial(renew, swarm, guides) if slow else None)
        left = (level - 1) / (levels[0] - 1) if level > 1 else 0.0
        progress(step, round(70 * (1 - left**0.25)), 100)
    swarm.passing = False


def _rough_start(swarm: Swarm, rough: Walls, stop: float) -> Walls:
    """Turn to rough walls if the way is long and they will do, and cover most of it at once.

    Return the walls to end on.
    """
    points, scores, exact = swarm.points, swarm.scores, swarm.walls
    if (first := np.quantile(scores, _KEPT)) < stop**2:
        return exact
    near = approach(swarm.halves[0].rng, rough, points, stop) if len(rough.nth) == 1 else None
    # An emulator knows least across the cube. What may pass for that reason alone must not count.
    if np.quantile(ratio(rough.score(points), scores, 1.0), 0.99) > first and (
        near is None or _by_luck(scores) > log_size(near) - log_size(points) - _LEFT - _NEGLIGIBLE
    ):
        return exact
    if near is not None and exact.closer and (quicker := exact.closer(near)):
        exact = rough = quicker
    swarm.turn_to(rough, points if near is None else near)
    if near is not None:
        swarm.log_volume += log_size(near) - log_size(points)
        # Before any level selects among them, the points fill this one, and modes get their shares.
        swarm.lower(stop)
        for _ in range(_SETTLING):
            guides = swarm.guides()
            swarm.mix(_PASSING, guides, partial(renew, swarm, guides))
    return exact


def _by_luck(scores: Floats) -> float:
    """Return the log of the share of points that would pass, were their log scores' lower tail
    normal. With many walls it is thinner, but for the valleys, which are too small to show."""
    low, high = np.log(np.quantile(scores, _TAIL))
    (below, above), fall = ndtri(_TAIL), max(high - low, 1e-9)
    return float(log_ndtr(below - low * (above - below) / fall))


def _still_alike(swarm: Swarm, exact: Walls) -> bool:
    """Tell whether a swarm's next level holds the exact region, and not far too much.

    A point of that region has a rough score of at most the largest ratio of the two scores.
    """
    rough, step = swarm.scores, 1 + len(swarm.points) // _CHECKED
    ratios = ratio(rough[::step], exact.score(swarm.points[::step]), 1.0)
    usual, most = np.quantile(ratios, [0.5, 0.9])
    return bool(usual > _ALIKE and np.quantile(rough, _KEPT) > max(most, 1))


def _measure(swarm: Swarm, progress: Progress, step: str) -> tuple[float, float]:
    """Renew and move the points in rounds; return the volume and the variance of its logarithm."""
    rounds: list[Floats] = []
    wanted, sweeps = _PRECISION**2 / len(swarm.points), 0

    def measure(guides: list[Guide]) -> None:
        rounds.append(renew(swarm, guides))

    for count in range(1, _ROUNDS[1] + 1):
        sweeps += swarm.mix(_PASSING, guides := swarm.guides(), partial(measure, guides))
        progress(step, 100 - 30 // (count + 1), 100)
        used = np.array([x for x in rounds[count // 3 :] if x[:, 1].max() < 1])
        stated, shown = _variances(used, sweeps / count)
        if stated < wanted and shown < wanted * count:
            break
    if stated == np.inf:
        return float(np.exp(swarm.log_volume)), _UNKNOWN
    return float(np.exp(used[:, :, 0].mean())), max(stated, shown)


def _variances(rounds: Floats, sweeps: float) -> tuple[float, float]:
    """Return the variance of the mean log volume of some rounds of `renew`: as they state it, and
    as a gap between the halves shows it, or a drift or scatter between the rounds.

    The more ``sweeps`` a round takes, the more of its error the next one shares, up to a half.
    """
    if len(rounds) < _ROUNDS[0]:
        return np.inf, np.inf
    logs, variances = rounds[:, :, 0], rounds[:, :, 1]
    stated = variances.mean() / 2 * (1 / len(rounds) + min((sweeps - 1) / 4, 0.5))
    return float(stated), float(max(logs.mean(axis=k).var(ddof=1) / 2 for k in (0, 1)))


def draw(rng: np.random.Generator, walls: Walls, population: Population, count: int) -> Floats:
    """Return ``count`` different uniform points of a population's region, in random order."""
    found = population.points
    if count > len(found):
        swarm = Swarm(rng, walls, found, population.volume, population.steps)
        swarm.lower(1.0)
        while len(found) < count:
            guides = swarm.guides()
            swarm.mix(MEMORY, guides, partial(renew, swarm, guides))
            found = np.vstack([found, swarm.points])
    points = rng.permutation(found)[:count]
    # A point that never left its copy steps towards or away from another, as far as is inside.
    rows = np.setdiff1d(np.arange(count), np.unique(points, axis=0, return_index=True)[1])
    size = 1 / points.shape[1]
    while rows.size and size > 1e-12:
        aside = np.diff(found[rng.integers(len(found), size=(2, len(rows)))], axis=0)[0]
        trial, size = np.clip(points[rows] + size * aside, 0, 1), size / 2
        passes = (walls.score(trial) <= 1) & (np.abs(trial - 0.5) < 0.5).all(axis=1)
        passes &= aside.any(axis=1)
        points[rows[passes]], rows = trial[passes], rows[~passes]
    return points
