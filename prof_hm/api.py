"""The inputs of a tune, from files or from memory: runs, models and data."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prof_hm.core.assembly import Run, assemble
from prof_hm.core.correlations import Correlation, Treatment
from prof_hm.core.errors import InputError, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference, Target, make_target
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import PathLike
from prof_hm.formats.reference import as_reference, read_reference, read_rivet_reference
from prof_hm.formats.weights import Weighting, load_weights
from prof_hm.formats.yoda_library import from_yoda
from prof_hm.surrogates.apprentice.screening import with_apprentice_bins
from prof_hm.surrogates.joining import combine_models
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.storage import load_model

Histograms = Mapping[str, Any] | Iterable[Any]
"""Our histograms or ``yoda`` objects, as a list or by path."""

Data = Reference | PathLike | Histograms
RIVET = "rivet:"
"""Give this as the data to use those that the installed Rivet distributes."""


def make_runs(
    runs: Mapping[str, tuple[Mapping[str, float], Histograms]],
    samples: Mapping[str, object] | None = None,
    reweighted: Mapping[str, str] | None = None,
) -> Runs:
    """Make runs from memory.

    Parameters
    ----------
    runs
        For each run's name, its parameters and its histograms: ours or ``yoda`` objects, as a list
        or by path.
    samples
        A label for each run's events, such as its seed. Runs with one label share their noise.
    reweighted
        For each of the ``runs`` that is another's events with other weights, that other's name.

    Returns
    -------
    Runs

    Examples
    --------
    >>> axis = prof_hm.Axis("/ANA/mass", low=[0, 1], high=[1, 2])
    >>> def generate(x):
    ...     return [prof_hm.Histogram(axis, value=[1 + x, 2 - x], down=[0.1] * 2, up=[0.1] * 2)]
    >>> prof_hm.make_runs({f"run{x}": ({"x": x / 9}, generate(x / 9)) for x in range(10)})
    <Runs: 10 runs of 1 parameters, 2 bins in 1 histograms>
    """
    if unknown := sorted(set(samples or ()) - set(runs)):
        raise InputError(f"samples names {listing(unknown)}, which is not among the runs")
    if samples and reweighted:
        raise InputError(
            "give samples or reweighted, not both; a reweighted point's sample is known"
        )
    made_of = {name: Run.of(name, dict(x), _histograms(items)) for name, (x, items) in runs.items()}
    for name, source in (reweighted := reweighted or {}).items():
        if name not in runs or source not in runs or source in reweighted:
            raise InputError(
                f"{name} cannot be reweighted from {source}; both must be among the runs, and the "
                "second must have events of its own"
            )
        if fault := made_of[name].fault_as_point_of(made_of[source]):
            raise InputError(f"{name}: {fault}")
        made_of[name] = made_of[name].as_point_of(made_of[source])
    made = assemble(list(made_of.values()), "the runs")
    if not samples:
        return made
    first = {label: name for name, label in reversed(list(samples.items()))}
    labels = tuple(first[samples[name]] if name in samples else name for name in made.names)
    return replace(made, samples=labels)


def _histograms(items: Histograms) -> list[Histogram]:
    listed: list[Any] = list(items.values() if isinstance(items, Mapping) else items)
    theirs = [item for item in listed if not isinstance(item, Histogram)]
    if odd := [type(item).__name__ for item in theirs if not hasattr(item, "annotations")]:
        raise InputError(f"cannot take {odd[0]} as a histogram; give a Histogram or a yoda object")
    ours = [item for item in listed if isinstance(item, Histogram)]
    for h in ours:
        if len({np.shape(x) for x in (h.axis.low, h.axis.high, h.value, h.down, h.up)}) > 1:
            raise InputError(f"{h.path}: give each bin two edges, one value and two errors")
    return [*ours, *from_yoda(theirs, is_observable).histograms.values()] if theirs else ours


def load_ipol(*files: PathLike) -> Model:
    """Read ipol files, ours or Professor's, or Apprentice's approximations, as one model.

    Parameters
    ----------
    *files
        Files of the same parameters. Each may hold other histograms. Apprentice's file of errors
        comes after its file of values.

    Returns
    -------
    Model
        What `predict`, `target`, `tune` and `match` take.

    Examples
    --------
    >>> prof_hm.load_ipol("ipol.dat").space.names
    ('p0', 'p1')
    """
    if not files:
        raise InputError("name an ipol file to load")
    return combine_models([load_model(file) for file in files])


def load_data(data: Data, paths: Sequence[str] | None = None, *, pseudo: bool = False) -> Reference:
    """Read reference data.

    Parameters
    ----------
    data
        A directory or a file; `RIVET`, for the data of the installed Rivet; or histograms, ours or
        ``yoda`` objects.
    paths
        Read only the data of these MC histograms. `RIVET` needs them.
    pseudo
        The data are a generator run, with noise like the training runs'.

    Returns
    -------
    Reference

    Examples
    --------
    >>> prof_hm.load_data("ref").histograms["/TOY/h000"].value.shape
    (6,)
    """
    if isinstance(data, Reference):
        return replace(data, pseudo=pseudo or data.pseudo)
    if not isinstance(data, str | os.PathLike):
        return as_reference(_histograms(data), pseudo=pseudo)
    if data != RIVET:
        return replace(read_reference(data, paths, pseudo=pseudo), source=str(data))
    if pseudo:
        raise InputError("Rivet's data are measurements, not pseudo-data")
    if paths is None:
        raise InputError("Rivet's data are found by name; give paths=model.binning.paths")
    return replace(read_rivet_reference(paths), source=RIVET)


def target(
    model: Model,
    data: Data,
    weights: Weighting = None,
    *,
    pseudo_data: bool = False,
    correlations: Sequence[Correlation | str] = (),
    ignore_labels: bool = False,
    average_errors: bool = False,
    keep_exact: bool | Collection[str] = False,
    apprentice_bins: bool = False,
) -> Target:
    """Line data up with a model's bins, for `tune` and `match`.

    Parameters
    ----------
    model
        A model, or an ipol file.
    data, weights
        In any form that `load_data` and `load_weights` take.
    pseudo_data
        The data are a generator run, with noise like the training runs'.
    correlations
        Each is ``"SCOPE:PATTERN"``: the data's error sources that fit the pattern are correlated
        within each ``histogram``, each ``analysis``, or ``all``; or ``none`` of them is.
    ignore_labels
        Let only ``correlations`` decide. Otherwise luminosities and normalisations are correlated
        within an analysis, and a source that calls itself uncorrelated never is.
    average_errors
        Take the mean of an asymmetric error's sides, not the side that faces the prediction.
    keep_exact
        Keep the bins whose error is 0, which only a fit with a discrepancy can use.
    apprentice_bins
        With Apprentice's approximations, leave out the bins that ``app-tune2`` does: above all,
        those whose data lie outside the runs' values.

    Returns
    -------
    Target
        Its ``notes`` list what is left out.

    Examples
    --------
    >>> target = prof_hm.target("ipol.dat", "ref", {"/TOY/h000": 1, "/TOY/h009": 1})
    >>> target
    <Target: 6 bins in 1 histograms>
    >>> print(*target.notes)
    left out weight line weights:2 /TOY/h009: matches no histogram; did you mean ...
    """
    rules = [Correlation.parse(rule) if isinstance(rule, str) else rule for rule in correlations]
    reference = load_data(data, model.binning.paths, pseudo=pseudo_data)
    if rules and reference.pseudo:
        raise InputError("pseudo-data take their correlations from the runs; drop --correlate")
    found = make_target(
        model.binning,
        model.usable,
        reference,
        load_weights(weights),
        treatment=Treatment(rules, ignore_labels, average_errors, not model.has_variance),
        keep_exact=keep_exact,
        filled=model.surrogate.mean(np.full((1, len(model.space)), 0.5))[0] != 0,
    )
    return with_apprentice_bins(model, found, drop=apprentice_bins)
