"""The noise that siblings, the points that were reweighted from one run, have in common.

An event's weight at an offset d from its run is about exp(d . score). In units of the run's own
variance, the noise at two offsets then has the covariance exp(d' F d), where F is the covariance of
the scores. So every point has all of the run's noise, and a part that grows smoothly from zero.
The diagonal is the number of events over the effective number, which measures F.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.reweighting import POOR
from prof_hm.core.runs import Runs

_MEASURED = 1000  # points that F is fitted to
_RIDGE = 0.05  # holds F near a multiple of the identity, in the directions that no point shows
_FLATTEST = 0.02  # of F's mean eigenvalue; no direction is taken as free of noise
_FAINTEST = 1e-3  # the usual d' F d, where the errors show none
_TOLERANCE = 1.5  # a point that F underrates by more gets the rest as noise of its own
_LOCAL = 4.0  # F changes over the box by at most this factor
_HUGE = 30.0  # of d' F d: such a point says nothing


@dataclass(frozen=True, eq=False)
class Siblings:
    """By point: the ``number`` of its run, its ``worth``, its offset as ``steps`` in units in which
    F is the identity, and the variance ``alone`` that it has beyond what those explain.

    A fit learns two factors. ``drift`` multiplies the smooth part. ``jitter`` is noise that is
    independent between points, in units of that part.
    """

    number: Ints
    worth: Floats
    steps: Floats
    alone: Floats
    drift: float = 1.0
    jitter: float = 0.01

    @classmethod
    def of(cls, runs: Runs) -> Siblings | None:
        """Return None unless some points are reweighted."""
        if not (ties := runs.reweighting):
            return None
        number, lost = runs.sample_numbers(), -np.log(ties.worth)
        x, sound = ties.offsets[:, ties.offsets.any(axis=0)], ~ties.own & ~ties.poor
        x = x / np.sqrt((x[~ties.own] ** 2).mean(axis=0))
        steps = x @ _root_of_f(x[sound], lost[sound]) if sound.any() else 0 * x
        square = (steps**2).sum(axis=1)
        seen, expected = (np.bincount(number, y * sound) + _FAINTEST for y in (lost, square))
        local = np.clip(seen / expected, 1 / _LOCAL, _LOCAL)[number]
        # The smooth part ends where points are poor, even if one happens not to look it.
        smooth = np.minimum(local * square, -np.log(POOR))
        stated = 1 / ties.worth - 1 - _TOLERANCE * np.expm1(smooth)
        beyond = np.exp(np.minimum(local * square, _HUGE)) - np.exp(smooth)
        steps *= np.sqrt(ratio(smooth, square))[:, None]
        return cls(number, ties.worth, steps, np.maximum(stated, beyond))

    def take(self, rows: Ints) -> Siblings:
        by_point = {
            name: getattr(self, name)[rows] for name in ("number", "worth", "steps", "alone")
        }
        return replace(self, **by_point)

    def count(self, among: Bools) -> int:
        """Return how many runs some points belong to."""
        return len(np.unique(self.number[among]))

    def summed(self, values: Floats) -> Floats:
        """Give each row the sum over the rows of its run."""
        sums = np.zeros((self.number.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.number, values)
        return sums[self.number]

    def run_precision(self, precision: Floats) -> Floats:
        """Give each point its run's precision, as the best of the run's points states it."""
        order, found = np.argsort(self.worth * (precision > 0)), np.zeros(self.number.max() + 1)
        for i in order.tolist():
            found[self.number[i]] = precision[i] / self.worth[i]
        return found[self.number] * (precision > 0)

    def some(self, among: Bools, most: int, each: int) -> Ints:
        """Choose at most so many points, run by run, and at first only so many from ``each``."""
        rows = np.flatnonzero(among)
        rows = rows[np.lexsort((self.alone[rows] > 1, self.number[rows]))]
        number = self.number[rows]
        turn = (np.arange(len(rows)) - np.searchsorted(number, number)) // each
        lots = np.random.default_rng(0).random(self.number.max() + 1)[number]
        return np.sort(rows[np.lexsort((lots, turn))[:most]])

    def joint(self, precision: Floats) -> Joint:
        """Return the covariance, given each point's `run_precision`; 0 leaves a point out."""
        rows = np.flatnonzero(precision)
        rows = rows[np.argsort(self.number[rows], kind="stable")]
        size = np.bincount(self.number[rows])[self.number[rows]]
        groups, blocks = [rows[size == k].reshape(-1, k) for k in np.unique(size)], []
        for at in groups:
            steps, own = self.steps[at], np.arange(at.shape[1])
            smooth = np.expm1(steps @ steps.transpose(0, 2, 1))
            usual = np.median(smooth[:, own, own], axis=1, keepdims=True) + _FAINTEST**2
            block = 1 + self.drift * smooth
            block[:, own, own] += self.jitter * usual * (1 + smooth[:, own, own]) + self.alone[at]
            root = np.sqrt(precision[at])
            blocks.append(block / root[:, :, None] / root[:, None, :])
        return Joint(len(precision), groups, blocks)


