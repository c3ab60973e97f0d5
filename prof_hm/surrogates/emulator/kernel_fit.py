"""Choose a kernel by the likelihood of the runs, under a weak prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import DEGREE, Kernel
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.samples import Samples

# Prior widths of log relevance, warp and log amplitude: of what all blocks share, and of one
# block about that.
WIDE, NARROW = (1.5, 0.7, 2.0), (1.2, 0.4, 1.5)
_REACH = 6.0  # prior widths; a search that goes further has lost its way
_ENOUGH = 0.03  # a gain in log-likelihood that is not worth another step
_PRUNING_COST = 1.0  # the loss of log-likelihood that one number is worth, by Akaike's criterion
_ENOUGH_TO_PRUNE = 0.6  # of `sufficiency`; with less, a parameter that matters can look idle
_RIGID = 0.4  # the largest relevance of a rigid parameter
_WHITE = 9.0  # sum of the squared relevances at which typical runs are all but uncorrelated
_LOG_AMPLITUDES = 0.0, -2.0, -4.0, -1.0  # a priori: each degree is smaller than the last
_RELEVANCE = 0.7  # a priori, of all parameters together: the residual is smooth over the box
_BESIDE_DRIVERS = 0.5  # a priori, of a parameter's relevance: the drivers carry most of its effect
_SUMS, _SLANT = 2, 0.5  # more gained nothing; the prior width of their weights
_BLUR = 4.0  # a5 a priori: s spans twice the range of a driver


@dataclass(frozen=True, eq=False)
class Prior(Kernel):
    """The kernel that is expected before the runs are seen.

    A ``rigid`` parameter was run at too few values to learn a warp or a short correlation length
    from. It gets neither, so the emulator joins its levels much as a polynomial does. Drivers
    depend on nearly all parameters, so with them a prior ``prunes`` none.
    """

    rigid: Bools
    widths: tuple[float, float, float] = WIDE
    prunes: bool = True

    @classmethod
    def plain(cls, rigid: Bools, order: int) -> Self:
        """Equal relevances, no warp, and each degree smaller than the last."""
        amplitude, d = np.exp(_LOG_AMPLITUDES), len(rigid)
        amplitude[min(order, DEGREE) : DEGREE] = 0.0
        relevance = np.minimum(_RELEVANCE / np.sqrt(d), np.where(rigid, _RIGID, np.inf))
        return cls(relevance, np.zeros(d), amplitude, rigid)

    def with_drivers(self, count: int) -> Self:
        if not count:
            return self
        each = np.full(count, _RELEVANCE / np.sqrt(len(self.warp) + count))
        return type(self)(
            np.r_[self.relevance * _BESIDE_DRIVERS, each],
            np.r_[self.warp, np.zeros(count)],
            np.r_[self.amplitude, _BLUR],
            np.r_[self.rigid, np.zeros(count, bool)],
            self.widths,
            prunes=False,
            slant=np.zeros((len(self.warp) + count) * _SUMS),
        )


class Updates:
    """Diagonalises kernels over some runs, and remembers them: a search meets many twice."""

    def __init__(self, points: Floats, samples: Samples | None = None) -> None:
        self.points, self.samples = points, samples
        self._known: dict[bytes, Update] = {}

    def of(self, kernel: Kernel, precision: Floats) -> Update:
        numbers = np.concatenate([kernel.relevance, kernel.warp, kernel.amplitude, kernel.slant])
        key = numbers.astype(np.float32).tobytes() + precision.tobytes()
        if key not in self._known:
            self._known[key] = update_of(kernel, self.points, precision, self.samples)
        return self._known[key]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Outputs, runs by columns in units of their noise, that one kernel has to explain."""

    updates: Updates
    outputs: Floats
    precision: Floats
    prior_runs: float

    def sufficiency(self, kernel: Kernel) -> float:
        """The runs as a share, at most 1, of those it takes to learn a kernel: two for each of
        its numbers, and eight more."""
        parameters = len(kernel.warp) - kernel.drivers(self.updates.points)
        needed = 2 * (2 * parameters + DEGREE + 1) + 8
        return min(1.0, np.count_nonzero(self.precision) / needed)

    def cost(self, kernel: Kernel) -> float:
        update = self.updates.of(kernel, self.precision)
        return float(update.scales(self.outputs, self.prior_runs).cost.sum())

    def fit(self, prior: Prior, steps: int, start: Kernel | None = None) -> Kernel:
        """Return the most probable kernel found within ``steps`` evaluations."""
        d = len(prior.relevance)
        # The most probable kernel of few runs fits their accidents, so it is held near the prior.
        sizes = [d, d, len(prior.amplitude), len(prior.slant)]
        width = np.repeat([*prior.widths, _SLANT], sizes) * np.sqrt(self.sufficiency(prior))
        low, high = np.full((2, len(width)), [[-_REACH], [_REACH]])
        at = np.flatnonzero(prior.rigid & (prior.relevance > 0))
        high[at], low[d + at], high[d + at] = np.log(_RIGID / prior.relevance[at]) / width[at], 0, 0

        def kernel_at(pulls: Floats) -> Kernel:
            relevance, warp, amplitude, slant = np.split(pulls * width, np.cumsum(sizes[:-1]))
            relevance = prior.relevance * np.exp(relevance)
            return Kernel(
                relevance, prior.warp + warp, prior.amplitude * np.exp(amplitude), slant=slant
            )

        def cost_and_slope(pulls: Floats) -> tuple[float, Floats]:
            held = np.clip(pulls, low, high)
            kernel = kernel_at(held)
            update = self.updates.of(kernel, self.precision)
            scales = update.scales(self.outputs, self.prior_runs)
            weight, samples = update.cost_slope(self.outputs, scales), self.updates.samples
            by_run = samples.summed(weight) if samples else None
            slope = kernel.pull_back(self.updates.points, weight, by_run)
            return scales.cost.sum() + pulls @ pulls / 2, slope * width * (held == pulls) + pulls

        first = _shift(start or prior, prior) / width
        return kernel_at(np.clip(_descend(cost_and_slope, first, steps), low, high))

    def aimed(self, kernel: Kernel) -> Kernel:
        """Point the kernel's sums where the outputs' linear trends are strongest.

        At zero they give the likelihood no slope, so a search cannot start there.
        """
        if not kernel.slant.size:
            return kernel
        update, sums = self.updates.of(kernel, self.precision), np.zeros_like(kernel.sums)
        scales = update.scales(self.outputs, self.prior_runs)
        solved = update.solve(self.outputs, scales.signal) * np.sqrt(scales.signal / scales.noise)
        trends = kernel.scaled(self.updates.points)[:, : len(sums)].T @ solved
        axes = np.linalg.svd(trends, full_matrices=False)[0][:, :_SUMS]
        sums[:, : axes.shape[1]] = axes
        return replace(kernel, slant=sums.ravel())

    def smoothed(self, prior: Prior, steps: int, kernel: Kernel) -> Kernel:
        """Fit again from longer correlations, if the kernel's residual is all but white.

        Such a residual only mimics noise, and gives the likelihood no slope to leave it by.
        """
        excess = (kernel.relevance**2).sum() / _WHITE
        if excess <= 1:
            return kernel
        shrink = 1 / (3 * excess)
        same_regression = (
            kernel.amplitude / shrink ** np.r_[1 : DEGREE + 1, 0, 1][: len(kernel.amplitude)]
        )
        start = replace(
            kernel, relevance=kernel.relevance * np.sqrt(shrink), amplitude=same_regression
        )
        return min(kernel, self.fit(prior, steps, start), key=self.cost)

    def prune(self, prior: Prior, kernel: Kernel) -> Kernel:
        """Make the least relevant parameters inactive, if the runs are as likely without them."""
        if not prior.prunes or self.sufficiency(kernel) < _ENOUGH_TO_PRUNE:
            return kernel
        rank = np.argsort(np.argsort(kernel.relevance))
        allowed = self.cost(kernel) + _PRUNING_COST
        best, fewest, most = kernel, 0, len(rank) - 1
        while fewest < most:
            count = (fewest + most + 1) // 2
            pruned = replace(kernel, relevance=np.where(rank < count, 0.0, kernel.relevance))
            if self.cost(pruned) <= allowed:
                best, fewest = pruned, count
            else:
                most = count - 1
        return best


