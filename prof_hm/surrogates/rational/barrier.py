"""A proof that a denominator of order 1 or 2 is positive in the cube [-1, 1]^d, kept during a fit.

With z = (1, x), any q = z' M z + sum of m_i (1 - x_i^2) + `LEAST` is above `LEAST` in the cube if
the matrix M is positive definite and each multiplier m_i is positive. Every linear q above `LEAST`
has such a proof, as has every quadratic one of a single variable. Minus the logarithm of
det M prod m_i^2 grows without bound where the proof would fail, and is least where q is constant.
"""

from functools import cache

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.surrogates.polynomial import monomials

HIGHEST_ORDER = 2
LEAST = 1e-6  # of q's mean over the cube, which is 1; far above rounding, far below any real fall


class Barrier:
    """A ``state`` holds q's coefficients but the constant, ``free`` in number, and then the m_i."""

    def __init__(self, dimension: int, order: int) -> None:
        self.basis = monomials(dimension, order)
        terms, d = self.basis.terms[1:], dimension if order else 0
        self.free = len(terms)
        self.means = np.array([(len(term) == 2 and term[0] == term[1]) / 3 for term in terms])
        # M is linear in the state; these are its derivatives.
        self._slopes = np.zeros((self.free + d, d + 1, d + 1))
        for slope, term, mean in zip(self._slopes, terms, self.means, strict=False):
            i, j = np.array([-1, *term][-2:]) + 1
            slope[0, 0] = -mean
            slope[i, j] += 0.5
            slope[j, i] += 0.5
        for i, slope in enumerate(self._slopes[self.free :], 1):
            slope[0, 0], slope[i, i] = -1.0, 1.0
        self.flat = np.concatenate([np.zeros(self.free), np.full(d, 3 / (3 * d + 1))])

    def coefficients(self, state: Floats) -> Floats:
        """Return all of q's coefficients, along the last axis."""
        return self.change(state) + (np.arange(self.free + 1) == 0)

    def change(self, step: Floats) -> Floats:
        """Return what a step of the state adds to `coefficients`. It leaves q's mean at 1."""
        own = step[..., : self.free]
        return np.concatenate([-(own @ self.means)[..., None], own], axis=-1)

    def _matrix(self, state: Floats) -> Floats:
        matrix = np.einsum("k,kij->ij", state, self._slopes)
        matrix[0, 0] += 1 - LEAST
        return matrix

    def value(self, state: Floats) -> float:
        """Return the barrier, which is infinite where there is no proof."""
        multipliers = state[self.free :]
        positive = np.concatenate(
            [np.linalg.eigh(self._matrix(state))[0], multipliers, multipliers]
        )
        return -float(np.log(positive).sum()) if positive.min() > 0 else np.inf

    def derivatives(self, state: Floats) -> tuple[Floats, Floats]:
        """Return the barrier's gradient, and a matrix R whose R'R is its Hessian."""
        values, vectors = np.linalg.eigh(self._matrix(state))
        each = (whitener := vectors / np.sqrt(values)).T @ self._slopes @ whitener
        own = np.concatenate([np.zeros(self.free), 1 / state[self.free :]])
        root = np.hstack([each.reshape(len(state), len(values) ** 2), np.diag(np.sqrt(2) * own)]).T
        return -np.trace(each, axis1=1, axis2=2) - 2 * own, root


@cache
def barrier(dimension: int, order: int) -> Barrier:
    """Return the shared barrier."""
    return Barrier(dimension, order)
