"""Choose a kernel by the likelihood of the runs, under a weak prior."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise, starmap

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import DEGREE, Kernel
from prof_hm.surrogates.emulator.kernel_prior import RIGID, SLANT, KernelPrior
from prof_hm.surrogates.emulator.kernel_slopes import KernelSlopes
from prof_hm.surrogates.emulator.update import Balance, Update, weighted_spread
from prof_hm.surrogates.siblings import Siblings

_REACH = 6.0  # prior widths; a search that goes further has lost its way
# A gain in log-likelihood that is not worth another step, for each number that the runs determine.
# A typical kernel of the posterior lies 0.5 for each below the best.
_ENOUGH = 0.06
_RUNS_EACH, _LEAST_SHARE = 1.5, 0.15  # with fewer runs a number, even small gains show in new runs
_LAST = 2.0  # times that; a step that promises less leaves too little for another
_CAUTION = 0.5  # times the root of the promised gain: added curvature, to hold a step back
_AS_EXPECTED = 0.9  # of the gain that the curvature foretold; after that, steps are bolder
_LONGEST = 2.0  # prior widths, of any number's step
_BENT_OUTPUTS = 32  # tell the curvature well enough, which costs much more than the slope
_BENT_AT_ONCE = 4
_FORGOTTEN = -2.5  # prior widths: where a number starts that was pruned
_RIDGE = 1.0  # runs' worth of prior on the linear trends
_PRUNING_COST = 1.0  # the loss of log-likelihood that one number is worth, by Akaike's criterion
_ENOUGH_TO_PRUNE = 0.6  # of `sufficiency`; with less, a parameter that matters can look idle
_WHITE = 9.0  # sum of the squared relevances at which typical runs are all but uncorrelated
_ROUGH, _SHARPER = 10.0, 9.0  # times the stated variance; times the squared relevances


class Updates:
    """Diagonalises kernels over some runs, and remembers them: a search meets many twice."""

    def __init__(self, points: Floats, siblings: Siblings | None = None) -> None:
        self.points, self.siblings = points, siblings
        self._known: dict[bytes, Update] = {}

    def of(self, kernel: Kernel, precision: Floats) -> Update:
        numbers = np.concatenate([kernel.relevance, kernel.warp, kernel.amplitude, kernel.slant])
        key = numbers.astype(np.float32).tobytes() + precision.tobytes()
        if key not in self._known:
            self._known[key] = update_of(kernel, self.points, precision, self.siblings)
        return self._known[key]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Outputs, runs by columns in units of their noise, that one kernel has to explain."""

    updates: Updates
    outputs: Floats
    precision: Floats
    prior_runs: float
    _balances: dict[Update, Balance] = field(default_factory=dict)

    def sufficiency(self, kernel: Kernel) -> float:
        """The runs as a share, at most 1, of those it takes to learn a kernel: two for each of
        its numbers, and eight more."""
        parameters = len(kernel.warp) - kernel.drivers(self.updates.points)
        needed = 2 * (2 * parameters + DEGREE + 1) + 8
        return min(1.0, np.count_nonzero(self.precision) / needed)

    def balance(self, kernel: Kernel) -> Balance:
        if (update := self.updates.of(kernel, self.precision)) not in self._balances:
            tried = update.balance(self.outputs, self.prior_runs)
            self._balances[update] = update.refined(tried, self.prior_runs)
        return self._balances[update]

    def cost(self, kernel: Kernel) -> float:
        return float(self.balance(kernel).cost.sum())

    def fit(self, prior: KernelPrior, steps: int, start: Kernel) -> Kernel:
        """Return the most probable kernel found within ``steps`` from the ``start``."""
        d = len(prior.relevance)
        # The most probable kernel of few runs fits their accidents, so it is held near the prior.
        sizes = [d, d, len(prior.amplitude), len(prior.slant)]
        width = np.repeat([*prior.widths, SLANT], sizes) * np.sqrt(self.sufficiency(prior))
        low, high = np.full((2, len(width)), [[-_REACH], [_REACH]])
        at = np.flatnonzero(prior.rigid & (prior.relevance > 0))
        high[at], low[d + at], high[d + at] = np.log(RIGID / prior.relevance[at]) / width[at], 0, 0

        parts = list(starmap(slice, pairwise(accumulate(sizes, initial=0))))

        def kernel_at(pulls: Floats) -> Kernel:
            relevance, warp, amplitude, slant = ((pulls * width)[part] for part in parts)
            relevance = prior.relevance * np.exp(relevance)
            return Kernel(
                relevance, prior.warp + warp, prior.amplitude * np.exp(amplitude), slant=slant
            )

        def cost(pulls: Floats) -> float:
            return self.cost(kernel_at(pulls)) + float(pulls @ pulls) / 2

        def derivatives(pulls: Floats) -> tuple[Floats, Floats]:
            slope, bend = self.derivatives(kernel_at(pulls))
            slope = slope * width + pulls
            free = np.where(slope > 0, pulls > low, pulls < high)
            return slope * free, bend * np.outer(width * free, width * free)

        first = np.clip(np.nan_to_num(_shift(start, prior) / width, neginf=_FORGOTTEN), low, high)
        share = (np.count_nonzero(self.precision) / len(width) / _RUNS_EACH) ** 2
        enough = _ENOUGH * min(max(share, _LEAST_SHARE), 1.0)
        return kernel_at(_descend(cost, derivatives, first, (low, high), steps, enough))

    def derivatives(self, kernel: Kernel) -> tuple[Floats, Floats]:
        """Return the `cost`'s slope and curvature in the kernel's numbers."""
        update, siblings = self.updates.of(kernel, self.precision), self.updates.siblings
        balance = self.balance(kernel)
        weight = update.cost_slope(self.outputs, balance)
        slopes = KernelSlopes(kernel, self.updates.points)
        some = np.arange(0, len(balance.cost), -(-len(balance.cost) // _BENT_OUTPUTS))

        def bend_of(at: Ints) -> Floats:
            return update.cost_bend(balance.take(at), slopes.times)

        parts = [some[k : k + _BENT_AT_ONCE] for k in range(0, len(some), _BENT_AT_ONCE)]
        bend = np.sum(thread_map(bend_of, parts, threads_for(len(self.outputs))), axis=0)
        by_run = siblings.summed(weight) if siblings else None
        return slopes.pull_back(weight, by_run), bend * (len(balance.cost) / len(some))

    def aimed(self, kernel: Kernel) -> Kernel:
        """Point the kernel's sums where the outputs' linear trends are strongest.

        At zero they give the likelihood no slope, so a search cannot start there.
        """
        if not kernel.slant.size:
            return kernel
        sums, d = np.zeros_like(kernel.sums), len(kernel.warp)
        table = np.hstack([kernel.scaled(self.updates.points)[:, :d], self.outputs])
        spread = weighted_spread(table, self.precision)
        ridge = _RIDGE * np.trace(spread[:d, :d]) / d / self.precision.sum() * np.eye(d)
        trends = np.linalg.solve(spread[:d, :d] + ridge, spread[:d, d:])
        trends = ratio(trends, np.sqrt(spread.diagonal()[d:]))
        axes = np.linalg.svd(trends, full_matrices=False)[0][:, : sums.shape[1]]
        sums[:, : axes.shape[1]] = axes
        return replace(kernel, slant=sums.ravel())

    def searched(self, prior: KernelPrior, steps: int, start: Kernel) -> Kernel:
        """`fit`, and again from other correlation lengths where one search may not reach them.

        A residual that is all but white only mimics noise, and gives the likelihood no slope to
        leave it by. A smooth one takes sharp features for far more noise than the runs state.
        """
        kernel = self.fit(prior, steps, start)
        excess = (kernel.relevance**2).sum() / _WHITE
        factors = [1 / (3 * excess)] * bool(excess > 1)
        factors += [_SHARPER] * bool(self.prior_runs and self.balance(kernel).noise.mean() > _ROUGH)
        powers = np.r_[1 : DEGREE + 1, 0, 1][: len(kernel.amplitude)]  # keep the regression
        starts = (
            replace(
                kernel, relevance=kernel.relevance * x**0.5, amplitude=kernel.amplitude / x**powers
            )
            for x in factors
        )
        others = [self.fit(prior, steps, x) for x in starts]
        return min(kernel, *others, key=self.cost) if others else kernel

    def prune(self, prior: KernelPrior, kernel: Kernel) -> Kernel:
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


def _descend(
    function: Callable[[Floats], float],
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    x: Floats,
    bounds: tuple[Floats, Floats],
    steps: int,
    each: float,
) -> Floats:
    """Take damped Newton steps, until they promise less than ``each`` for a determined variable.

    The variables have a unit normal prior, whose curvature the ``derivatives`` leave out.
    """
    cost, move, unit, caution = function(x), None, np.eye(len(x)), _CAUTION
    for _ in range(steps):
        if move is None:
            slope, bend = derivatives(x)
            spread = np.linalg.inv(bend + unit)
            promise, enough = slope @ spread @ slope / 2, each * (len(x) - np.trace(spread))
            if not promise > enough:
                break
            move = -np.linalg.solve(bend + unit * (1 + caution * np.sqrt(promise)), slope)
            move *= min(1.0, _LONGEST / np.abs(move).max())
        new_cost = function(new := np.clip(x + move, *bounds))
        if new_cost < cost:
            expected = -move @ (slope + (bend + unit) @ move / 2)
            caution = caution / 3 if cost - new_cost > _AS_EXPECTED * expected else _CAUTION
            x, cost, move = new, new_cost, None
        else:
            move, promise = move / 3, promise / 3
        if promise < (_LAST if move is None else 1) * enough:
            break
    return x


def _shift(kernel: Kernel, prior: Kernel) -> Floats:
    with np.errstate(divide="ignore"):
        amplitude = np.log(ratio(kernel.amplitude, prior.amplitude, 1.0))
        relevance = np.log(ratio(kernel.relevance, prior.relevance, 1.0))
    return np.concatenate([relevance, kernel.warp - prior.warp, amplitude, kernel.slant])
