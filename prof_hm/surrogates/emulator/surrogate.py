"""The Bayes Linear emulator of all bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.surrogates.combined import regroup, side_by_side
from prof_hm.surrogates.emulator.block import Block
from prof_hm.surrogates.emulator.sparse import Sparse
from prof_hm.surrogates.emulator.stack import Stack
from prof_hm.surrogates.emulator.transform import IDENTITY, Transform
from prof_hm.surrogates.protocol import Draft, Prediction, Tangent

_COPIED = 2**28  # bytes of eigenvectors, beyond which a rough copy shares them to spare memory
_WORTH_SPARING = 100  # combinations of the runs; with fewer, a variance costs no more than a mean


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
        if not self.blocks:
            return constant_prediction(self.constant, len(points))
        z = self._stack.predict(self._inputs(points))
        mean, slope = self._back(z.mean)
        return Prediction(mean, self._carried(slope, z.variance))

    def mean(self, points: Floats) -> Floats:
        if not self.blocks:
            return self.predict(points).mean
        return self._back(self._stack.mean(self._inputs(points, variance=False)))[0]

    def draft(self, points: Floats) -> Draft:
        if not self.blocks or self._stack.rank < _WORTH_SPARING:
            return Draft(**vars(self.predict(points)))
        z = Sparse(self._stack, self._inputs(points))
        mean, slope = self._back(z.mean)
        least = self._carried(slope, z.least)

        def missing(rows: Ints, bins: Ints) -> Floats:
            whole, own = z.variance(rows, bins), self._transform.take(bins)
            return own.variance(slope[rows, bins], whole) - least[rows, bins]

        return Draft(mean, least, missing, z.gauge * ratio(least, z.least))

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        d = len(point)
        if not self.blocks:
            return Tangent.exact(self.constant.copy(), np.zeros((len(self.constant), d)))
        none = Tangent.exact(np.zeros(0), np.zeros((0, d)))
        drivers = self.drivers.tangent(point, variance=variance) if self.drivers else none
        inputs = np.concatenate([point, drivers.mean, drivers.variance], dtype=self.constant.dtype)
        z = self._stack.tangent(inputs, variance=variance)
        chain = np.vstack([np.eye(d), drivers.jacobian])
        (mean, slope), z_slope = self._back(z.mean), z.jacobian @ chain

        def variance_slope(factor: Floats) -> Floats:
            by_z, by_variance = self._transform.variance_slopes(slope, z.variance)
            by_inputs, by_unsure = np.split(z.variance_slope(factor * by_variance), [len(chain)])
            return by_inputs @ chain + factor * by_z @ z_slope + drivers.variance_slope(by_unsure)

        if not variance:
            return Tangent.exact(mean, z_slope * slope[:, None])
        spread = self._carried(slope, z.variance)
        return Tangent(mean, spread, z_slope * slope[:, None], variance_slope)

    def slopes(self, points: Floats, rows: Ints, bins: Ints, varying: Bools) -> Prediction:
        (n, d), unsure = points.shape, bool(varying.any())
        if not self.blocks:
            return Prediction.exact(np.zeros((len(rows), d)))
        inputs = self._inputs(points, variance=unsure)
        z, by_inputs = self._stack.slopes(inputs, rows, bins, varying)
        chain = np.tile(np.eye(d), (n, 1, 1))
        if self.drivers:
            every = np.indices((n, len(self.drivers.constant))).reshape(2, -1)
            found = self.drivers.slopes(points, every[0], every[1], np.full(every.shape[1], unsure))
            chain = np.hstack([chain, *(x.reshape(n, -1, d) for x in vars(found).values())])
        ends = np.searchsorted(rows, np.arange(1, n))
        z_slope, spread_slope = (
            np.vstack(list(map(np.dot, np.split(x, ends), chain))) for x in vars(by_inputs).values()
        )
        transform = self._transform.take(bins)
        slope = transform.back(z.mean)[1]
        by_z, by_variance = (x[:, None] for x in transform.variance_slopes(slope, z.variance))
        return Prediction(z_slope * slope[:, None], by_z * z_slope + by_variance * spread_slope)

    def select(self, bins: Ints) -> Emulator:
        blocks, places = [], []
        for i, within, new in regroup(self.places, bins, len(self.constant)):
            order = np.argsort(within)
            blocks.append(self.blocks[i].take(within[order]))
            places.append(new[order])
        return Emulator(tuple(blocks), tuple(places), self.constant[bins], self.drivers)

    def rough(self) -> Emulator:
        return self._rough

    def influence(self, point: Floats) -> Floats:
        inputs = self._inputs(point[None], variance=False)[0]
        parts = [block.influence(inputs) for block in self.blocks]
        return side_by_side(parts, self.places, len(self.constant))

    def exported(self) -> dict[str, Any]:
        blocks = [
            {"places": at, "pooled": b.update.pooled, **vars(b.kernel), **vars(b.transform)}
            | {"scaled": b.scaled, "level": b.level, "coefficients": b.coefficients}
            for b, at in zip(self.blocks, self.places, strict=True)
        ]
        script = (files(__package__) / "mean.js").read_text("utf-8")
        own = {"blocks": blocks, "constant": self.constant, "drivers": self.drivers}
        return {"kind": "emulator", "script": script, **own}

    def _inputs(self, points: Floats, *, variance: bool = True) -> Floats:
        points = points.astype(self.constant.dtype, copy=False)
        if not (drivers := self.drivers):
            return points
        found = drivers.predict(points) if variance else Prediction.exact(drivers.mean(points))
        return np.hstack([points, found.mean, found.variance])

    def _back(self, z: Floats) -> tuple[Floats, Floats]:
        mean, slope = self._transform.back(z)
        return np.add(mean, self._elsewhere, out=mean), slope

    def _carried(self, slope: Floats, variance: Floats) -> Floats:
        return self._transform.variance(slope, variance) + 0 * self._elsewhere

    @cached_property
    def _rough(self) -> Emulator:
        runs = len(self.blocks[0].scaled) if self.blocks else 0
        basis = sum(block.update.vectors.nbytes for block in self.blocks) < _COPIED
        blocks = tuple(thread_map(lambda x: x.rough(basis=basis), self.blocks, threads_for(runs)))
        drivers = self.drivers and self.drivers.rough()
        return Emulator(blocks, self.places, self.constant.astype("f4"), drivers)

    @cached_property
    def _stack(self) -> Stack:
        drivers = len(self.drivers.constant) if self.drivers else 0
        return Stack(self.blocks, self.places, len(self.constant), drivers)

    @cached_property
    def _transform(self) -> Transform:
        fields = zip(*(vars(block.transform).values() for block in self.blocks), strict=True)
        return Transform(*map(self._stack.by_bin, fields, (IDENTITY, 0.0, 0.0)))

    @cached_property
    def _elsewhere(self) -> Floats:
        """The ``constant`` in the bins of no block, and zero in the others."""
        constant = self.constant.copy()
        constant[np.concatenate(self.places)] = 0.0
        return constant

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def constant_prediction(constant: Floats, count: int) -> Prediction:
    return Prediction(np.tile(constant, (count, 1)), np.tile(constant * 0, (count, 1)))
