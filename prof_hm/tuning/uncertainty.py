"""The uncertainty of a best fit, from how each error of the bins would move it.

Near the minimum, errors e of the residuals move the fit by G e, with the gain
G = (J^T C^-1 J)^-1 J^T C^-1. Its covariance is then G Cov[e] G^T, whatever the weights in C are.
Cov[e] is the real one: it has the correlations between bins that chi-square leaves out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.surrogates.protocol import coherent, influence
from prof_hm.tuning.covariance import nuisance_weights
from prof_hm.tuning.minimise import Box
from prof_hm.tuning.objective import ROBUST, Objective, State

UNCONSTRAINED = 12**-0.5
"""The deviation of a uniform draw from a parameter's range. A larger error says nothing."""

SURROGATE = "MC statistics and emulator"
BLIND = "unexplored by the runs"
FREE = "unconstrained by the data"
_ROUNDS = 40
_NUMBERS_AT_ONCE = 2**21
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


def calibrated(objective: Objective, box: Box, point: Floats, state: State) -> Uncertainty:
    """Return the covariance with every known error carried through the fit."""
    free, d = np.flatnonzero(box.free), len(point)
    solved = state.solve(state.jacobian[:, free])
    inverse, blind = _invert(state.jacobian[:, free].T @ solved)
    gain = np.zeros((d, len(state.mean)))
    gain[free] = inverse @ solved.T
    independent, vectors = _errors(objective, point, state)

    budget = {name: gain * variance @ gain.T for name, variance in independent.items()}
    for name, columns in vectors.items():
        budget[name] = budget.get(name, 0.0) + (gain @ columns) @ (gain @ columns).T
    budget = {name: part * _inefficiency(objective) for name, part in budget.items()}

    # The chi-square that these errors would leave once the parameters have been fitted.
    diagonal, expected = sum(independent.values(), 0 * state.mean), 0.0
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(diagonal), 64))
    for columns in (*vectors.values(), np.sqrt(diagonal / 64)[:, None] * probes):
        for some in np.array_split(columns, 1 + columns.size // _NUMBERS_AT_ONCE, axis=1):
            left = some - state.jacobian @ (gain @ some)
            expected += float((left * state.solve(left)).sum())
    observed = float(state.residual @ state.solve(state.residual))
    enough = len(diagonal) > len(free) and expected > 0
    scale = max(1.0, np.sqrt(observed / expected)) if enough else 1.0

    known = scale**2 * sum(budget.values(), np.zeros((d, d)))
    covariance, unconstrained = _bounded(known, box, blind)
    # A blind spot matters where the truth is, and the wider the errors, the further into it that
    # may be. Off a tie this has no end, and leaves the direction unconstrained.
    for _ in range(_ROUNDS):
        rows = coherent(objective.model.surrogate, point, covariance)
        if not rows.any():
            break
        moved, before = gain @ _as_residuals(objective, state, rows), np.diag(covariance)
        budget[BLIND] = moved @ moved.T / scale**2
        covariance, unconstrained = _bounded(known + moved @ moved.T, box, blind)
        if np.allclose(np.diag(covariance), before, rtol=1e-3, atol=0):
            break
    budget = _adding_up(budget, np.diag(covariance) / scale**2)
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
    free = np.flatnonzero(box.free)
    inverse, blind = _invert(state.curvature()[np.ix_(free, free)])
    covariance = np.zeros((len(point), len(point)))
    covariance[np.ix_(free, free)] = inverse
    if minuit is None or blind.size or box.touching(point).any():
        covariance, unconstrained = _bounded(covariance, box, blind)
    else:
        covariance, unconstrained = minuit, np.diag(minuit) > UNCONSTRAINED**2
    return Uncertainty(covariance, 1.0, {}, unconstrained, _pulls(objective, state))


def _errors(
    objective: Objective, point: Floats, state: State
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Return Cov[e] by cause: variances of independent errors, and columns of coherent ones."""
    comparison, model, k = objective.comparison, objective.model, state.factor
    assert model.scatter
    assert model.noise
    scatter = model.scatter.vectors / np.sqrt(len(model.scatter.vectors))
    data = comparison.data_variance(k * state.mean)[0]
    own = comparison.surrogate_variance(state.mean, model.surrogate.tangent(point).variance)
    columns = partial(_as_residuals, objective, state)

    # The jackknife shows how the runs' noise errs coherently; the rest of the surrogate's variance
    # is given the correlations of the left-out runs, as far as they show any.
    jackknife = influence(model.surrogate, point).reshape(-1, len(k))
    rest = np.maximum(own - (jackknife**2).sum(axis=0), 0.0)
    independent = {"theory error": objective.theory} if objective.theory.any() else {}
    hidden = model.noise.hidden
    independent["data"] = data * hidden if objective.target.pseudo else data
    independent[SURROGATE] = k**2 * rest * hidden
    shown = scatter * np.sqrt(rest * (1 - hidden))
    vectors = {SURROGATE: columns(np.vstack([jackknife, shown]))}
    if objective.target.pseudo:
        vectors["data"] = columns(scatter * np.sqrt(ratio(data * (1 - hidden), k**2)))
    for rule in dict.fromkeys(source.rule for source in comparison.sources):
        members = [source for source in comparison.sources if source.rule == rule]
        vectors[f"data {rule}"] = comparison.source_shifts(members)
    groups = np.array(model.shifts.groups if model.shifts else ())
    for group in dict.fromkeys(groups.tolist()):
        vectors[f"variation {group}"] = state.shifts[:, groups == group]
    return independent, vectors


def _as_residuals(objective: Objective, state: State, changes: Floats) -> Floats:
    """Turn changes of the prediction, one per row, into columns of changes of the residuals."""
    return (objective.comparison.norm.shape_of(state.mean, changes) * state.factor).T


def _invert(curvature: Floats) -> tuple[Floats, Floats]:
    """Return the pseudo-inverse, and as columns the directions in which nothing changes."""
    values, vectors = np.linalg.eigh(curvature)
    seen = values > 1e-13 * values.max(initial=0.0)
    return vectors[:, seen] / values[seen] @ vectors[:, seen].T, vectors[:, ~seen]


def _bounded(covariance: Floats, box: Box, blind: Floats) -> tuple[Floats, Bools]:
    """Let no principal direction reach further than across the runs' range."""
    at = np.ix_(box.free, box.free)
    values, vectors = np.linalg.eigh(covariance[at] + 100 * blind @ blind.T)
    widest = (_WIDEST / np.abs(vectors).max(axis=0, initial=1e-9)) ** 2
    bounded = np.zeros_like(covariance)
    bounded[at] = vectors * np.clip(values, 0.0, widest) @ vectors.T
    return bounded, np.diag(bounded) > UNCONSTRAINED**2


def _inefficiency(objective: Objective) -> float:
    """Return how much more a robust function's minimum varies than chi-square's, for normal
    errors."""
    robust = ROBUST.get(objective.goodness.function)
    if robust is None:
        return 1.0
    z = np.linspace(-8, 8, 801)
    density, slope = np.exp(-(z**2) / 2), robust(z)[1]
    return float(density @ slope**2 * density.sum() / (density @ (z * slope)) ** 2)


def _pulls(objective: Objective, state: State) -> dict[str, float]:
    """Return each nuisance's fitted value, in its standard deviations."""
    solved, pulls = state.solve(state.residual), {}
    for source in objective.comparison.sources:
        rho = nuisance_weights(source.shift[:, None], objective.weight[source.bins])[0]
        pulls[source.name] = float(solved[source.bins] @ source.shift / rho)
    names = objective.model.shifts.names if objective.model.shifts else ()
    fitted = -solved @ state.shifts / objective.shift_weights
    return pulls | dict(zip(names, fitted.tolist(), strict=True))
