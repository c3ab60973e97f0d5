"""Give a user's own surrogate what ours have, by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.errors import InputError
from prof_hm.core.parallel import default_jobs
from prof_hm.core.runs import Runs
from prof_hm.surrogates.family import Family
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.protocol import Prediction, Surrogate
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.trained import Design, Training
from prof_hm.surrogates.training import train

Trainer = Callable[[Floats, Floats, Floats], Surrogate]
"""Makes a surrogate from unit points, values and errors."""

FOLDS = 10  # each fit then has nine tenths of the runs, and errs little more than the whole


@dataclass(frozen=True, kw_only=True)
class OwnRecipe(Recipe):
    """A recipe that carries the user's code, so that the model can be trained again."""

    trainer: Trainer
    folds: int


class Custom(Family):
    """The user's surrogate keeps its own numbers, so a fit holds none."""

    leaves_runs_out = True

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        if not isinstance(recipe, OwnRecipe):
            raise InputError("a custom surrogate needs your code; use train_with(runs, trainer)")
        with threadpool_limits(default_jobs()):  # the user's code has the cores to itself
            left_out = cross_validated(design, recipe.trainer, recipe.folds, progress)
            surrogate = recipe.trainer(design.points, design.runs.values, design.runs.errors)
        return Training.tested(design, cls(), surrogate, left_out)


def cross_validated(design: Design, trainer: Trainer, folds: int, progress: Progress) -> Prediction:
    """Predict each run by a surrogate that was trained without its fold, and so its events."""
    runs, points, parts = design.runs, design.points, design.runs.folds(folds)
    left_out = Prediction(np.empty_like(runs.values), np.empty_like(runs.values))
    for done, out in enumerate((np.isin(np.arange(len(runs)), fold) for fold in parts), 1):
        surrogate = trainer(points[~out], runs.values[~out], runs.errors[~out])
        if not isinstance(surrogate, Surrogate):
            raise InputError(
                f"your trainer returned a {type(surrogate).__name__}, which is no Surrogate; "
                "derive its class from SimpleSurrogate"
            )
        found, shape = surrogate.predict(points[out]), runs.values[out].shape
        if not isinstance(found, Prediction) or {*map(np.shape, vars(found).values())} != {shape}:
            raise InputError(
                "your surrogate's predict must return a Prediction whose mean and variance are "
                f"both points by bins, here {shape}"
            )
        left_out.mean[out], left_out.variance[out] = found.mean, found.variance
        progress("Cross-validating", done, len(parts))
    return left_out


def train_with(
    runs: Runs,
    trainer: Trainer,
    *,
    folds: int = FOLDS,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train your own surrogate. Cross-validation gives it the same calibrated errors as ours.

    The model carries the runs' variations, blind spots and shared noise, and can be tuned,
    matched, validated, put to a closure test and trained again from its ``recipe``. It cannot be
    saved as an ipol file. It pickles if ``trainer`` and its surrogate do, which a lambda does not.

    Parameters
    ----------
    runs
        The generator's runs.
    trainer
        Called as ``trainer(points, values, errors)``, and returns a `Surrogate`. The points are in
        the unit cube, runs by parameters. The others are runs by bins, with NaN for what a run
        lacks.
    folds
        The runs are dealt into this many parts, and each is predicted from the rest.
    jobs, progress
        As for `train`.

    Returns
    -------
    Model

    Examples
    --------
    >>> class Linear(prof_hm.SimpleSurrogate):
    ...     def __init__(self, points, values, errors):
    ...         self.slopes = np.linalg.lstsq(np.insert(points, 0, 1, axis=1), values, None)[0]
    ...
    ...     def predict(self, points):
    ...         return prof_hm.Prediction.exact(np.insert(points, 0, 1, axis=1) @ self.slopes)
    >>> prof_hm.train_with(prof_hm.load_runs("mc"), Linear)
    <Model: custom surrogate of 18 bins in 3 histograms, from 40 runs of 2 parameters>
    """
    if folds < 2:
        raise InputError(f"folds is {folds}, which leaves no runs to train on; give 2 or more")
    recipe = OwnRecipe("custom", trainer=trainer, folds=folds)
    return train(runs, recipe, jobs=jobs, progress=progress)
