"""What tuning and matching ask of a surrogate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.errors import InputError

STEP = 1e-5  # of a central difference in the unit cube: rounding and curvature err alike


@dataclass(frozen=True, eq=False)
class Prediction:
    """The expected value of each bin, and the variance of that expectation's error.

    Parameters
    ----------
    mean, variance
        Arrays of points by bins. The variance leaves out the MC noise of a new run.

    Examples
    --------
    >>> found = prof_hm.load_ipol("ipol.dat").predict([0.4, 0.6])
    >>> bool((np.sqrt(found.variance) < 0.02 * found.mean).all())
    True
    """

    mean: Floats
    variance: Floats

    @classmethod
    def exact(cls, mean: Floats) -> Prediction:
        """Return a prediction without variance."""
        return cls(mean, 0 * mean)


@dataclass(frozen=True, eq=False)
class Draft(Prediction):
    """A prediction whose ``variance`` is only a lower bound, if anything is ``missing``.

    That takes the rows and the bins of some entries, and returns what their variance lacks. Within
    a bin, this is roughly proportional to the ``gauge``.
    """

    missing: Callable[[Ints, Ints], Floats] | None = None
    gauge: Floats | float = 0.0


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


@runtime_checkable
class Surrogate(Protocol):
    """Predicts every bin at points of the unit cube. `SimpleSurrogate` is the quick way to one.

    Examples
    --------
    >>> surrogate = prof_hm.load_ipol("ipol.dat").surrogate
    >>> surrogate.tangent(np.array([0.5, 0.5])).jacobian.shape
    (18, 2)
    """

    def predict(self, points: Floats) -> Prediction:
        """Return arrays of shape ``(n_points, n_bins)``."""

    def mean(self, points: Floats) -> Floats:
        """Return the mean alone, which is often much cheaper."""

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        """Return one point's prediction and slopes; without ``variance``, that may be left zero."""

    def select(self, bins: Ints) -> Surrogate:
        """Return the surrogate of some bins, in the order given."""


def predicted(surrogate: Surrogate, dimension: int) -> Bools:
    """Mark the bins that have a prediction."""
    return np.isfinite(surrogate.mean(np.full((1, dimension), 0.5))[0])


def exported(surrogate: Surrogate) -> dict[str, Any]:
    """Return what the report's explorer needs to evaluate the mean in the browser.

    That is arrays, plain values and other surrogates, with a ``kind``. A kind that ``model.js``
    lacks brings its ``script``: a JavaScript function of this dictionary and a unit point.
    """
    if method := getattr(surrogate, "exported", None):
        return method()
    raise InputError(f"a {type(surrogate).__name__} is Python code, which a browser cannot run")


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


def draft(surrogate: Surrogate, points: Floats) -> Draft:
    """Predict, but leave out what is costly of the variance until it is asked for."""
    method = getattr(surrogate, "draft", None)
    return method(points) if method else Draft(**vars(surrogate.predict(points)))


def rough(surrogate: Surrogate) -> Surrogate:
    """Return a quicker copy for many points at a time, which may be off in the fourth digit."""
    method = getattr(surrogate, "rough", None)
    return method() if method else surrogate


def slopes(
    surrogate: Surrogate, points: Floats, rows: Ints, bins: Ints, varying: Bools
) -> Prediction:
    """Return the gradients of some entries of a prediction, one per row.

    The entries' ``rows`` are in rising order. A variance that is not ``varying`` may be held.
    """
    if method := getattr(surrogate, "slopes", None):
        return method(points, rows, bins, varying)
    n, d = points.shape
    steps = STEP / 10 * np.vstack([np.zeros(d), np.eye(d)])
    found = surrogate.predict((points[:, None] + steps).reshape(-1, d))
    around = (x.reshape(n, d + 1, -1)[rows, :, bins] for x in (found.mean, found.variance))
    return Prediction(*((x[:, 1:] - x[:, :1]) / (STEP / 10) for x in around))


class SimpleSurrogate(ABC):
    """Completes the protocol from `predict` alone, with slopes by finite differences.

    Examples
    --------
    >>> class Square(prof_hm.SimpleSurrogate):
    ...     def predict(self, points):
    ...         return prof_hm.Prediction.exact(points**2)
    >>> Square().tangent(np.array([0.25])).jacobian.round(6)
    array([[0.5]])
    """

    @abstractmethod
    def predict(self, points: Floats) -> Prediction:
        """Return arrays of shape ``(n_points, n_bins)``."""

    def mean(self, points: Floats) -> Floats:
        return self.predict(points).mean

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        d = len(point)
        around = self.predict(point + STEP * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)]))
        slope, by_variance = (
            (x[1 : d + 1] - x[d + 1 :]) / (2 * STEP) for x in (around.mean, around.variance)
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

    def exported(self) -> dict[str, Any]:
        return {"kind": "selection", **vars(self)}
