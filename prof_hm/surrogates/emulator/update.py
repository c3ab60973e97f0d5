"""The Bayes Linear update, Eqs. (2.3) and (2.4), for many outputs that share a kernel.

An output's runs have Var[D] = noise * (signal * K + diag(w)), where w holds the runs' relative
MC variances. One eigendecomposition of K then serves every output, whatever its ``signal``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio

_SPACING, _NEWTON_STEPS = 0.25, 2  # of the log signals below, and of the search between them
# Signal-to-noise ratios tried, from none to what double precision can resolve.
_SIGNALS = np.exp(np.arange(-9.0, 23.0, _SPACING))
_NOISE_FLOOR = 1e-6  # of the stated variance, so that exact runs have a finite likelihood
# The least damping at which single precision gives a good step, and the runs from which that pays.
_SINGLE, _MANY = 1e-8, 100


def eigenpairs(matrix: Floats, rank: int | None) -> tuple[Floats, Floats]:
    """Diagonalise a matrix. With a lower ``rank``, return Ritz pairs for the strongest directions,
    at a cost that is quadratic in the runs."""
    if not rank or rank >= len(matrix):
        return np.linalg.eigh(matrix)
    probes = np.random.default_rng(0).standard_normal((len(matrix), rank))
    basis = np.linalg.qr(matrix @ probes)[0]
    values, turn = np.linalg.eigh(basis.T @ matrix @ basis)
    return values, basis @ turn


def weighted_spread(outputs: Floats, precision: Floats) -> Floats:
    """Return `Update.spread` for independent runs."""
    centred = outputs - precision @ outputs / precision.sum()
    return centred.T * precision @ centred


@dataclass(frozen=True, eq=False)
class Balance:
    """Each output's most likely ``signal`` and ``noise``, and its negative log-likelihood.

    The outputs are kept as well, ``rotated``, since that is the costly part of all that follows.
    """

    signal: Floats
    noise: Floats
    cost: Floats
    rotated: Floats

    def take(self, outputs: Ints) -> "Balance":
        return Balance(*(x[..., outputs] for x in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Update:
    """A kernel diagonalised over the runs.

    The constant term has an unbounded prior variance: it is estimated by the average with weights
    ``average``, and the rest of the update acts on differences from that average.
    """

    precision: Floats
    average: Floats
    pooled: Floats
    values: Floats
    vectors: Floats

    @classmethod
    def of(
        cls, matrix: Floats, precision: Floats, *, rank: int | None = None, constant: bool = True
    ) -> Self:
        """Diagonalise ``matrix``. ``precision`` is 1/w, and 0 for a run that takes no part.

        With a ``rank``, beliefs are adjusted by only that many combinations of the runs.
        """
        average = precision / precision.sum() if constant else np.zeros(len(precision))
        pooled, root = matrix @ average, np.sqrt(precision)
        centred = matrix - pooled
        centred -= (pooled - pooled @ average)[:, None]
        centred *= root
        centred *= root[:, None]
        values, vectors = eigenpairs(centred, rank)
        vectors *= root[:, None]
        vectors -= np.outer(average, vectors.sum(axis=0))
        return cls(precision, average, pooled, np.maximum(values, 0.0), vectors)

    @property
    def partial(self) -> bool:
        """Whether the basis lacks the weakest directions, which are then taken as pure noise."""
        return len(self.values) < len(self.precision)

    def _outside(self, outputs: Floats, rotated: Floats) -> Floats:
        """Return the part of Var[D]^-1 (D - E[D]) that lies outside a partial basis."""
        return self.over_noise(outputs - self.average @ outputs) - self.vectors @ rotated

    def over_noise(self, columns: Floats) -> Floats:
        """Multiply by the inverse of the noise's covariance."""
        return self.precision[:, None] * columns

    @property
    def freedom(self) -> int:
        return int(np.count_nonzero(self.precision)) - 1

    @property
    def tests(self) -> int:
        """The `freedom` among what can be left out."""
        return self.freedom

    @property
    def level_precision(self) -> float:
        """The precision of the ``average``."""
        return float(self.precision.sum())

    @property
    def tested_noise(self) -> Floats:
        """The part of a left-out run's variance that is its own noise."""
        return ratio(np.ones(1), self.precision)

    def distance(self) -> Floats:
        """Return the kernel's variance of each run's difference from the ``average``."""
        return ratio(self.vectors**2 @ self.values, self.precision**2)

    def worth(self) -> float:
        """Return the number of independent runs that would show the kernel's shapes as well."""
        return self.freedom

    def with_its_run(self, values: Floats) -> Floats:
        """Give each row the sum over the rows that are left out with it."""
        return values

    def spread(self, outputs: Floats) -> Floats:
        """Return the sums of products of the outputs, about their average and by precision."""
        return weighted_spread(outputs, self.precision)

    def rotate(self, outputs: Floats) -> Floats:
        """Express outputs, runs by columns, in the eigenbasis."""
        return self.vectors.T @ (outputs - self.average @ outputs)

    def damping(self, signal: Floats) -> Floats:
        """Return the share of each eigendirection that is noise, by output."""
        return 1 / (1 + self.values[:, None] * signal)

    @cached_property
    def _trials(self) -> tuple[Floats, Floats]:
        """The damping and the log determinant of each of the signals that are tried."""
        damping = self.damping(_SIGNALS).T
        return damping, -np.log(damping).sum(axis=1)[:, None]

    def balance(self, outputs: Floats, prior_runs: float = 0.0) -> Balance:
        """Maximise each output's likelihood; ``prior_runs`` counts as that many runs of noise 1."""
        damping, volume = self._trials
        rotated = self.rotate(outputs)
        square = damping @ rotated**2
        if self.partial:
            square += (outputs * self._outside(outputs, rotated)).sum(axis=0)
        noise, cost = self._likeliest_noise(square, volume, prior_runs)
        best, column = cost.argmin(axis=0), np.arange(outputs.shape[1])
        return Balance(_SIGNALS[best], noise[best, column], cost[best, column], rotated)

    def _likeliest_noise(
        self, square: Floats, volume: Floats, prior_runs: float
    ) -> tuple[Floats, Floats]:
        """Return the noise and its cost, from the damped sum of squares and the log determinant."""
        count = self.freedom + prior_runs
        noise = np.maximum((square + prior_runs) / count, _NOISE_FLOOR)
        return noise, (count * np.log(noise) + volume) / 2

    def refined(self, balance: Balance, prior_runs: float) -> Balance:
        """Move each signal to the very minimum of its cost, between those that were tried.

        Off it, `cost_slope` pulls on the kernel's overall size, which does not matter. A search
        would then wander, and end where rounding led it. The basis must not be `partial`.
        """
        squares, count, signal = balance.rotated**2, self.freedom + prior_runs, balance.signal
        free = (signal > _SIGNALS[0]) & (signal < _SIGNALS[-1]) & (balance.noise > _NOISE_FLOOR)
        for _ in range(_NEWTON_STEPS):  # in the logarithm
            damping = self.damping(signal)
            both, total = damping * (1 - damping), (squares * damping).sum(axis=0) + prior_runs
            fall, turn = (ratio((squares * x).sum(axis=0), total) for x in (both, both * damping))
            slope = (1 - damping).sum(axis=0) - count * fall
            bend = both.sum(axis=0) + count * (fall - 2 * turn - fall**2)
            step = ratio(slope, np.maximum(bend, np.abs(slope) / _SPACING))
            signal = signal * np.exp(-step * free)
        damping = self.damping(signal)
        square, volume = (squares * damping).sum(axis=0), -np.log(damping).sum(axis=0)
        return Balance(signal, *self._likeliest_noise(square, volume, prior_runs), balance.rotated)

    def solution(
        self, outputs: Floats, signal: Floats, rotated: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return Var[D]^-1 (D - E[D]), in units of each output's noise, and the coefficients of
        k(x, runs) in the adjusted expectation."""
        rotated = self.rotate(outputs) if rotated is None else rotated
        within = self.vectors @ (rotated * self.damping(signal))
        return within + self._outside(outputs, rotated) if self.partial else within, within * signal

    def solve(self, outputs: Floats, balance: Balance) -> Floats:
        """Return the first part of the `solution`, at the outputs' own `balance`."""
        return self.solution(outputs, balance.signal, balance.rotated)[0]

    def noise(self, solved: Floats) -> Floats:
        """Return the part of the outputs that is put down to noise, from `solve`."""
        return ratio(solved, self.precision[:, None])

    def inverse_diagonal(self, signal: Floats) -> Floats:
        """Return the diagonal of Var[D]^-1. Its inverse is the leave-one-out variance."""
        squares = self.vectors**2
        outside = self.precision * (1 - self.average) - squares.sum(axis=1) if self.partial else 0.0
        levels, which = np.unique(signal, return_inverse=True)  # many outputs share each
        within = (squares @ self.damping(levels)).take(which, axis=1)
        return within + np.reshape(np.maximum(outside, 0.0), (-1, 1))

    def left_out(self, solved: Floats, signal: Floats) -> tuple[Floats, Floats]:
        """Return each run's miss when it is left out, and that miss's precision, from `solve`."""
        diagonal = self.inverse_diagonal(signal)
        return ratio(solved, diagonal), diagonal

    def checked(self, outputs: Floats, balance: Balance, prior_runs: float) -> Balance:
        """Raise the noise to what whole runs scatter by, which for independent ones it is."""
        return balance

    def inverse_block(self, runs: Bools, signal: float) -> Floats:
        """Return the rows and columns of some runs in one output's Var[D]^-1."""
        rows, precision = self.vectors[runs], self.precision[runs]
        block = rows / (1 + signal * self.values) @ rows.T
        if self.partial:
            block += np.diag(precision) - np.outer(precision, self.average[runs]) - rows @ rows.T
        return block

    def cost_slope(self, outputs: Floats, balance: Balance) -> Floats:
        """Return the derivative of the summed cost with respect to the kernel matrix."""
        solved = self.solve(outputs, balance) * np.sqrt(balance.signal / balance.noise)
        spread = self.vectors * np.sqrt(self.damping(balance.signal) @ balance.signal)
        return (spread @ spread.T - solved @ solved.T) / 2

    def cost_bend(self, balance: Balance, times: Callable[..., Floats]) -> Floats:
        """Return the average information, which stands in for the summed cost's second derivatives.

        ``times`` is that of `KernelSlopes`. Each output's signal and noise follow the kernel.
        """
        damping, rotated = self.damping(balance.signal).T, balance.rotated.T
        size = balance.signal / np.sqrt(balance.noise)
        rows = rotated * damping * size[:, None] @ self.vectors.T
        single = len(self.values) > _MANY and damping.min() > _SINGLE
        precision = np.float32 if single else np.float64
        moves, root = times(rows, precision), np.sqrt(damping)
        white = moves.reshape(-1, moves.shape[2]) @ self.vectors.astype(precision)
        white = white.reshape(*moves.shape[:2], -1) * root[:, None].astype(precision)
        own = np.linalg.qr(np.stack([rotated * root, rotated * root * damping], axis=2))[0]
        own = own.astype(precision)
        white -= white @ own @ own.transpose(0, 2, 1)
        return np.sum(white @ white.transpose(0, 2, 1), axis=0, dtype=float) / 2

    def expectation(self, cross: Floats, level: Floats, coefficients: Floats) -> Floats:
        """Eq. (2.3), for ``cross = k(x, runs)`` and the coefficients of a `solution`."""
        return cross @ coefficients + (level - self.pooled @ coefficients)

    def variance(self, cross: Floats, own: Floats, prior: Floats, resolved: Floats) -> Floats:
        """Eq. (2.4), less the constant's own variance, for ``own = k(x, x)``.

        ``prior = noise * signal`` and ``resolved = prior * signal * damping(signal)``.
        """
        centred = cross - self.pooled
        spread, seen = (
            own - 2 * (centred @ self.average) - self.pooled @ self.average,
            centred @ self.vectors,
        )
        seen *= seen
        return np.maximum(spread[:, None] * prior - seen @ resolved, 0.0)
