"""The uncertainty of a best fit, from how each error of the bins would move it.

Near the minimum, errors e of the residuals move the fit by G e, with the gain
G = (J^T C^-1 J)^-1 J^T C^-1. Its covariance is then G Cov[e] G^T, whatever the weights in C are.
Cov[e] is the real one: it has the correlations between bins that chi-square leaves out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.low_rank import nuisance_weights
from prof_hm.likelihood.objective import ROBUST, Objective, State
from prof_hm.likelihood.prior import PRIORS
from prof_hm.tuning.disagreement import disagreement
from prof_hm.tuning.matrices import invert_among
from prof_hm.tuning.noisy_slopes import SLOPES, slope_shifts

UNCONSTRAINED = 12**-0.5
"""The deviation of a uniform draw from a parameter's range. A larger error says nothing."""

BLIND = "unexplored by the runs"
FREE = "unconstrained by the data"
_ROUNDS = 40  # enough for an error that doubles in each to reach the whole range
_DRAWS = 200  # of the known errors, to tell a disagreement from chance
_PROBES = 64  # of the independent errors, which give their chi-square to a few percent
_NUMBERS_AT_ONCE = 2**21
_Z = np.linspace(-8, 8, 801)
_NORMAL = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
WIDEST = 0.5  # an error of half the range already spans it


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Covariances in unit coordinates, with zeros for the fixed parameters.

    ``budget`` splits the covariance by cause, before ``scale`` widens the errors for a poor fit.
    Calibrated errors have ``of_data``: the covariance that the data alone would give, whatever
    the range, and as columns the shifts of the bins that add to it, by blind spots and envelopes.
    """

    covariance: Floats
    scale: float
    budget: Mapping[str, Floats]
    unconstrained: Bools
    pulls: Mapping[str, float]
    of_data: tuple[Floats, Floats] | None = None


Errors = Mapping[str, tuple[Floats, Floats]]
"""Cov[e] by error term: independent variances, and coherent errors as columns."""


def real_errors(objective: Objective, point: Floats) -> Errors:
    """Return Cov[e] without the envelopes. It has the surrogate's real error, whatever chi-square
    took for that."""
    likelihood = objective.likelihood.with_method("conv")
    assert likelihood.model.scatter
    at, runs = likelihood.tangent(point), likelihood.model.scatter.vectors
    envelopes = {term.name for term in objective.offset}
    terms = (term for term in likelihood.terms if term.real and term.name not in envelopes)
    return {term.name: term.errors(at, runs / np.sqrt(len(runs))) for term in terms}


def drawn(rng: np.random.Generator, errors: Errors, count: int) -> Floats:
    """Return draws of the errors, one per column."""
    variance = np.sum([variance for variance, _ in errors.values()], axis=0)
    total = np.sqrt(variance)[:, None] * rng.standard_normal((len(variance), count))
    return sum((c @ rng.standard_normal((c.shape[1], count)) for _, c in errors.values()), total)


def calibrated(
    objective: Objective,
    box: Box,
    point: Floats,
    state: State,
    *,
    known_only: bool = False,
    noisy_slopes: bool = True,
) -> Uncertainty:
    """Return the local covariance with every known error carried through the fit, and with the
    disagreement between the observables, a polynomial's ``noisy_slopes`` and the shifts by
    envelopes unless ``known_only``."""
    errors, none = real_errors(objective, point), np.zeros((len(point), len(point)))
    slopes = state.jacobian * box.free
    curvature = slopes.T @ (solved := state.solve(slopes))
    gain = invert_among(box.free, curvature, none)[0] @ solved.T
    scale = _scale_for_misfit(box, state, gain, errors)
    parts = {
        name: (gain * variance @ gain.T + _outer(gain @ columns))
        * (scale**2 * _inefficiency(objective))
        for name, (variance, columns) in errors.items()
    }
    if not (known_only or objective.goodness.without_disagreement) and gain.any():
        chance = drawn(np.random.default_rng(0), errors, _DRAWS)
        residuals = as_chi2_feels(objective, state, np.column_stack([state.residual, chance]))
        parts |= disagreement(objective, state, residuals, box.free, sum(parts.values(), none))
    of_data = sum(parts.values(), none)

    # So far the data were alone. Priors take a share of each move, and bring their own errors.
    inverse, idle = invert_among(box.free, curvature, state.stiffness)
    if (prior := objective.likelihood.prior) and (prior.used & box.free).any():
        kept = inverse @ curvature
        gain, parts = kept @ gain, {name: kept @ part @ kept.T for name, part in parts.items()}
        parts[PRIORS] = _outer(inverse @ state.stiffness @ prior.errors)

    shifts = _blind_spots(objective, box, state, gain, sum(parts.values(), none), idle)
    if (gain @ shifts).any():
        parts[BLIND] = _outer(gain @ shifts)
    if noisy_slopes and objective.model.recipe.family.is_polynomial and not known_only:
        more = slope_shifts(objective, state, box.free, sum(parts.values(), none))
        parts[SLOPES], shifts = _outer(gain @ more), np.hstack([shifts, more])
    covariance, unconstrained = _bounded(sum(parts.values(), none), box, idle)
    parts = _adding_up(parts, np.diag(covariance))
    # An envelope moves the fit by what it does, however poor the fit and narrow the runs' range.
    for term in () if known_only else objective.offset:
        columns = term.errors(state.at, np.empty((0, len(slopes))))[1]
        parts[term.name] = _outer(~unconstrained[:, None] * gain @ columns)
        covariance, shifts = covariance + parts[term.name], np.hstack([shifts, columns])
    budget = {name: part / scale**2 for name, part in parts.items()}
    pulls = _pulls(objective, state)
    return Uncertainty(covariance, scale, budget, unconstrained, pulls, (of_data, shifts))


def _outer(columns: Floats) -> Floats:
    return columns @ columns.T


def _scale_for_misfit(box: Box, state: State, gain: Floats, errors: Errors) -> float:
    """Return the root of chi-square over what the errors would leave of it after a fit, or 1."""

    def left(columns: Floats) -> float:
        rest = columns - state.jacobian @ (gain @ columns)
        return float((rest * state.solve(rest)).sum())

    diagonal = np.sum([variance for variance, _ in errors.values()], axis=0)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(diagonal), _PROBES))
    independent = np.sqrt(diagonal / _PROBES)[:, None] * probes
    expected = sum(
        left(some)
        for columns in (*(columns for _, columns in errors.values()), independent)
        for some in np.array_split(columns, 1 + columns.size // _NUMBERS_AT_ONCE, axis=1)
    )
    # A prior's pull is no misfit of the data among themselves.
    own = state.residual
    observed = left(own) if state.stiffness.any() else float(own @ state.solve(own))
    enough = len(diagonal) > box.free.sum() and expected > 0
    return max(1.0, np.sqrt(observed / expected)) if enough else 1.0


def _blind_spots(
    objective: Objective, box: Box, state: State, gain: Floats, known: Floats, idle: Floats
) -> Floats:
    """Return as columns the shifts of the bins that the runs cannot exclude.

    A blind spot matters where the truth is, and the wider the errors, the further into it that may
    be. Off a tie this has no end, and leaves the direction unconstrained.
    """
    covariance = _bounded(known, box, idle)[0]
    for _ in range(_ROUNDS):
        shifts = objective.likelihood.blind_spots(state.at, covariance)
        before, covariance = covariance, _bounded(known + _outer(gain @ shifts), box, idle)[0]
        if np.allclose(np.diag(covariance), np.diag(before), rtol=1e-3, atol=0):
            break
    return shifts


def _adding_up(budget: Mapping[str, Floats], variance: Floats) -> dict[str, Floats]:
    """Make the parts add up to each parameter's ``variance`` where the range has bounded that."""
    total = sum(map(np.diag, budget.values()), 0 * variance)
    kept = np.sqrt(np.minimum(ratio(variance, total, 1.0), 1.0))
    parts = {name: part * np.outer(kept, kept) for name, part in budget.items()}
    rest = np.where(variance > 1.001 * total, variance - total, 0.0)
    return parts | ({FREE: np.diag(rest)} if rest.any() else {})


