"""Find the best fit, for tunes and matches alike, by damped Gauss-Newton descents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Progress, ratio, silent
from prof_hm.core.lattice import End, Lattice
from prof_hm.likelihood.objective import Objective, State

Reached = tuple[Floats, State]

_DESCENT_STEPS, _PRECISION = 120, 1e-3
_RENEWALS = 15  # of C; after these, a descent that still moves is taken to swing
_FALLEN_OFF = 0.3  # of all gains since C was renewed, which costs several steps' time
_NOT_WORTH = 0.1  # of the precision: a step that promises less is not tried
_JOINED = 8e-3  # of each range
_COMBINATIONS = 4  # of whole values, whose minima are followed up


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

    def fixing(self, at: int | list[int], values: Floats | float) -> Box:
        """Return the box with some parameters fixed at unit values."""
        low, high = self.low.copy(), self.high.copy()
        low[at] = high[at] = values
        return replace(self, low=low, high=high)

    def spread(self, cube: Floats) -> Floats:
        """Map the unit cube onto the box; an open side ends where the runs do."""
        low = np.where(np.isinf(self.low), np.minimum(0.0, self.high - 1), self.low)
        high = np.where(np.isinf(self.high), np.maximum(1.0, low + 1), self.high)
        whole = self.lattice.marks(len(low))
        return self.clip(np.where(whole, self.lattice.snap(cube), low + cube * (high - low)))

    def movable(self, point: Floats, slope: Floats) -> Bools:
        """Mark the free parameters that can go downhill."""
        return self.free & np.where(slope > 0, point > self.low, point < self.high)

    def touching(self, point: Floats) -> Bools:
        return self.free & (np.minimum(point - self.low, self.high - point) < 1e-4)


def descend(
    objective: Objective,
    box: Box,
    start: Floats,
    known: Sequence[Reached] = (),
    *,
    reweight: bool = False,
    precision: float = _PRECISION,
    bend: Floats | float = 0.0,
) -> Reached:
    """Take damped Gauss-Newton steps within the box, until they stall or join a ``known`` end.

    With ``reweight``, C is held for a few steps at a time, and renewed as their gains fall off. The
    end is then a minimum of the objective held there, and no change of C has pulled on it.
    ``bend`` is what the real curvature is known to have beyond Gauss-Newton's.
    """
    point, enough = box.clip(start), precision * objective.unit
    damping = 1e-9 if np.any(bend) else 1e-3
    state = renewed = objective(point)
    judge, renewals = objective.held(state) if reweight else objective, 0
    for _ in range(_DESCENT_STEPS if np.isfinite(state.value) else 0):
        slope = (state.held_gradient if reweight else state.gradient) / 2
        moving = box.movable(point, slope)
        curvature, before = state.curvature(), state.value
        of_data = np.abs(np.diag(curvature - state.stiffness) @ moving)
        brake = np.diag(np.diag(curvature) + 1e-6 * of_data + 1e-9 * objective.unit)
        # Reweighting can swing between two points; half steps settle it.
        swings = renewals > _RENEWALS
        while moving.any() and damping < 1e8:
            step = bounded_step(curvature + bend + damping * brake, slope, box, point, moving)
            foreseen = -float(step @ (2 * slope + (curvature + bend) @ step))
            if 0 <= foreseen < _NOT_WORTH * enough:
                break
            trial = judge(there := box.clip(point + step * (0.5 if swings else 1.0)))
            if trial.value <= before:
                point, state = there, trial
                damping *= np.interp(before - trial.value, [0, 0.7 * abs(foreseen)], [3, 0.2])
                break
            damping = max(8 * damping, 1e-4)
        for end in known:
            if (np.abs(point - end[0]) <= _JOINED * box.free).all():
                return end
        gain, damping = before - state.value, np.clip(damping, 1e-9, 1e4)
        if reweight and state is not renewed:
            since = renewed.value - state.value
            if gain >= max(enough, _FALLEN_OFF * since) and not swings:
                continue
            state = renewed = objective(point)
            judge, renewals, gain = objective.held(state), renewals + 1, since
        if gain < enough:
            break
    return point, objective(point) if reweight and state is not renewed else state


def bounded_step(
    curvature: Floats, slope: Floats, box: Box, point: Floats, moving: Bools
) -> Floats:
    """Return the step to a parabola's minimum. Each parameter that meets a bound stays on it."""
    step, moving = np.zeros(len(point)), moving.copy()
    while moving.any():
        rest = (slope + curvature @ np.where(moving, 0.0, step))[moving]
        step[moving] = -np.linalg.solve(curvature[moving][:, moving], rest)
        allowed = np.clip(step, box.low - point, box.high - point)
        share = ratio(allowed, step, 1.0)
        if not share[first := share.argmin()] < 1:
            break
        step[first], moving[first] = allowed[first], False
    return step


def descend_all(
    objective: Objective,
    box: Box,
    starts: Floats,
    progress: Progress = silent,
    *,
    reweight: bool = False,
    precision: float = _PRECISION,
) -> list[Reached]:
    """Descend from each start, and return the distinct ends, the best first.

    Descents hold whole-number parameters, so the starts first move to the best of their values.
    """

    def cost(state: State) -> float:
        return objective.merit(state) if reweight else np.nan_to_num(state.value, nan=np.inf)

    def fit(start: Floats) -> End:
        point, state = descend(objective, box, start, reweight=reweight, precision=precision)
        return cost(state), point

    if box.whole.any():
        chosen = np.array([point for _, point in box.lattice.search(fit, starts)[:_COMBINATIONS]])
        starts = np.vstack([chosen, np.where(box.free, starts, chosen[0])])
    ends: list[Reached] = []
    for count, start in enumerate(starts, 1):
        end = descend(objective, box, start, ends, reweight=reweight, precision=precision)
        ends += [end] * all(end is not other for other in ends)
        progress("Minimising", count, len(starts))
    return sorted(ends, key=lambda end: cost(end[1]))
