"""Polynomials in Professor's monomial order: 1, a, b, aa, ab, bb, aaa, ..."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, Ints, bounded_exp
from prof_hm.surrogates.protocol import Prediction, Tangent

_NUMBERS_AT_ONCE = 2**22
_HIGHEST_ORDER = 2 * limits.ORDER  # a variance has twice the order
LEAST_SPARE = 1e-9  # of 1 - leverage; with less, a run decides its own fit and cannot be left out


def coefficient_count(dimension: int, order: int) -> int:
    """Return how many coefficients, and so how many runs, a polynomial needs."""
    return math.comb(dimension + order, order)


class Monomials:
    """Every product of up to ``order`` variables. Each is an earlier one times one variable."""

    def __init__(self, dimension: int, order: int) -> None:
        limits.require_within("a polynomial", "for an order", order, _HIGHEST_ORDER, "lower it")
        self.dimension, self.order = dimension, order
        self.terms = [
            term
            for degree in range(order + 1)
            for term in combinations_with_replacement(range(dimension), degree)
        ]
        self.position = {term: i for i, term in enumerate(self.terms)}
        self._steps = []
        for degree in range(1, order + 1):
            at = slice(*(coefficient_count(dimension, k) for k in (degree - 1, degree)))
            parent = np.array([self.position[term[:-1]] for term in self.terms[at]])
            self._steps.append((at, parent, np.array([term[-1] for term in self.terms[at]])))

    def __len__(self) -> int:
        return len(self.terms)

    def at(self, points: Floats) -> Floats:
        """Return the monomials' values, with the parameters' axis replaced by theirs."""
        values = np.ones((*points.shape[:-1], len(self)))
        for at, parent, variable in self._steps:
            values[..., at] = values[..., parent] * points[..., variable]
        return values

    def slopes(self, values: Floats) -> Floats:
        """Return the derivatives, monomials by parameters, from one point's `at`."""
        lower, power = self._lowered
        return values[lower] * power

    @cached_property
    def _lowered(self) -> tuple[Ints, Floats]:
        lower = np.zeros((len(self), self.dimension), dtype=np.intp)
        power = np.zeros(lower.shape)
        for j, term in enumerate(self.terms):
            for k, variable in enumerate(term):
                lower[j, variable] = self.position[term[:k] + term[k + 1 :]]
                power[j, variable] += 1
        return lower, power


@cache
def monomials(dimension: int, order: int) -> Monomials:
    """Return the shared table of monomials."""
    return Monomials(dimension, order)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """One polynomial per bin, with ``coefficients`` of shape ``(n_bins, n_monomials)``.

    J Sigma J^T is itself a polynomial, of twice the order, and ``spread`` holds its coefficients.
    With ``exponential`` the polynomial is the log of the value. ``least`` clips the value.
    """

    basis: Monomials
    coefficients: Floats
    spread: Floats | None = None
    exponential: bool = False
    least: float = -np.inf

    @property
    def _square_basis(self) -> Monomials:
        return monomials(self.basis.dimension, 2 * self.basis.order)

    def mean(self, points: Floats) -> Floats:
        value = self.basis.at(points) @ self.coefficients.T
        return bounded_exp(value) if self.exponential else np.maximum(value, self.least)

    def predict(self, points: Floats) -> Prediction:
        mean = self.mean(points)
        if self.spread is None or not len(points):
            return Prediction(mean, 0 * mean)
        batches = np.array_split(points, 1 + len(points) * self.spread.shape[1] // _NUMBERS_AT_ONCE)
        variance = np.vstack([self._square_basis.at(batch) @ self.spread.T for batch in batches])
        return Prediction(mean, np.maximum(variance, 0.0) * (mean**2 if self.exponential else 1.0))

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        mean = self.mean(point)
        inner = self.coefficients @ self.basis.slopes(self.basis.at(point))
        factor = mean if self.exponential else (mean > self.least).astype(float)
        jacobian, spread = inner * factor[:, None], self.spread
        if spread is None or not variance:
            return Tangent.exact(mean, jacobian)
        squares = self._square_basis.at(point)
        own = np.maximum(spread @ squares, 0.0) * factor**2

        def variance_slope(c: Floats) -> Floats:
            slope = c * factor**2 @ spread @ self._square_basis.slopes(squares)
            return slope + 2 * c * own @ inner if self.exponential else slope

        return Tangent(mean, own, jacobian, variance_slope)

    def exported(self) -> dict[str, Any]:
        own = {"coefficients": self.coefficients, "exponential": self.exponential}
        return {"kind": "polynomial", "terms": self.basis.terms, **own}

    def select(self, bins: Ints) -> Self:
        spread = None if self.spread is None else self.spread[bins]
        return replace(self, coefficients=self.coefficients[bins], spread=spread)
