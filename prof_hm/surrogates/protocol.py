"""What tuning and matching ask of a surrogate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from prof_hm.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Prediction:
    """The expected value of each bin, and the variance of that expectation's error."""

    mean: Floats
    variance: Floats

    @classmethod
    def exact(cls, mean: Floats) -> Prediction:
        """Return a prediction without variance."""
        return cls(mean, 0 * mean)


@dataclass(frozen=True, eq=False)
class Tangent:
    """A prediction at one point, with its derivatives.

    ``jacobian`` has shape ``(n_bins, n_parameters)``. ``variance_slope(c)`` is the gradient of
    ``c @ variance``, which is all that a fit needs and costs far less than the whole Jacobian.
    """

    mean: Floats
    variance: Floats
    jacobian: Floats
    variance_slope: Callable[[Floats], Floats]

    @classmethod
    def exact(cls, mean: Floats, jacobian: Floats) -> Tangent:
        """Return a tangent without variance."""
        return cls(mean, np.zeros(len(mean)), jacobian, lambda _: np.zeros(jacobian.shape[1]))


class Surrogate(Protocol):
    """Predicts every bin at points of the unit cube."""

    def predict(self, points: Floats) -> Prediction:
        """Return arrays of shape ``(n_points, n_bins)``."""

    def mean(self, points: Floats) -> Floats:
        """Return the mean alone, which is often much cheaper."""

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        """Return one point's prediction and slopes; without ``variance``, that may be left zero."""

    def select(self, bins: Ints) -> Surrogate:
        """Return the surrogate of some bins, in the order given."""


def influence(surrogate: Surrogate, point: Floats) -> Floats:
    """Return how leaving out each run moves each bin; no rows if the surrogate cannot tell."""
    method = getattr(surrogate, "influence", None)
    return np.asarray(method(point)) if method else np.zeros((0, 0))


def coherent(surrogate: Surrogate, point: Floats, covariance: Floats) -> Floats:
    """Return, one per row, the errors from blind spots that move all bins together.

    They are averaged over where the truth may be: about ``point``, with this ``covariance``.
    """
    method = getattr(surrogate, "coherent", None)
    return np.asarray(method(point, covariance)) if method else np.zeros((0, 0))


def bundle_labels(surrogate: Surrogate, size: int) -> Ints:
    """Label each of ``size`` bins by the first of those that are predicted at the cost of one."""
    method = getattr(surrogate, "bundle_labels", None)
    return np.asarray(method(size)) if method else np.arange(size)


class SimpleSurrogate(ABC):
    """Completes the protocol from `predict` alone, with slopes by finite differences."""

    @abstractmethod
    def predict(self, points: Floats) -> Prediction:
        """Return arrays of shape ``(n_points, n_bins)``."""

    def mean(self, points: Floats) -> Floats:
        return self.predict(points).mean

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        step, d = 1e-5, len(point)
        around = self.predict(point + step * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)]))
        slope, by_variance = (
            (x[1 : d + 1] - x[d + 1 :]) / (2 * step) for x in (around.mean, around.variance)
        )
        return Tangent(around.mean[0], around.variance[0], slope.T, lambda c: by_variance @ c)

    def select(self, bins: Ints) -> Surrogate:
        return _Selection(self, bins)


@dataclass(frozen=True, eq=False)
class _Selection(SimpleSurrogate):
    whole: SimpleSurrogate
    bins: Ints

    def predict(self, points: Floats) -> Prediction:
        whole = self.whole.predict(points)
        return Prediction(whole.mean[:, self.bins], whole.variance[:, self.bins])