def _descend(function: Callable[[Floats], tuple[float, Floats]], x: Floats, steps: int) -> Floats:
    """Take BFGS steps within a budget of evaluations, which SciPy's would overrun.

    The variables have a unit normal prior, so no step needs to be longer than a few units.
    """
    (cost, slope), inverse, length = function(x), None, 1.0
    for _ in range(steps):
        move = -slope / (np.linalg.norm(slope) + 1) if inverse is None else -inverse @ slope
        move *= length * min(1.0, 2 / (np.linalg.norm(move) + 1e-300))
        new_cost, new_slope = function(x + move)
        change = new_slope - slope
        if (bend := change @ move) > 1e-12:
            inverse = np.eye(len(x)) * min(1.0, move @ move / bend) if inverse is None else inverse
            turn = np.eye(len(x)) - np.outer(move, change) / bend
            inverse = turn @ inverse @ turn.T + np.outer(move, move) / bend
        if new_cost >= cost:
            length /= 2
            continue
        gain, x, cost, slope, length = cost - new_cost, x + move, new_cost, new_slope, 1.0
        if gain < _ENOUGH:
            break
    return x


def _shift(kernel: Kernel, prior: Kernel) -> Floats:
    amplitude = np.log(ratio(kernel.amplitude, prior.amplitude, 1.0))
    relevance = np.log(ratio(kernel.relevance, prior.relevance, 1.0))
    return np.concatenate([relevance, kernel.warp - prior.warp, amplitude, kernel.slant])
