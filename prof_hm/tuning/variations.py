"""A few up and down pairs of points whose shifts reproduce a tune's band in chosen bins.

Eigentunes need a pair for each parameter. Fewer do, because the bins respond to few combinations
of parameters, and a pair may be longer than one standard deviation to stand in for those left out.
The points are fitted to the band: from several starts in the linear approximation, and then on the
surrogate itself, so that its curvature and the bounds count.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.likelihood.descent import Box
from prof_hm.tuning.band import band_of, sides_of

Response = Callable[[Floats], tuple[Floats, Floats]]
"""Gives the bins' values at a unit point, and their slopes as bins by parameters."""

_ENVELOPE = 0.85
"""The share of the band below which the envelope of the pairs is penalised too. Asking for more
would widen their sum in quadrature, which is never the smaller of the two."""

_LENGTH = 0.002
"""The cost of a squared standard deviation beyond the first, against the mean squared miss of the
band. A long pair is right for the chosen bins only, so it has to earn its length."""

_OPPOSITE = 0.002  # the same for the distance of a pair's middle from the tune
_IDLE = 1e-5  # and for any move, so that a parameter without effect stays where it is
_STARTS = 6
_LINEAR_STEPS, _REAL_STEPS = 150, 60


@dataclass(frozen=True, eq=False)
class Reach:
    """What pairs are fitted to: the band of a unit ``covariance`` about the ``centre``.

    Only the ``moving`` parameters leave the centre, and they stay in the ``box``. Every bin of the
    ``response`` must have a band.
    """

    response: Response
    centre: Floats
    covariance: Floats
    moving: Ints
    box: Box

    def fit(self, count: int, rng: np.random.Generator) -> Floats:
        """Return unit points, as ``count`` pairs by 2 by parameters."""
        value, slopes = self.response(self.centre)
        linear = replace(self, response=lambda x: (value + slopes @ (x - self.centre), slopes))
        variances, axes = np.linalg.eigh(self.covariance[np.ix_(self.moving, self.moving)])
        root = axes * np.sqrt(np.maximum(variances, 0.0))
        # The principal directions of the bins' shifts are one start; the others mix them.
        felt = slopes[:, self.moving] @ root / band_of(slopes, self.covariance)[:, None]
        principal = np.linalg.eigh(felt.T @ felt)[1].T[::-1]
        mixed = (felt[rng.choice(len(felt), count)] for _ in range(_STARTS - 1))
        ends = []
        for directions in (principal[:count], *mixed):
            steps = np.zeros((count, 1, len(self.centre)))
            noise = 0.05 * rng.standard_normal(directions.shape)  # two starts may be one bin's
            steps[:, 0, self.moving] = (directions + noise) @ root.T
            ends.append(linear._descend(self.centre + steps * [[1], [-1]], _LINEAR_STEPS))
        return self.refit(min(ends, key=lambda end: end[0])[1])

    def refit(self, points: Floats) -> Floats:
        """Improve pairs that are nearly right."""
        return self._descend(points, _REAL_STEPS)[1]

    def shifts(self, points: Floats) -> Floats:
        """Return how far pairs of points move the bins, as pairs by 2 by bins."""
        value = self.response(self.centre)[0]
        return np.array([[self.response(x)[0] - value for x in pair] for pair in points])

    def lengths(self, points: Floats) -> Floats:
        """Return how many standard deviations each point lies from the centre."""
        moves = (points - self.centre)[..., self.moving] / self._errors
        return np.sqrt((moves @ self._precision * moves).sum(axis=-1))

    @property
    def _errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))[self.moving]

    @property
    def _precision(self) -> Floats:
        """The inverse of the correlations. A direction without any error is merely very dear."""
        own = self.covariance[np.ix_(self.moving, self.moving)] / np.outer(*[self._errors] * 2)
        return np.asarray(np.linalg.inv(own + 1e-9 * np.eye(len(own))), float)

    def _descend(self, start: Floats, steps: int) -> tuple[float, Floats]:
        from scipy.optimize import Bounds, minimize

        value, slopes = self.response(self.centre)
        band, at = band_of(slopes, self.covariance), self.moving
        errors, precision, shape = self._errors, self._precision, (len(start), 2, len(at))

        def points_of(moves: Floats) -> Floats:
            points = np.tile(self.centre, (len(start), 2, 1))
            points[..., at] += moves.reshape(shape) * errors
            return points

        def cost(moves: Floats) -> tuple[float, Floats]:
            found = [self.response(x) for x in points_of(moves).reshape(-1, len(self.centre))]
            shifts = (np.reshape([y for y, _ in found], (*shape[:2], -1)) - value) / band
            miss, by_shift = _miss(shifts)
            rows = zip(by_shift.reshape(len(found), -1) / band, found, strict=True)
            by_move = np.reshape([(row @ j)[at] * errors for row, (_, j) in rows], shape)
            price, by_price = _price(moves.reshape(shape), precision)
            return miss + price, (by_move + by_price).ravel()

        low, high, first = (
            np.broadcast_to((x - self.centre)[..., at] / errors, shape).ravel()
            for x in (self.box.low, self.box.high, start)
        )
        options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-9, "gtol": 1e-7}
        first, bounds = np.clip(first, low, high), Bounds(low, high)
        end = minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return float(end.fun), points_of(end.x)


def _miss(shifts: Floats) -> tuple[float, Floats]:
    """Return the mean squared miss of both sides of a band of 1, and its slope in each shift."""
    sides = sides_of(shifts)
    total, envelope = np.linalg.norm(sides, axis=1, keepdims=True), sides.max(axis=1, keepdims=True)
    short = np.maximum(_ENVELOPE - envelope, 0.0)
    slope = 2 * (total - 1) * sides / (total + 1e-12) - 2 * short * (sides == envelope)
    down, up = slope[:, :, None] / total.size
    by_shift = up * (shifts == sides[1][:, None]) - down * (-shifts == sides[0][:, None])
    return float(((total - 1) ** 2 + short**2).mean()), by_shift


def _price(moves: Floats, precision: Floats) -> tuple[float, Floats]:
    """Return what long and lopsided pairs cost, and its slope in each move."""
    pulled = moves @ precision
    length = np.sqrt((pulled * moves).sum(axis=2, keepdims=True)) + 1e-12
    beyond, middle = np.maximum(length - 1, 0.0), pulled.mean(axis=1, keepdims=True)
    price = _LENGTH * beyond**2 + _IDLE * length**2
    slope = 2 * (_LENGTH * beyond / length + _IDLE) * pulled + 2 * _OPPOSITE * middle
    return float(price.sum() + _OPPOSITE * (middle * moves).sum()), slope
