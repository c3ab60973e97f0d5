"""Surrogates made of others: over another box, side by side, or patch by patch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.space import Space
from prof_hm.surrogates import protocol
from prof_hm.surrogates.protocol import Draft, Prediction, Surrogate, Tangent


def regroup(places: Sequence[Ints], bins: Ints, size: int) -> Iterator[tuple[int, Ints, Ints]]:
    """For each part that holds some of ``bins``, yield its number and their old and new places."""
    owner, within = np.full(size, -1), np.zeros(size, dtype=np.intp)
    for i, at in enumerate(places):
        owner[at], within[at] = i, np.arange(len(at))
    for i in np.unique(owner[bins]).tolist():
        if i >= 0:
            new = np.flatnonzero(owner[bins] == i)
            yield i, within[bins[new]], new


def side_by_side(parts: Sequence[Floats], places: Sequence[Ints], size: int) -> Floats:
    """Put arrays of runs by bins at their places, with zeros where one has fewer runs."""
    whole = np.zeros((max(map(len, parts), default=0), size))
    for part, at in zip(parts, places, strict=True):
        if len(part):
            whole[: len(part), at] = part
    return whole


@dataclass(frozen=True, eq=False)
class Mapped:
    """A surrogate whose own coordinates are ``offset + scale * point[columns]``."""

    inner: Surrogate
    columns: Ints
    offset: Floats
    scale: Floats

    @classmethod
    def onto(cls, inner: Surrogate, own: Space, outer: Space) -> Mapped:
        """Let a surrogate of the box ``own`` take unit points of the box ``outer``."""
        columns = np.array([outer.names.index(name) for name in own.names])
        offset, scale = own.to_unit(outer.low[columns]), outer.width[columns] / own.width
        return cls(inner, columns, offset, scale)

    @classmethod
    def centred(cls, inner: Surrogate, dimension: int) -> Mapped:
        """Let a surrogate of the cube from -1 to 1 take unit points."""
        return cls(inner, np.arange(dimension), -np.ones(dimension), np.full(dimension, 2.0))

    def own(self, points: Floats) -> Floats:
        return self.offset + self.scale * points[..., self.columns]

    def predict(self, points: Floats) -> Prediction:
        return self.inner.predict(self.own(points))

    def mean(self, points: Floats) -> Floats:
        return self.inner.mean(self.own(points))

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        inner = self.inner.tangent(self.own(point), variance=variance)
        chain = self._chain(point)
        jacobian, slope = inner.jacobian @ chain, inner.variance_slope
        return Tangent(inner.mean, inner.variance, jacobian, lambda c: slope(c) @ chain)

    def influence(self, point: Floats) -> Floats:
        return protocol.influence(self.inner, self.own(point))

    def coherent(self, point: Floats, covariance: Floats) -> Floats:
        own = covariance[np.ix_(self.columns, self.columns)] * np.outer(self.scale, self.scale)
        return protocol.coherent(self.inner, self.own(point), own)

    def draft(self, points: Floats) -> Draft:
        return protocol.draft(self.inner, self.own(points))

    def slopes(self, points: Floats, rows: Ints, bins: Ints, varying: Bools) -> Prediction:
        found = protocol.slopes(self.inner, self.own(points), rows, bins, varying)
        return Prediction(*(x @ self._chain(points) for x in (found.mean, found.variance)))

    def _chain(self, points: Floats) -> Floats:
        return self.scale[:, None] * np.eye(points.shape[-1])[self.columns]

    def exported(self) -> dict[str, Any]:
        return {"kind": "mapped", **vars(self)}

    def rough(self) -> Mapped:
        return replace(self, inner=protocol.rough(self.inner))

    def select(self, bins: Ints) -> Mapped:
        return replace(self, inner=self.inner.select(bins))


@dataclass(frozen=True, eq=False)
class Joined:
    """Each part predicts the bins at its ``places``; any other bin has the value ``elsewhere``.

    ``rows`` give the order of each part's runs in which those that the parts share line up.
    """

    parts: tuple[Surrogate, ...]
    places: tuple[Ints, ...]
    size: int
    elsewhere: float = np.nan
    rows: tuple[Ints | slice, ...] = ()

    def _gather(
        self, pieces: Sequence[Floats | float], shape: tuple[int, ...], fill: float
    ) -> Floats:
        whole = np.full((*shape, self.size), fill)
        for piece, at in zip(pieces, self.places, strict=True):
            whole[..., at] = piece
        return whole

    def predict(self, points: Floats) -> Prediction:
        return self._joined([part.predict(points) for part in self.parts], len(points))

    def _joined(self, each: Sequence[Prediction], count: int) -> Prediction:
        return Prediction(
            self._gather([p.mean for p in each], (count,), self.elsewhere),
            self._gather([p.variance for p in each], (count,), 0 * self.elsewhere),
        )

    def mean(self, points: Floats) -> Floats:
        return self._gather([p.mean(points) for p in self.parts], (len(points),), self.elsewhere)

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        each = [part.tangent(point, variance=variance) for part in self.parts]

        def variance_slope(c: Floats) -> Floats:
            slopes = (t.variance_slope(c[at]) for t, at in zip(each, self.places, strict=True))
            return sum(slopes, np.zeros(len(point)))

        return Tangent(
            self._gather([t.mean for t in each], (), self.elsewhere),
            self._gather([t.variance for t in each], (), 0.0),
            self._gather([t.jacobian.T for t in each], point.shape, 0.0).T,
            variance_slope,
        )

    def influence(self, point: Floats) -> Floats:
        each = [protocol.influence(part, point) for part in self.parts]
        for i, order in enumerate(self.rows):
            each[i] = each[i][order] if len(each[i]) else each[i]
        return side_by_side(each, self.places, self.size)

    def coherent(self, point: Floats, covariance: Floats) -> Floats:
        each = [protocol.coherent(part, point, covariance) for part in self.parts]
        return side_by_side(each, self.places, self.size)

    def draft(self, points: Floats) -> Draft:
        each = [protocol.draft(part, points) for part in self.parts]

        def missing(rows: Ints, bins: Ints) -> Floats:
            found = np.zeros(len(rows))
            for i, within, at in regroup(self.places, bins, self.size):
                if lacking := each[i].missing:
                    found[at] = lacking(rows[at], within)
            return found

        whole = self._joined(each, len(points))
        if not any(x.missing for x in each):
            return Draft(whole.mean, whole.variance)
        gauge = self._gather([x.gauge for x in each], (len(points),), 0.0)
        return Draft(whole.mean, whole.variance, missing, gauge)

    def slopes(self, points: Floats, rows: Ints, bins: Ints, varying: Bools) -> Prediction:
        whole = Prediction(*np.zeros((2, len(rows), points.shape[1])))
        for i, within, at in regroup(self.places, bins, self.size):
            found = protocol.slopes(self.parts[i], points, rows[at], within, varying[at])
            whole.mean[at], whole.variance[at] = found.mean, found.variance
        return whole

    def exported(self) -> dict[str, Any]:
        return {"kind": "joined", "parts": self.parts, "places": self.places, "size": self.size}

    def rough(self) -> Joined:
        return replace(self, parts=tuple(map(protocol.rough, self.parts)))

    def select(self, bins: Ints) -> Joined:
        found = list(regroup(self.places, bins, self.size))
        parts = tuple(self.parts[i].select(within) for i, within, _ in found)
        rows = tuple(self.rows[i] for i, _, _ in found if self.rows)
        return Joined(parts, tuple(new for _, _, new in found), len(bins), self.elsewhere, rows)


@dataclass(frozen=True, eq=False)
class Patched:
    """A point goes to the first patch that holds it, or else to the one with the nearest centre.

    ``low`` and ``high`` are the patches' boxes, patches by parameters, in unit coordinates.
    """

    parts: tuple[Surrogate, ...]
    low: Floats
    high: Floats

    def patch(self, points: Floats) -> Ints:
        x = points[:, None]
        inside = np.minimum(x - self.low, self.high - x).min(axis=2) >= 0
        nearest = ((x - (self.low + self.high) / 2) ** 2).sum(axis=2).argmin(axis=1)
        return np.where(inside.any(axis=1), inside.argmax(axis=1), nearest)

    def predict(self, points: Floats) -> Prediction:
        patch = self.patch(points)
        each = [part.predict(points[patch == i]) for i, part in enumerate(self.parts)]
        back = np.argsort(np.argsort(patch, kind="stable"))
        mean, variance = np.vstack([p.mean for p in each]), np.vstack([p.variance for p in each])
        return Prediction(mean[back], variance[back])

    def mean(self, points: Floats) -> Floats:
        return self.predict(points).mean

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        return self.parts[self.patch(point[None])[0]].tangent(point, variance=variance)

    def influence(self, point: Floats) -> Floats:
        return protocol.influence(self.parts[self.patch(point[None])[0]], point)

    def coherent(self, point: Floats, covariance: Floats) -> Floats:
        return protocol.coherent(self.parts[self.patch(point[None])[0]], point, covariance)

    def exported(self) -> dict[str, Any]:
        return {"kind": "patched", **vars(self)}

    def select(self, bins: Ints) -> Patched:
        return replace(self, parts=tuple(part.select(bins) for part in self.parts))
