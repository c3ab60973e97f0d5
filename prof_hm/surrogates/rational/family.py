"""Train rational functions, calibrate their variance on left-out runs, and store them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.surrogates.combined import Mapped
from prof_hm.surrogates.family import OneRecord
from prof_hm.surrogates.polynomial import Polynomial, coefficient_count, monomials
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.rational.barrier import HIGHEST_ORDER, LEAST, barrier
from prof_hm.surrogates.rational.fit import Bin, Candidate, fit_bin
from prof_hm.surrogates.rational.surrogate import Ratio
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.trained import Design, Training
from prof_hm.surrogates.weighted.family import MOST_VARIANCE_TERMS, square_positions
from prof_hm.surrogates.weighted.fit import weights_of

_SINGULAR = 1e-7  # of the largest singular value; the normal equations square it
_JUDGES = 48  # bins, evenly spread, that choose the order for all
_BEYOND_CHANCE = 2.0  # standard deviations of the mean squared pull, from which on it is misfit
_LARGEST_FACTOR, _BISECTIONS = 1e30, 24


@dataclass(frozen=True, eq=False)
class Rational(OneRecord):
    """The orders of p and q, and by bin the `Barrier`'s state, which gives q, and the factor on the
    variance. They are functions of 2u - 1. A bin without a fit has the factor NaN."""

    order: int
    denominator: int
    states: Floats
    factors: Floats

    record = "rational"
    is_polynomial = True
    takes = ("denominator",)

    @classmethod
    def prepared(cls, runs: Runs, recipe: Recipe) -> tuple[Runs, Recipe]:
        linear = replace(recipe, denominator=1)
        return super().prepared(runs, linear if recipe.denominator is None else recipe)

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        d, n = len(runs.space()), recipe.denominator or 0
        m = recipe.search.lowest if recipe.order is None else recipe.order
        if recipe.logy:
            raise InputError("--logy is not for --surrogate rational; leave one of them out")
        if n > HIGHEST_ORDER:
            raise InputError(
                f"a denominator of order {n} cannot be proved free of poles; give --order {m},1 or "
                f"{m},{HIGHEST_ORDER}"
            )
        if len(runs) < (needed := _unknowns(d, m, n)):
            raise InputError(
                f"order {m},{n} in {d} parameters needs {needed} runs, and only {len(runs)} are "
                "usable; add runs, lower --order or use --surrogate bayes-linear"
            )
        if not _storable(len(runs.binning), d, m, n):
            raise InputError(
                f"the covariances of {len(runs.binning)} ratios of order {m},{n} are too large; "
                "lower --order or use --surrogate bayes-linear"
            )

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        size, n = len(design.runs.binning), recipe.denominator or 0
        m = _best_order(design, recipe, n) if recipe.order is None else recipe.order
        states, factors = (
            np.tile(barrier(len(design.space), n).flat, (size, 1)),
            np.full(size, np.nan),
        )
        for b, _, runs in _bins(design, m, n):
            best = fit_bin(runs)
            states[b], factors[b] = best.state, _factor(best)
            progress("Fitting ratios", b + 1, size)
        return cls(m, n, states, factors).on(design)

    def on(self, design: Design) -> Training:
        """Work out p, the variance, and the linearised leave-one-out prediction."""
        d, shape = len(design.space), design.runs.values.shape
        above, proof = monomials(d, self.order), barrier(d, self.denominator)
        squares, size = square_positions(d, self.order).ravel(), shape[1]
        p, spread = np.full((size, len(above)), np.nan), np.zeros((size, squares.max() + 1))
        dp, dq = (np.zeros((proof.free, size, len(x))) for x in (above, proof.basis))
        left_out = Prediction(np.full(shape, np.nan), np.full(shape, np.nan))
        for b, used, runs in _bins(design, self.order, self.denominator):
            fit, factor = Candidate(runs, self.states[b]), self.factors[b]
            p[b], spread[b] = fit.numerator, factor * np.bincount(squares, fit.covariance.ravel())
            dp[:, b], dq[:, b] = (np.sqrt(factor) * x for x in fit.modes[:2])
            left_out.mean[used, b] = runs.values - fit.pulls / fit.spare / runs.precision
            left_out.variance[used, b] = factor * (1 / fit.spare - 1) / runs.precision**2
        ratio = Ratio(
            Polynomial(above, p, spread),
            Polynomial(proof.basis, proof.coefficients(self.states), least=LEAST),
            tuple(
                (Polynomial(above, x), Polynomial(proof.basis, y))
                for x, y in zip(dp, dq, strict=True)
            ),
        )
        return Training.tested(design, self, Mapped.centred(ratio, d), left_out)


def _unknowns(d: int, m: int, n: int) -> int:
    return coefficient_count(d, m) + coefficient_count(d, n) - 1


def _storable(bins: int, d: int, m: int, n: int) -> bool:
    each = coefficient_count(d, 2 * m) + coefficient_count(d, n) * _unknowns(d, m, n)
    return bins * each <= MOST_VARIANCE_TERMS


def _bins(design: Design, m: int, n: int, every: int = 1) -> Iterator[tuple[int, Ints, Bin]]:
    """Yield the number, the runs with a value, and the `Bin`, of each bin that they determine."""
    d, x = len(design.space), 2 * design.points - 1
    above, below = monomials(d, m).at(x), monomials(d, n).at(x)
    values, weights, stated = weights_of(design.runs.values, design.runs.errors, logy=False)
    determined: dict[bytes, bool] = {}
    for b in range(0, len(stated), every):
        used = np.flatnonzero(weights[:, b] > 0)
        if (key := used.tobytes()) not in determined:
            enough = len(used) >= _unknowns(d, m, n)
            determined[key] = enough and np.linalg.cond(above[used]) < 1 / _SINGULAR
        if determined[key]:
            own = values[used, b], np.sqrt(weights[used, b]), bool(stated[b])
            yield b, used, Bin(above[used], below[used], *own, barrier(d, n))


def _factor(fit: Candidate) -> float:
    """Return the factor on the variance with which left-out runs have a mean squared pull of 1.

    It is 1 unless they miss by more than chance. Without stated errors, the scatter sets it.
    """
    tested = np.isfinite(fit.spare)
    miss, variance = (fit.pulls / fit.spare)[tested] ** 2, 1 / fit.spare[tested] - 1
    if not (fit.runs.stated and tested.any()):
        return fit.scale
    if np.mean(miss / (1 + variance)) < 1 + _BEYOND_CHANCE * np.sqrt(2 / len(miss)):
        return 1.0
    low, high = 1.0, _LARGEST_FACTOR
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if np.mean(miss / (1 + middle * variance)) > 1 else (low, middle)
    return float(high)


def _best_order(design: Design, recipe: Recipe, n: int) -> int:
    """Return the numerator's order with the least error on left-out runs, over a sample of bins."""
    (count, size), d = design.runs.values.shape, len(design.space)
    scores: dict[int, dict[int, float]] = {}
    for m in range(recipe.search.lowest, recipe.search.highest + 1):
        if _unknowns(d, m, n) < count and _storable(size, d, m, n):
            fits = ((b, fit_bin(runs)) for b, _, runs in _bins(design, m, n, 1 + size // _JUDGES))
            misses = ((b, np.mean((x.pulls / x.spare) ** 2) + x.runs.least_scale) for b, x in fits)
            scores[m] = {b: np.log(miss) for b, miss in misses if np.isfinite(miss)}
    scores = {m: own for m, own in scores.items() if own}
    shared = [b for b in range(size) if all(b in own for own in scores.values())]
    return min(
        scores, key=lambda m: sum(scores[m][b] for b in shared), default=recipe.search.lowest
    )
