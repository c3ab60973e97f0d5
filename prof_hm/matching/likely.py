"""The part of a region where a match is likely, and not merely possible.

An early region is mostly made of places where the emulator knows too little to rule anything out.
The neighbourhood of the best fit can be so small a share of it that no uniform point lands there.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import least_squares

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.lattice import End
from prof_hm.matching.implausibility import Gauge
from prof_hm.matching.mixture import Mixture, spread
from prof_hm.matching.moves import Steps, mix
from prof_hm.matching.wave import Region

_STARTS = 4
_WITHIN_SLICE = 0.1  # of a whole value's slice, so that most neighbours keep the best fit's values


def deviance(gauge: Gauge, points: Floats) -> Floats:
    """Return -2 log-likelihood, less a constant, of the normal model of the paper's section 4.4."""
    model = gauge.comparison.model
    found, trusted = gauge.departure(model.space.lattice.snap(points)), model.trusted
    log_variance = np.log(np.where(found.variance > 0, found.variance, 1.0))
    return (found.pulls**2 + log_variance)[:, trusted].sum(axis=1)


def most_likely(gauge: Gauge, cloud: Floats) -> tuple[Floats, Floats]:
    """Return the best fit within the range of a sampler's points, and a root of its rough
    covariance."""
    comparison, lattice = gauge.comparison, gauge.comparison.model.space.lattice
    trusted, norm, unit = comparison.model.trusted, comparison.norm, lattice.snap(cloud)
    low, high, free = unit.min(axis=0), unit.max(axis=0), ~lattice.marks(cloud.shape[1])
    curvatures = {}

    def placed(x: Floats, point: Floats) -> Floats:
        point = point.copy()
        point[free] = np.clip(x, low[free], high[free])
        return point

    def pulls(x: Floats, point: Floats, scale: Floats) -> Floats:
        mean = comparison.model.surrogate.mean(placed(x, point)[None])[0]
        return (norm.factor(mean) * mean - comparison.target.value) * scale

    def slopes(x: Floats, point: Floats, scale: Floats) -> Floats:
        t = comparison.model.surrogate.tangent(placed(x, point), variance=False)
        return (norm.shape_of(t.mean, t.jacobian.T) * norm.factor(t.mean) * scale)[free].T

    def fit(point: Floats) -> End:
        jacobian = np.zeros((len(trusted), len(free)))
        # The variance is held during each fit, so that it cannot lure the fit to where it is large.
        for _ in range(4 * free.any()):
            scale = ratio(trusted.astype(float), np.sqrt(gauge.departure(point[None]).variance[0]))
            found = least_squares(
                pulls,
                point[free],
                slopes,
                (low[free], high[free]),
                loss="soft_l1",
                f_scale=3.0,
                max_nfev=8,
                args=(point, scale),
            )
            point, jacobian[:, free] = placed(found.x, point), found.jac
        curvatures[point.tobytes()] = jacobian.T @ jacobian
        return deviance(gauge, point[None])[0], point

    starts = np.vstack([unit.mean(axis=0), unit[np.argsort(deviance(gauge, unit))[:_STARTS]]])
    ends = lattice.within(low, high).search(fit, starts) if lattice else map(fit, starts)
    best = min(ends, key=lambda end: end[0])[1]
    precision: Floats = curvatures[best.tobytes()] + np.linalg.inv(spread(cloud))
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
    gauge, d = region.waves[-1].gauge, near.shape[1]
    inside = near[region.score(near, 1.0) <= 1]
    if not len(inside):
        return inside
    best = inside[deviance(gauge, inside).argmin()]
    # Errors are correlated between bins, which the deviance ignores, so the allowance is wide.
    top = deviance(gauge, best[None])[0] + 10 * d + len(gauge.discrepancy) / 5

    def score(points: Floats, level: float) -> Floats:
        values = region.score(points, level)
        rows = np.flatnonzero(values <= level)
        values[rows[deviance(gauge, points[rows]) > top]] = np.inf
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
