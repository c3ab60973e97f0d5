"""Regions of the unit cube whose volume, islands and uniform distribution are known exactly."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats


@dataclass(frozen=True)
class Known:
    """``radius`` is at most 1 inside, and its d-th power is uniform over uniform points."""

    name: str
    dimension: int
    volume: float
    shares: tuple[float, ...]
    radius: Callable[[Floats], Floats]

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        return self.radius(points)


def _ball_radius(d: int, volume: float) -> float:
    return float((volume * math.gamma(d / 2 + 1) / math.pi ** (d / 2)) ** (1 / d))


def ellipsoid(d: int, volume: float) -> Known:
    """A tilted ellipsoid, whose axes differ by as much as the cube has room for."""
    r = _ball_radius(d, volume)
    axes = r * min(0.49 / r, 10.0) ** np.linspace(-1, 1, d)
    turn = np.linalg.qr(np.random.default_rng(d).normal(size=(d, d)))[0]
    return Known(
        "ellipsoid", d, volume, (1.0,), lambda x: np.linalg.norm((x - 0.5) @ turn / axes, axis=1)
    )


def brick(d: int, volume: float) -> Known:
    """A box with unequal sides, which is what a maximum over bins gives."""
    share = np.linspace(0.2, 1.8, d)
    half = volume ** (share / share.sum()) / 2
    return Known("brick", d, volume, (1.0,), lambda x: (np.abs(x - 0.5) / half).max(axis=1))


def banana(d: int, volume: float) -> Known:
    """A long thin box bent along a parabola. A shear keeps the volume."""
    thin = min(0.01, volume ** (1 / (d - 1)))
    sides = np.r_[0.9, thin, np.full(d - 2, (volume / 0.9 / thin) ** (1 / max(d - 2, 1)))]

    def radius(x: Floats) -> Floats:
        y = x - 0.5
        y[:, 1] -= 3 * y[:, 0] ** 2 - 0.3
        return np.max(np.abs(y) / sides * 2, axis=1)

    return Known("banana", d, float(sides.prod()), (1.0,), radius)


def islands(d: int, volume: float, share: float) -> Known:
    """Two balls, apart along the first parameter only; one holds ``share`` of the volume."""
    radii = [_ball_radius(d, volume * s) for s in (1 - share, share)]
    centres = [np.r_[x, np.full(d - 1, 0.5)] for x in (0.25, 0.75)]
    assert max(radii) < 0.24

    def radius(x: Floats) -> Floats:
        return np.min(
            [np.linalg.norm(x - c, axis=1) / r for c, r in zip(centres, radii, strict=True)], axis=0
        )

    return Known("islands", d, volume, (1 - share, share), radius)
