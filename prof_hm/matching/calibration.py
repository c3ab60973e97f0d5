"""What the implausibility would be at the true point, and so where to put the cutoff.

Among hundreds of bins some always lie beyond 3, so a fixed cutoff rules the truth out. The pulls
at the truth are simulated instead: the emulator's errors, and a pseudo-data run's noise, are the
left-out runs' own, with their tails and correlations.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.parallel import by_runs, in_batches, in_slices, thread_map
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.implausibility import implausibility
from prof_hm.matching.settings import Rule
from prof_hm.sampling.walls import nth_largest

_DRAWS, _BEYOND = 4000, 20
"""Simulated truths, or more if fewer than 20 would lie beyond the cutoff: a rate good to 22%."""
_NUMBERS, _FEWEST_DRAWS = 4e7, 500
"""Draws times bins that fit in memory, and the draws that are made whatever they need."""
_BINS_A_STREAM = 1000
"""Bins that share a generator of random numbers, and so a thread."""
_FOLDS = 5
"""Each fold's runs are whitened by the rest, which are then nearly all of the runs."""
_TAIL = 6
"""One value in this many is in the tail: high enough to be exponential, and enough to fit."""


@dataclass(frozen=True, eq=False)
class NullPulls:
    """Pulls at the truth: a row of ``runs``, plus normal errors that are ``independent`` or
    follow the columns of ``coherent``."""

    runs: Floats
    independent: Floats
    coherent: Floats

    @classmethod
    def at(cls, likelihood: Likelihood, anchors: Floats, outputs: Ints) -> NullPulls:
        """Take the variance's make-up from unit points that are typical of the region."""
        found, first = likelihood.departure(anchors), likelihood.tangent(anchors[0])
        size, scatter = np.sqrt(found.variance[0]), likelihood.model.scatter

        def share(parts: Iterable[Floats]) -> Floats:
            return ratio(sum(parts, 0 * size), found.variance).mean(axis=0)

        like_runs = share(found.parts[t.name] * t.like_runs for t in likelihood.terms if scatter)
        shared = share(found.parts[t.name] for t in likelihood.terms if t.sources or t.nuisances)
        columns = likelihood.low_rank(first)
        columns *= np.sqrt(ratio(shared, (columns**2).sum(axis=1)))[:, None]
        # Blind spots take their share from what is like the runs, and move the bins together.
        blind = ratio(likelihood.blind_spots(first, np.diag(0 * anchors[0])), size[:, None])
        blind /= np.maximum(np.linalg.norm(blind, axis=1, keepdims=True), 1.0)
        columns, shared = np.hstack([columns, blind]), shared + (blind**2).sum(axis=1)
        like_runs = np.clip(1 - shared, 0.0, like_runs)
        vectors = scatter.vectors if scatter else np.zeros((1, len(size)))
        if likelihood.norm.bins.size:
            vectors = ratio(likelihood.norm.shape_of(first.found.mean, vectors * size), size)
        independent = np.sqrt(np.maximum(1 - like_runs - shared, 0.0))
        weight = np.sqrt(like_runs)[outputs]
        runs = in_slices(lambda x: vectors[:, outputs[x]] * weight[x], len(outputs), len(vectors))
        return cls(runs, independent[outputs], columns[outputs])

    def streams(self) -> list[np.random.Generator]:
        """Return random numbers for `draw`, which are the same in every call."""
        return [np.random.default_rng(k) for k in range(0, self.runs.shape[1], _BINS_A_STREAM)]

    def draw(self, streams: Sequence[np.random.Generator], rows: Ints, count: int) -> Floats:
        """Simulate the pulls of ``count`` truths, from these of the runs in turn."""
        draws, rows = np.empty((count, self.runs.shape[1])), np.resize(rows, count)

        def fill(k: int) -> None:
            at = slice(k * _BINS_A_STREAM, (k + 1) * _BINS_A_STREAM)
            own = streams[k].standard_normal(draws[:, at].shape)
            np.add(self.runs[rows, at], np.multiply(own, self.independent[at], own), draws[:, at])

        thread_map(fill, range(len(streams)))
        if self.coherent.size:
            draws += streams[0].standard_normal((count, self.coherent.shape[1])) @ self.coherent.T
        return draws

    def whiteners(self, groups: Sequence[slice], without: Ints | None = None) -> list[Floats]:
        """Return W for each group of bins, such that ``pulls @ W`` is uncorrelated."""
        runs = self.runs if without is None else np.delete(self.runs, without, axis=0)
        found = []
        for at in groups:
            moment = runs[:, at].T @ runs[:, at] / max(len(runs), 1)
            # Few runs overstate the correlations, so they are shrunk by bins over runs.
            shrink = len(moment) / (len(moment) + len(runs))
            own = (self.runs[:, at] ** 2).mean(axis=0) * shrink + self.independent[at] ** 2
            covariance = (1 - shrink) * moment + self.coherent[at] @ self.coherent[at].T
            # A bin that few runs filled has shown less than its variance, which is 1 by design.
            own = np.maximum(own, 1 - np.diag(covariance))
            found.append(np.linalg.inv(np.linalg.cholesky(covariance + np.diag(own + 1e-9))).T)
        return found


def calibrated_cutoff(null: NullPulls, groups: Sequence[slice], rule: Rule, wave: int) -> float:
    """Return the cutoff that the truth exceeds with the probability spent on this wave."""
    streams, rate = null.streams(), rule.error_rate(wave)
    n, size = null.runs.shape
    count = int(np.clip(_NUMBERS / size, _FEWEST_DRAWS, max(_DRAWS, _BEYOND / rate)))
    alone, mixed = [], []
    for rows in np.array_split(np.arange(n), min(n, _FOLDS)):
        # A run is whitened by the others only, as the truth would be.
        whiteners = null.whiteners(groups, rows) if rule.measure == "multivariate" else None
        draws = null.draw(streams, rows, count * len(rows) // n)
        judged = partial(_largest, groups, whiteners, rule.nth)
        alone.append(in_batches(judged, null.runs[rows], size))
        mixed.append(in_batches(judged, draws, size))
    simulated = float(np.quantile(np.concatenate(mixed), 1 - rate))
    return max(_upper_limit(np.concatenate(alone), rate), simulated)


def _largest(
    groups: Sequence[slice], whiteners: list[Floats] | None, nth: int, pulls: Floats
) -> Floats:
    return nth_largest(implausibility(pulls, groups, whiteners), nth)


def most_by_chance(null: NullPulls, pull: float, rate: float) -> float:
    """Return the number of bins beyond a ``pull`` that the truth exceeds at this ``rate``."""
    draws = null.draw(null.streams(), np.arange(len(null.runs)), 2 * _FEWEST_DRAWS)
    return float(np.quantile(by_runs(lambda x: (np.abs(x) > pull).sum(axis=1), draws), 1 - rate))


def _upper_limit(sample: Floats, rate: float) -> float:
    """Return what one more value exceeds with probability ``rate`` at most.

    An order statistic is right on average, but varies much between sets of runs and cannot reach
    small rates. An exponential tail, fitted to the top sixth and taken at half the rate, guards it.
    """
    ordered, n = np.sort(sample), len(sample)
    if n < 4:
        return float(ordered[-1])
    k = max(2, n // _TAIL)
    foot = ordered[-k - 1]
    tail = foot + (ordered[-k:] - foot).mean() * np.log(2 * (k + 1) / (rate * (n + 1)))
    return float(max(ordered[-max(int(rate * (n + 1)), 1)], tail))
