"""Split a region into its separate islands.

Two points are on one island if a path inside the region joins them. That is tested with the
implausibility itself, so a long curved ridge is one island however far apart its ends are.
"""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import thread_map
from prof_hm.sampling.climbing import Climber
from prof_hm.sampling.mixture import spread, whitener
from prof_hm.sampling.walls import Walls

LANDMARKS = 300
"""Points that are joined to one another. An island under 1/300 of the volume may have none."""
_ROUNDS, _BENT_ATTEMPTS = 40, 24
"""Tries at straight paths, and then at bent ones, before two groups count as separate."""
_NODES = np.linspace(0, 1, 5)
_PLACES = np.setdiff1d(np.linspace(0, 1, 33), _NODES)
"""Shares of a path at which it is always tested, and others, which find a gap of 3% of it."""
_CURVE = (np.vander(_PLACES, 5) @ np.linalg.inv(np.vander(_NODES))).astype("f4")
_BEYOND_PARABOLA = np.array([[-3, 8, -6, 0, 1], [1, 0, -6, 8, -3]], "f4") / 8
_AWAY = np.abs(np.sin(4 * np.pi * _PLACES[:, None])).astype("f4")
"""From the values at the nodes: the curve at the places, and at two nodes its distance from the
parabola through the others. Its error grows with the third, away from the nodes."""
_NUMBERS = 2**19
"""Values of curves that are worked out at once."""
_NEAREST = 12
"""Landmarks that a point tries. If all of these are on one island, so is the point."""
_BENDS, _BENT_PATHS, _SHORTER = 6, 2, 0.9
"""Halvings of a path that is bent into the region, and the paths tried to each island. A link
that halving does not shorten to this share spans a gap."""


