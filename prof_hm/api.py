"""The Python API: each step of a tune as one call, taking paths or what earlier calls returned."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Progress, silent
from prof_hm.core.correlations import Correlation
from prof_hm.core.errors import InputError, Note, announce, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.runs import Run, Runs, assemble
from prof_hm.core.target import Reference, Target, make_target
from prof_hm.core.variations import Group
from prof_hm.core.weights import Weights
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import PathLike
from prof_hm.formats.records import located
from prof_hm.formats.reference import as_reference, read_reference, read_rivet_reference
from prof_hm.formats.runs import read_runs
from prof_hm.formats.weights import read_weights
from prof_hm.formats.yoda_library import from_yoda
from prof_hm.likelihood.validation import overlap_notes
from prof_hm.surrogates.joining import combine_models
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.storage import load_model

Histograms = Mapping[str, Any] | Iterable[Any]
"""Our histograms or ``yoda`` objects, as a list or by path."""

Data = Reference | PathLike | Histograms
RIVET = "rivet:"
"""Give this as the data to use those that the installed Rivet distributes."""


def load_weights(weights: Weights | PathLike | None) -> Weights | None:
    """Read a weight file."""
    return read_weights(weights) if isinstance(weights, str | os.PathLike) else weights


def load_runs(
    source: PathLike,
    weights: Weights | PathLike | None = None,
    *,
    variations: Sequence[Group | str] = (),
    **options: Any,
) -> Runs:
    """Read runs. A variation is a `Group` or ``"NAME:COMBINATION:PATTERN"``; see `read_runs`."""
    groups = [Group.parse(group) if isinstance(group, str) else group for group in variations]
    return read_runs(source, weights=load_weights(weights), variations=groups, **options)


def make_runs(
    runs: Mapping[str, tuple[Mapping[str, float], Histograms]],
    samples: Mapping[str, object] | None = None,
) -> Runs:
    """Make runs from memory: each name maps to its parameters and its histograms.

    ``samples`` labels runs by their events, such as by seed. Runs with one label share their noise.
    """
    if unknown := sorted(set(samples or ()) - set(runs)):
        raise InputError(f"samples names {listing(unknown)}, which is not among the runs")
    listed = [
        Run.of(name, dict(point), _histograms(items)) for name, (point, items) in runs.items()
    ]
    made = assemble(listed, "the runs")
    if not samples:
        return made
    first = {label: name for name, label in reversed(list(samples.items()))}
    return replace(
        made, samples=tuple(first[samples[n]] if n in samples else n for n in made.names)
    )


def _histograms(items: Histograms) -> list[Histogram]:
    listed: list[Any] = list(items.values() if isinstance(items, Mapping) else items)
    if all(isinstance(item, Histogram) for item in listed):
        return listed
    return list(from_yoda(listed, is_observable).histograms.values())


def load_ipol(*files: PathLike) -> Model:
    """Read ipol files, ours or Professor's, as one model.

    Parameters
    ----------
    *files
        Files of the same parameters. Each may hold other histograms.

    Returns
    -------
    Model
        What `predict`, `target`, `tune` and `match` take.

    Examples
    --------
    >>> prof_hm.load_ipol("ipol.dat").space.names
    ('p0', 'p1')
    """
    return combine_models([load_model(file) for file in files])


def with_runs(model: Model, runs: PathLike | None = None, pname: str | None = None) -> Model:
    """Give a classic model its training runs, from ``runs`` or else from where its file says."""
    if model.runs is not None:
        return model
    stored = model.origin.get("data_dir", "")
    source = runs or located(stored, next(iter(model.origin.get("files", ())), "."))
    if not os.path.exists(source):
        return model
    from prof_hm.surrogates.training import train

    read = read_runs(
        source,
        paths=model.binning.paths,
        pname=pname or model.origin.get("pname", "params.dat"),
        only=model.origin.get("run_names") or None,
    )
    again = train(read.on(model.binning), model.recipe)
    if source not in (runs, stored):  # found in a moved project, and only by its name
        point = (model.space.low + model.space.high) / 2
        now, then = again.predict(point).mean, model.predict(point).mean
        if not np.allclose(now, then, rtol=1e-4, atol=0, equal_nan=True):
            return model
    return replace(model, runs=again.runs, left_out=again.left_out)


def load_data(data: Data, paths: Sequence[str] | None = None, *, pseudo: bool = False) -> Reference:
    """Read reference data for the MC histograms ``paths``; ``pseudo`` marks a generator run."""
    if isinstance(data, Reference):
        return replace(data, pseudo=pseudo or data.pseudo)
    if not isinstance(data, str | os.PathLike):
        return as_reference(_histograms(data), pseudo=pseudo)
    if data != RIVET:
        return replace(read_reference(data, paths, pseudo=pseudo), source=str(data))
    if pseudo or paths is None:
        raise InputError("Rivet's data are measurements of named histograms, not pseudo-data")
    return replace(read_rivet_reference(paths), source=RIVET)


def target(
    model: Model,
    data: Data,
    weights: Weights | PathLike | None = None,
    *,
    pseudo_data: bool = False,
    correlations: Sequence[Correlation | str] = (),
    keep_exact: bool | Collection[str] = False,
) -> Target:
    """Line data up with a model's bins, for `tune` and `match`.

    The result's ``notes`` list what is left out. A correlation is a `Correlation` or
    ``"SCOPE:PATTERN"``.
    """
    rules = [Correlation.parse(rule) if isinstance(rule, str) else rule for rule in correlations]
    reference = load_data(data, model.binning.paths, pseudo=pseudo_data)
    if rules and reference.pseudo:
        raise InputError("pseudo-data take their correlations from the runs; drop --correlate")
    return make_target(
        model.binning,
        model.usable,
        reference,
        load_weights(weights),
        correlations=rules,
        keep_exact=keep_exact,
        filled=model.surrogate.mean(np.full((1, len(model.space)), 0.5))[0] != 0,
    )


def predict(model: Model, parameters: Mapping[str, float]) -> dict[str, Histogram]:
    """Predict every histogram at a point; `to_yoda` turns the result into ``yoda`` objects."""
    announce(model.space.extrapolation_notes(model.space.vector(parameters)))
    return model.histograms(parameters)


def closure(
    model: Model,
    runs: Runs | None = None,
    *,
    match: bool = True,
    seed: int = 0,
    progress: Progress = silent,
    **options: Any,
) -> tuple[dict[str, Any], list[Note]]:
    """Tune and match with left-out runs as the data; return the figures, and what was left out.

    The ``options`` are those of `prof_hm.tuning.closure.closure`.
    """
    from prof_hm.matching.match import Matching, judge_truth
    from prof_hm.tuning import closure as tests

    def judge(trained: Model, data: Target, truth: Any) -> Mapping[str, Any]:
        return judge_truth(trained, data, truth, Matching(particles=300, seed=seed))

    trials = tests.closure(
        model, runs, judge=judge if match else None, seed=seed, progress=progress, **options
    )
    notes = (
        [*runs.notes, *overlap_notes(model, runs.on(model.binning))]
        if runs
        else tests.unfair(model)
    )
    return tests.closure_summary(model, trials), notes + [n for t in trials for n in t.notes]
