"""Samples of a posterior, and its evidence, by tempered sequential Monte Carlo.

Particles start in the prior, and the likelihood L is switched on as L**power, in steps from 0 to 1.
Each step weighs the particles by the factor that it adds, copies them by weight, and moves the
copies apart. The evidence is the product of the mean weights. Separate modes keep their shares,
because particles are in all of them from the start.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from prof_hm.core.arrays import Floats, Ints, Progress, silent
from prof_hm.core.display import Shown
from prof_hm.core.errors import FitError, Note, caution
from prof_hm.core.parallel import using
from prof_hm.sampling.moves import Steps, mix
from prof_hm.sampling.steering import DIMENSIONS, Steering
from prof_hm.sampling.subset import MEMORY, Population, inflation

Function = Callable[[Floats], Floats]

_KEPT = 0.5
"""The share of the particles that a step's weights leave effective. Half is the usual balance
between the number of steps and the noise of each."""
_GENERATIONS = 3
"""Particles with one ancestor this many steps back count as one family. Older kinship has been
moved away, and would leave too few families to take a variance from."""
_MOST_SAMPLES = 10
"""Times those asked for. If that many are not worth as much, the moves do not mix."""
_SWEEPS = 4
"""Of the random walk, before steered moves take over. They let particles change mode."""


@dataclass(frozen=True, eq=False)
class Posterior(Shown):
    """Equally weighted ``points`` in random order, and the ``log_density`` at each.

    They give every parameter's mean as well as ``effective_size`` independent points would.
    ``log_evidence`` is the logarithm of the mean likelihood over the prior. ``r_hat`` is Gelman
    and Rubin's ratio for each column, between two halves of the particles that share no ancestor.
    """

    points: Floats
    log_density: Floats
    effective_size: float
    log_evidence: float
    log_evidence_error: float
    notes: tuple[Note, ...]
    r_hat: Floats

    def _headline(self) -> str:
        return f"{len(self.points)} points, from {self.effective_size:.0f} effective samples"


@using(None)
def sample_posterior(
    rng: np.random.Generator,
    log_density: Function,
    place: Function,
    prior: Population,
    wanted: int,
    peak: float = -np.inf,
    memory: float = MEMORY,
    progress: Progress = silent,
    parts: Function | None = None,
) -> Posterior:
    """Sample until there are ``wanted`` effective samples.

    Parameters
    ----------
    log_density
        The log likelihood of many points at a time, one to a row. It may be minus infinity.
    place
        Turns points of the unit cube into those of ``log_density``, and so sets the prior: it
        scales to the bounds, and gives each value of a whole-number parameter an equal slice.
    prior
        Uniform particles of the cube, or of a region outside which the likelihood is zero.
    peak
        The highest log density that is known, by which samples that have missed it are told.
    memory
        Copies are moved until their correlation with their start is below this.
    parts
        Gives a row for each point, the sum of whose squares is most of -2 ``log_density``. With
        many parameters, that makes the moves much longer.
    """

    def score(cube: Floats, level: float = np.inf) -> Floats:
        return -np.nan_to_num(log_density(place(cube)), nan=-np.inf, neginf=-np.inf)

    def move(left: float) -> float:
        walk = partial(mix, rng, score, np.inf, cube, scores, steps, memory=left, power=power)
        if steering:
            if (recalled := walk(most=_SWEEPS)) < left:
                return recalled
            if (steered := steering.move(rng, score, cube, scores, power, left)) is not None:
                return steered
        return walk()

    cube, scores, n = prior.points, score(prior.points), len(prior.points)
    steering = None
    if parts and cube.shape[1] in DIMENSIONS:
        steering = Steering(lambda x: parts(place(x)))
    power, recalled, steps, ancestors = 0.0, 0.0, Steps(), [np.arange(n)]
    log_evidence, variance, gap = np.log(prior.volume), prior.log_variance, 0.0
    halves = np.split(np.arange(n), [n // 2])  # each steers the other's moves; see `mix`
    if min(np.isfinite(scores[half]).sum() for half in halves) < 2:
        raise FitError("the likelihood is zero nearly everywhere; narrow the limits")
    while power < 1:
        step = _next_step(scores, 1 - power)
        power, logs = power + step if step < 1 - power else 1.0, -step * scores
        log_evidence += logsumexp(logs) - np.log(n)
        variance += _variance_of_mean(n * softmax(logs), ancestors[0]) * inflation(recalled)
        gap += logsumexp(logs[halves[0]]) - logsumexp(logs[halves[1]])
        chosen = np.hstack([h[resample(softmax(logs[h]), len(h), rng.random())] for h in halves])
        ancestors = [x[chosen] for x in [*ancestors, np.arange(n)][-_GENERATIONS:]]
        cube, scores = cube[chosen], scores[chosen]
        recalled = move(memory if power < 1 else memory / 2)
        progress("Sampling the posterior", int(100 * power**0.25), 100)

    table = np.column_stack([place(cube), -scores])
    while (size := _effective_size(table, ancestors[0])) < wanted:
        if len(table) >= _MOST_SAMPLES * max(wanted, n):
            break
        move(memory)
        table = np.vstack([table, np.column_stack([place(cube), -scores])])
    first = np.resize(np.arange(n) < n // 2, len(table))
    r_hat = _r_hat(table[first, :-1], table[~first, :-1])
    # The two halves are separate estimates, and overrule the formula if they disagree by more.
    error, table = np.sqrt(max(variance, gap**2 / 4)), rng.permutation(table)
    # A normal posterior's log density lies d/2 below its peak, and a bound makes that d at most.
    missed = peak - table[:, -1].max() > 2 * cube.shape[1] + table[:, -1].std()
    doubts = [f"are worth only {size:.0f} independent ones"] * (size < wanted)
    doubts += ["miss the best fit, and may lack a narrow mode"] * bool(missed)
    notes = tuple(caution("posterior", "samples", f"{x}; use more particles") for x in doubts)
    evidence = float(log_evidence), float(error)
    return Posterior(table[:, :-1], table[:, -1], size, *evidence, notes, r_hat)


def resample(weights: Floats, count: int, offset: float = 0.5) -> Ints:
    """Pick rows at equal steps through the sum of their weights, which is 1."""
    return np.searchsorted(np.cumsum(weights)[:-1], (np.arange(count) + offset) / count, "right")


def _next_step(scores: Floats, most: float) -> float:
    """Return the rise of the power that leaves the share `_KEPT` of the particles effective."""
    finite = scores[np.isfinite(scores)] - scores.min()

    def spare(log_step: float) -> float:
        weights = softmax(-np.exp(log_step) * finite)
        return float(1 / (weights @ weights) - _KEPT * len(finite))

    if spare(np.log(most)) >= 0:
        return most
    return float(np.exp(brentq(spare, np.log(0.01 / finite.max()), np.log(most), xtol=0.01)))


def _variance_of_mean(values: Floats, family: Ints) -> float:
    """Return the variance of the mean of values that are independent only between families."""
    sums = np.bincount(np.resize(family, len(values)), values - values.mean())
    return float(sums @ sums) / len(values) ** 2


def _r_hat(a: Floats, b: Floats) -> Floats:
    """Return for each column the spread of two sets of rows together, over that within each."""
    within = (a.var(axis=0) + b.var(axis=0)) / 2 + np.finfo(float).eps ** 1.5
    return np.sqrt(1 + (a.mean(axis=0) - b.mean(axis=0)) ** 2 / 2 / within)


def _effective_size(table: Floats, family: Ints) -> float:
    """Return how many independent rows would give the worst column's mean as well."""
    shares = (_variance_of_mean(x, family) / x.var() for x in table.T if np.ptp(x))
    return float(1 / max([1 / len(table), *shares]))
