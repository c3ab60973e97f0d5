"""Unweighted polynomials, each over the box of its bin's runs: Professor's fit, and ``--ierr``."""

from collections.abc import Sequence

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.formats.ipol import Piece
from prof_hm.surrogates.combined import Joined, Mapped
from prof_hm.surrogates.polynomial import LEAST_SPARE, Polynomial, coefficient_count, monomials
from prof_hm.surrogates.recipe import Recipe

_SINGULAR = 1e-13  # of the largest singular value; below it, rounding decides the coefficients
_EXACT = 1e-24  # a squared relative miss that is rounding; among such orders the lowest wins


def surrogate_of(pieces: Sequence[Piece], size: int, *, logy: bool, errors: bool = False) -> Joined:
    """Return the surrogate of the values or, with ``errors``, of the MC errors."""
    parts = []
    for piece in pieces:
        d, width = len(piece.low), piece.high - piece.low
        least = 0.0 if errors else -np.inf
        polynomial = Polynomial(monomials(d, piece.order), piece.coefficients, None, logy, least)
        parts.append(Mapped(polynomial, np.arange(d), -piece.low / width, 1 / width))
    places = tuple(piece.bins for piece in pieces)
    return Joined(tuple(parts), places, size, 0.0 if errors else np.nan)


def error_surrogate(pieces: Sequence[Piece] | None, size: int, logy: bool = False) -> Joined | None:
    """Return the model of the MC errors, if there is one."""
    return surrogate_of(pieces, size, logy=logy, errors=True) if pieces else None


def require_determined(runs: Runs, recipe: Recipe) -> None:
    """Refuse a polynomial with more coefficients than there are runs."""
    d, order = len(runs.space()), recipe.search.lowest if recipe.order is None else recipe.order
    if len(runs) < (needed := coefficient_count(d, order)):
        raise InputError(
            f"order {order} in {d} parameters needs {needed} runs, and only {len(runs)} are "
            "usable; add runs, lower --order or use --surrogate bayes-linear"
        )


def fit_pieces(points: Floats, values: Floats, orders: Ints) -> tuple[tuple[Piece, ...], Floats]:
    """Fit each bin to its finite values; also return the leave-one-out predictions.

    A bin whose runs do not determine its polynomial is in no piece.
    """
    pieces, left_out = [], np.full(values.shape, np.nan)
    for order, used, bins in _alike(np.isfinite(values), orders):
        x = points[used]
        if len(x) < coefficient_count(points.shape[1], order):
            continue
        low, high = x.min(axis=0), x.max(axis=0)
        high = np.where(high > low, high, low + 1)
        design = monomials(points.shape[1], order).at((x - low) / (high - low))
        u, s, vt = np.linalg.svd(design, full_matrices=False)
        if s[-1] < _SINGULAR * s[0]:
            continue
        y = values[np.ix_(used, bins)]
        coefficients = vt.T @ (u.T @ y / s[:, None])
        spare = 1 - (u**2).sum(axis=1, keepdims=True)
        residual = (y - design @ coefficients) / np.where(spare > LEAST_SPARE, spare, np.nan)
        left_out[np.ix_(used, bins)] = y - residual
        pieces.append(Piece(bins, order, low, high, coefficients.T))
    return tuple(pieces), left_out


def fit_error_pieces(
    points: Floats, errors: Floats, recipe: Recipe, orders: Ints
) -> tuple[Piece, ...]:
    """Fit the ``mean`` or ``median`` MC error of each bin, or a polynomial for ``symm``."""
    if recipe.ierr in (None, "none"):
        return ()
    orders = orders if recipe.eorder is None else np.full(len(orders), recipe.eorder)
    if recipe.ierr != "symm":
        level = column_mean(errors) if recipe.ierr == "mean" else column_median(errors)
        errors, orders = np.where(np.isfinite(errors), level, np.nan), 0 * orders
    return fit_pieces(points, errors, orders)[0]


def choose_orders(points: Floats, values: Floats, recipe: Recipe) -> Ints:
    """Return each bin's order: the recipe's, or else that with the least mean squared test
    residual times coefficients."""
    if recipe.order is not None:
        return np.full(values.shape[1], recipe.order)
    search, rng = recipe.search, np.random.default_rng(recipe.seed)
    d, chosen = points.shape[1], np.full(values.shape[1], search.lowest)
    for _, used, bins in _alike(np.isfinite(values), chosen.copy()):
        x, y = points[used], values[np.ix_(used, bins)]
        tested = max(1, int(search.test_fraction * len(x)))
        shuffles = [rng.permutation(len(x)) for _ in range(search.splits)]
        least = np.full(len(bins), np.inf)
        for order in range(search.lowest, search.highest + 1):
            if coefficient_count(d, order) > len(x) - tested:
                break
            design, score = monomials(d, order).at(x), np.zeros(len(bins))
            for test, train in (np.split(shuffle, [tested]) for shuffle in shuffles):
                fitted = np.linalg.lstsq(design[train], y[train], rcond=None)[0]
                score += ((design[test] @ fitted - y[test]) ** 2).mean(axis=0)
            score = (score + _EXACT * (y**2).mean(axis=0)) * design.shape[1]
            chosen[bins[score < least]], least = order, np.minimum(score, least)
    return chosen


def _alike(present: Bools, orders: Ints) -> list[tuple[int, Bools, Ints]]:
    """Group the bins that have the same order and the same runs."""
    groups: dict[tuple[int, bytes], list[int]] = {}
    for b, order in enumerate(orders.tolist()):
        groups.setdefault((order, present[:, b].tobytes()), []).append(b)
    return [(order, present[:, bins[0]], np.array(bins)) for (order, _), bins in groups.items()]