def _root_of_f(offsets: Floats, lost: Floats) -> Floats:
    """Fit d' F d to the log of the events ``lost``, and return a square root of F."""
    offsets, lost = (x[:: 1 + len(x) // _MEASURED] for x in (offsets, lost))
    square = (offsets**2).sum(axis=1)
    along, level = offsets / np.sqrt(square)[:, None], max(lost.mean(), _FAINTEST) / square.mean()
    gram = (along @ along.T) ** 2 + np.diag(_RIDGE * square.mean() / square)
    fitted = along.T * np.linalg.solve(gram, lost / square - level) @ along
    values, vectors = np.linalg.eigh(fitted + level * np.eye(len(fitted)))
    if lost.mean() < _FAINTEST:
        values[:] = level
    return vectors * np.sqrt(np.maximum(values, _FLATTEST * level))


@dataclass(frozen=True, eq=False)
class Joint:
    """The covariance C of ``size`` points, which has a block for each run.

    Runs with equally many points are stacked: ``groups`` holds their rows, runs by points, and
    ``blocks`` their covariances. W is the matrix with W C W' = 1.
    """

    size: int
    groups: list[Ints]
    blocks: list[Floats]

    @cached_property
    def _whiteners(self) -> list[Floats]:
        return [np.linalg.inv(np.linalg.cholesky(block)) for block in self.blocks]

    @cached_property
    def variance(self) -> Floats:
        """The diagonal, with 0 for a point that is left out."""
        variance = np.zeros(self.size)
        for at, block in zip(self.groups, self.blocks, strict=True):
            variance[at] = np.einsum("rii->ri", block)
        return variance

    @property
    def runs(self) -> int:
        return sum(map(len, self.groups))

    @property
    def log_determinant(self) -> float:
        return -2 * sum(float(np.log(np.einsum("rii->ri", w)).sum()) for w in self._whiteners)

    def _apply(self, matrices: list[Floats], columns: Floats) -> Floats:
        found = np.zeros(columns.shape)
        for at, matrix in zip(self.groups, matrices, strict=True):
            found[at] = matrix @ columns[at]
        return found

    def times(self, columns: Floats) -> Floats:
        return self._apply(self.blocks, columns)

    def whiten(self, columns: Floats) -> Floats:
        """Multiply by W."""
        return self._apply(self._whiteners, columns)

    def from_white(self, columns: Floats) -> Floats:
        """Multiply by W'."""
        return self._apply([w.transpose(0, 2, 1) for w in self._whiteners], columns)

    def solve(self, columns: Floats) -> Floats:
        return self.from_white(self.whiten(columns))

    def inverses(self) -> list[Floats]:
        return [w.transpose(0, 2, 1) @ w for w in self._whiteners]

    @cached_property
    def pull(self) -> Floats:
        """C^-1 1: the weight of each point in the best average, whose precision is their sum."""
        return self.solve(np.ones((self.size, 1)))[:, 0]

    def departures(self, outputs: Floats) -> Floats:
        """Return differences from the best average, combined so that their noise is independent."""
        return self.whiten(outputs - self.pull @ outputs / self.pull.sum())

    def correlated(self, draws: Floats) -> Floats:
        """Give independent standard normal draws the correlation of the points."""
        return ratio(self.times(self.from_white(draws)), np.sqrt(self.variance)[:, None])
