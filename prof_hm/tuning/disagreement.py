"""How far a tune would move under another choice of observables.

No generator describes all data, and its misfit is coherent, so each histogram pulls the fit its
own way. A jackknife measures that: leave one histogram out, see how the fit moves, and add up the
squares. Histograms of one analysis pull alike, so it is repeated for whole analyses.
"""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Binning, analysis_of
from prof_hm.likelihood.objective import Objective, State
from prof_hm.tuning.matrices import beyond, inverse_root

_MOST_LEVERAGE = 0.5
"""A group that decides a direction nearly alone leaves little to disagree with, and its move is
mostly the others' noise. It is taken to hold no more than this share of the information."""

CHANCE, SURE = 1.0, 3.0
"""Standard deviations by which a misfit exceeds chance. It counts from the first, and fully from
the second, so a generator that describes its data keeps its errors."""


def believed(sigmas: float) -> float:
    """Return the share, from 0 to 1, of a misfit of this significance that is taken as real."""
    return float(np.clip((sigmas - CHANCE) / (SURE - CHANCE), 0.0, 1.0))


def disagreement(
    objective: Objective, state: State, residuals: Floats, free: Bools, known: Floats
) -> dict[str, Floats]:
    """Return what histograms, and then analyses, add to the ``known`` covariance of a fit.

    The first column of ``residuals`` is the fit's own. The others are draws of the known errors,
    and show what chance would give.
    """
    jacobian = state.jacobian * free
    root = free[:, None] * inverse_root(jacobian.T @ state.solve(jacobian))
    slopes = jacobian @ root
    solved = state.solve(slopes)
    # Every column is what a fit without bounds would leave of it.
    left = state.solve(residuals - slopes @ (solved.T @ residuals))
    # A nuisance of several histograms is fitted again with the parameters.
    wide = objective.wide_columns(state)
    slopes -= wide @ (wide.T @ solved)
    metric, parts = inverse_root(known), {}
    for name, groups in groupings(objective.target.binning).items():
        moves = np.array([root @ _move(slopes[at], solved[at], left[at]) for at in groups.values()])
        # The cube root of a sum of squares is nearly normal.
        size = np.cbrt(((metric.T @ moves) ** 2).sum(axis=(0, 1)))
        share = believed((size[0] - size[1:].mean()) / (size[1:].std() + 1e-300))
        jackknife = moves[:, :, 0].T @ moves[:, :, 0] * (1 - 1 / len(groups))
        if share and (more := share * beyond(jackknife, known) * np.outer(free, free)).any():
            parts[f"disagreement of {name}"], known = more, known + more
    return parts


def groupings(binning: Binning) -> dict[str, dict[str, Ints]]:
    """Return the bins of each histogram and of each analysis, where there are several."""
    found = {}
    for kind, name_of in (("histograms", str), ("analyses", analysis_of)):
        names, label = np.unique(list(map(name_of, binning.paths)), return_inverse=True)
        if len(names) > 1:
            of_bins = label[binning.histogram]
            found[kind] = {x: np.flatnonzero(of_bins == k) for k, x in enumerate(names.tolist())}
    return found


def _move(slopes: Floats, solved: Floats, left: Floats) -> Floats:
    """Return how the fit moves without some bins, in units in which its curvature is 1."""
    leverage, directions = np.linalg.eigh(slopes.T @ solved)
    return directions / (1 - np.minimum(leverage, _MOST_LEVERAGE)) @ directions.T @ slopes.T @ left
