"""Long moves through a region, which bounce off the cube's faces and a sketch of the walls.

This is Hamiltonian motion with the sketch's height as the potential. Whatever the sketch, the path
can be retraced and keeps volumes. So accepting its end if it is really inside, and with the
probability exp(-gain in kinetic energy), keeps points exactly uniform in the real region.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from prof_hm.core.arrays import Bools, Floats

_TICK, _TICKS = 0.1, 20
"""A step, in which a point goes about as far as a wall takes to rise, and the steps that cross a
region. Shorter paths are accepted hardly more often."""
_BOUNCES = 12
"""Off the cube's faces in one step. A path with more is given up, as its reverse would be."""


class Potential(Protocol):
    """A slope at each point, and a root of the covariance that sets the paths' scale."""

    @property
    def metric(self) -> Floats: ...

    def slope(self, points: Floats) -> Floats: ...


def glide(rng: np.random.Generator, points: Floats, sketch: Potential) -> tuple[Floats, Floats]:
    """Return the ends of paths, and a slack that is positive for those that may be accepted."""
    metric, tick = sketch.metric, _TICK * rng.uniform(0.7, 1.3, (len(points), 1))
    covariance = metric @ metric.T
    z = rng.standard_normal((len(points), metric.shape[1]))
    points, velocity, lost = points.copy(), z @ metric.T * tick, np.zeros(len(points), bool)
    for step in range(_TICKS):
        lost |= _drift(points, velocity, covariance, 1.0 if step else 0.5)
        velocity -= sketch.slope(points) @ covariance * tick**2
    lost |= _drift(points, velocity, covariance, 0.5)
    gain = (((velocity / tick) @ np.linalg.pinv(metric).T) ** 2 - z**2).sum(axis=1) / 2
    return points, np.where(lost, -np.inf, rng.exponential(size=len(points)) - gain)


def _drift(points: Floats, velocity: Floats, covariance: Floats, time: float) -> Bools:
    """Move in place along straight lines that reflect off the cube; mark those given up."""
    points += time * velocity
    rows = np.flatnonzero(np.abs(points - 0.5).max(axis=1) > 0.5)
    for _ in range(_BOUNCES):
        if not rows.size:
            break
        x, v, each = points[rows], velocity[rows], np.arange(len(rows))
        # The face that was crossed first is the one that was crossed longest ago.
        since = (x - np.clip(x, 0, 1)) / np.where(v == 0, 1.0, v)
        face = since.argmax(axis=1)
        turn = -2 * (v[each, face] / covariance[face, face])[:, None] * covariance[face]
        x += since[each, face, None] * turn
        points[rows], velocity[rows] = x, v + turn
        rows = rows[np.abs(x - 0.5).max(axis=1) > 0.5]
    lost = np.zeros(len(points), bool)
    lost[rows], points[rows], velocity[rows] = True, 0.5, 0.0
    return lost
