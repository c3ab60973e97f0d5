"""Inverses and roots of curvatures and covariances, which may be zero in some directions."""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio


def invert(curvature: Floats, stiffness: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """Return the pseudo-inverse of the data's curvature plus the priors' stiffness, and as columns
    the directions in which nothing changes."""
    # Scaled, so that a very narrow prior does not drown the other parameters in rounding.
    size = np.sqrt(1 + ratio(np.diag(stiffness + 0 * curvature), np.trace(curvature)))
    values, vectors = np.linalg.eigh((curvature + stiffness) / np.outer(size, size))
    seen, vectors = values > 1e-13 * values.max(initial=0.0), vectors / size[:, None]
    return vectors[:, seen] / values[seen] @ vectors[:, seen].T, vectors[:, ~seen]


def invert_among(free: Bools, curvature: Floats, stiffness: Floats) -> tuple[Floats, Floats]:
    """Do the same among the ``free`` parameters. The inverse has zeros for the others."""
    at, inverse = np.ix_(free, free), np.zeros_like(curvature)
    inverse[at], idle = invert(curvature[at], stiffness[at])
    return inverse, idle


def root_of(covariance: Floats) -> Floats:
    """Return R with R R^T = covariance. Each error keeps its digits, however small it is."""
    size = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    values, vectors = np.linalg.eigh(ratio(covariance, np.outer(size, size)))
    return size[:, None] * vectors * np.sqrt(np.where(values > 1e-14, values, 0.0))


def inverse_root(matrix: Floats) -> Floats:
    """Return R with R^T M R = 1, over the directions in which M is not zero."""
    values, vectors = np.linalg.eigh(matrix)
    seen = values > 1e-13 * values.max(initial=0.0)
    return vectors[:, seen] / np.sqrt(values[seen])


def beyond(covariance: Floats, known: Floats) -> Floats:
    """Return the least addition that makes ``known`` as wide as ``covariance`` everywhere."""
    root = inverse_root(covariance + known)
    values, vectors = np.linalg.eigh(root.T @ (covariance - known) @ root)
    back = (covariance + known) @ root @ vectors
    return back * np.where(values > 1e-9, values, 0.0) @ back.T
