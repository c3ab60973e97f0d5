"""The body of an ipol file of our own: a JSON record per line. docs/formats.md has the layout."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from itertools import chain
from typing import Any, get_type_hints

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Binning
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.core.reweighting import Reweighting
from prof_hm.core.runs import Runs
from prof_hm.core.whole import kinds_of
from prof_hm.formats import ipol
from prof_hm.formats.ipol import IpolFile, Piece, floats
from prof_hm.formats.ipol_records import format_records, read_records
from prof_hm.formats.records import FORMAT_VERSION
from prof_hm.surrogates.blind_spots import HIGHEST_POWER
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.recipe import OrderSearch, Recipe
from prof_hm.surrogates.shifts import Shifts
from prof_hm.surrogates.trained import Design, Training
from prof_hm.surrogates.unseen import Unseen

Records = Mapping[str, list[dict[str, Any]]]
"""A file's records by their ``record`` key; a kind that it lacks gives an empty list."""

_DTYPES: dict[Any, type] = {Floats: float, Ints: np.intp}
_hints = cache(get_type_hints)


@dataclass(frozen=True, eq=False)
class Stored:
    """What a file of some ``version`` holds, before the time is spent to make a model of it."""

    runs: Runs
    recipe: Recipe
    records: Records
    version: int = FORMAT_VERSION


def by_kind(records: Iterable[dict[str, Any]]) -> Records:
    """Sort records by their ``record`` key."""
    stored: Records = defaultdict(list)
    for r in records:
        stored[r["record"]].append(r)
    return stored


def flat(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields, and those of the dataclasses in it, by their stored keys.

    A field's key is its name, unless its metadata give a ``key``.
    """
    found: dict[str, Any] = {}
    for field in fields(value):
        item = getattr(value, field.name)
        found |= flat(item) if is_dataclass(item) else {field.metadata.get("key", field.name): item}
    return found


def restored(cls: Any, record: Mapping[str, Any]) -> Any:
    """Undo `flat`. A field that an older record lacks takes its default."""
    found, kinds = {}, _hints(cls)
    for field in fields(cls):
        if is_dataclass(kind := kinds[field.name]):
            found[field.name] = restored(kind, record)
        elif (key := field.metadata.get("key", field.name)) in record:
            item = record[key]
            found[field.name] = np.asarray(item, _DTYPES[kind]) if kind in _DTYPES else item
    return cls(**found)


def stored_recipe(own: Mapping[str, Any]) -> Recipe:
    """Return the recipe in the ``ProfHM`` key of a header."""
    return Recipe(**{**own["recipe"], "search": OrderSearch(**own["recipe"]["search"])})


def format_file(model: Model, training: Training, own: Mapping[str, Any]) -> Iterator[str]:
    """Return a file's text, piece by piece. ``own`` is the header's ``ProfHM`` key."""
    records = _records(model, training, training.fit.records())  # first, since a family may refuse
    header = ipol.format_header(model.space, training.runs, own, classic=False)
    return chain([header], format_records(records))


def _records(
    model: Model, training: Training, fit: Iterable[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    runs = training.runs
    keys = ("names", "parameters", "points", "samples")
    head = {key: getattr(runs, key) for key in keys}
    yield {"record": "runs", **head, "fingerprints": sorted(runs.fingerprints)}
    if runs.reweighting:
        yield {"record": "reweighting", **flat(runs.reweighting)}
        if not training.fit.leaves_runs_out:
            yield {"record": "left_out", **flat(training.left_out)}
    for axis, at in runs.binning:
        head = {"record": "histogram", **ipol.axis_record(axis), "trusted": model.trusted[at]}
        yield head | {"values": runs.values[:, at], "errors": runs.errors[:, at]}
    yield from fit
    if training.unseen:
        yield {"record": "unseen", **flat(training.unseen), "common": training.noise.common}
    for piece in training.error_pieces or ():
        yield {"record": "error", **flat(piece)}
    if s := model.shifts:
        yield {"record": "variations", "order": s.order, "relative": s.relative}
        for name, group, field in zip(s.names, s.groups, s.coefficients, strict=True):
            yield {"record": "nuisance", "name": name, "group": group, "coefficients": field}


def read_stored(file: IpolFile) -> Stored:
    """Read the records of a file, and make the runs of them."""
    own, stored = file.own, by_kind(read_records(file))
    head, histograms = stored["runs"][0], stored["histogram"]
    values, errors = thread_map(
        lambda key: np.hstack([h.pop(key) for h in histograms]),
        ("values", "errors"),
        threads_for(len(head["names"])),
    )
    runs = Runs(
        tuple(head["names"]),
        tuple(head["parameters"]),
        floats(head["points"]),
        Binning(tuple(map(ipol.axis_from, histograms))),
        values,
        errors,
        samples=tuple(head.get("samples", ())),
        reweighting=next((restored(Reweighting, r) for r in stored["reweighting"]), None),
        # A file from before whole numbers were told apart keeps its results.
        declared=kinds_of(head["parameters"], ipol.levels_from(own))
        if "levels" in own
        else dict.fromkeys(head["parameters"], ""),
        fingerprints=frozenset(head.get("fingerprints", ())),
    )
    return Stored(runs, stored_recipe(own), stored, own["format_version"])


def read_file(file: IpolFile) -> Model:
    """Make the model of what `read_stored` reads."""
    whole = read_stored(file)
    stored, recipe = whole.records, whole.recipe
    training = replace(
        recipe.family.load(stored, Design.of(whole.runs), whole.version),
        trusted=np.concatenate([h["trusted"] for h in stored["histogram"]]),
        error_pieces=tuple(restored(Piece, r) for r in stored["error"]),
    )
    for r in stored["left_out"]:
        training = training.retested(Prediction(floats(r["mean"]), floats(r["variance"])))
    for r in stored["unseen"]:
        noise = replace(training.noise, common=floats(r["common"]))
        training = replace(training, noise=noise, unseen=_unseen(restored(Unseen, r), training))
    model, each = recipe.family.model(training, recipe), stored["nuisance"]
    for r in stored["variations"]:
        names, groups, rows = (tuple(n[k] for n in each) for k in ("name", "group", "coefficients"))
        shifts = Shifts(names, groups, r["order"], floats(r["relative"]), np.array(rows))
        model = replace(model, shifts=shifts)
    return model


def _unseen(found: Unseen, design: Design) -> Unseen:
    """Give back the shapes that an empty array loses in JSON."""
    bins, bumps = len(design.runs.binning), len(found.radii)
    return replace(
        found,
        terms=found.terms.reshape(-1, HIGHEST_POWER),
        coefficients=found.coefficients.reshape(len(found.terms), len(found.variance) - bumps),
        centres=found.centres.reshape(bumps, len(design.space)),
        variance=found.variance.reshape(-1, bins),
        patterns=found.patterns.reshape(-1, bins),
    )
