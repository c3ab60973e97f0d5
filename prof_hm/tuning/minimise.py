"""Find an objective's minima: quick descents from many starts, then MIGRAD on each distinct end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from iminuit import Minuit

from prof_hm.core.arrays import Bools, Floats, Progress, silent
from prof_hm.core.lattice import Lattice
from prof_hm.tuning.objective import Objective, State

_MOST_MINIMA = 6
_DESCENT_STEPS = 80
_FULL_STEPS = 20
_MANY_PARAMETERS = 10


@dataclass(frozen=True, eq=False)
class Box:
    """Bounds in unit coordinates, which may be infinite. A fixed parameter has two equal ones.

    ``lattice`` holds the values allowed within them to the whole-number parameters.
    """

    low: Floats
    high: Floats
    lattice: Lattice = field(default_factory=Lattice)

    @property
    def varied(self) -> Bools:
        return self.low < self.high

    @property
    def whole(self) -> Bools:
        """Mark the whole-number parameters that are not fixed."""
        return self.varied & self.lattice.marks(len(self.low))

    @cached_property
    def free(self) -> Bools:
        """Mark the parameters that a descent moves: those neither fixed nor whole."""
        return self.varied & ~self.whole

    def clip(self, point: Floats) -> Floats:
        return self.lattice.nearest(np.clip(point, self.low, self.high))

    def spread(self, cube: Floats) -> Floats:
        """Map the unit cube onto the box; an open side ends where the runs do."""
        low = np.where(np.isinf(self.low), np.minimum(0.0, self.high - 1), self.low)
        high = np.where(np.isinf(self.high), np.maximum(1.0, low + 1), self.high)
        whole = self.lattice.marks(len(low))
        return self.clip(np.where(whole, self.lattice.snap(cube), low + cube * (high - low)))

    def touching(self, point: Floats) -> Bools:
        return self.free & (np.minimum(point - self.low, self.high - point) < 1e-4)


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


def descend(
    objective: Objective,
    box: Box,
    start: Floats,
    known: Sequence[Floats] = (),
    *,
    reweight: bool = False,
    precision: float = 1e-3,
) -> tuple[Floats, State]:
    """Take damped Gauss-Newton steps within the box, until they stall or reach a ``known`` end.

    With ``reweight``, C is held during each step and renewed after it. The end is then a minimum
    of the objective held there, and no change of C has pulled on it.
    """
    point, damping = box.clip(start), 1e-3
    state = objective(point)
    for count in range(_DESCENT_STEPS):
        gradient = state.held_gradient if reweight else state.gradient
        moving = np.flatnonzero(
            box.free & np.where(gradient > 0, point > box.low, point < box.high)
        )
        if not moving.size or not np.isfinite(state.value):
            break
        judge = objective.held(state) if reweight else objective
        curvature = state.curvature()[np.ix_(moving, moving)]
        brake = np.diag(np.diag(curvature) + 1e-6 * np.trace(curvature) + 1e-9 * objective.unit)
        while damping < 1e8:
            step = np.zeros(len(point))
            step[moving] = -np.linalg.solve(curvature + damping * brake, gradient[moving] / 2)
            # Reweighting can swing between two points; half steps settle it.
            step *= 0.5 if reweight and count > _FULL_STEPS else 1.0
            trial = judge(box.clip(point + step))
            if trial.value <= state.value:
                break
            damping = max(8 * damping, 1e-4)
        else:
            break
        gain, point = state.value - trial.value, box.clip(point + step)
        state, damping = objective(point) if reweight else trial, max(damping / 5, 1e-9)
        if gain < precision * objective.unit or any(np.abs(point - x).max() < 8e-3 for x in known):
            break
    return point, state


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
    settled = (
        not minuit.fmin.has_reached_call_limit and _distance(objective, box, point, state) < 0.01
    )
    return Minimum(
        point, state, bool(np.isfinite(state.value) and (minuit.valid or settled)), minuit
    )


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


def descend_all(
    objective: Objective, box: Box, starts: Floats, progress: Progress, *, reweight: bool = False
) -> list[tuple[Floats, State]]:
    """Descend from each start."""
    ends: list[tuple[Floats, State]] = []
    for count, start in enumerate(starts, 1):
        known = [point for point, _ in ends]
        ends.append(descend(objective, box, start, known, reweight=reweight))
        progress("Minimising", count, len(starts))
    return ends


def find_minima(
    objective: Objective,
    box: Box,
    starts: Floats,
    settings: Migrad,
    progress: Progress = silent,
    known: Sequence[Minimum] = (),
) -> list[Minimum]:
    """Return the ``known`` minima, then the others reached from the starts, the lowest first."""
    ends = descend_all(objective, box, starts, progress)
    ends.sort(key=lambda end: np.nan_to_num(end[1].value, nan=np.inf))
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
        if np.abs(point - other.point).max() < 0.01 or not any(
            objective(x).value > top for x in between
        ):
            return False
    return True
