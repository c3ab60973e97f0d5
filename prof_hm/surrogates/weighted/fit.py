"""Weighted least squares for each bin: plain, or with a ridge or lasso penalty."""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, column_median, ratio
from prof_hm.surrogates.polynomial import LEAST_SPARE, monomials

_STRENGTHS = np.logspace(0, -8, 25)  # as shares of the strength that flattens the polynomial
_FOLDS = 5  # of the lasso, which has no formula for leaving a run out
_BINS_AT_ONCE = 64
_LASSO_STRENGTHS = 19  # down to 1e-6, where it removes next to nothing
_ADMM_STEP, _ADMM_ROUNDS = 0.3, 60  # few rounds do, as each strength starts from the last solution
_FEWEST_PENALISED = 3  # runs: a level and a slope, with one run left out
_TRACE = 1e-10  # of ridge, which keeps Sigma finite if the terms that the lasso keeps are collinear
_SINGULAR = 1e-9  # of the largest singular value; the normal equations square it
_LEAST_ERROR = 1e-4  # of the bin's usual one; a larger weight makes the normal equations singular


def fit_weighted(
    points: Floats, values: Floats, errors: Floats, order: int, penalty: str, logy: bool
) -> tuple[Floats, Floats]:
    """Return the coefficients and each bin's ridge strength, which cross-validation finds."""
    design = monomials(points.shape[1], order).at(2 * points - 1)
    y, weight, _ = weights_of(values, errors, logy)
    coefficients, ridge = np.full((y.shape[1], design.shape[1]), np.nan), np.zeros(y.shape[1])
    needed = design.shape[1] if penalty == "none" else _FEWEST_PENALISED
    bins = np.flatnonzero((weight > 0).sum(axis=0) >= needed)
    if penalty == "lasso":
        for some in np.array_split(bins, 1 + len(bins) // _BINS_AT_ONCE):
            coefficients[some] = _lasso(design, y[:, some], weight[:, some])
        return coefficients, _TRACE * weight.sum(axis=0)
    for b in bins:
        if penalty == "ridge":
            coefficients[b], ridge[b] = _ridge(design, y[:, b], weight[:, b])
            continue
        root = np.sqrt(weight[:, b])
        x = design * root[:, None]
        solution, _, rank, _ = np.linalg.lstsq(x, y[:, b] * root, rcond=_SINGULAR)
        coefficients[b] = solution if rank == design.shape[1] else np.nan
    return coefficients, ridge


def weights_of(values: Floats, errors: Floats, logy: bool) -> tuple[Floats, Floats, Bools]:
    """Return the values, their weights, and which bins state errors at all.

    An empty bin says 0 +- 0, which is no infinite weight: it gets the bin's least stated error.
    """
    if logy:
        values = np.where(values > 0, values, np.nan)
        values, errors = np.log(values), errors / values
    least = np.fmin.reduce(np.where(errors > 0, errors, np.nan), axis=0)
    stated = np.isfinite(least)
    errors = np.where(errors > 0, errors, np.where(stated, least, 1.0))
    errors = np.maximum(errors, _LEAST_ERROR * column_median(errors))
    return np.nan_to_num(values), np.isfinite(values) / errors**2, stated


def _ridge(design: Floats, y: Floats, weight: Floats) -> tuple[Floats, float]:
    """Return the coefficients and strength with the least leave-one-out error."""
    share, root = weight / weight.sum(), np.sqrt(weight)
    centre, level = share @ design[:, 1:], share @ y
    u, s, vt = np.linalg.svd((design[:, 1:] - centre) * root[:, None], full_matrices=False)
    target = (y - level) * root
    strengths = _STRENGTHS**1.5 * 10 * s.max(initial=1e-150) ** 2
    kept = s[:, None] ** 2 / (s[:, None] ** 2 + strengths)
    residual = target[:, None] - u @ (kept * (u.T @ target)[:, None])
    spare = np.maximum(1 - share[:, None] - u**2 @ kept, LEAST_SPARE)
    best = strengths[((residual / spare) ** 2).sum(axis=0).argmin()]
    slopes = vt.T @ (s / (s**2 + best) * (u.T @ target))
    return np.concatenate([[level - centre @ slopes], slopes]), float(best)


def _lasso(design: Floats, y: Floats, weight: Floats) -> Floats:
    """Return coefficients, bins by monomials, at the strength with the least five-fold error."""
    fold = np.arange(len(y)) % _FOLDS
    # Problem 0 has every run, and problem k + 1 lacks fold k. Axes: problem, bin, run, monomial.
    used = np.vstack([np.ones(len(y), bool), *(fold != k for k in range(_FOLDS))])
    share = used[:, None] * weight.T
    share = ratio(share, share.sum(axis=2, keepdims=True))
    centre, level = share @ design[:, 1:], (share * y.T).sum(axis=2)
    x = design[:, 1:] - centre[:, :, None]
    gram = (x * share[..., None]).swapaxes(2, 3) @ x
    moment = ((share * (y.T - level[..., None]))[:, :, None] @ x)[:, :, 0]
    largest = np.abs(moment[0]).max(axis=1, initial=0.0)[:, None]
    best, least = np.zeros((y.shape[1], design.shape[1])), np.full(y.shape[1], np.inf)
    slopes, dual = np.zeros_like(moment), np.zeros_like(moment)
    values, vectors = np.linalg.eigh(gram)
    for strength in _STRENGTHS[:_LASSO_STRENGTHS]:
        # ADMM from the previous solution, with a step that follows the strength.
        step = _ADMM_STEP * np.sqrt(strength)
        inverse = (vectors / (values + step)[:, :, None]) @ vectors.swapaxes(2, 3)
        for _ in range(_ADMM_ROUNDS):
            free = (inverse @ (moment + step * slopes - dual)[..., None])[..., 0]
            aim = free + dual / step
            slopes = np.sign(aim) * np.maximum(np.abs(aim) - strength * largest / step, 0.0)
            dual += step * (free - slopes)
        miss = y.T - level[..., None] - (x @ slopes[..., None])[..., 0]
        error = (~used[:, None] * weight.T * miss**2).sum(axis=(0, 2))
        better, least = error < least, np.minimum(error, least)
        constant = level[0] - (centre[0] * slopes[0]).sum(axis=1)
        best[better] = np.column_stack([constant, slopes[0]])[better]
    return best
