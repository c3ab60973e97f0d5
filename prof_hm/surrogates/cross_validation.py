"""Compare polynomial orders, and the emulator, on runs that are left out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, Ints, column_mean, ratio
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.surrogates.diagnostics import error_ratio, geometric_mean
from prof_hm.surrogates.emulator.fit import FEWEST_RUNS
from prof_hm.surrogates.model import Model, Recipe
from prof_hm.surrogates.polynomial import coefficient_count
from prof_hm.surrogates.training import train

EMULATOR = "emulator"


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The left-out runs, and their ``predictions`` by each order and by the emulator."""

    tested: Runs
    predictions: dict[str, Floats]

    def pulls(self) -> dict[str, Floats]:
        return {
            k: ratio(x - self.tested.values, self.tested.errors, np.nan)
            for k, x in self.predictions.items()
        }

    def ratios(self) -> dict[str, Floats]:
        return {k: ratio(x - self.tested.values, x, np.nan) for k, x in self.predictions.items()}

    def error_ratios(self) -> dict[str, float]:
        values, errors = self.tested.values, self.tested.errors
        return {
            k: geometric_mean(error_ratio(x, values, errors)) for k, x in self.predictions.items()
        }

    def best_orders(self) -> Ints:
        """Return each bin's order with the least mean square of (fit - MC) / fit."""
        scores = {int(k): column_mean(x**2) for k, x in self.ratios().items() if k != EMULATOR}
        return np.array(list(scores))[
            np.nan_to_num(list(scores.values()), nan=np.inf).argmin(axis=0)
        ]


def cross_validate(
    runs: Runs,
    orders: Iterable[int],
    omit: int,
    repeats: int,
    rng: np.random.Generator,
    keep: Callable[[int, Model], None] = lambda repeat, model: None,
    jobs: int | None = None,
) -> CrossValidation:
    """Leave ``omit`` runs out, ``repeats`` times. ``keep`` is given each polynomial that is
    fitted."""
    left, d = len(runs) - omit, len(runs.space())
    recipes = {str(k): Recipe("classic", k) for k in orders if coefficient_count(d, k) <= left}
    if not recipes or left < FEWEST_RUNS:
        raise InputError(
            f"{max(left, 0)} runs are too few for these orders; leave fewer out, or lower the order"
        )
    recipes[EMULATOR] = Recipe()
    found: dict[str, list[Floats]] = {name: [] for name in recipes}
    splits = [np.split(rng.permutation(len(runs)), [omit]) for _ in range(repeats)]
    for repeat, (out, rest) in enumerate(splits):
        for name, recipe in recipes.items():
            model = train(runs.take(np.sort(rest)), recipe, jobs=jobs)
            found[name].append(model.predict(runs.take(out).points_in(model.space)).mean)
            if model.classic:
                keep(repeat, model)
    tested = runs.take(np.concatenate([out for out, _ in splits]))
    return CrossValidation(tested, {name: np.vstack(rows) for name, rows in found.items()})
