"""Train the weighted polynomial, give it its covariance, and store it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, bounded_exp
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.surrogates.combined import Mapped
from prof_hm.surrogates.family import OneRecord
from prof_hm.surrogates.pieces import choose_orders, fit_error_pieces, require_determined
from prof_hm.surrogates.polynomial import LEAST_SPARE, Polynomial, coefficient_count, monomials
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.trained import Design, Training
from prof_hm.surrogates.weighted.fit import fit_weighted, weights_of

MOST_VARIANCE_TERMS = 2e8  # bins times the monomials of J Sigma J^T: 1.6 GB
_SERVED = 0.75  # one order serves all bins; this share of them want no higher one


@dataclass(frozen=True, eq=False)
class Weighted(OneRecord):
    """Coefficients in the coordinates 2u - 1, bins by monomials, and each bin's ridge strength.

    A coefficient of exactly zero was removed by the lasso. A bin without a fit is NaN. The paper's
    variance is kept as it is; the misfit is carried beside it, in the model's scatter.
    """

    order: int
    exponential: bool
    coefficients: Floats
    ridge: Floats

    record = "polynomial"
    is_polynomial = True
    takes = ("penalty",)

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        (require_determined if recipe.penalty == "none" else super().check)(runs, recipe)

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        points, values, errors = design.points, design.runs.values, design.runs.errors
        orders = choose_orders(points, np.log(values) if recipe.logy else values, recipe)
        order = int(np.ceil(np.quantile(orders, _SERVED)))
        if len(orders) * coefficient_count(points.shape[1], 2 * order) > MOST_VARIANCE_TERMS:
            raise InputError(
                f"the covariances of {len(orders)} polynomials of order {order} are too large; "
                "lower --order or use --surrogate bayes-linear"
            )
        found = fit_weighted(points, values, errors, order, recipe.penalty, recipe.logy)
        training = cls(order, recipe.logy, *found).on(design)
        return replace(training, error_pieces=fit_error_pieces(points, errors, recipe, orders))

    def on(self, design: Design) -> Training:
        """Work out J Sigma J^T, and the leave-one-out prediction."""
        points, runs, d = design.points, design.runs, len(design.space)
        basis = monomials(d, self.order)
        terms, squares = basis.at(2 * points - 1), square_positions(d, self.order)
        y, weight, stated = weights_of(runs.values, runs.errors, self.exponential)
        spread = np.full((y.shape[1], squares.max() + 1), np.nan)
        left_out = Prediction(np.full(y.shape, np.nan), np.full(y.shape, np.nan))
        for b in np.flatnonzero(np.isfinite(self.coefficients[:, 0])):
            kept = self.coefficients[b] != 0
            kept[0] = True
            x = terms[:, kept]
            penalty = self.ridge[b] * np.diag(np.arange(x.shape[1]) > 0)  # the constant is free
            covariance = np.linalg.inv(x.T * weight[:, b] @ x + penalty)
            variance = ((x @ covariance) * x).sum(axis=1)
            spare = 1 - variance * weight[:, b]
            spare[spare < LEAST_SPARE] = np.nan
            residual = y[:, b] - terms @ self.coefficients[b]
            # Without stated errors, the scatter about the fit sets the scale.
            scale = 1.0 if stated[b] else weight[:, b] @ residual**2 / max(np.nansum(spare), 1.0)
            where = squares[np.ix_(kept, kept)].ravel()
            spread[b] = scale * np.bincount(where, covariance.ravel(), spread.shape[1])
            left_out.mean[:, b] = y[:, b] - residual / spare
            left_out.variance[:, b] = scale * variance / spare
        if self.exponential:
            mean = bounded_exp(left_out.mean)
            left_out = Prediction(mean, left_out.variance * mean**2)
        polynomial = Polynomial(basis, self.coefficients, spread, self.exponential)
        return Training.tested(design, self, Mapped.centred(polynomial, d), left_out)


@cache
def square_positions(dimension: int, order: int) -> Ints:
    """Return the place of each product of two monomials among those of twice the order."""
    terms, square = monomials(dimension, order).terms, monomials(dimension, 2 * order)
    return np.array([[square.position[tuple(sorted(a + b))] for b in terms] for a in terms])
