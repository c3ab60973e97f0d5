"""The files of a tune and of its eigentunes."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import FitError
from prof_hm.core.histogram import histograms_of
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.kinds import threshold_tag
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_parameters
from prof_hm.formats.records import Provenance, format_json, plain
from prof_hm.formats.results import format_results
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.tuning.eigentunes import Eigentune, bound_notes, shifts_of
from prof_hm.tuning.tune import Tune, errors_of, in_own_units

_NO_SETTINGS = {"ipol_files": [], "data": "", "weights": ""}
TUNE_FILES = ("results.txt", "tune.dat", "tune.npy", "ipolhistos.yoda", "results.json")


def by_histogram(tune: Tune) -> dict[str, dict[str, float]]:
    """Return each histogram's number of bins, and its share of the weighted and unweighted fit."""
    terms, unweighted = tune.best.state.terms, tune.objective.unweighted()(tune.best.point).terms
    return {
        axis.path: {"bins": len(axis), "gof": terms[at].sum(), "unit_gof": unweighted[at].sum()}
        for axis, at in tune.objective.target.binning
    }


def tune_record(
    tune: Tune, provenance: Provenance | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the contents of ``results.json``. ``settings`` say where the inputs came from."""
    space, objective, found = tune.space, tune.objective, tune.uncertainty
    provenance = provenance or Provenance(tune.search.seed, objective.whole.origin.get("files", {}))
    low, high = tune.search.limits.box(space, extrapolate=tune.search.extrapolate)
    ranges = list(zip(space.names, low, high, strict=True))
    names, histograms = np.array(space.names), by_histogram(tune)
    record = {
        "parameters": tune.parameters,
        "errors": tune.errors,
        "covariance": tune.covariance,
        "gof": tune.gof,
        "ndof": tune.ndof,
        "valid": tune.valid,
        "unit_gof": sum(h["unit_gof"] for h in histograms.values()),
        "error_kind": "calibrated" if tune.calibrated else "plain",
        "error_scale": found.scale,
        "minuit_errors": errors_of(space, tune.plain.covariance),
        "minuit_covariance": in_own_units(space, tune.plain.covariance),
        "minos": tune.minos,
        "error_budget": {cause: errors_of(space, part) for cause, part in found.budget.items()},
        "nuisance_pulls": found.pulls,
        "on_bound": names[tune.box.touching(tune.best.point)],
        "unconstrained": names[found.unconstrained],
        "limits": {name: [a, b] for name, a, b in ranges if -np.inf < a < b},
        "fixed": {name: a for name, a, b in ranges if a == b} | dict(space.constants),
        "minima": tune.minima,
        "modes": tune.modes,
        "histograms": histograms,
        "settings": {
            **_NO_SETTINGS,
            **(settings or {}),
            **vars(objective.goodness),
            "discrepancy": list(map(str, Discrepancy.rules(objective.goodness.discrepancy))),
            "variance": "held" if objective.frozen else "floating",
            "extrapolate": tune.search.extrapolate,
            "pseudo_data": objective.target.pseudo,
        },
        **provenance.record("tune", (*objective.whole.notes, *tune.notes)),
    }
    return dict(plain(record))


def save_tune(
    tune: Tune,
    directory: PathLike,
    provenance: Provenance | None = None,
    settings: Mapping[str, Any] | None = None,
    figures: Mapping[str, bytes] | None = None,
) -> dict[str, Any]:
    """Write Professor's four files and ``results.json``, and return the latter's contents.

    A fit that did not converge is never written as a tune: it raises `FitError` instead.
    """
    root, record = Path(directory), tune_record(tune, provenance, settings)
    place = Result(root, "tune")
    if not tune.valid:
        earlier = any((root / name).exists() for name in TUNE_FILES[:-1])
        name = "failed.json" if earlier else "results.json"
        place.write({name: format_json(record)}, spare=place.files())
        raise FitError(
            f"MIGRAD did not converge, so no tune was written ({root / name} says where it "
            "stopped); raise --max-calls, or fix parameters with --limits"
        )
    vector = io.BytesIO()
    np.save(vector, np.array(list(tune.parameters.values())))
    contents: tuple[str | bytes, ...] = (
        format_results(record),
        format_parameters(tune.parameters),
        vector.getvalue(),
        format_yoda(tune.histograms().values()),
        format_json(record),
    )
    place.write({**(figures or {}), **dict(zip(TUNE_FILES, contents, strict=True))}, record)
    return record


def fit_of(tune: Tune) -> dict[str, Any]:
    """Return the keys by which a result that rests on a tune names it."""
    kind = "calibrated" if tune.calibrated else "plain"
    return {"gof": tune.gof, "central": tune.parameters, "error_kind": kind}


def save_eigentunes(
    tune: Tune,
    found: Sequence[Eigentune],
    directory: PathLike,
    label: str,
    layout: Layout | None = None,
    provenance: Provenance | None = None,
    *,
    replicas: str | None = None,
    more: Mapping[str, Content] | None = None,
) -> dict[str, Any]:
    """Write Professor's tables and bands, and a run directory for each eigentune.

    ``label`` names the threshold in the file names: a number for Professor's, or any word.
    If the directions come from a bootstrap, ``replicas`` is its checksum, and ``more`` holds the
    other files made from it.
    """
    binning, tag = tune.objective.whole.binning, threshold_tag(label)
    tunes = {"Central": tune.parameters} | {
        one.name: tune.parameters_at(one.point) for one in found
    }
    centre = tune.predict(tune.best.point)[0]
    predictions = [tune.predict(one.point) for one in found]
    down, up = shifts_of(tune, found)

    def band(*sides: Floats, value: Floats = centre) -> str:
        return format_yoda(histograms_of(binning, value, *sides).values())

    rows = [
        ["Tune", *tune.parameters],
        *([name, *map(repr, x.values())] for name, x in tunes.items()),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in rows]
    files: dict[str, Content] = {
        **(more or {}),
        f"Eigentunes_{label}.params": f"Eigentunes for the threshold {label}\n" + "".join(table),
    }
    for one, (mean, error) in zip(found, predictions, strict=True):
        files[f"Eigentunes_{tag}_{one.name}.yoda"] = band(error, value=mean)
    for i, sides in enumerate(zip(down, up, strict=True), 1):
        files[f"EigentunesComb_{tag}_{i}.yoda"] = band(*sides)
    for name, order in (("Tot", np.inf), ("Quad", 2), ("Lin", 1)):
        files[f"{name}velopes_{tag}.yoda"] = band(
            *(np.linalg.norm(x, order, axis=0) for x in (down, up))
        )
    record = {
        "threshold": label,
        **fit_of(tune),
        **({"replicas": replicas} if replicas else {}),
        "eigentunes": {
            one.name: {
                "parameters": tunes[one.name],
                "target": one.wanted,
                "rise": one.rise,
                "on_bound": one.on_bound,
            }
            for one in found
        },
        **(provenance or Provenance()).record("eigentunes", (*tune.notes, *bound_notes(found))),
    }
    modes = {}
    for i, (run, values) in enumerate(tunes.items()):
        for name, (text, mode) in (layout or Layout()).files(values, {"N": f"{i:04d}"}).items():
            files[path := f"runs_{label}/{run}/{name}"], modes[path] = text, mode
    files[f"Eigentunes_{label}.json"] = format_json(record)
    Result(Path(directory), "eigentunes", label).write(files, record, modes=modes)
    return record
