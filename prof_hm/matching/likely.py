"""The part of a region where a match is likely, and not merely possible.

An early region is mostly made of places where the emulator knows too little to rule anything out.
The neighbourhood of the best fit can be so small a share of it that no uniform point lands there.
"""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.likelihood.descent import Box, descend_all
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective
from prof_hm.matching.wave import Region
from prof_hm.sampling.mixture import Mixture, spread
from prof_hm.sampling.moves import Steps, mix

_STARTS = 4
_UNTRUSTED = 1e-6  # the weight of a bin that rules nothing out
_WITHIN_SLICE = 0.1  # of a whole value's slice, so that most neighbours keep the best fit's values


def most_likely(likelihood: Likelihood, cloud: Floats) -> tuple[Floats, Floats]:
    """Return the best fit within the range of a sampler's points, and a root of its rough
    covariance."""
    lattice = likelihood.space.lattice
    unit = lattice.snap(cloud)
    low, high = unit.min(axis=0), unit.max(axis=0)
    box = Box(low, high, lattice.within(low, high))
    objective = Objective(likelihood, weight=np.where(likelihood.model.trusted, 1.0, _UNTRUSTED))
    starts = np.vstack([unit.mean(axis=0), unit[np.argsort(likelihood.deviance(unit))[:_STARTS]]])
    best, state = descend_all(objective, box, starts, reweight=True)[0]
    precision: Floats = state.curvature() * np.outer(box.free, box.free) + np.linalg.inv(
        spread(cloud)
    )
    for i, values in lattice.levels.items():
        precision[i, i] += (len(values) / _WITHIN_SLICE) ** 2
    return best, np.linalg.inv(np.linalg.cholesky(precision)).T


def around(rng: np.random.Generator, best: Floats, root: Floats, count: int = 100) -> Floats:
    """Return the best fit and a cloud of its neighbours, to start a search from."""
    return np.vstack(
        [best, np.clip(best + 2 * rng.standard_normal((count, len(best))) @ root.T, 0, 1)]
    )


def likely_points(rng: np.random.Generator, region: Region, near: Floats) -> Floats:
    """Return the best of the points ``near`` the best fit that lies in the region, then others of
    the region that are nearly as likely. Return none if the region lies elsewhere."""
    likelihood, d = region.waves[-1].likelihood, near.shape[1]
    inside = near[region.score(near, 1.0) <= 1]
    if not len(inside):
        return inside
    best = inside[likelihood.deviance(inside).argmin()]
    # Errors are correlated between bins, which the deviance ignores, so the allowance is wide.
    top = likelihood.deviance(best[None])[0] + 10 * d + len(likelihood.discrepancy) / 5

    def score(points: Floats, level: float) -> Floats:
        values = region.score(points, level)
        rows = np.flatnonzero(values <= level)
        values[rows[likelihood.deviance(points[rows]) > top]] = np.inf
        return values

    # Each point starts as far from the best as is allowed towards a neighbour of its own.
    aim = np.vstack([near[1:], np.clip(2 * best - near[1:], 0, 1)])
    points, waiting = np.tile(best, (len(aim), 1)), np.arange(len(aim))
    for share in 0.4 ** np.arange(8):
        trial = best + share * (aim[waiting] - best)
        passes = score(trial, 1.0) <= 1
        points[waiting[passes]], waiting = trial[passes], waiting[~passes]
    scores, steps = score(points, 1.0), Steps()
    for _ in range(4):
        mix(rng, score, 1.0, points, scores, steps, memory=0.0, most=12)
    return np.vstack([best, rng.permutation(np.unique(points, axis=0))])


def volume_around(
    rng: np.random.Generator, region: Region, points: Floats, count: int = 1000
) -> float:
    """Estimate the region's volume near some of its points, by importance sampling.

    It sees only that neighbourhood, so a sampler whose whole volume is far less has lost it.
    """
    if len(points) <= 2 * points.shape[1]:
        return 0.0
    proposal = Mixture.of([points])
    drawn = proposal.draw(rng, count)
    drawn = drawn[np.abs(drawn - 0.5).max(axis=1) <= 0.5]
    inside = drawn[region.score(drawn, 1.0) <= 1]
    weights = np.exp(points.shape[1] / 2 * np.log(2 * np.pi) - proposal.log_density(inside))
    # Without the largest weights, one lucky draw cannot raise a false alarm.
    return float(np.sort(weights)[:-2].sum() / count)
