"""The Bayes Linear update by points that were reweighted from fewer runs.

The noise of an output is then `Joint`, and not diagonal. In the combinations that it makes
independent the update is the usual one, and a test leaves out all points of a run.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.update import Balance, Update
from prof_hm.surrogates.siblings import Joint, Siblings

_AT_ONCE = 2**21  # entries of the kernel matrix, so that memory is linear in the points
_STEPS = np.array([10**0.5, 10])  # of the search for the drift and the jitter
_BOUNDS = (1e-5, 1e-8), (1e3, 1e4)  # the lower ones of both, and the upper ones
_WORTH_A_STEP = 2.0  # a gain in log-likelihood
_ROUNDING = 1e-13  # of a matrix's diagonal, so that it can be inverted


def update_of(
    kernel: Kernel,
    points: Floats,
    precision: Floats,
    siblings: Siblings | None,
    rank: int | None = None,
) -> Update:
    """Diagonalise a kernel over the points, as `Update.of` does."""
    if siblings is None:
        return Update.of(kernel.matrix(points), precision, rank=rank)
    joint, count, scaled = siblings.joint(precision), len(points), kernel.scaled(points)
    average = joint.pull / joint.pull.sum()
    # The error of a driver is the same for all points of a run, since they are left out together.
    blur = np.sqrt(kernel.blurred(points))[:, None]

    def covariance(columns: Floats) -> Floats:
        parts = np.array_split(scaled, 1 + count**2 // _AT_ONCE)
        smooth = np.vstack([kernel.between(part, scaled) @ columns for part in parts])
        return smooth + blur * siblings.summed(blur * columns)

    def contrasts(columns: Floats) -> Floats:
        found = joint.from_white(columns)
        return found - np.outer(average, found.sum(axis=0))

    if rank and rank < count:
        probes = contrasts(np.random.default_rng(0).standard_normal((count, rank)))
        probed = covariance(np.column_stack([average, probes]))
        pooled, basis = probed[:, 0].copy(), np.linalg.qr(joint.departures(probed[:, 1:]))[0]
        del probes, probed
        basis = contrasts(basis)
        values, turn = np.linalg.eigh(basis.T @ covariance(basis))
        vectors = basis @ turn
    else:
        same = siblings.number[:, None] == siblings.number
        matrix = kernel.between(scaled, scaled) + same * blur * blur.T
        values, turn = np.linalg.eigh(joint.departures(joint.departures(matrix).T))
        pooled, vectors = matrix @ average, contrasts(turn)
    own = ratio(np.ones(1), joint.variance)
    return JointUpdate(own, average, pooled, np.maximum(values, 0.0), vectors, siblings, joint)


@dataclass(frozen=True, eq=False)
class JointUpdate(Update):
    """``precision`` is that of each point by itself.

    A lone run cannot be left out, so its points are, one at a time. That test is blind to the
    run's own noise, which `sharing.common_noise` therefore adds in place of the emulator.
    """

    siblings: Siblings
    joint: Joint

    @property
    def _alone(self) -> bool:
        return self.joint.runs == 1

    @property
    def tests(self) -> int:
        return max(self.joint.runs - 1, 1)

    @property
    def level_precision(self) -> float:
        return np.inf if self._alone else float(self.joint.pull.sum())

    @property
    def tested_noise(self) -> Floats:
        return self.joint.variance * (not self._alone)

    def distance(self) -> Floats:
        return self.joint.times(self.vectors) ** 2 @ self.values

    def worth(self) -> float:
        usual = (self.distance() * self.precision).sum() / np.count_nonzero(self.precision)
        return float(np.clip(ratio(self.values.sum(), usual), 1.0, self.freedom))

    def with_its_run(self, values: Floats) -> Floats:
        return values if self._alone else self.siblings.summed(values)

    def spread(self, outputs: Floats) -> Floats:
        departures = self.joint.departures(outputs)
        return departures.T @ departures

    def over_noise(self, columns: Floats) -> Floats:
        return self.joint.solve(columns)

    def noise(self, solved: Floats) -> Floats:
        return self.joint.times(solved)

    def inverse_block(self, runs: Bools, signal: float) -> Floats:
        rows = self.vectors[runs]
        block = rows / (1 + signal * self.values) @ rows.T
        if self.partial:
            chosen = (np.arange(len(runs))[:, None] == np.flatnonzero(runs)).astype(float)
            block += self._outside(chosen, self.rotate(chosen))[runs]
        return block

    def left_out(self, solved: Floats, signal: Floats) -> tuple[Floats, Floats]:
        residuals, precision = np.zeros((2, *solved.shape))
        levels, which = np.unique(signal, return_inverse=True)
        for at, inverse in zip(self.joint.groups, self.joint.inverses(), strict=True):
            rows, own, outside = self.vectors[at], np.arange(at.shape[1]), 0 * inverse
            across = rows.transpose(0, 2, 1)
            if self.partial:
                level = self.joint.pull[at][:, :, None] * self.average[at][:, None, :]
                outside = inverse - level - rows @ across
            for k, damping in enumerate(self.damping(levels).T):
                block, place = rows * damping @ across + outside, (at[:, :, None], which == k)
                floor = _ROUNDING * inverse[:, own, own] * (1 if self.partial else damping.min())
                block[:, own, own] = np.maximum(block[:, own, own] * (1 + _ROUNDING), 0.0) + floor
                covariance = np.linalg.inv(block * np.eye(len(own)) if self._alone else block)
                residuals[place] = covariance @ solved[place]
                precision[place] = 1 / np.abs(covariance[:, own, own, None])
        return residuals, precision

    def checked(self, outputs: Floats, balance: Balance, prior_runs: float) -> Balance:
        # Most combinations are differences within a run, so they all but decide the likely noise.
        if self._alone:
            return balance
        residuals, precision = self.left_out(self.solve(outputs, balance), balance.signal)
        say = ratio(self.precision, self.siblings.summed(self.precision))
        between = (say @ (residuals**2 * precision) + prior_runs) / (self.joint.runs + prior_runs)
        factor = max(between.sum() / balance.noise.sum(), 1.0)
        return replace(balance, signal=balance.signal / factor, noise=balance.noise * factor)


def likeliest(
    siblings: Siblings,
    kernel: Kernel,
    points: Floats,
    precision: Floats,
    outputs: Floats,
    prior_runs: float,
) -> Siblings:
    """Learn the two factors of the noise from the outputs, by steps from where they are."""
    costs: dict[tuple[int, int], float] = {}

    def moved(steps: tuple[int, int]) -> Siblings:
        factors = np.clip([siblings.drift, siblings.jitter] * _STEPS ** np.array(steps), *_BOUNDS)
        return replace(siblings, drift=float(factors[0]), jitter=float(factors[1]))

    def cost(steps: tuple[int, int]) -> float:
        if steps not in costs:
            update = update_of(kernel, points, precision, moved(steps))
            assert isinstance(update, JointUpdate)
            volume = update.joint.log_determinant + np.log(update.joint.pull.sum())
            costs[steps] = (update.balance(outputs, prior_runs).cost + volume / 2).sum()
        return costs[steps]

    best, before = (0, 0), None
    while best != before:
        before = best
        for i, j in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            while cost(step := (best[0] + i, best[1] + j)) < cost(best) - _WORTH_A_STEP:
                best = step
    return moved(best)
