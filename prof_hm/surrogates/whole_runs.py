"""Test a fit to reweighted points by leaving whole runs out, where no formula does that."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Progress, silent
from prof_hm.core.errors import InputError, caution
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.trained import Design, Training

_FOLDS = 10


def tested_on_whole_runs(training: Training, recipe: Recipe, progress: Progress) -> Training:
    """Fit again without each fold of runs. A point's siblings would otherwise vouch for it."""
    runs, points, family = training.runs, training.points, recipe.family
    left_out = Prediction(np.full(runs.values.shape, np.nan), np.full(runs.values.shape, np.nan))
    folds = runs.folds(_FOLDS) if len(set(runs.samples)) > 1 else []
    for done, out in enumerate(folds, 1):
        rest = np.setdiff1d(np.arange(len(runs)), out)
        with suppress(InputError):  # the other runs are too few
            design = Design(runs.take(rest), training.space, points[rest])
            family.check(design.runs, recipe)
            found = family.train(design, recipe, silent).surrogate.predict(points[out])
            left_out.mean[out], left_out.variance[out] = found.mean, found.variance
        progress("Leaving runs out", done, len(folds))
    reason = (
        f"the {recipe.surrogate} surrogate fits them as if each had its own events; the default "
        "emulator makes better use of them"
    )
    if np.isfinite(left_out.mean).any():
        training = training.retested(left_out)
    else:
        reason += ". The runs are too few to leave one out, so its tests are too kind"
    note = caution("design", "reweighted points", reason)
    return replace(training, notes=(*training.notes, note))
