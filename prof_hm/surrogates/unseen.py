"""The variance of what the runs cannot show, added to any surrogate.

It has three parts: the design's blind spots, the surroundings of a run that the surrogate misses,
and the noise that runs have in common. No left-out run sees any of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, in_single
from prof_hm.surrogates import protocol
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.protocol import Draft, Prediction, Surrogate, Tangent

_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Unseen:
    """Functions of the parameters, and the unknown multiple of each that the bins may hold.

    The first functions are polynomials: ``terms`` lists the parameters of each monomial, padded
    with -1, and ``coefficients`` is monomials by functions. The others are bumps, which fall from
    1 at one of the ``centres`` to 0 at its radius.

    ``variance``, functions by bins, is the part of a multiple that is independent between bins.
    Each row of ``patterns`` is a part that moves all bins together, for the function in ``owner``.
    """

    terms: Ints
    coefficients: Floats
    centres: Floats
    radii: Floats
    variance: Floats
    owner: Ints
    patterns: Floats

    def at(self, points: Floats) -> Floats:
        """Return the functions, points by functions."""
        u = np.column_stack([2 * points - 1, np.ones(len(points))])
        lengths = (points**2).sum(axis=1)[:, None] + (self.centres**2).sum(axis=1)
        square = lengths - 2 * points @ self.centres.T
        bumps = np.maximum(1 - square / self.radii**2, 0.0) ** 2
        return np.hstack([u[:, self.terms].prod(axis=2) @ self.coefficients, bumps])

    def tangent(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the functions at one point, and their slopes: parameters by functions."""
        steps = _STEP * np.eye(len(point))
        around = self.at(point + np.vstack([0 * point, steps, -steps]))
        here, up, down = np.split(around, [1, len(point) + 1])
        return here[0], (up - down) / (2 * _STEP)

    @cached_property
    def total(self) -> Floats:
        total = self.variance.copy()
        np.add.at(total, self.owner, self.patterns**2)
        return total

    def take(self, bins: Ints) -> Unseen:
        return replace(self, variance=self.variance[:, bins], patterns=self.patterns[:, bins])


@dataclass(frozen=True, eq=False)
class Widened:
    """A surrogate with the variance of what is unseen.

    `predict` has all of it. `tangent`, which gives a fit its weights, leaves out the part that
    moves all bins together: that imitates a change of the parameters, so it widens their errors
    through `coherent` and says nothing of which bins to believe.
    """

    inner: Surrogate
    unseen: Unseen
    noise: Noise

    def mean(self, points: Floats) -> Floats:
        return self.inner.mean(points)

    def predict(self, points: Floats) -> Prediction:
        found = self.inner.predict(points)
        return replace(found, variance=self._widened(points, found))

    def draft(self, points: Floats) -> Draft:
        found = protocol.draft(self.inner, points)
        return replace(found, variance=self._widened(points, found))

    def _widened(self, points: Floats, found: Prediction) -> Floats:
        variance = found.variance
        if self.unseen.total.size:
            total = self.unseen.total
            variance = variance + (self.unseen.at(points) ** 2).astype(total.dtype) @ total
        if self.noise.common.any():
            variance = variance + self.noise.common * self.noise.stated(found.mean)
        return variance

    def slopes(self, points: Floats, rows: Ints, bins: Ints, varying: Bools) -> Prediction:
        found, total = protocol.slopes(self.inner, points, rows, bins, varying), self.unseen.total
        more = np.zeros(found.variance.shape)
        for row, point in enumerate(points if total.size else ()):
            values, slopes = self.unseen.tangent(point)
            more[rows == row] = (2 * values * slopes @ total[:, bins[rows == row]]).T
        if self.noise.common.any():
            mean, noise = self.mean(points)[rows, bins], self.noise.take(bins)
            more += (noise.common * noise.stated(mean) * noise.log_slope(mean))[
                :, None
            ] * found.mean
        return replace(found, variance=found.variance + more)

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        inner = self.inner.tangent(point, variance=variance)
        if not variance:
            return inner
        values, slopes = self.unseen.tangent(point)
        common = self.noise.common * self.noise.stated(inner.mean)

        def variance_slope(c: Floats) -> Floats:
            by_mean = c * common * self.noise.log_slope(inner.mean) @ inner.jacobian
            by_unseen = 2 * slopes * values @ self.unseen.variance @ c
            return inner.variance_slope(c) + by_mean + by_unseen

        total = inner.variance + values**2 @ self.unseen.variance + common
        return replace(inner, variance=total, variance_slope=variance_slope)

    def coherent(self, point: Floats, covariance: Floats) -> Floats:
        values, slopes = self.unseen.tangent(point)
        size = np.sqrt(values**2 + np.abs((slopes * (covariance @ slopes)).sum(axis=0)))
        return size[self.unseen.owner, None] * self.unseen.patterns

    def influence(self, point: Floats) -> Floats:
        return protocol.influence(self.inner, point)

    def exported(self) -> dict[str, Any]:
        return protocol.exported(self.inner)

    def rough(self) -> Widened:
        single = {name: vars(self.unseen)[name].astype("f4") for name in ("variance", "patterns")}
        unseen = replace(self.unseen, **single)
        return Widened(protocol.rough(self.inner), unseen, in_single(self.noise))

    def select(self, bins: Ints) -> Widened:
        return Widened(self.inner.select(bins), self.unseen.take(bins), self.noise.take(bins))