def find_modes(rng: np.random.Generator, walls: Walls, points: Floats) -> Ints:
    """Label uniform unit points by island; island 0 is the largest."""
    z = (points - points.mean(axis=0)) @ whitener(points)
    # The outermost points go first, so that a small, distant island has a landmark.
    order = np.argsort(-(z**2).sum(axis=1))
    order[LANDMARKS // 20 :] = rng.permutation(order[LANDMARKS // 20 :])
    marks, rest = order[:LANDMARKS], order[LANDMARKS:]
    label = np.zeros(len(points), dtype=np.intp)
    label[marks] = _connect(rng, walls, points[marks], _distances(z[marks], z[marks]))
    distance = _distances(z[rest], z[marks])
    label[rest] = _assign(walls, points[rest], points[marks], label[marks], distance)
    return by_size(label)


def island_of(walls: Walls, climber: Climber, point: Floats, marks: Floats, label: Ints) -> int:
    """Return the island of the ``marks`` that a path joins to a point, or else the next number."""
    white = whitener(marks)
    order = np.argsort((((marks - point) @ white) ** 2).sum(axis=1))
    for row in order[:_NEAREST]:
        if _clear(walls, point[None], marks[row, None])[0]:
            return int(label[row])
    for island in dict.fromkeys(label[order].tolist()):
        for mark in marks[order[label[order] == island][:_BENT_PATHS]]:
            if _bends(walls, climber, point[None], mark[None], white):
                return int(island)
    return int(label.max()) + 1


def _bends(walls: Walls, climber: Climber, a: Floats, b: Floats, white: Floats) -> bool:
    """Halve a link and move its middle into the region, until all links are clear or one breaks."""
    for _ in range(_BENDS):
        length = np.linalg.norm((a - b) @ white, axis=1)
        middle, inside = climber.enter(climber.midway(a, b))
        a, b = np.vstack([a, middle]), np.vstack([middle, b])
        broken = np.linalg.norm((a - b) @ white, axis=1) > _SHORTER * np.tile(length, 2)
        blocked = ~_clear(walls, a, b)
        if not inside.all() or (broken & blocked).any() or not blocked.any():
            return not blocked.any()
        a, b = a[blocked], b[blocked]
    return False


def islands_near(
    walls: Walls, points: Floats, marks: Floats, label: Ints, origins: Ints | None = None
) -> Ints:
    """Give further points the island of a mark that they can see, that of their origin first."""
    if not label.any():
        return np.zeros(len(points), dtype=np.intp)
    white = whitener(marks)
    found = _assign(walls, points, marks, label, _distances(points @ white, marks @ white))
    if origins is not None:
        other = np.flatnonzero(found != label[origins])
        seen = other[_clear(walls, points[other], marks[origins[other]])]
        found[seen] = label[origins[seen]]
    return found


def by_size(label: Ints) -> Ints:
    """Number the labels that occur from 0, the commonest first."""
    _, label, sizes = np.unique(label, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[label]


def _distances(a: Floats, b: Floats) -> Floats:
    return (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T


def _clear(walls: Walls, a: Floats, b: Floats) -> Bools:
    """Mark the segments that are inside at all `_PLACES`, given that their ends are.

    A curve through five values of each wall shows at which of the places it may be crossed.
    """
    if not len(a):
        return np.zeros(0, bool)
    nodes = ((1 - _NODES[:, None, None]) * a + _NODES[:, None, None] * b).reshape(-1, a.shape[1])
    nodes, where = np.unique(nodes, axis=0, return_inverse=True)
    values = walls.values(nodes)
    where = where.reshape(len(_NODES), -1)
    clear: Bools = np.max(walls.scores(values)[where[1:-1]], axis=0) <= 1
    links = np.flatnonzero(clear)
    size = len(_PLACES) * sum(x.shape[1] for x in values)

    def doubts(some: Ints) -> Bools:
        most = []
        for x in values:
            known = np.nan_to_num(x[where[:, some]]).clip(-1e6, 1e6).reshape(len(_NODES), -1)
            # That distance is far more than the curve's own error.
            error = _AWAY * np.abs(_BEYOND_PARABOLA @ known).max(axis=0)
            most.append((np.abs(_CURVE @ known) + error).reshape(-1, x.shape[1]))
        return walls.scores(most).reshape(len(_PLACES), -1) > 1

    doubtful = np.zeros((len(_PLACES), len(a)), bool)
    if links.size:
        groups = np.array_split(links, min(1 + len(links) * size // _NUMBERS, len(links)))
        doubtful[:, links] = np.hstack(thread_map(doubts, groups))
    if doubtful.any():
        place, link = np.nonzero(doubtful)
        clear[link[walls.score(a[link] + _PLACES[place, None] * (b - a)[link]) > 1]] = False
    return clear


def _connect(rng: np.random.Generator, walls: Walls, points: Floats, distance: Floats) -> Ints:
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
        seen = walls.score((points[a] + points[b]) / 2) <= 1
        a, b = a[seen], b[seen]
        # One false link would merge two islands, so each link that counts is tested closely.
        while (needed := _spanning(label, a, b)).size:
            sound = needed[_clear(walls, points[a[needed]], points[b[needed]])]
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
        if _bent_path(rng, walls, points[i], points[j], points):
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


def _bent_path(rng: np.random.Generator, walls: Walls, a: Floats, b: Floats, cloud: Floats) -> bool:
    """Push the nodes of the segment sideways into the region; tell whether a path results."""
    nodes = a + np.linspace(0, 1, 17)[:, None] * (b - a)
    root = np.linalg.cholesky(spread(cloud))
    along = np.linalg.solve(root, b - a)
    along /= np.linalg.norm(along) + 1e-300
    heights, size = walls.score(nodes), np.full(len(nodes), 0.5 / np.sqrt(len(a)))
    for _ in range(20):
        out = np.flatnonzero(heights > 1)
        if not out.size:
            return bool(_clear(walls, nodes[:-1], nodes[1:]).all())
        z = rng.standard_normal((12, len(out), len(a))) * size[out, None]
        trial = np.clip(nodes[out] + (z - (z @ along)[..., None] * along) @ root.T, 0, 1)
        trial[0] = (nodes[np.maximum(out - 1, 0)] + nodes[np.minimum(out + 1, 16)]) / 2
        found = walls.score(trial.reshape(-1, len(a))).reshape(12, len(out))
        pick = found.argmin(axis=0), np.arange(len(out))
        better = found[pick] < heights[out]
        nodes[out[better]], heights[out[better]] = trial[pick][better], found[pick][better]
        size[out[~better]] /= 2
    return False


def _assign(walls: Walls, points: Floats, marks: Floats, label: Ints, distance: Floats) -> Ints:
    """Give each point the island of the nearest landmark that it can see, or else the nearest."""
    nearest = np.argsort(distance, axis=1)[:, :_NEAREST]
    found, waiting = label[nearest[:, 0]], np.arange(len(points))
    # Where all near landmarks agree there is nothing to test.
    waiting = waiting[(label[nearest] != found[:, None]).any(axis=1)]
    for mark in nearest.T:
        if not waiting.size:
            break
        seen = _clear(walls, points[waiting], marks[mark[waiting]])
        found[waiting[seen]] = label[mark[waiting[seen]]]
        waiting = waiting[~seen]
    return found
