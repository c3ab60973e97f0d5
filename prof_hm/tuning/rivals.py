"""The other values of whole-number parameters beside a tune's own, and how much worse they fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.lattice import End
from prof_hm.likelihood.descent import Box, descend
from prof_hm.likelihood.objective import Objective, State

CLOSE = 3.0  # standard deviations, beyond which a fit counts as excluded
RIVALS = "other whole values"  # their line in the error budget


@dataclass(frozen=True, eq=False)
class Rival:
    """The best unit ``point`` with other whole values: worse by ``rise``, which is ``sigmas``."""

    point: Floats
    rise: float
    sigmas: float


def find_rivals(
    objective: Objective, box: Box, starts: Floats, state: State, one_sigma: float
) -> tuple[Rival, ...]:
    """Return the rivals of the tune at ``starts[0]``, the best first.

    ``state`` is the tune's, and ``one_sigma`` the rise that one standard deviation stands for.
    """
    floating, scale = objective.held(None), max(1.0, state.value / (objective.weight**2).sum())

    def fit(start: Floats) -> End:
        # Each is judged with its own variance, since the runs may know one value less well.
        point, there = descend(floating, box, start, reweight=True)
        return there.value + scale * floating.log_variance(there), point

    ends = box.lattice.search(fit, starts, CLOSE**2 * one_sigma)
    by_values = {box.lattice.combination(end[1]): end for end in ends}
    least = by_values.pop(box.lattice.combination(starts[0]))[0]
    rises = ((point, max(cost - least, 0.0)) for cost, point in by_values.values())
    return tuple(Rival(point, rise, np.sqrt(rise / one_sigma)) for point, rise in rises)


def spread_of(rivals: Sequence[Rival], best: Floats, whole: Bools) -> Floats:
    """Return what the rivals add to a unit covariance: their second moment about the tune.

    Each has the weight exp(-sigmas^2 / 2), and the tune itself the weight 1. A ``whole``
    parameter's error also tells how firmly it is settled: a value that is excluded by n standard
    deviations lies at most n errors away.
    """
    shifts = np.reshape([rival.point - best for rival in rivals], (-1, len(best)))
    sigmas = np.array([rival.sigmas for rival in rivals])
    weights = np.exp(-(sigmas**2) / 2)
    moment = shifts.T * weights @ shifts / (1 + weights.sum())
    least = ((shifts.T / np.maximum(sigmas, CLOSE)) ** 2).max(axis=1, initial=0.0)
    return moment + np.diag(whole * np.maximum(least - np.diag(moment), 0.0))


def rival_notes(
    objective: Objective, box: Box, best: Floats, rivals: Sequence[Rival], one_sigma: float
) -> list[Note]:
    """Name the values that the data leave open, and any fraction that they clearly prefer."""
    space, notes = objective.space, []
    for i in np.flatnonzero(box.whole).tolist():
        name = space.names[i]
        others: dict[int, float] = {}
        for rival in rivals:
            if rival.point[i] != best[i] and rival.sigmas < CLOSE:
                others.setdefault(round(space.from_unit(rival.point)[i]), rival.sigmas)
        if values := listing([f"{x} ({sigmas:.1f} sigma worse)" for x, sigmas in others.items()]):
            reason = (
                f"fits about as well at {values}, and the errors include that; fix it with "
                "--limits to see each fit"
            )
            notes.append(caution("parameter", name, reason))
        # A switch has nothing between its two values to learn a fraction's effect from.
        if len(space.levels[name]) > 2:
            moving = box.free | (np.arange(len(best)) == i)
            relaxed = Box(np.where(moving, box.low, best), np.where(moving, box.high, best))
            held = objective.held(objective(best))
            point, state = descend(held, relaxed, best, precision=1e-9)
            if held(best).value - state.value > CLOSE**2 * one_sigma:
                reason = (
                    f"fits much better at {space.from_unit(point)[i]:.6g}, which is not allowed; "
                    f"if the generator takes that value, run ipol --continuous {name}"
                )
                notes.append(caution("parameter", name, reason))
    return notes
