"""Find the best fit, for tunes and matches alike, by damped Gauss-Newton descents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Progress, silent
from prof_hm.core.lattice import End, Lattice
from prof_hm.likelihood.objective import Objective, State

_DESCENT_STEPS = 80
_FULL_STEPS = 20  # after these, a descent that still moves is taken to swing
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

    def spread(self, cube: Floats) -> Floats:
        """Map the unit cube onto the box; an open side ends where the runs do."""
        low = np.where(np.isinf(self.low), np.minimum(0.0, self.high - 1), self.low)
        high = np.where(np.isinf(self.high), np.maximum(1.0, low + 1), self.high)
        whole = self.lattice.marks(len(low))
        return self.clip(np.where(whole, self.lattice.snap(cube), low + cube * (high - low)))

    def touching(self, point: Floats) -> Bools:
        return self.free & (np.minimum(point - self.low, self.high - point) < 1e-4)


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
        of_data = np.abs(np.trace(curvature) - np.diag(state.stiffness)[moving].sum())
        brake = np.diag(np.diag(curvature) + 1e-6 * of_data + 1e-9 * objective.unit)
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


def descend_all(
    objective: Objective,
    box: Box,
    starts: Floats,
    progress: Progress = silent,
    *,
    reweight: bool = False,
) -> list[tuple[Floats, State]]:
    """Descend from each start, and return the ends, the best first.

    Descents hold whole-number parameters, so the starts first move to the best of their values.
    """

    def cost(state: State) -> float:
        return objective.deviance(state) if reweight else np.nan_to_num(state.value, nan=np.inf)

    def fit(start: Floats) -> End:
        point, state = descend(objective, box, start, reweight=reweight)
        return cost(state), point

    if box.whole.any():
        chosen = np.array([point for _, point in box.lattice.search(fit, starts)[:_COMBINATIONS]])
        starts = np.vstack([chosen, np.where(box.free, starts, chosen[0])])
    ends: list[tuple[Floats, State]] = []
    for count, start in enumerate(starts, 1):
        known = [point for point, _ in ends]
        ends.append(descend(objective, box, start, known, reweight=reweight))
        progress("Minimising", count, len(starts))
    return sorted(ends, key=lambda end: cost(end[1]))
