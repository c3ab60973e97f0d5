"""The Bayes Linear emulator of all bins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.parallel import thread_map
from prof_hm.surrogates.combined import regroup, side_by_side
from prof_hm.surrogates.emulator.block import Block
from prof_hm.surrogates.emulator.kernel import covariance, regression_slope, warped
from prof_hm.surrogates.emulator.transform import Transform
from prof_hm.surrogates.protocol import Prediction, Tangent

_POINTS_AT_ONCE = 256  # keeps the points-by-runs arrays in the cache
_WORTH_THREADS = 20_000  # points times runs


@dataclass(frozen=True, eq=False)
class Emulator:
    """Blocks, the ``places`` of their bins, and ``constant`` values for the bins of no block.

    The constant is NaN for a bin that too few runs have. What the ``drivers`` predict is a further
    input of the blocks.
    """

    blocks: tuple[Block, ...]
    places: tuple[Ints, ...]
    constant: Floats
    drivers: Emulator | None = None

    def predict(self, points: Floats) -> Prediction:
        whole = constant_prediction(self.constant, len(points))
        if self.drivers:
            found = self.drivers.predict(points)
            points = np.hstack([points, found.mean, found.variance])

        def fill(block: Block, rows: slice, at: Ints) -> None:
            part = block.predict(points[rows])
            whole.mean[rows, at], whole.variance[rows, at] = part.mean, part.variance

        self._in_pieces(fill, len(points))
        return whole

    def mean(self, points: Floats) -> Floats:
        mean, points = np.tile(self.constant, (len(points), 1)), self._driven(points)

        def fill(block: Block, rows: slice, at: Ints) -> None:
            mean[rows, at] = block.mean(points[rows])

        self._in_pieces(fill, len(points))
        return mean

    def _driven(self, points: Floats) -> Floats:
        return np.hstack([points, self.drivers.mean(points)]) if self.drivers else points

    def _in_pieces(self, fill: Callable[[Block, slice, Ints], None], count: int) -> None:
        def one(i: int) -> None:
            for start in range(0, count, _POINTS_AT_ONCE):
                fill(self.blocks[i], slice(start, start + _POINTS_AT_ONCE), self.places[i])

        large = self.blocks and count * len(self.blocks[0].scaled) > _WORTH_THREADS
        thread_map(one, range(len(self.blocks)), None if large else 1)

    def select(self, bins: Ints) -> Emulator:
        blocks, places = [], []
        for i, within, new in regroup(self.places, bins, len(self.constant)):
            order = np.argsort(within)
            blocks.append(self.blocks[i].take(within[order]))
            places.append(new[order])
        return Emulator(tuple(blocks), tuple(places), self.constant[bins], self.drivers)

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        mean, spread = self.constant.copy(), self.constant * 0
        jacobian = np.zeros((len(mean), len(point)))
        if not self.blocks:
            return Tangent.exact(mean, jacobian)
        drivers = self.drivers.tangent(point, variance=variance) if self.drivers else None
        at, part = self._stack.places, self._stack.tangent(point, drivers, variance)
        mean[at], spread[at], jacobian[at] = part.mean, part.variance, part.jacobian
        return Tangent(mean, spread, jacobian, lambda c: part.variance_slope(c[at]))

    def influence(self, point: Floats) -> Floats:
        inputs = self._driven(point[None])[0]
        parts = [block.influence(inputs) for block in self.blocks]
        return side_by_side(parts, self.places, len(self.constant))

    def bundle_labels(self, size: int) -> Ints:
        labels = np.arange(size)
        for at in self.places:
            labels[at] = at.min()
        return labels

    def exported(self) -> dict[str, Any]:
        blocks = [
            {"places": at, "pooled": b.update.pooled, **vars(b.kernel), **vars(b.transform)}
            | {"scaled": b.scaled, "level": b.level, "coefficients": b.coefficients}
            for b, at in zip(self.blocks, self.places, strict=True)
        ]
        script = (files(__package__) / "mean.js").read_text("utf-8")
        own = {"blocks": blocks, "constant": self.constant, "drivers": self.drivers}
        return {"kind": "emulator", "script": script, **own}

    @cached_property
    def _stack(self) -> _Stack:
        return _Stack(self.blocks, self.places, len(self.drivers.constant) if self.drivers else 0)


def constant_prediction(constant: Floats, count: int) -> Prediction:
    return Prediction(np.tile(constant, (count, 1)), np.tile(constant * 0, (count, 1)))


class _Stack:
    """All blocks side by side, so that one point costs a few array operations, not a few each."""

    def __init__(self, blocks: Sequence[Block], places: Sequence[Ints], drivers: int) -> None:
        self.blocks, self.places = blocks, np.concatenate(places)
        sizes = [len(at) for at in places]
        self.owner = np.repeat(np.arange(len(blocks)), sizes)
        self.spans = [slice(end - n, end) for n, end in zip(sizes, np.cumsum(sizes), strict=True)]
        self.relevance = np.array([b.kernel.relevance for b in blocks])
        self.warp = np.array([b.kernel.warp for b in blocks])
        self.amplitude = np.array([b.kernel.amplitude[:4] for b in blocks]).T[:, :, None]
        self.sums = np.array([b.kernel.sums for b in blocks])
        self.blur = np.array([b.kernel.blur(drivers) for b in blocks])
        self.scaled = np.array([b.scaled for b in blocks])
        self.half = (self.scaled**2).sum(axis=2) / 2
        self.coefficients = [np.ascontiguousarray(b.coefficients.T) for b in blocks]
        self.pooled = np.array([b.update.pooled for b in blocks])
        self.average = np.array([b.update.average for b in blocks])
        self.level, self.prior, self.floor = (
            np.concatenate([getattr(b, name) for b in blocks])
            for name in ("level", "prior", "floor")
        )
        each = zip(*(vars(b.transform).values() for b in blocks), strict=True)
        self.transform = Transform(*map(np.concatenate, each))

    def tangent(self, point: Floats, drivers: Tangent | None, with_variance: bool) -> Tangent:
        drivers = drivers or Tangent.exact(np.zeros(0), np.zeros((0, len(point))))
        chain = np.vstack([np.eye(len(point)), drivers.jacobian])
        point = np.concatenate([point, drivers.mean])
        bent, stretch = warped(point, self.warp)
        s, stretch = bent * self.relevance, stretch * self.relevance
        s = np.hstack([s, (s[:, None] @ self.sums)[:, 0]])

        def by_point(by_s: Floats, block: Ints | slice) -> Floats:
            own, sums = by_s[:, : len(point)], by_s[:, len(point) :, None]
            return (own + (self.sums[block] @ sums)[:, :, 0]) * stretch[block] @ chain

        dot, square = (self.scaled @ s[:, :, None])[:, :, 0], (s**2).sum(axis=1, keepdims=True)
        cross, residual = covariance(dot, self.half + square / 2, self.amplitude)
        along = regression_slope(dot, self.amplitude) + residual
        centred = cross - self.pooled
        # By bin, the sums over the runs of those two, and of the part of dk/ds along each run.
        both = np.stack([centred, residual], axis=2)
        sums, by_s = np.empty((len(self.owner), 2)), np.empty((len(self.owner), s.shape[1]))
        for b, (span, coefficients) in enumerate(zip(self.spans, self.coefficients, strict=True)):
            np.dot(coefficients, both[b], out=sums[span])
            np.dot(coefficients * along[b], self.scaled[b], out=by_s[span])
        z_slope = by_point(by_s - sums[:, 1:] * s[self.owner], self.owner)
        mean, slope = self.transform.back(self.level + sums[:, 0])
        jacobian = z_slope * slope[:, None]
        if not with_variance:
            return Tangent.exact(mean, jacobian)

        seen = [t @ b.update.vectors for t, b in zip(centred, self.blocks, strict=True)]
        own = covariance(square, square, self.amplitude)[0][:, 0] + self.blur @ drivers.variance
        spread = own - ((2 * cross - self.pooled) * self.average).sum(axis=1)
        known = np.concatenate([t**2 @ b.resolved for t, b in zip(seen, self.blocks, strict=True)])
        z_variance = self.floor + np.maximum(spread[self.owner] * self.prior - known, 0.0)

        def variance_slope(factor: Floats) -> Floats:
            by_z, by_variance = self.transform.variance_slopes(slope, z_variance)
            c = factor * by_variance
            prior = np.bincount(self.owner, c * self.prior)[:, None]
            back = [
                b.update.vectors @ (t * (b.resolved @ c[span]))
                for b, t, span in zip(self.blocks, seen, self.spans, strict=True)
            ]
            by_cross = -2 * (prior * self.average + np.array(back))
            moved = ((along * by_cross)[:, None] @ self.scaled)[:, 0]
            by_own = 2 * prior * regression_slope(square, self.amplitude)
            by_s = moved + (by_own - (residual * by_cross).sum(axis=1, keepdims=True)) * s
            by_drivers = drivers.variance_slope(prior[:, 0] @ self.blur)
            return by_point(by_s, slice(None)).sum(axis=0) + factor * by_z @ z_slope + by_drivers

        return Tangent(mean, self.transform.variance(slope, z_variance), jacobian, variance_slope)
