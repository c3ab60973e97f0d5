"""A closure test of tuning and matching together, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, ratio, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.histogram import histograms_of
from prof_hm.core.parallel import parallel_map
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.target import Reference, make_target
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.formats.weights import Weighting, load_weights
from prof_hm.likelihood.objective import Goodness
from prof_hm.likelihood.validation import overlap_notes
from prof_hm.matching.match import judge_truth
from prof_hm.matching.settings import Matching
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.recovery import with_runs
from prof_hm.surrogates.training import train
from prof_hm.tuning.fit import tune

_PARTICLES = 300  # a match is made for every run, and only its volume's size is wanted
_COLUMNS = {
    "coverage": ("68% intervals cover", ".0%"),
    "pull_mean": ("pull mean", "+.2f"),
    "pull_rms": ("pull RMS", ".2f"),
    "worst_pull": ("worst", ".1f"),
    "bias": ("bias / range", "+.3f"),
    "rms_miss": ("RMS miss / range", ".3f"),
}


@dataclass(frozen=True, eq=False)
class Closure(Shown):
    """The outcome of a `closure` test. It also unpacks as ``figures, notes``.

    Attributes
    ----------
    figures
        Bias, pulls and coverage, overall and by parameter, and each trial.
    notes
        What was left out, what makes the test unfair, and the fits that did not converge.

    Examples
    --------
    >>> print(prof_hm.closure("ipol.dat", "more", count=3, match=False))
    Closure: 3 runs as the data
    parameter  68% intervals cover  pull mean  pull RMS  worst  bias / range  RMS miss / range
    p0  ...
    """

    figures: dict[str, Any]
    notes: list[Note]
    provenance: Provenance

    def __getitem__(self, i: int) -> Any:
        return (self.figures, self.notes)[i]

    def _headline(self) -> str:
        return f"{self.figures['runs']} runs as the data"

    def _rows(self) -> Rows:
        rows = {**self.figures["parameters"], "(all)": self.figures}.items()
        return [
            ["parameter", *(title for title, _ in _COLUMNS.values())],
            *([n, *(format(x[key], how) for key, (_, how) in _COLUMNS.items())] for n, x in rows),
        ]


def closure(
    model: Model,
    runs: Runs | None = None,
    *,
    weights: Weighting = None,
    goodness: Goodness | None = None,
    match: bool = True,
    count: int | None = None,
    folds: int = 10,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Closure:
    """Tune and match with runs as the data, to see whether the errors hold.

    Parameters
    ----------
    model
        A model, or an ipol file.
    runs
        The runs to use as the data. Without them, the model's own are left out in ``folds``, and it
        is trained again from the start without each, so that nothing has seen the data's events.
    weights, goodness
        As for `target` and `tune`. Priors keep their widths, and their means are drawn about each
        run's own parameters, as true priors would be.
    match
        Also test whether history matching keeps the truth.
    count
        Use only this many runs as the data.

    Returns
    -------
    Closure

    Examples
    --------
    >>> figures, notes = prof_hm.closure("ipol.dat", "more", count=5, match=False)
    >>> figures["rms_miss"] < 0.02
    True
    """

    if folds < 2:
        raise InputError("no runs would be left to train on; make folds 2 or more")
    model, priors = model if runs else with_runs(model), goodness.priors if goodness else None
    lines, matching = load_weights(weights), Matching(particles=_PARTICLES, seed=seed)
    tested = runs.on(model.binning) if runs else model.require_training("closure").runs
    parts = np.arange(len(tested))[:, None] if runs else tested.folds(folds, seed)
    if tested.reweighting and not runs and len(set(tested.samples)) == 1:
        raise InputError(
            "all points have one run's events, so none can be the data; give further runs"
        )
    chosen = np.concatenate(list(parts))
    # A reweighted point would repeat the test of its run.
    if not len(chosen := chosen[tested.weighing().own[chosen]][:count]):
        raise InputError("closure needs at least one run as the data")

    def fit(trained: Model, i: int) -> Trial:
        name, point, space = tested.names[i], tested.point(i), model.space
        data = histograms_of(tested.binning, tested.values[i], tested.errors[i])
        target = make_target(trained.binning, trained.usable, Reference(data, pseudo=True), lines)
        about = priors and priors.about(point, np.random.default_rng([seed, i]))
        found = tune(trained, target, goodness, seed=seed, priors=about)
        truth = space.vector(point, f"run {name}")
        values, errors = np.array([(found.parameters[n], found.errors[n]) for n in space.names]).T
        kept = judge_truth(trained, target, trained.space.vector(point), matching) if match else {}
        return Trial(name, truth, values, errors, found.valid, kept, target.notes)

    def fold(out: Ints) -> list[Trial]:
        # A run is the nominal generator, so no variation lies between it and the model.
        rest = replace(tested.take(np.setdiff1d(np.arange(len(tested)), out)), variations=())
        trained = replace(model, shifts=None) if runs else train(rest, model.recipe, jobs=1)
        return [fit(trained, i) for i in out.tolist() if i in chosen]

    trials: list[Trial] = []
    for some in parallel_map(fold, [out for out in parts if np.isin(out, chosen).any()], jobs):
        trials += some
        progress("Closure tests", len(trials), len(chosen))
    trials.sort(key=lambda trial: trial.run)
    notes = [*runs.notes, *overlap_notes(model, tested)] if runs else _unfair(model)
    notes += [note for trial in trials for note in trial.notes]
    notes += [caution("run", x.run, "its fit did not converge") for x in trials if not x.valid]
    inputs = {**model.origin.get("files", {}), **(runs.inputs if runs else {}), **digests(weights)}
    inputs |= priors.inputs if priors else {}
    return Closure(_figures(model.space, trials), notes, Provenance(seed, inputs))


def _unfair(model: Model) -> list[Note]:
    """Warn if the model's own runs are no fair data, since they share what the others lack."""
    designs = [note for note in model.notes if note.kind == "design"]
    reason = "share the limits above, so this closure cannot test them; give others with --runs"
    return [*designs, caution("closure", "the training runs", reason)] if designs else []