def plain(
    objective: Objective, box: Box, point: Floats, state: State, minuit: Floats | None
) -> Uncertainty:
    """Return the covariance for a rise of 1: Minuit's, unless a bound has made that collapse."""
    curvature = state.jacobian.T @ state.solve(state.jacobian)
    covariance, idle = invert_among(box.free, curvature, state.stiffness)
    if minuit is None or idle.size or box.touching(point).any():
        covariance, unconstrained = _bounded(covariance, box, idle)
    else:
        covariance, unconstrained = minuit, np.diag(minuit) > UNCONSTRAINED**2
    return Uncertainty(covariance, 1.0, {}, unconstrained, _pulls(objective, state))


def widest_along(directions: Floats) -> Floats:
    """Return the variance along each column at which its leading parameter spans the range."""
    return np.asarray((WIDEST / np.abs(directions).max(axis=0, initial=1e-9)) ** 2)


def _bounded(covariance: Floats, box: Box, idle: Floats) -> tuple[Floats, Bools]:
    """Let no principal direction reach further than across the runs' range."""
    at = np.ix_(box.free, box.free)
    values, vectors = np.linalg.eigh(covariance[at] + 100 * _outer(idle))
    bounded = np.zeros_like(covariance)
    bounded[at] = vectors * np.clip(values, 0.0, widest_along(vectors)) @ vectors.T
    return bounded, np.diag(bounded) > UNCONSTRAINED**2


def as_chi2_feels(objective: Objective, state: State, residuals: Floats) -> Floats:
    """Return the residuals that pull chi-square as these pull a robust function."""
    robust = ROBUST.get(objective.goodness.function)
    if robust is None:
        return residuals
    size = np.sqrt(state.finite_variance)[:, None]
    return size * robust(ratio(residuals, size))[1] / (_NORMAL @ (_Z * robust(_Z)[1]))


def _inefficiency(objective: Objective) -> float:
    """Return how much more a robust function's minimum varies than chi-square's, for normal
    errors."""
    robust = ROBUST.get(objective.goodness.function)
    if robust is None:
        return 1.0
    slope = robust(_Z)[1]
    return float(_NORMAL @ slope**2 / (_NORMAL @ (_Z * slope)) ** 2)


def _pulls(objective: Objective, state: State) -> dict[str, float]:
    """Return each nuisance's fitted value, in its standard deviations."""
    solved, pulls = state.solve(state.residual), {}
    for source in objective.sources:
        rho = nuisance_weights(source.shift[:, None], objective.weight[source.bins])[0]
        pulls[source.name] = float(solved[source.bins] @ source.shift / rho)
    names = [name for term in objective.terms for name in term.nuisances]
    fitted = -solved @ state.shifts / objective.shift_weights
    return pulls | dict(zip(names, fitted.tolist(), strict=True))
