"""Compare polynomial orders, and the emulator, on runs that are left out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, Ints, column_mean, ratio
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note
from prof_hm.core.runs import Runs
from prof_hm.surrogates.diagnostics import error_ratio, geometric_mean
from prof_hm.surrogates.family import FEWEST_RUNS
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.polynomial import coefficient_count
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.training import train

EMULATOR = "emulator"


@dataclass(frozen=True, eq=False)
class CrossValidation(Shown):
    """How well each surrogate predicts left-out runs, as `cross_validate` returns it.

    Attributes
    ----------
    tested, predictions
        The left-out runs, and their predictions by each order and by the ``emulator``.
    polynomials
        The polynomials that were fitted in each repeat.

    Examples
    --------
    >>> print(prof_hm.cross_validate("mc", [1, 3]))
    CrossValidation: Error ratio on 10 runs left out, 1 time(s); 1 is the limit
    order     error ratio  bins where it is the best order
    1         ...
    3         ...
    emulator  ...
    """

    tested: Runs
    predictions: dict[str, Floats]
    polynomials: list[list[Model]]

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.tested.notes

    def _headline(self) -> str:
        times = len(self.polynomials)
        omitted = len(self.tested) // times
        return f"Error ratio on {omitted} runs left out, {times} time(s); 1 is the limit"

    def _rows(self) -> Rows:
        wins = list(map(str, self.best_orders()))
        rows = (
            [k, x, "" if k == EMULATOR else wins.count(k)] for k, x in self.error_ratios().items()
        )
        return [["order", "error ratio", "bins where it is the best order"], *rows]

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
        best = np.nan_to_num(list(scores.values()), nan=np.inf).argmin(axis=0)
        return np.array(list(scores))[best]


def cross_validate(
    runs: Runs,
    orders: Iterable[int] = range(1, 5),
    omit: int = 10,
    repeats: int = 1,
    rng: np.random.Generator | None = None,
    keep: Callable[[int, Model], None] = lambda repeat, model: None,
    jobs: int | None = None,
) -> CrossValidation:
    """Compare Professor's polynomials of each order, and the emulator, as ``jackknife`` does.

    Parameters
    ----------
    runs
        Runs, or their directory.
    orders
        The orders to try. Those that need more runs than are left are passed over.
    omit, repeats
        Leave so many runs out, so many times. A run takes its reweighted points with it.
    rng
        A seed or a generator, for the choice of runs.
    keep
        Is given the number of the repeat and each polynomial, as it is fitted.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> ratios = prof_hm.cross_validate("mc", [1, 3]).error_ratios()
    >>> ratios["3"] < ratios["1"]
    True
    """
    if min(omit, repeats) < 1:
        raise InputError("no run would be tested; make omit and repeats 1 or more")
    rng = rng or np.random.default_rng(0)
    sample = runs.sample_numbers()
    members = np.split(np.argsort(sample, kind="stable"), np.cumsum(np.bincount(sample))[:-1])
    dealt = ([members[k] for k in rng.permutation(len(members))] for _ in range(repeats))
    splits = [np.split(np.concatenate(x), [sum(map(len, x[:omit]))]) for x in dealt]
    left, d = min(len(rest) for _, rest in splits), len(runs.space())
    recipes = {str(k): Recipe("classic", k) for k in orders if coefficient_count(d, k) <= left}
    if not recipes or left < FEWEST_RUNS:
        raise InputError(
            f"{left} runs are too few for these orders; leave fewer out, or lower the order"
        )
    recipes[EMULATOR] = Recipe()
    found: dict[str, list[Floats]] = {name: [] for name in recipes}
    polynomials: list[list[Model]] = [[] for _ in range(repeats)]
    for repeat, (out, rest) in enumerate(splits):
        for name, recipe in recipes.items():
            model = train(runs.take(np.sort(rest)), recipe, jobs=jobs)
            found[name].append(model.predict(runs.take(out).points_in(model.space)).mean)
            if name != EMULATOR:
                keep(repeat, model)
                polynomials[repeat].append(model)
    tested = runs.take(np.concatenate([out for out, _ in splits]))
    predictions = {name: np.vstack(rows) for name, rows in found.items()}
    return CrossValidation(tested, predictions, polynomials)
