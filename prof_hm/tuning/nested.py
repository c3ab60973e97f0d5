"""The posterior of a flat prior and ln L = -GOF / 2, by nested sampling with dynesty."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, optional_import
from prof_hm.tuning.tune import Tune, solution_of


@dataclass(frozen=True)
class Nesting:
    """Live ``points``, the ``tolerance`` on ln Z, and the ``efficiency``: 1 over the
    enlargement."""

    points: int = 1000
    tolerance: float = 0.1
    efficiency: float = 0.8
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Nested:
    """Weighted samples of the varied parameters, in their own units, and the log evidence."""

    points: Floats
    weights: Floats
    gof: Floats
    log_evidence: float
    log_evidence_error: float

    def quantiles(self, levels: list[float]) -> Floats:
        """Return each parameter's weighted quantiles, which are samples: parameters by levels."""
        orders = np.argsort(self.points, axis=0).T
        return np.array(
            [
                x[k][np.searchsorted(np.cumsum(self.weights[k])[:-1], levels)]
                for x, k in zip(self.points.T, orders, strict=True)
            ]
        )


def nested_sampling(
    tune: Tune,
    settings: Nesting,
    known: Floats | None = None,
    checkpoint: Callable[[Floats], None] = lambda values: None,
    every: int = 1000,
) -> Nested:
    """Sample the tune's objective over its box. Allowed values have equal prior weight.

    The sampler repeats exactly, so a run is resumed by replaying the ``known`` values of the
    objective. ``checkpoint`` is given all values so far, after ``every`` new ones.
    """
    dynesty = optional_import("dynesty", "tune-nest")
    fit = solution_of(tune)
    free, box = np.flatnonzero(fit.box.varied), fit.box
    if not free.size or settings.points <= 2 * free.size:
        raise InputError(
            "nested sampling needs a free parameter, and more than two live points for each"
        )
    values, count = [] if known is None else known.tolist(), 0

    def placed(x: Floats) -> Floats:
        points = np.tile(fit.point, (*x.shape[:-1], 1))
        points[..., free] = x
        return points

    def log_likelihood(x: Floats) -> float:
        nonlocal count
        count += 1
        if count > len(values):
            values.append(fit.objective(placed(x)).value)
            if len(values) % every == 0:
                checkpoint(np.array(values))
        return -values[count - 1] / 2 if math.isfinite(values[count - 1]) else -1e300

    with threadpool_limits(1), warnings.catch_warnings():
        # With whole-number parameters alone, all live points end on the best combination.
        warnings.filterwarnings("ignore", "We have reached the plateau")
        sampler = dynesty.NestedSampler(
            log_likelihood,
            lambda cube: box.spread(placed(cube))[free],
            free.size,
            nlive=settings.points,
            enlarge=1 / settings.efficiency,
            bootstrap=0,
            first_update={"min_ncall": 2 * settings.points, "min_eff": 50.0},
            rstate=np.random.default_rng(settings.seed),
        )
        sampler.run_nested(dlogz=settings.tolerance, print_progress=False)
    checkpoint(np.array(values))
    found = sampler.results
    points = tune.space.from_unit(placed(found.samples))[:, free]
    return Nested(
        points, found.importance_weights(), -2 * found.logl, found.logz[-1], found.logzerr[-1]
    )