def save_closure(found: Closure, directory: PathLike) -> None:
    """Write ``closure.json``.

    Parameters
    ----------
    found, directory
        What `closure` returned, and where to write.

    Examples
    --------
    >>> import json, pathlib
    >>> prof_hm.save_closure(prof_hm.closure("ipol.dat", "more", count=2, match=False), "closure")
    >>> json.loads(pathlib.Path("closure/closure.json").read_text())["runs"]
    2
    """
    record = found.figures | found.provenance.record("closure", found.notes)
    Result(Path(directory), "closure").write({"closure.json": format_json(record)})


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


def _figures(space: Space, trials: Sequence[Trial]) -> dict[str, Any]:
    """Return bias, pulls and coverage, overall and by parameter, and each trial."""
    miss = np.array([trial.fitted - trial.truth for trial in trials])
    pulls = ratio(miss, np.array([trial.errors for trial in trials]), np.inf)

    def figures(at: slice) -> dict[str, float]:
        pull, share = pulls[:, at], (miss / space.width)[:, at]
        return {
            "coverage": float((np.abs(pull) <= 1).mean()),
            "pull_mean": float(pull.mean()),
            "pull_rms": float(np.sqrt((pull**2).mean())),
            "beyond_3_sigma": float((np.abs(pull) > 3).mean()),
            "worst_pull": float(np.abs(pull).max()),
            "bias": float(share.mean()),
            "rms_miss": float(np.sqrt((share**2).mean())),
        }

    def named(t: Trial) -> dict[str, Any]:
        vectors = {"truth": t.truth, "fitted": t.fitted, "errors": t.errors}
        return {key: dict(zip(space.names, x.tolist(), strict=True)) for key, x in vectors.items()}

    matches = [trial.match for trial in trials if trial.match]
    return {
        "runs": len(trials),
        "not_converged": [trial.run for trial in trials if not trial.valid],
        **figures(slice(None)),
        "truth_kept": sum(m["kept"] for m in matches) if matches else None,
        "median_volume": float(np.median([m["volume"] for m in matches])) if matches else None,
        "parameters": {name: figures(slice(i, i + 1)) for i, name in enumerate(space.names)},
        "trials": {trial.run: {**named(trial), **trial.match} for trial in trials},
    }
