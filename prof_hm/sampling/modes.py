"""Split a region into its separate islands.

Two points are on one island if a path inside the region joins them. That is tested with the
implausibility itself, so a long curved ridge is one island however far apart its ends are.
"""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.sampling.climbing import Climber
from prof_hm.sampling.mixture import spread, whitener
from prof_hm.sampling.moves import Score

LANDMARKS = 300
"""Points that are joined to one another. An island under 1/300 of the volume may have none."""
_ROUNDS, _BENT_ATTEMPTS = 40, 24
"""Tries at straight paths, and then at bent ones, before two groups count as separate."""
_QUICK, _CLOSE = 2, 5
"""Halvings of a path: 3 places pick the candidates, and 31 find a gap of 3% of its length."""
_NEAREST = 12
"""Landmarks that a point tries. If all of these are on one island, so is the point."""
_BENDS, _BENT_PATHS, _SHORTER = 6, 2, 0.9
"""Halvings of a path that is bent into the region, and the paths tried to each island. A link
that halving does not shorten to this share spans a gap."""


def find_modes(rng: np.random.Generator, score: Score, points: Floats) -> Ints:
    """Label uniform unit points by island; island 0 is the largest."""
    z = (points - points.mean(axis=0)) @ whitener(points)
    # The outermost points go first, so that a small, distant island has a landmark.
    order = np.argsort(-(z**2).sum(axis=1))
    order[LANDMARKS // 20 :] = rng.permutation(order[LANDMARKS // 20 :])
    marks, rest = order[:LANDMARKS], order[LANDMARKS:]
    label = np.zeros(len(points), dtype=np.intp)
    label[marks] = _connect(rng, score, points[marks], _distances(z[marks], z[marks]))
    distance = _distances(z[rest], z[marks])
    label[rest] = _assign(score, points[rest], points[marks], label[marks], distance)
    return by_size(label)


def island_of(score: Score, climber: Climber, point: Floats, marks: Floats, label: Ints) -> int:
    """Return the island of the ``marks`` that a path joins to a point, or else the next number."""
    white = whitener(marks)
    order = np.argsort((((marks - point) @ white) ** 2).sum(axis=1))
    for row in order[:_NEAREST]:
        if _clear(score, point[None], marks[row, None], _CLOSE)[0]:
            return int(label[row])
    for island in dict.fromkeys(label[order].tolist()):
        for mark in marks[order[label[order] == island][:_BENT_PATHS]]:
            if _bends(score, climber, point[None], mark[None], white):
                return int(island)
    return int(label.max()) + 1


def _bends(score: Score, climber: Climber, a: Floats, b: Floats, white: Floats) -> bool:
    """Halve a link and move its middle into the region, until all links are clear or one breaks."""
    for _ in range(_BENDS):
        length = np.linalg.norm((a - b) @ white, axis=1)
        middle, inside = climber.enter(climber.midway(a, b))
        a, b = np.vstack([a, middle]), np.vstack([middle, b])
        broken = np.linalg.norm((a - b) @ white, axis=1) > _SHORTER * np.tile(length, 2)
        blocked = ~_clear(score, a, b, _CLOSE - 1)
        if not inside.all() or (broken & blocked).any() or not blocked.any():
            return not blocked.any()
        a, b = a[blocked], b[blocked]
    return False


def islands_near(
    score: Score, points: Floats, marks: Floats, label: Ints, origins: Ints | None = None
) -> Ints:
    """Give further points the island of a mark that they can see, that of their origin first."""
    if not label.any():
        return np.zeros(len(points), dtype=np.intp)
    white = whitener(marks)
    found = _assign(score, points, marks, label, _distances(points @ white, marks @ white))
    if origins is not None:
        other = np.flatnonzero(found != label[origins])
        seen = other[_clear(score, points[other], marks[origins[other]], _CLOSE)]
        found[seen] = label[origins[seen]]
    return found


def by_size(label: Ints) -> Ints:
    """Number the labels that occur from 0, the commonest first."""
    _, label, sizes = np.unique(label, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[label]


def _distances(a: Floats, b: Floats) -> Floats:
    return (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T


def _clear(score: Score, a: Floats, b: Floats, depth: int, tested: int = 0) -> Bools:
    """Mark the segments that are inside at 2**depth - 1 places, testing the middle first.

    They are known to be so to the depth ``tested``.
    """
    alive = np.arange(len(a))
    for level in range(tested + 1, depth + 1):
        if not alive.size:
            break
        t = np.arange(1, 2**level, 2)[:, None, None] / 2**level
        between = (a[alive] + t * (b - a)[alive]).reshape(-1, a.shape[1])
        alive = alive[(score(between, 1.0).reshape(len(t), len(alive)) <= 1).all(axis=0)]
    return np.isin(np.arange(len(a)), alive)


def _connect(rng: np.random.Generator, score: Score, points: Floats, distance: Floats) -> Ints:
    """Join each point to the nearest one of another group that it can see, round after round."""
    label, untried = np.arange(len(points)), distance.copy()
    for turn in range(_ROUNDS):
        untried[label[:, None] == label] = np.inf
        a = np.flatnonzero(np.isfinite(untried).any(axis=1))
        if not a.size:
            break
        if turn >= _ROUNDS // 4:  # by now few groups are left, and their closest pairs matter
            a = a[np.argsort(untried[a].min(axis=1))[: LANDMARKS // 4]]
        b = untried[a].argmin(axis=1)
        untried[a, b] = untried[b, a] = np.inf
        seen = _clear(score, points[a], points[b], _QUICK)
        a, b = a[seen], b[seen]
        # One false link would merge two islands, so each link that counts is tested closely.
        while (needed := _spanning(label, a, b)).size:
            sound = needed[_clear(score, points[a[needed]], points[b[needed]], _CLOSE, _QUICK)]
            for i, j in zip(a[sound], b[sound], strict=True):
                label[label == label[i]] = label[j]
            a, b = np.delete(a, needed), np.delete(b, needed)

    untried = distance.copy()
    for attempt in range(_BENT_ATTEMPTS):
        groups, sizes = np.unique(label, return_counts=True)
        if len(groups) == 1 or attempt >= 4 * len(groups):
            break
        own = label == groups[np.argsort(sizes)[attempt % (len(groups) - 1)]]
        apart = np.where(own[:, None] & ~own, untried, np.inf)
        i, j = np.unravel_index(apart.argmin(), apart.shape)
        untried[i, j] = untried[j, i] = np.inf
        if _bent_path(rng, score, points[i], points[j], points):
            label[own] = label[j]
    return label


def _spanning(label: Ints, a: Ints, b: Ints) -> Ints:
    """Return the links that would each join two groups, were they all sound."""
    merged, needed = label.copy(), []
    for k, (i, j) in enumerate(zip(a, b, strict=True)):
        if merged[i] != merged[j]:
            merged[merged == merged[i]] = merged[j]
            needed.append(k)
    return np.array(needed, dtype=np.intp)


def _bent_path(rng: np.random.Generator, score: Score, a: Floats, b: Floats, cloud: Floats) -> bool:
    """Push the nodes of the segment sideways into the region; tell whether a path results."""
    nodes = a + np.linspace(0, 1, 17)[:, None] * (b - a)
    root = np.linalg.cholesky(spread(cloud))
    along = np.linalg.solve(root, b - a)
    along /= np.linalg.norm(along) + 1e-300
    heights, size = score(nodes, np.inf), np.full(len(nodes), 0.5 / np.sqrt(len(a)))
    for _ in range(20):
        out = np.flatnonzero(heights > 1)
        if not out.size:
            return bool(_clear(score, nodes[:-1], nodes[1:], _QUICK).all())
        z = rng.standard_normal((12, len(out), len(a))) * size[out, None]
        trial = np.clip(nodes[out] + (z - (z @ along)[..., None] * along) @ root.T, 0, 1)
        trial[0] = (nodes[np.maximum(out - 1, 0)] + nodes[np.minimum(out + 1, 16)]) / 2
        found = score(trial.reshape(-1, len(a)), np.inf).reshape(12, len(out))
        pick = found.argmin(axis=0), np.arange(len(out))
        better = found[pick] < heights[out]
        nodes[out[better]], heights[out[better]] = trial[pick][better], found[pick][better]
        size[out[~better]] /= 2
    return False


def _assign(score: Score, points: Floats, marks: Floats, label: Ints, distance: Floats) -> Ints:
    """Give each point the island of the nearest landmark that it can see, or else the nearest."""
    nearest = np.argsort(distance, axis=1)[:, :_NEAREST]
    found, waiting = label[nearest[:, 0]], np.arange(len(points))
    # Where all near landmarks agree there is nothing to test.
    waiting = waiting[(label[nearest] != found[:, None]).any(axis=1)]
    for mark in nearest.T:
        if not waiting.size:
            break
        seen = _clear(score, points[waiting], marks[mark[waiting]], 3)
        found[waiting[seen]] = label[mark[waiting[seen]]]
        waiting = waiting[~seen]
    return found
