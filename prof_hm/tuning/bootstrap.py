"""Tune again and again to smeared inputs, to see how far the best fit moves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, ratio, silent
from prof_hm.core.parallel import parallel_map
from prof_hm.core.runs import Runs
from prof_hm.likelihood.objective import Objective
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model
from prof_hm.tuning.best_fit import find_best
from prof_hm.tuning.tune import Tune, solution_of


@dataclass(frozen=True, eq=False)
class Replicas:
    """Each replica's best point, in the parameters' own units, and whether its fit converged.

    ``gof`` is the replica's own minimum. ``rise`` is how much worse its point is in the original
    fit, which makes its percentiles thresholds for eigentunes.
    """

    points: Floats
    gof: Floats
    rise: Floats
    valid: Floats


def smeared(rng: np.random.Generator, values: Floats, errors: Floats, histogram: Ints) -> Floats:
    """Add normal noise to each row, and keep the sum of each histogram of more than one bin."""
    noise = np.nan_to_num(errors) * rng.standard_normal(values.shape)
    variance, starts = np.nan_to_num(errors) ** 2, np.flatnonzero(np.diff(histogram, prepend=-1))
    drift, total = (np.add.reduceat(x, starts, axis=-1)[..., histogram] for x in (noise, variance))
    return values + noise - (np.bincount(histogram)[histogram] > 1) * ratio(variance * drift, total)


def bootstrap(
    tune: Tune,
    count: int,
    *,
    smear_data: bool = True,
    retrain: tuple[Runs, Callable[[Runs], Model]] | None = None,
    starts: Floats | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Replicas:
    """Fit ``count`` replicas. With ``retrain``, the runs are smeared and the model is made again.

    Each fit starts at the tune and at any other unit ``starts``.
    """
    fit = solution_of(tune)
    objective, target = fit.objective, tune.target
    begin = fit.point[None] if starts is None else np.vstack([fit.point, starts])

    def one(replica: int) -> list[float]:
        rng, model, data = np.random.default_rng([seed, replica]), objective.whole, target
        if smear_data:
            value = smeared(rng, target.value, target.independent, target.binning.histogram)
            for source in target.sources:
                value[source.bins] += rng.standard_normal() * source.shift
            data = replace(target, value=value)
        if retrain:
            runs, train = retrain
            values = smeared(rng, runs.values, runs.errors, runs.binning.histogram)
            model = replace(
                over_space(train(replace(runs, values=values)), tune.space), shifts=model.shifts
            )
        best = find_best(
            Objective.of(model, data, objective.goodness), fit.box, begin, fit.search.migrad
        )[1][0]
        return [best.state.value, objective(best.point).value - tune.gof, best.valid, *best.point]

    rows = []
    for row in parallel_map(one, range(count), jobs):
        rows.append(row)
        progress("Tuning replicas", len(rows), count)
    table = np.array(rows)
    return Replicas(tune.space.from_unit(table[:, 3:]), *table[:, :3].T)
