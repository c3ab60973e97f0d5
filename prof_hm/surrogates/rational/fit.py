"""Fit p / q to one bin. For a given q, p is weighted least squares; q takes Gauss-Newton steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.surrogates.polynomial import LEAST_SPARE
from prof_hm.surrogates.rational.barrier import Barrier

# The barrier's weight beside chi-square. It is also the prior on q, where the runs say little.
STRENGTH = 1.0
_CONVERGED = 1e-3  # of chi-square: a thirtieth of a standard deviation
_MOST_STEPS, _MOST_HALVINGS = 200, 30
_EXACT = 1e-18  # of the values' weighted squares; a smaller chi-square is rounding


@dataclass(frozen=True, eq=False)
class Bin:
    """A bin's runs: the monomials of p and of q at each, its value, and 1 over its error.

    Unless the errors are ``stated``, they are only known to be alike.
    """

    above: Floats
    below: Floats
    values: Floats
    precision: Floats
    stated: bool
    barrier: Barrier

    @property
    def freedom(self) -> int:
        return max(len(self.values) - self.above.shape[1] - self.barrier.free, 1)

    @property
    def least_scale(self) -> float:
        exact = _EXACT * np.mean((self.values * self.precision) ** 2)
        return max(float(self.stated), float(exact), 1e-200)


class Candidate:
    """The best p for the q of one ``state`` of the barrier."""

    def __init__(self, runs: Bin, state: Floats) -> None:
        self.runs, self.state = runs, state
        self._root = runs.precision / (runs.below @ runs.barrier.coefficients(state))
        self._design = runs.above * self._root[:, None]
        self.covariance = np.linalg.inv(self._design.T @ self._design)
        target = runs.values * runs.precision
        self.numerator = self._solved(target)
        self.pulls = target - self._design @ self.numerator
        # Misfit counts as larger errors, so that the barrier weighs the same beside it.
        reduced = float(self.pulls @ self.pulls) / runs.freedom
        self.scale = max(reduced, runs.least_scale)
        misfit = runs.freedom * (reduced / self.scale + np.log(self.scale))
        self.cost = misfit + STRENGTH * runs.barrier.value(state)

    def _solved(self, target: Floats) -> Floats:
        """Solve the normal equations, and once more for what rounding left."""
        first = self.covariance @ (self._design.T @ target)
        return first + self.covariance @ (self._design.T @ (target - self._design @ first))

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Per entry of the state: the change of p, and that of the pulls which p cannot undo.
        Then half the cost's gradient, and the state's independent errors, one per row."""
        runs, barrier = self.runs, self.runs.barrier
        fitted = runs.values - self.pulls / runs.precision
        moves = runs.below @ barrier.change(np.eye(len(self.state))).T
        moves *= (fitted * self._root)[:, None]
        follows = self._solved(moves)
        left = moves - self._design @ follows
        slope, curvature = barrier.derivatives(self.state)
        gradient = self.pulls @ left / self.scale + STRENGTH / 2 * slope
        # The Hessian is not formed, as precise runs would drown the barrier's part in rounding.
        # Factored in reverse order, all errors but the first `free` move only the multipliers.
        root = np.vstack([left / np.sqrt(self.scale), np.sqrt(STRENGTH / 2) * curvature])
        errors = np.linalg.inv(np.linalg.qr(root[:, ::-1], mode="r")).T[::-1, ::-1]
        return follows, left, gradient, errors

    def improved(self) -> "Candidate | None":
        """Return a better candidate, or None if this is the best."""
        *_, gradient, errors = self._linearised
        step = -(errors @ gradient) @ errors
        if -gradient @ step < _CONVERGED:
            return None
        for halvings in range(_MOST_HALVINGS):
            state = self.state + step / 2**halvings
            proved = np.isfinite(self.runs.barrier.value(state))
            if proved and (candidate := Candidate(self.runs, state)).cost < self.cost:
                return candidate
        return None

    @cached_property
    def modes(self) -> tuple[Floats, Floats, Floats]:
        """Return q's independent errors, one per row, as changes of p, of q and of the pulls.

        Like ``covariance``, they are for errors as stated, without the ``scale``.
        """
        follows, left, _, errors = self._linearised
        steps = errors[: self.runs.barrier.free] / np.sqrt(self.scale)
        return steps @ follows.T, self.runs.barrier.change(steps), steps @ left.T

    @cached_property
    def spare(self) -> Floats:
        """Return 1 less each run's leverage, or NaN if the run decides its own fit."""
        known_q = (self._design @ self.covariance * self._design).sum(axis=1)
        spare = 1 - known_q - (self.modes[2] ** 2).sum(axis=0)
        return np.where(spare > LEAST_SPARE, spare, np.nan)


def fit_bin(runs: Bin) -> Candidate:
    """Start from the weighted polynomial, and go downhill."""
    best = Candidate(runs, runs.barrier.flat)
    for _ in range(_MOST_STEPS):
        if (better := best.improved()) is None:
            break
        best = better
    return best
