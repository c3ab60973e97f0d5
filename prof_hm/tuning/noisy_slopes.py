"""What the noise in a fitted polynomial's slopes does to a tune.

A polynomial keeps the runs' noise that an emulator smooths away, so its slopes and its value err
together. That draws a fit towards the least variance V, and passes for knowledge in a valley where
the real slopes are small. With the pull b = grad(sum of V / C) / 2 and its derivative N, the fit
lies at (H - N)^-1 (b + chance) from the truth, where H is chi-square's curvature.
"""

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.likelihood.objective import Objective, State
from prof_hm.likelihood.terms import Predicted, SurrogateError
from prof_hm.tuning.matrices import beyond, inverse_root

SLOPES = "noise in the polynomial's slopes"
_REACH = 2.0  # standard deviations, across which N is measured
_MOST_NOISE = 0.9  # of H; with more, the slopes say nothing, and the range bounds the error


def slope_shifts(objective: Objective, state: State, free: Bools, known: Floats) -> Floats:
    """Return as columns the shifts of the bins that add this to the ``known`` covariance."""
    point, slopes, term = state.at.points, state.jacobian * free, SurrogateError(objective.model)
    likelihood, precision = objective.likelihood, objective.weight**2 / state.variance

    def pull(x: Floats) -> Floats:
        found = objective.model.surrogate.tangent(x)
        at = Predicted(x, found, likelihood.norm)
        return free * term.slope(at, precision, precision[:0], precision[:0]) / 2

    of_data = slopes.T @ state.solve(slopes)
    curvature = of_data + state.stiffness * np.outer(free, free)
    root = free[:, None] * inverse_root(curvature)
    # A variance that floats has already pulled the other way, and a run size the same way.
    bias = root @ root.T @ (pull(point) + state.pull_of_variance / 2)
    biased = known + np.outer(bias, bias)

    steps = _REACH * _columns(biased).T
    # A ratio may have a pole just outside the runs' box.
    up, down = np.clip([point + steps, point - steps], np.minimum(point, 0), np.maximum(point, 1))
    changes = np.reshape([pull(a) - pull(b) for a, b in zip(up, down, strict=True)], steps.shape)
    noise = root.T @ np.linalg.lstsq(up - down, changes, rcond=None)[0] @ root
    shares, axes = np.linalg.eigh((noise + noise.T) / 2)
    axes = root @ axes
    growth = axes / (1 - np.clip(shares, 0.0, _MOST_NOISE)) @ axes.T @ curvature
    moves = _columns(beyond(growth @ biased @ growth.T, known))
    return slopes @ (root := inverse_root(of_data)) @ root.T @ curvature @ moves


def _columns(covariance: Floats) -> Floats:
    return covariance @ inverse_root(covariance)
