"""Save a model as an ipol file and load one, ours or Professor's. docs/formats.md has the
layout."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core import limits
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.whole import kinds_of, whole_notes
from prof_hm.formats import ipol
from prof_hm.formats.files import PathLike, digest, intact
from prof_hm.formats.ipol import ClassicPolynomial, floats
from prof_hm.formats.outputs import write_file
from prof_hm.formats.records import Provenance, notes_of
from prof_hm.surrogates.blind_spots import HIGHEST_POWER, blind_spots
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.transform import Transform
from prof_hm.surrogates.model import Fitted, Model, Recipe, build, build_classic
from prof_hm.surrogates.pieces import OrderSearch, Piece
from prof_hm.surrogates.shifts import Shifts
from prof_hm.surrogates.unseen import Unseen
from prof_hm.surrogates.weighted.fit import WeightedFit

_BLOCK_ARRAYS = ("unit", "precision", "rotation", "signal", "noise", "nugget", "inflation")


def save_model(model: Model, path: PathLike, provenance: Provenance | None = None) -> None:
    """Write an ipol file. A classic model gives one that Professor reads."""
    write_file(
        path, "ipol", format_model(model, provenance), provenance.inputs if provenance else ()
    )


def format_model(model: Model, provenance: Provenance | None = None) -> Iterator[str]:
    """Return the text of an ipol file, piece by piece."""
    runs, fitted = model.runs, model.fitted
    if runs is None or fitted is None:
        raise InputError("only a whole model that prof_hm trained can be saved")
    provenance = provenance or Provenance(model.recipe.seed, runs.inputs)
    origin = {**runs.origin, **model.origin}
    own = {key: x for key, x in origin.items() if key in ("summary", "data_dir", "pname")}
    own |= provenance.record("ipol", model.notes) | {"recipe": model.recipe}
    own["levels"] = model.space.levels
    if model.classic:
        own |= {
            "constants": model.space.constants,
            "axes": [ipol.axis_record(axis) for axis in model.binning.axes],
            "fitted_bins": int(model.usable.sum()),
        }
        sides = (_polynomials(p, model.space) for p in (fitted.pieces, fitted.error_pieces))
        body = ipol.format_classic(model.binning, *sides)
    else:
        body = ipol.format_records(_records(model, runs, fitted))
    header = ipol.format_header(model.space, runs, own, classic=model.classic)
    return chain([header], body)


def load_model(path: PathLike) -> Model:
    """Read an ipol file of any kind."""
    lines = ipol.lines_of(path)
    with intact(path, "ipol file", "copy it again or run prof-hm-ipol again"), threadpool_limits(1):
        header, own = ipol.read_header(lines, path)
        if header["DataFormat"] == ipol.CLASSIC_FORMAT:
            model = _load_classic(header, own, lines, path)
        else:
            model = _load_records(own, ipol.read_records(lines))
        notes = notes_of(own) if own else model.notes
        if own.get("format_version", 3) < 3 and model.runs:
            notes += _too_sure(model)
        if model.runs and "levels" not in own:
            notes += tuple(whole_notes(model.runs))
    origin = {
        "summary": header.get("Summary", ""),
        "data_dir": header.get("DataDir", ""),
        "pname": own.get("pname", "params.dat"),
        "run_names": tuple(header.get("Runs", "").split()),
        "header": {key: value for key, value in header.items() if key != ipol.OWN_KEY},
        "files": {str(path): digest(path)},
    }
    return replace(model, notes=notes, origin=origin)


def _too_sure(model: Model) -> tuple[Note, ...]:
    """Warn if a file of format 1 or 2, which predicts as it did, lacks variance that it needs."""
    from prof_hm.surrogates.unseen_fit import with_unseen

    assert model.runs
    spots = blind_spots(model.space.to_unit(model.runs.points_in(model.space)), model.space)
    lacking = [note.name for note in with_unseen(model, spots).notes if note.kind == "design"]
    reason = (
        "the runs leave something unexplored or share their noise, which this older ipol file's "
        "errors do not cover; run prof-hm-ipol again"
    )
    return (caution("design", listing(lacking), reason),) if lacking else ()


def _recipe(own: Mapping[str, Any]) -> Recipe:
    return Recipe(**{**own["recipe"], "search": OrderSearch(**own["recipe"]["search"])})


def _levels(own: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(map(int, values)) for name, values in own.get("levels", {}).items()}


def _records(model: Model, runs: Runs, fitted: Fitted) -> Iterator[dict[str, Any]]:
    yield {
        "record": "runs",
        "names": runs.names,
        "parameters": runs.parameters,
        "points": runs.points,
        "samples": runs.samples,
    }
    for axis, at in runs.binning:
        contents = {"values": runs.values[:, at], "errors": runs.errors[:, at]}
        yield {
            "record": "histogram",
            **ipol.axis_record(axis),
            "trusted": model.trusted[at],
            **contents,
        }
    if fitted.constant is not None:
        yield {"record": "constant", "value": fitted.constant}
    for b in fitted.beliefs:
        yield {
            "record": "block",
            "bins": b.bins,
            **vars(b.kernel),
            **vars(b.transform),
            **{
                name: getattr(b, name)
                for name in (*_BLOCK_ARRAYS, "stand_ins", "optimism", "rank", "widening")
            },
        }
    if fitted.weighted:
        yield {"record": "polynomial", **vars(fitted.weighted)}
    if unseen := fitted.unseen:
        arrays = {field.name: getattr(unseen, field.name) for field in fields(unseen)}
        yield {"record": "unseen", **arrays, "common": fitted.common}
    for piece in fitted.error_pieces:
        yield {"record": "error", **vars(piece)}
    if shifts := model.shifts:
        yield {"record": "variations", "order": shifts.order, "relative": shifts.relative}
        for name, group, field in zip(
            shifts.names, shifts.groups, shifts.coefficients, strict=True
        ):
            yield {"record": "nuisance", "name": name, "group": group, "coefficients": field}


def _load_records(own: Mapping[str, Any], records: Iterator[dict[str, Any]]) -> Model:
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        # Arrays take a quarter of the memory of lists, so the large ones are converted at once.
        record |= {
            k: floats(record[k]) for k in ("values", "errors", "coefficients") if k in record
        }
        by_kind.setdefault(record["record"], []).append(record)
    head, histograms = by_kind["runs"][0], by_kind["histogram"]
    if own["format_version"] == 1:  # the rank followed from the number of runs
        for block in by_kind.get("block", ()):
            block["rank"] = len(head["names"]) if len(head["names"]) <= 1200 else 600
    runs = Runs(
        tuple(head["names"]),
        tuple(head["parameters"]),
        floats(head["points"]),
        Binning(tuple(map(ipol.axis_from, histograms))),
        np.hstack([h.pop("values") for h in histograms]),
        np.hstack([h.pop("errors") for h in histograms]),
        samples=tuple(head.get("samples", ())),
        # A file from before whole numbers were told apart keeps its results.
        declared=kinds_of(head["parameters"], _levels(own))
        if "levels" in own
        else dict.fromkeys(head["parameters"], ""),
    )
    constant, weighted = (by_kind.get(kind, [{}])[0] for kind in ("constant", "polynomial"))
    if not (constant or weighted):
        raise ValueError("it holds no surrogate")
    fitted = Fitted(
        tuple(map(_beliefs, by_kind.get("block", ()))),
        floats(constant["value"]) if constant else None,
        WeightedFit(
            weighted["order"],
            weighted["exponential"],
            weighted["coefficients"],
            floats(weighted["ridge"]),
        )
        if weighted
        else None,
        error_pieces=tuple(
            Piece(
                np.array(r["bins"]),
                r["order"],
                floats(r["low"]),
                floats(r["high"]),
                r["coefficients"],
            )
            for r in by_kind.get("error", ())
        ),
    )
    for record in by_kind.get("unseen", ()):
        fitted = replace(fitted, unseen=_unseen(record, runs), common=floats(record["common"]))
    model = build(runs, _recipe(own), fitted, np.concatenate([h["trusted"] for h in histograms]))
    if "variations" not in by_kind:
        return model
    common, each = by_kind["variations"][0], by_kind["nuisance"]
    names, groups = (tuple(r[key] for r in each) for key in ("name", "group"))
    shifts = np.array([r["coefficients"] for r in each])
    return replace(
        model, shifts=Shifts(names, groups, common["order"], floats(common["relative"]), shifts)
    )


def _beliefs(r: Mapping[str, Any]) -> Beliefs:
    return Beliefs(
        bins=np.array(r["bins"]),
        kernel=Kernel(floats(r["relevance"]), floats(r["warp"]), floats(r["amplitude"])),
        transform=Transform(floats(r["power"]), floats(r["shift"]), floats(r["lift"])),
        stand_ins=floats(r["stand_ins"]).reshape(-1, 3),
        optimism=r["optimism"],
        rank=r["rank"],
        widening=r.get("widening", 1.0),
        **{name: floats(r[name]) for name in _BLOCK_ARRAYS},
    )


def _unseen(r: Mapping[str, Any], runs: Runs) -> Unseen:
    bins, bumps = len(runs.binning), len(r["radii"])
    return Unseen(
        np.array(r["terms"], dtype=np.intp).reshape(-1, HIGHEST_POWER),
        r["coefficients"].reshape(len(r["terms"]), len(r["variance"]) - bumps),
        floats(r["centres"]).reshape(bumps, len(runs.space())),
        floats(r["radii"]),
        floats(r["variance"]).reshape(-1, bins),
        np.array(r["owner"], dtype=np.intp),
        floats(r["patterns"]).reshape(-1, bins),
    )


def _polynomials(pieces: Sequence[Piece], space: Space) -> list[ClassicPolynomial]:
    return [
        ClassicPolynomial(
            b, piece.order, row, space.from_unit(piece.low), space.from_unit(piece.high)
        )
        for piece in pieces
        for b, row in zip(piece.bins.tolist(), piece.coefficients, strict=True)
    ]


def _pieces(polynomials: Sequence[ClassicPolynomial], space: Space) -> tuple[Piece, ...]:
    groups: dict[tuple[int, bytes, bytes], list[ClassicPolynomial]] = {}
    for p in polynomials:
        groups.setdefault((p.order, p.low.tobytes(), p.high.tobytes()), []).append(p)
    if any((group[0].high <= group[0].low).any() for group in groups.values()):
        raise ValueError("a parameter has no range")
    return tuple(
        Piece(
            np.array([p.bin for p in group]),
            group[0].order,
            space.to_unit(group[0].low),
            space.to_unit(group[0].high),
            np.array([p.coefficients for p in group]),
        )
        for group in groups.values()
    )


def _load_classic(
    header: Mapping[str, str], own: Mapping[str, Any], lines: Iterator[str], path: PathLike
) -> Model:
    names = tuple(header["ParamNames"].split())
    limits.require_within(path, "parameters", len(names), limits.PARAMETERS, "is it an ipol file?")
    known = [ipol.axis_from(record) for record in own.get("axes", ())]
    binning, values, errors = ipol.read_classic(lines, len(names), known)
    if len(values) != own.get("fitted_bins", len(values)):
        raise ValueError(f"it has {len(values)} of its {own['fitted_bins']} bins")
    low, high = (floats(header[key].split()) for key in ("MinParamVals", "MaxParamVals"))
    if not own:
        # Professor's header has six decimals, which is nothing for a small parameter.
        coarse = high - low < 1e-2
        low = np.where(coarse, np.min([p.low for p in values], axis=0), low)
        high = np.where(coarse, np.max([p.high for p in values], axis=0), high)
    if len(low) != len(names) or not (low < high).all():
        raise ValueError("a parameter has no range")
    space = Space(names, low, high, own.get("constants", {}), _levels(own))
    fitted = Fitted(pieces=_pieces(values, space), error_pieces=_pieces(errors, space))
    if own:
        return build_classic(space, binning, _recipe(own), fitted)
    orders, eorder = {p.order for p in values}, max((p.order for p in errors), default=None)
    ierr = "none" if eorder is None else "symm" if eorder else "median"
    recipe = Recipe("classic", orders.pop() if len(orders) == 1 else None, ierr, eorder)
    gaps = [a.path for a in binning.axes if len(a) != a.index[-1] + 1]
    notes = [caution("histogram", listing(gaps), "some bins are missing from the ipol file")]
    return replace(
        build_classic(space, binning, recipe, fitted), notes=tuple(notes if gaps else ())
    )
