"""Points that stay uniform in a region while they move, and learn from every evaluation.

There are two halves, and each is steered by what the other has learnt: a point that helps to shape
its own proposal is no longer uniform.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.lattice import Lattice
from prof_hm.core.parallel import thread_map
from prof_hm.sampling.glide import glide
from prof_hm.sampling.mixture import spread, whitener
from prof_hm.sampling.moves import Steps, local_step, most_sweeps
from prof_hm.sampling.shape import Shape
from prof_hm.sampling.sketch import Sketch
from prof_hm.sampling.terms import Singles
from prof_hm.sampling.walls import Walls

_AROUND = 1.3
"""Points that score up to this many times the level show where the walls are."""
_REFIT, _TRY_OTHER = 8, 7
"""Sweeps after which the guides are fitted again, and after which another kind has a turn."""
_OVERHEAD = 0.3
"""What proposing a move is taken to cost, beside 1 for an evaluation."""


@dataclass(frozen=True, eq=False)
class Guide:
    """What one half knows of the region."""

    shape: Shape
    sketch: Sketch | None


@dataclass(eq=False)
class Half:
    """Some points with their scores, and what has been ``seen``: the points, the scores and each
    test's values of the latest evaluations, and of the half's own points however old."""

    rng: np.random.Generator
    points: Floats
    scores: Floats
    seen: list[list[np.ndarray]] = field(default_factory=list)

    def note(self, points: Floats, scores: Floats, values: list[Floats], level: float) -> None:
        near = np.isfinite(scores) & (scores <= _AROUND * level)
        self.seen.append([points[near], scores[near], *(_bounded(x[near]) for x in values)])

    def recall(self, level: float) -> list[np.ndarray]:
        """Forget what is old or far from a level, and return the rest, which is then one entry."""
        columns = [np.concatenate(x) for x in zip(*self.seen, strict=True)]
        kept, count = columns[1] <= _AROUND * level, Sketch.points_needed(self.points.shape[1])
        kept[np.flatnonzero(kept)[: -max(count, 2 * len(self.points))]] = False
        # Without the old ones, a part of the region that the sketch has lost would stay lost.
        kept |= np.isin(columns[0][:, 0], self.points[:, 0])
        self.seen = [[x[kept] for x in columns]]
        return self.seen[0]

    def shape(self, lattice: Lattice, level: float) -> tuple[Shape, Floats]:
        """Return the shape of the region, and a root of the covariance within its modes."""
        points, scores, *_ = self.seen[0]
        shape = Shape(np.unique(np.vstack([self.points, points[scores <= level]]), axis=0))
        mixture, inside = shape.mixture, shape.guide.copy()
        label = mixture.log_terms(mixture.whitened(shape.forth(inside))).argmax(axis=0)
        for k in np.unique(label):
            inside[label == k] -= inside[label == k].mean(axis=0)
        # A glide leaves whole numbers to the other moves.
        free = ~lattice.marks(points.shape[1])
        precision = np.linalg.inv(spread(inside))[np.ix_(free, free)]
        metric = np.eye(len(free))[:, free] @ np.linalg.inv(np.linalg.cholesky(precision)).T
        shape.patch(self.points, np.zeros(len(self.points)))  # or the outermost would never jump
        return shape, metric


def _bounded(values: Floats) -> Singles:
    """The few walls that a test spares may have any value."""
    return np.nan_to_num(values).clip(-1e6, 1e6).astype("f4")


class Swarm:
    """Uniform points of the part of a region that scores at most ``level``, and a guess of that
    part's ``log_volume``.

    While they are only ``passing`` through, they need not be quite uniform. Both halves then teach
    one sketch, which is the better for it.
    """

    def __init__(
        self, rng: np.random.Generator, walls: Walls, points: Floats, volume: float, steps: Steps
    ) -> None:
        self.steps, self.log_volume = replace(steps), float(np.log(volume))
        self.halves = [Half(own, points, points[:, 0]) for own in rng.spawn(2)]
        self._worth, self._sweeps = {"glide": np.inf, "shaped": 0.0, "local": 0.0}, 0
        self.passing = False
        self.turn_to(walls, points)

    def turn_to(self, walls: Walls, points: Floats) -> None:
        """Start afresh, with other walls or other points."""
        self.walls, self.level, parts = walls, np.inf, np.array_split(points.copy(), 2)
        for half, part in zip(self.halves, parts, strict=True):
            half.points, half.seen = part, []
        for half, scores in zip(self.halves, self.evaluate(parts), strict=True):
            half.scores = scores

    @property
    def points(self) -> Floats:
        return np.vstack([half.points for half in self.halves])

    @property
    def scores(self) -> Floats:
        return np.concatenate([half.scores for half in self.halves])

    def evaluate(self, parts: list[Floats]) -> list[Floats]:
        """Return the real scores of some points of each half."""
        if not sum(map(len, parts)):
            return [x[:, 0] for x in parts]
        values, cut = self.walls.values(np.vstack(parts)), len(parts[0])
        scores, rows = self.walls.scores(values), (slice(cut), slice(cut, None))
        lenient = self.walls.scores(values, _AROUND) if len(values) > 1 else scores
        for half, points, at in zip(self.halves, parts, rows, strict=True):
            half.note(points, lenient[at], [x[at] for x in values], self.level)
        return [scores[at] for at in rows]

    def lower(self, level: float, count: int = 0) -> None:
        """Replace the points above a level by copies of the others, up to any other ``count``."""
        points, scores, self.level = self.points, self.scores, level
        kept, rng = np.flatnonzero(scores <= level), self.halves[0].rng
        self.log_volume += np.log(len(kept) / len(scores))
        survivors = np.split(kept, [np.searchsorted(kept, len(self.halves[0].points))])
        if min(map(len, survivors)) < len(kept) / 5:  # one half was left behind, and starts afresh
            survivors = np.array_split(rng.permutation(kept), 2)
        sizes = map(len, np.array_split(range(count or len(points)), 2))
        for half, rows, size in zip(self.halves, survivors, sizes, strict=True):
            chosen = np.resize(rng.permutation(rows), size)
            half.points, half.scores = points[chosen], scores[chosen]

    def guides(self) -> list[Guide]:
        """Return for each half what the other knows."""
        halves, walls, level = self.halves[::-1], self.walls, self.level
        seen = [half.recall(level) for half in halves]
        shapes, metrics = zip(
            *thread_map(lambda x: x.shape(walls.lattice, level), halves), strict=True
        )

        def sketch(i: int) -> Sketch | None:
            return Sketch.fit(walls, level, seen[i][0], seen[i][2:], metrics[i])

        if not self.passing:
            return [*map(Guide, shapes, thread_map(sketch, range(2)))]
        latest = -Sketch.points_needed(self.points.shape[1]) // 2
        seen[0] = [np.concatenate([x[latest:], y[latest:]]) for x, y in zip(*seen, strict=True)]
        return [*map(Guide, shapes, [sketch(0)] * 2)]

    def mix(
        self, memory: float, guides: list[Guide], first: Callable[[], object] | None = None
    ) -> int:
        """Move the points until they recall less than ``memory`` of their start, or for
        `most_sweeps`; return the sweeps. What ``first`` does to them counts as a move.

        They recall the correlation of their positions, or of their scores' ranks, if that is more.
        """
        centre, white = self.points.mean(axis=0), whitener(self.points)

        def state() -> tuple[Floats, Floats]:
            ranks = np.searchsorted(np.sort(self.scores), self.scores).astype(float)
            return (self.points - centre) @ white, (ranks - ranks.mean()) / (ranks.std() or 1)

        start = state()
        if first:
            first()
        if all(guide.shape.shear for guide in guides):
            self._sweep("slide", guides)
        now = state()
        for sweep in range(most_sweeps(len(centre))):
            if sweep % _REFIT == _REFIT - 1:
                guides = self.guides()
            kind = self._next_kind(all(x.sketch and x.sketch.metric.size for x in guides))
            cost = _OVERHEAD + self._sweep(kind, guides)
            before, now = now, state()
            far, deep = (((a - b) ** 2).mean() for a, b in zip(before, now, strict=True))
            self._worth[kind] = min(far, deep or far) / cost
            position, rank = ((a * b).mean() for a, b in zip(start, now, strict=True))
            unmoved = (start[0] == now[0]).all(axis=1).mean()
            # Points that move and yet keep their scores would collapse onto the walls.
            if max(position, unmoved, 2 * rank - unmoved) < memory:
                break
        return sweep + 1

    def _next_kind(self, sketched: bool) -> str:
        """Take the kind of move that last went furthest for its cost, and at times another."""
        kinds = sorted(
            (x for x in self._worth if sketched or x != "glide"), key=lambda x: self._worth[x]
        )
        self._sweeps += 1
        turn, rest = divmod(self._sweeps, _TRY_OTHER)
        return kinds[-1] if rest else kinds[:-1][::-1][turn % (len(kinds) - 1)]

    def _sweep(self, kind: str, guides: list[Guide]) -> float:
        """Offer each point one move; return the share that had to be evaluated."""

        def propose(i: int) -> tuple[Floats, Ints]:
            half, guide = self.halves[i], guides[i]
            if kind == "glide" and guide.sketch:
                trial, slack = glide(half.rng, half.points, guide.sketch)
            elif kind == "shaped":
                step = np.array(self.steps.shaped)
                trial, slack, _ = guide.shape.propose(half.rng, half.points, step)
            elif kind == "slide" and guide.shape.shear:
                trial = guide.shape.shear.slide(half.rng, half.points, guide.shape.guide)
                slack = np.ones(len(trial))
            else:
                trial = local_step(half.rng, half.points, guide.shape.guide, self.steps.local)
                slack = np.ones(len(trial))
            rows = np.flatnonzero((slack > 0) & (np.abs(trial - 0.5).max(axis=1) <= 0.5))
            return trial[rows], rows

        offers, taken = thread_map(propose, range(2)), 0
        found = self.evaluate([trial for trial, _ in offers])
        for half, (trial, rows), scores in zip(self.halves, offers, found, strict=True):
            passes = scores <= self.level
            half.points[rows[passes]], half.scores[rows[passes]] = trial[passes], scores[passes]
            taken += passes.sum()
        count = len(self.scores)
        if kind in ("shaped", "local"):
            self.steps.adapt(kind, taken / count)
        return sum(map(len, found)) / count
