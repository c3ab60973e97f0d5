"""What to do with a region: the next design, representative tunes, a posterior, sensitivities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.errors import InputError
from prof_hm.matching.match import Match
from prof_hm.sampling.mixture import Mixture, spread

POOL = 4
"""A design is picked from this many times its size. A larger pool would crowd the boundary."""

_BATCH = 2000
_ACTIVE = 0.1  # of an output's largest effect


def next_design(result: Match, count: int) -> Floats:
    """Return space-filling points of the region, in the parameters' own units, on every island.

    If the uniform points miss the neighbourhood of the best fit, half of the runs go there.
    """
    sizes, near = np.bincount(result.islands), _unsampled(result, count // 2)
    count -= len(near)
    if count > len(result.points):
        raise InputError(f"a design of {count} runs needs at least as many points of the region")
    # Each island gets enough runs for a slope in every parameter, if the design can spare them.
    floor = min(len(result.space) + 2, max(1, count // (2 * len(sizes))))
    quota = np.minimum(sizes, floor) * (np.arange(len(sizes)) < count)
    while quota.sum() < count:
        quota[np.where(quota < sizes, sizes / (quota + 0.5), 0).argmax()] += 1
    chosen = []
    for island, wanted in enumerate(quota.tolist()):
        pool = np.flatnonzero(result.islands == island)[: POOL * wanted]
        if wanted:
            points = result.points[pool]
            z = points @ np.linalg.inv(np.linalg.cholesky(spread(points))).T
            chosen.append(pool[_farthest(z, wanted)])
    return result.space.from_unit(np.vstack([result.points[np.sort(np.concatenate(chosen))], near]))


def _unsampled(result: Match, count: int) -> Floats:
    """Return some of the likely points, unless uniform points are often as likely."""
    if len(result.likely) < 2:
        return result.likely[:0]
    likelihood = result.outcomes[-1].wave.likelihood
    often = (
        likelihood.deviance(result.points[:400]) <= likelihood.deviance(result.likely).max()
    ).mean()
    return result.likely[1 : 1 + count * (often < 0.05)]


def _farthest(points: Floats, count: int) -> Ints:
    """Pick points one by one, each as far as possible from those before it."""
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return np.array(chosen)


def representative(predictions: Floats, first: list[int], count: int) -> tuple[Ints, float]:
    """Pick rows that span the predictions; return them and the mean share of the envelope spanned.

    After the rows in ``first``, each pick is the one that widens the bins' ranges most.
    """
    scaled = ratio(predictions - predictions.min(axis=0), np.ptp(predictions, axis=0))
    scaled = scaled[:, np.ptp(predictions, axis=0) > 0]
    chosen = list(first[:count])
    while len(chosen) < min(count, len(scaled)):
        low, high = scaled[chosen].min(axis=0), scaled[chosen].max(axis=0)
        gain = (np.maximum(scaled, high) - np.minimum(scaled, low)).sum(axis=1)
        gain[chosen] = -1.0
        chosen.append(int(gain.argmax()))
    return np.array(chosen), float(np.ptp(scaled[chosen], axis=0).mean()) if scaled.size else 1.0


def reduced_chi2(result: Match, points: Floats) -> tuple[Floats, Floats]:
    """Return chi-square per bin over all matched bins: without the emulator's variance, as in the
    paper's section 4.3, and with it."""
    likelihood = result.outcomes[-1].wave.likelihood

    def both(batch: Floats) -> Floats:
        found = likelihood.departure(batch)
        outer = ratio(found.residual**2, found.outer)
        return np.array([outer.mean(axis=1), (found.pulls**2).mean(axis=1)])

    parts = result.region.in_batches(both, points)
    plain, full = np.hstack(parts)
    return plain, full


@dataclass(frozen=True, eq=False)
class Posterior:
    """Equally weighted points, in the parameters' own units, and how many they are worth."""

    points: Floats
    effective_size: float


def posterior(result: Match, count: int, rng: np.random.Generator) -> Posterior:
    """Sample the paper's approximate likelihood (its section 4.4) within the region.

    The normal proposal of the paper starts as wide as the region, which leaves a handful of useful
    samples in many dimensions. It is therefore narrowed towards the posterior in rounds.
    """
    likelihood, region = result.outcomes[-1].wave.likelihood, result.region

    def log_likelihood(points: Floats) -> Floats:
        inside = np.abs(points - 0.5).max(axis=1) <= 0.5
        inside[inside] = region.score(points[inside], 1.0) <= 1
        values = np.full(len(points), -np.inf)
        values[inside] = -likelihood.deviance(points[inside]) / 2
        return values

    lattice = result.space.lattice
    points = lattice.scatter(rng, np.vstack([result.likely, result.points[:_BATCH]]))
    log_weight = log_likelihood(points)
    for _ in range(12):
        power, fewest = 1.0, min(20 * points.shape[1], np.isfinite(log_weight).sum() / 3)
        while _effective(power * log_weight) < fewest:
            power *= 0.8
        picked = points[np.unique(_resample(rng, power * log_weight, len(points)))]
        proposal = Mixture.fit(picked)
        points = proposal.draw(rng, 2 * _BATCH)
        log_weight = log_likelihood(points) - proposal.log_density(points)
        if power == 1:
            break
    while _effective(log_weight) < count and len(points) < 10 * max(count, _BATCH):
        more = proposal.draw(rng, 2 * _BATCH)
        points = np.vstack([points, more])
        log_weight = np.append(log_weight, log_likelihood(more) - proposal.log_density(more))
    chosen = rng.permutation(_resample(rng, log_weight, count))
    return Posterior(result.space.from_unit(lattice.snap(points[chosen])), _effective(log_weight))


def _effective(log_weight: Floats) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.sum() ** 2 / (weight @ weight))


def _resample(rng: np.random.Generator, log_weight: Floats, count: int) -> Ints:
    total = np.cumsum(np.exp(log_weight - log_weight.max()))
    return np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1])


def effects(result: Match) -> tuple[Floats, Bools]:
    """Return each parameter's effect on each matched bin, and whether it is active there.

    The effect is the bin's change, in units of its uncertainty, when the parameter moves by its
    own spread over the region. It is active if that is a tenth of the bin's largest, or more.
    """
    likelihood, points = result.outcomes[-1].wave.likelihood, result.points[:40]
    surrogate = likelihood.model.surrogate
    slopes = np.array([surrogate.tangent(x, variance=False).jacobian for x in points])
    size = np.sqrt((slopes**2).mean(axis=0)) * result.points.std(axis=0)
    size = ratio(size, np.sqrt(np.median(likelihood.departure(points).variance, axis=0))[:, None])
    active = (size > 0) & (size >= _ACTIVE * size.max(axis=1, keepdims=True))
    return size * np.sign(slopes.mean(axis=0)), active


def parameter_blocks(effect: Floats, active: Bools) -> list[Ints]:
    """Group the parameters that act together on some bin by a tenth of its uncertainty or more."""
    label = np.arange(effect.shape[1])
    for row in np.unique(active & (np.abs(effect) >= _ACTIVE), axis=0):
        if row.any():
            label[np.isin(label, label[row])] = label[row].min()
    return [np.flatnonzero(label == block) for block in np.unique(label)]
