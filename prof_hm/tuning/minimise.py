"""Finish each distinct end of the descents, and make sure that it is a minimum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.likelihood.descent import Box, Reached, descend
from prof_hm.likelihood.objective import Objective, State

if TYPE_CHECKING:
    from iminuit import Minuit

_MOST_MINIMA = 6
_ROUNDS = 3  # of descending and measuring the curvature, before MIGRAD is asked
_CONVERGED = 2e-4  # of the objective's unit, above the minimum; this is MIGRAD's own tolerance
_STEP, _WIDEST = 1e-3, 0.1  # of an error, which counts as no more than this share of a range
_NEARLY = 0.01  # of that unit: a tenth of a standard deviation


@dataclass(frozen=True)
class Migrad:
    """MIGRAD's settings. With these defaults, it runs only where a descent has not converged."""

    strategy: int = 1
    max_calls: int = 10_000
    max_attempts: int = 10


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a fit ended, and its `measured_curvature` if that is known."""

    point: Floats
    state: State
    valid: bool
    curvature: Floats | None = None


def make_minuit(objective: Objective, box: Box, start: Floats, strategy: int) -> Minuit:
    """Set Minuit up on the objective over its ``unit``, with the gradient and fitting steps."""
    from iminuit import Minuit

    last: list[Reached] = [(start.copy(), objective(start))]
    unit = objective.unit

    def state(point: Floats) -> State:
        if not np.array_equal(point, last[0][0]):
            last[0] = np.array(point), objective(np.array(point))
        return last[0][1]

    steps = np.sqrt(unit / (np.diag(last[0][1].curvature()) + 100 * unit))
    minuit = Minuit(lambda x: state(x).value / unit, start, grad=lambda x: state(x).gradient / unit)
    minuit.errordef, minuit.strategy, minuit.errors = 1.0, strategy, steps
    for i, free in enumerate(box.free):
        minuit.fixed[i] = not free
        if free:
            minuit.limits[i] = box.low[i], box.high[i]
    return minuit


def polish(objective: Objective, box: Box, end: Reached, settings: Migrad) -> Minimum:
    """Go on from the end of a descent until slope and measured curvature show a minimum."""
    (point, state), bend = end, np.zeros((len(end[0]),) * 2)
    if not (box.free.any() and np.isfinite(state.value)):
        return Minimum(point, state, bool(np.isfinite(state.value)))
    for _ in range(_ROUNDS if settings == Migrad() else 0):
        point, state = descend(objective, box, point, precision=_CONVERGED / 10, bend=bend)
        moving = _moving(box, point, state)
        curvature = measured_curvature(objective, point, state, moving)
        # A parameter without effect has no curvature, and a saddle a negative one.
        slack = np.diag(_NEARLY * objective.unit + 1e-8 * np.abs(np.diag(curvature)))
        if not _positive(curvature + slack):
            break
        if _distance(objective, state.gradient * moving, curvature) < _CONVERGED:
            return Minimum(point, state, True, curvature)
        bend = (curvature + slack - state.curvature()) * np.outer(moving, moving)
    return _by_migrad(objective, box, point, settings)


def _by_migrad(objective: Objective, box: Box, start: Floats, settings: Migrad) -> Minimum:
    minuit = make_minuit(objective, box, start, settings.strategy)
    minuit.migrad(settings.max_calls, iterate=settings.max_attempts)
    point = box.clip(np.array(minuit.values))
    state = objective(point)
    assert minuit.fmin is not None
    # A parameter without effect fails Minuit's test of the covariance, though the fit has
    # converged.
    moving = _moving(box, point, state)
    curvature = state.curvature() * np.outer(moving, moving)
    near = _distance(objective, state.gradient * moving, curvature)
    settled = minuit.valid or (near < _NEARLY and not minuit.fmin.has_reached_call_limit)
    return Minimum(point, state, bool(np.isfinite(state.value) and settled))


def measured_curvature(objective: Objective, point: Floats, state: State, moving: Bools) -> Floats:
    """Return half of the Hessian among the ``moving`` parameters, from differences of the gradient.

    HESSE finds the same from the values at every pair of steps, later and less exactly. Steps go
    along axes on which the errors are independent, so that no narrow valley magnifies theirs.
    """
    at, curvature = np.ix_(moving, moving), np.zeros((len(point), len(point)))
    guess = state.curvature()[at] / objective.unit + np.eye(moving.sum()) / _WIDEST**2
    root = np.linalg.cholesky(guess + 1e-10 * np.diag(np.diag(guess)))
    axes = np.linalg.inv(root)
    steps = _STEP * axes @ np.eye(len(point))[moving]
    changes = [objective(point + step).gradient - state.gradient for step in steps]
    along = np.reshape(changes, steps.shape)[:, moving] @ axes.T / _STEP
    curvature[at] = root @ (along + along.T) @ root.T / 4
    return curvature


def hesse(objective: Objective, box: Box, best: Minimum) -> Floats | None:
    """Return the covariance for a rise of 1; None on a bound, or without a positive curvature."""
    if not box.free.any() or box.touching(best.point).any():
        return None
    curvature, at = best.curvature, np.ix_(box.free, box.free)
    if curvature is None:
        curvature = measured_curvature(objective, best.point, best.state, box.free)
    if not _positive(curvature[at]):
        return None
    covariance = np.zeros_like(curvature)
    covariance[at] = np.linalg.inv(curvature[at])
    return covariance


def _positive(matrix: Floats) -> bool:
    if not (np.isfinite(matrix).all() and (np.diag(matrix) > 0).all()):
        return False
    size = np.sqrt(np.diag(matrix))
    return bool(np.linalg.eigvalsh(matrix / np.outer(size, size))[0] > 1e-13)


def _moving(box: Box, point: Floats, state: State) -> Bools:
    """Mark the free parameters that are not pressed against a bound."""
    outwards = (point - box.low < box.high - point) == (state.gradient > 0)
    return box.free & ~(box.touching(point) & outwards)


def _distance(objective: Objective, gradient: Floats, curvature: Floats) -> float:
    """Estimate how much lower the minimum is, in the objective's units."""
    slope = gradient / objective.unit / 2
    return float(slope @ np.linalg.solve(curvature / objective.unit + np.eye(len(slope)), slope))


def find_minima(
    objective: Objective,
    box: Box,
    ends: Sequence[Reached],
    settings: Migrad,
    known: Sequence[Minimum] = (),
) -> list[Minimum]:
    """Return the ``known`` minima, then the others at the ends of descents, the lowest first."""
    minima = list(known)
    for end in ends:
        if len(minima) < _MOST_MINIMA and _apart(objective, box, *end, minima):
            found = polish(objective, box, end, settings)
            if _apart(objective, box, found.point, found.state, minima):
                minima.append(found)
    return [*known, *sorted(minima[len(known) :], key=lambda minimum: minimum.state.value)]


def _apart(
    objective: Objective, box: Box, point: Floats, state: State, minima: Sequence[Minimum]
) -> bool:
    """Tell whether a ridge lies between the point and every known minimum of its whole values."""
    for other in minima:
        if box.lattice.combination(point) != box.lattice.combination(other.point):
            continue
        top = max(state.value, other.state.value) + 0.1 * objective.unit
        between = (point + t * (other.point - point) for t in (0.5, 0.25, 0.1, 0.75))
        near = np.abs(point - other.point).max() < 0.01
        if near or not any(objective(x).value > top for x in between):
            return False
    return True
