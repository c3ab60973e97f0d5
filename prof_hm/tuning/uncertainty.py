"""The uncertainty of a best fit, from how each error of the bins would move it.

Near the minimum, errors e of the residuals move the fit by G e, with the gain
G = (J^T C^-1 J)^-1 J^T C^-1. Its covariance is then G Cov[e] G^T, whatever the weights in C are.
Cov[e] is the real one: it has the correlations between bins that chi-square leaves out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.low_rank import invert, nuisance_weights
from prof_hm.likelihood.objective import ROBUST, Objective, State
from prof_hm.likelihood.prior import PRIORS
from prof_hm.tuning.disagreement import disagreement

UNCONSTRAINED = 12**-0.5
"""The deviation of a uniform draw from a parameter's range. A larger error says nothing."""

BLIND = "unexplored by the runs"
FREE = "unconstrained by the data"
_ROUNDS = 40  # enough for an error that doubles in each to reach the whole range
_DRAWS = 200  # of the known errors, to tell a disagreement from chance
_NUMBERS_AT_ONCE = 2**21
_Z = np.linspace(-8, 8, 801)
_NORMAL = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
_WIDEST = 0.5  # an error of half the range already spans it


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Covariances in unit coordinates, with zeros for the fixed parameters.

    ``budget`` splits the covariance by cause, before ``scale`` widens the errors for a poor fit.
    """

    covariance: Floats
    scale: float
    budget: Mapping[str, Floats]
    unconstrained: Bools
    pulls: Mapping[str, float]


Errors = Mapping[str, tuple[Floats, Floats]]
"""Cov[e] by error term: independent variances, and coherent errors as columns."""


def real_errors(objective: Objective, point: Floats) -> Errors:
    """Return Cov[e] without the envelopes. It has the surrogate's real error, whatever chi-square
    took for that."""
    likelihood = replace(objective.likelihood, method="conv")
    assert likelihood.model.scatter
    at, runs = likelihood.tangent(point), likelihood.model.scatter.vectors
    terms = (t for t in likelihood.terms if t.name not in {x.name for x in objective.offset})
    return {term.name: term.errors(at, runs / np.sqrt(len(runs))) for term in terms}


def drawn(rng: np.random.Generator, errors: Errors, count: int) -> Floats:
    """Return draws of the errors, one per column."""
    variance = np.sum([variance for variance, _ in errors.values()], axis=0)
    total = np.sqrt(variance)[:, None] * rng.standard_normal((len(variance), count))
    return sum((c @ rng.standard_normal((c.shape[1], count)) for _, c in errors.values()), total)


def calibrated(
    objective: Objective, box: Box, point: Floats, state: State, *, known_only: bool = False
) -> Uncertainty:
    """Return the covariance with every known error carried through the fit, and with the
    disagreement between the observables and the shifts by envelopes unless ``known_only``."""
    free, d = np.flatnonzero(box.free), len(point)
    solved = state.solve(state.jacobian[:, free])
    inverse, blind = invert(curvature := state.jacobian[:, free].T @ solved)
    gain = np.zeros((d, len(state.residual)))
    gain[free] = inverse @ solved.T
    errors = real_errors(objective, point)
    budget = {
        name: (gain * variance @ gain.T + (gain @ columns) @ (gain @ columns).T)
        * _inefficiency(objective)
        for name, (variance, columns) in errors.items()
    }

    # The chi-square that these errors would leave once the parameters have been fitted.
    diagonal, expected = sum((variance for variance, _ in errors.values()), 0 * gain[0]), 0.0
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(diagonal), 64))
    coherent = [columns for _, columns in errors.values()]
    for columns in (*coherent, np.sqrt(diagonal / 64)[:, None] * probes):
        for some in np.array_split(columns, 1 + columns.size // _NUMBERS_AT_ONCE, axis=1):
            left = some - state.jacobian @ (gain @ some)
            expected += float((left * state.solve(left)).sum())
    # A prior's pull is no misfit of the data among themselves.
    left = state.residual - state.jacobian @ (gain @ state.residual) * state.stiffness.any()
    observed = float(left @ state.solve(left))
    enough = len(diagonal) > len(free) and expected > 0
    scale = max(1.0, np.sqrt(observed / expected)) if enough else 1.0

    known = scale**2 * sum(budget.values(), np.zeros((d, d)))
    if not (known_only or objective.goodness.without_disagreement) and len(blind.T) < len(free):
        chance, at = drawn(np.random.default_rng(0), errors, _DRAWS), np.ix_(free, free)
        residuals = _as_chi2_feels(objective, state, np.column_stack([state.residual, chance]))
        for name, part in disagreement(objective, state, free, residuals, known[at]).items():
            budget[name] = np.zeros((d, d))
            budget[name][at], known[at] = part / scale**2, known[at] + part
    if (prior := objective.likelihood.prior) and prior.used[free].any():
        # So far the data were alone. The priors take a share of each move, and bring their errors.
        at, kept, own = np.ix_(free, free), np.zeros((d, d)), 0 * prior.errors
        inverse, blind = invert(curvature, state.stiffness[at])
        kept[at], own[free] = inverse @ curvature, inverse @ state.stiffness[free] @ prior.errors
        gain, known = kept @ gain, kept @ known @ kept.T + own @ own.T
        budget = {name: kept @ part @ kept.T for name, part in budget.items()}
        budget[PRIORS] = own @ own.T / scale**2
    covariance, unconstrained = _bounded(known, box, blind)
    # A blind spot matters where the truth is, and the wider the errors, the further into it that
    # may be. Off a tie this has no end, and leaves the direction unconstrained.
    for _ in range(_ROUNDS):
        moved = gain @ objective.likelihood.blind_spots(state.at, covariance)
        before = np.diag(covariance)
        if not moved.any():
            break
        budget[BLIND] = moved @ moved.T / scale**2
        covariance, unconstrained = _bounded(known + moved @ moved.T, box, blind)
        if np.allclose(np.diag(covariance), before, rtol=1e-3, atol=0):
            break
    budget = _adding_up(budget, np.diag(covariance) / scale**2)
    # An envelope moves the fit by what it does, however poor the fit and narrow the runs' range.
    for term in () if known_only else objective.offset:
        moved = gain @ term.errors(state.at, np.empty((0, len(gain.T))))[1]
        moved[unconstrained] = 0.0
        covariance, budget[term.name] = covariance + moved @ moved.T, moved @ moved.T / scale**2
    return Uncertainty(covariance, scale, budget, unconstrained, _pulls(objective, state))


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
    at, covariance = np.ix_(box.free, box.free), np.zeros((len(point), len(point)))
    curvature = state.jacobian.T @ state.solve(state.jacobian)
    covariance[at], blind = invert(curvature[at], state.stiffness[at])
    if minuit is None or blind.size or box.touching(point).any():
        covariance, unconstrained = _bounded(covariance, box, blind)
    else:
        covariance, unconstrained = minuit, np.diag(minuit) > UNCONSTRAINED**2
    return Uncertainty(covariance, 1.0, {}, unconstrained, _pulls(objective, state))


def _bounded(covariance: Floats, box: Box, blind: Floats) -> tuple[Floats, Bools]:
    """Let no principal direction reach further than across the runs' range."""
    at = np.ix_(box.free, box.free)
    values, vectors = np.linalg.eigh(covariance[at] + 100 * blind @ blind.T)
    widest = (_WIDEST / np.abs(vectors).max(axis=0, initial=1e-9)) ** 2
    bounded = np.zeros_like(covariance)
    bounded[at] = vectors * np.clip(values, 0.0, widest) @ vectors.T
    return bounded, np.diag(bounded) > UNCONSTRAINED**2


def _as_chi2_feels(objective: Objective, state: State, residuals: Floats) -> Floats:
    """Return the residuals that pull chi-square as these pull a robust function."""
    robust = ROBUST.get(objective.goodness.function)
    if robust is None:
        return residuals
    size = np.sqrt(np.where(np.isfinite(state.variance), state.variance, 0.0))[:, None]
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
