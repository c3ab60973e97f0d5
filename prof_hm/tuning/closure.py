"""Closure: fit runs whose true parameters are known, and see whether the errors hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, ratio, silent
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.histogram import histograms_of
from prof_hm.core.parallel import parallel_map
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference, Target, make_target
from prof_hm.core.weights import Weights
from prof_hm.likelihood.objective import Goodness
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.training import train
from prof_hm.tuning.tune import tune

Judge = Callable[[Model, Target, Floats], Mapping[str, Any]]
"""History-matches a target, and tells whether the true point is ``kept`` and the ``volume``."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One run as the data. Vectors are in the order of the model's parameters."""

    run: str
    truth: Floats
    fitted: Floats
    errors: Floats
    valid: bool
    match: Mapping[str, Any]
    notes: tuple[Note, ...]


def closure(
    model: Model,
    runs: Runs | None = None,
    *,
    weights: Weights | None = None,
    goodness: Goodness | None = None,
    count: int | None = None,
    folds: int = 10,
    judge: Judge | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[Trial]:
    """Tune to each of ``runs`` or, without them, to the model's own runs.

    Its own runs are left out a fold at a time and the model is trained again from the start, so
    that nothing has seen the run that serves as data, or its events.
    ``count`` limits the number of trials.
    """
    tested = runs.on(model.binning) if runs else model.require_training("closure").runs
    parts = np.arange(len(tested))[:, None] if runs else tested.folds(folds, seed)
    chosen = np.concatenate(list(parts))[:count]

    def fit(trained: Model, i: int) -> Trial:
        data = histograms_of(tested.binning, tested.values[i], tested.errors[i])
        target = make_target(trained.binning, trained.usable, Reference(data, pseudo=True), weights)
        found = tune(trained, target, goodness, seed=seed)
        truth = model.space.vector(tested.point(i), f"run {tested.names[i]}")
        values, errors = (
            np.array([x[n] for n in model.space.names]) for x in (found.parameters, found.errors)
        )
        match = judge(trained, target, trained.space.vector(tested.point(i))) if judge else {}
        return Trial(tested.names[i], truth, values, errors, found.valid, match, target.notes)

    def fold(out: Ints) -> list[Trial]:
        rest = np.setdiff1d(np.arange(len(tested)), out)
        # A run is the nominal generator, so no variation lies between it and the model.
        trained = (
            replace(model, shifts=None)
            if runs
            else train(replace(tested.take(rest), variations=()), model.recipe, jobs=1)
        )
        return [fit(trained, i) for i in out.tolist() if i in chosen]

    if not len(chosen):
        raise InputError("closure needs at least one run as the data")
    trials: list[Trial] = []
    for some in parallel_map(fold, [out for out in parts if out[0] in chosen], jobs):
        trials += some
        progress("Closure tests", len(trials), len(chosen))
    return sorted(trials, key=lambda trial: trial.run)


def unfair(model: Model) -> list[Note]:
    """Warn if the model's own runs are no fair data, since they share what the others lack."""
    designs = [note for note in model.notes if note.kind == "design"]
    reason = "share the limits above, so this closure cannot test them; give others with --runs"
    return [*designs, caution("closure", "the training runs", reason)] if designs else []


def closure_summary(model: Model, trials: Sequence[Trial]) -> dict[str, Any]:
    """Return bias, pulls and coverage, overall and by parameter, and each trial."""
    space = model.space
    miss = np.array([trial.fitted - trial.truth for trial in trials])
    pulls = ratio(miss, np.array([trial.errors for trial in trials]), np.inf)

    def figures(at: slice) -> dict[str, float]:
        pull, share = pulls[:, at], (miss / space.width)[:, at]
        return {
            "coverage": float((np.abs(pull) <= 1).mean()),
            "pull_mean": float(pull.mean()),
            "pull_rms": float(np.sqrt((pull**2).mean())),
            "bias": float(share.mean()),
            "rms_miss": float(np.sqrt((share**2).mean())),
        }

    matches = [trial.match for trial in trials if trial.match]
    return {
        "runs": len(trials),
        "not_converged": [trial.run for trial in trials if not trial.valid],
        **figures(slice(None)),
        "truth_kept": sum(m["kept"] for m in matches) if matches else None,
        "median_volume": float(np.median([m["volume"] for m in matches])) if matches else None,
        "parameters": {name: figures(slice(i, i + 1)) for i, name in enumerate(space.names)},
        "trials": {
            t.run: {
                **{
                    key: dict(zip(space.names, x.tolist(), strict=True))
                    for key, x in (("truth", t.truth), ("fitted", t.fitted), ("errors", t.errors))
                },
                **t.match,
            }
            for t in trials
        },
    }
