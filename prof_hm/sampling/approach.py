"""Bring points across the cube close to a very small region, each down its own slope.

Levels take thousands of evaluations for each factor of five in volume, and a region in 30
parameters may be 40 of them away. This takes a dozen for each point. A point stays in its own
valley, so every mode is reached by its share of the cube. The points are not uniform, and the
modes' shares not right, until the levels that are left have made them so.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.core.parallel import in_batches
from prof_hm.sampling.cube import reflected
from prof_hm.sampling.sketch import regress
from prof_hm.sampling.terms import Singles, Terms
from prof_hm.sampling.walls import Walls

_STEPS, _ARRIVED = 40, 0.97
"""Steps in which this share of the points has to arrive. Any fewer might lack a mode."""
_AIM, _PAST = 0.6, 0.8
"""A step aims for this share of the point's score, but for no less than this share of the level."""
_REMEMBERED = 3
"""Evaluations for each term of the polynomial that gives the slopes."""
_PROBE = 0.01
"""Of the score: the change by which the polynomial shows its slopes along a direction."""


def approach(rng: np.random.Generator, walls: Walls, points: Floats, level: float) -> Floats | None:
    """Return points that score a little under a ``level`` of one test, or None if too few do."""
    (n, d), points, (values,) = points.shape, points.copy(), walls.values(points)
    scores, pace, snap = walls.scores([values]), np.ones(n), walls.lattice.snap
    known, seen = snap(points).copy(), values.astype("f4")
    for _ in range(_STEPS):
        # The slowest points get every step, since they may be all that a small valley has.
        if not (rows := np.flatnonzero(scores > level)).size:
            break
        terms = Terms.of(known, len(known) > 1.5 * Terms.count(d, True))
        fit, score = regress(terms.at(known), seen)[0], scores[rows, None]
        aim = np.maximum(_AIM * score, _PAST * level)
        excess = _beyond(values[rows], aim, score)
        root = _shape(rng, terms, fit, snap(points), np.median(score), ~walls.lattice.marks(d))
        table = np.hstack([snap(points[rows]), excess])
        steps = in_batches(partial(_step, terms, fit, root), table, len(fit) + len(fit.T))
        trial = reflected(points[rows] + pace[rows, None] * steps)
        (found,) = walls.values(trial)
        after = _beyond(found, aim, np.maximum(score, walls.scores([found])[:, None]))
        better = (after**2).sum(axis=1) < (excess**2).sum(axis=1)
        points[rows[better]], values[rows[better]] = trial[better], found[better]
        pace[rows] = np.where(better, np.minimum(1.5 * pace[rows], 1.0), pace[rows] / 2)
        scores, kept = walls.scores([values]), -max(_REMEMBERED * Terms.count(d, True), n)
        known, seen = (
            np.vstack([known, snap(trial)])[kept:],
            np.vstack([seen, found], dtype="f4")[kept:],
        )
    return points if (scores <= level).mean() >= _ARRIVED else None


def _beyond(values: Floats, aim: Floats, most: Floats) -> Floats:
    """Return by how much walls exceed an aim. Those that a test spares count as the ``most``."""
    return values.clip(-most, most) - values.clip(-aim, aim)


def _shape(
    rng: np.random.Generator, terms: Terms, fit: Singles, points: Floats, score: float, free: Bools
) -> Floats:
    """Return as columns some steps that each change the walls by about a ``score``, or else cross
    the cube. The points' own spread would not do, since modes lie far apart."""
    signs = rng.choice(np.array([-1, 1], "f4"), (len(fit), len(points)))
    slopes = terms.slope(points, terms.at(points), fit.T @ signs)[:, free] / score
    stiffness = slopes.T @ slopes / len(points) + 12 * np.eye(free.sum())
    return np.eye(len(free))[:, free] @ np.linalg.inv(np.linalg.cholesky(stiffness)).T


def _step(terms: Terms, fit: Singles, root: Floats, rows: Floats) -> Floats:
    """Go down the slope of the summed squares of the excess, to where that would be least.

    Each row holds a point, and then its walls' excess.
    """
    points, excess = np.hsplit(rows, [len(root)])
    table = terms.at(points)
    slope = terms.slope(points, table, fit.T @ excess.T.astype("f4")) @ root
    size = np.linalg.norm(slope, axis=1, keepdims=True)
    downhill = -ratio(slope, size) @ root.T
    change = (fit @ (terms.at(points + _PROBE * downhill) - table)).T / _PROBE
    return downhill * ratio(size, (change**2 * (excess != 0)).sum(axis=1, keepdims=True))
