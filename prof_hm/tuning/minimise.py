"""Finish each distinct end of the descents with MIGRAD, and measure its curvature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from iminuit import Minuit

from prof_hm.core.arrays import Floats
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.objective import Objective, State

_MOST_MINIMA = 6
_MANY_PARAMETERS = 10


@dataclass(frozen=True)
class Migrad:
    """MIGRAD's settings."""

    strategy: int = 1
    max_calls: int = 10_000
    max_attempts: int = 10


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where MIGRAD ended. ``minuit`` works on the objective divided by its ``unit``."""

    point: Floats
    state: State
    valid: bool
    minuit: Minuit


def make_minuit(objective: Objective, box: Box, start: Floats, strategy: int) -> Minuit:
    """Set Minuit up at a point, with the analytic gradient and steps of the right size."""
    last: list[tuple[Floats, State]] = [(start.copy(), objective(start))]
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


def polish(objective: Objective, box: Box, start: Floats, settings: Migrad) -> Minimum:
    """Run MIGRAD from a point."""
    minuit = make_minuit(objective, box, start, settings.strategy)
    if not box.free.any():
        state = objective(start)
        return Minimum(start, state, bool(np.isfinite(state.value)), minuit)
    minuit.migrad(settings.max_calls, iterate=settings.max_attempts)
    point = box.clip(np.array(minuit.values))
    state = objective(point)
    assert minuit.fmin is not None
    # A parameter without effect fails Minuit's test of the covariance, though the fit has
    # converged.
    stopped = minuit.fmin.has_reached_call_limit
    settled = minuit.valid or (not stopped and _distance(objective, box, point, state) < 0.01)
    return Minimum(point, state, bool(np.isfinite(state.value) and settled), minuit)


def hesse(objective: Objective, box: Box, best: Minimum) -> Floats | None:
    """Return the covariance for a rise of 1, or None if the curvature is not positive.

    HESSE evaluates the objective for every pair of parameters. With many of them, differences of
    the gradient give the same matrix much sooner.
    """
    free, minuit = np.flatnonzero(box.free), best.minuit
    if len(free) <= _MANY_PARAMETERS:
        if free.size and not (minuit.accurate and minuit.strategy == 2):
            minuit.hesse()
        known = free.size and minuit.covariance is not None and minuit.accurate
        return np.array(minuit.covariance) / objective.unit if known else None
    sizes = 0.01 * np.sqrt(objective.unit / (np.diag(best.state.curvature()) + objective.unit))
    rows = [
        (objective(best.point + h).gradient - objective(best.point - h).gradient) / (2 * h.max())
        for h in np.diag(sizes)[free]
    ]
    curvature, covariance = np.array(rows)[:, free], np.zeros((len(sizes), len(sizes)))
    curvature = (curvature + curvature.T) / 4
    if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] <= 0:
        return None
    covariance[np.ix_(free, free)] = np.linalg.inv(curvature)
    return covariance


def _distance(objective: Objective, box: Box, point: Floats, state: State) -> float:
    """Estimate how much lower the minimum is, in the objective's units."""
    outwards = box.touching(point) & ((point - box.low < box.high - point) == (state.gradient > 0))
    moving = np.flatnonzero(box.free & ~outwards)
    curvature = state.curvature()[np.ix_(moving, moving)] / objective.unit + np.eye(len(moving))
    slope = state.gradient[moving] / objective.unit / 2
    return float(slope @ np.linalg.solve(curvature, slope))


def find_minima(
    objective: Objective,
    box: Box,
    ends: Sequence[tuple[Floats, State]],
    settings: Migrad,
    known: Sequence[Minimum] = (),
) -> list[Minimum]:
    """Return the ``known`` minima, then the others at the ends of descents, the lowest first."""
    minima = list(known)
    for point, state in ends:
        if len(minima) < _MOST_MINIMA and _apart(objective, box, point, state, minima):
            found = polish(objective, box, point, settings)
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
