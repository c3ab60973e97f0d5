"""``region.json``: all that is needed, beside the ipol files, to test any point again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.correlations import Correlation, Source
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.core.target import Target
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.ipol import floats
from prof_hm.formats.records import opened_record
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.implausibility import Rule
from prof_hm.matching.match import Match, Outcome
from prof_hm.matching.wave import Region, Wave
from prof_hm.surrogates.joining import combine_models, over_space
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.storage import load_model

_TARGET_ARRAYS = ("value", "error", "independent", "skew", "weight")


def region_record(result: Match, directory: Path) -> dict[str, Any]:
    """Describe each wave. Paths are relative to ``directory``, so the two can move together."""
    return {"waves": [_wave_record(outcome, directory) for outcome in result.outcomes]}


def _wave_record(outcome: Outcome, directory: Path) -> dict[str, Any]:
    wave, target = outcome.wave, outcome.wave.likelihood.target
    return {
        "files": [
            {
                "path": os.path.relpath(Path(name).resolve(), directory.resolve()),
                "was": Path(name).resolve().as_posix(),
                "sha256": sha,
            }
            for name, sha in outcome.model.origin.get("files", {}).items()
        ],
        "variations": sorted(set(outcome.model.shifts.groups)) if outcome.model.shifts else [],
        "target": {
            k: getattr(target, k) for k in (*_TARGET_ARRAYS, "bins", "norm", "sources", "pseudo")
        },
        "discrepancy": wave.likelihood.discrepancy,
        **{
            k: getattr(wave, k)
            for k in ("rule", "outputs", "anchors", "low", "high", "cutoff", "order", "gaps")
        },
    }


def load_region(directory: PathLike) -> tuple[Region, list[Model]]:
    """Return a stored match's region, and each wave's model."""
    root = Path(directory)
    models: list[Model] = []
    waves = []
    with opened_record(root / "region.json", "region") as stored:
        for number, record in enumerate(stored["waves"], 1):
            if not record["files"]:
                raise InputError(f"{root}: wave {number} was matched from an unsaved model")
            model = combine_models([load_model(_find(root, file)) for file in record["files"]])
            unused = set(model.shifts.groups if model.shifts else ()) - set(record["variations"])
            models.append(
                over_space(model.without_variations(unused), (models or [model])[0].space)
            )
            waves.append(_wave(number, record, models[-1]))
        region = Region(models[0].space, tuple(waves))
        region.worst(waves[0].anchors[:1])  # uses every entry, so that a fault shows here
    return region, models


def _find(root: Path, file: Mapping[str, str]) -> Path:
    for path in (root / file["path"], Path(file["was"])):
        if os.path.isfile(path) and digest(path) == file["sha256"]:
            return path
    raise InputError(
        f"{root}: its ipol file {root / file['path']} is missing or has changed; "
        "put it back, or run prof-hm-match again"
    )


def _wave(number: int, record: Mapping[str, Any], model: Model) -> Wave:
    bins = np.array(record["target"]["bins"])
    stored = {"skew": 0.0 * bins} | record["target"]  # formats 1 and 2 averaged the sides
    target = Target(
        bins=bins,
        binning=model.binning.take(bins),
        norm=np.array(stored["norm"]),
        sources=tuple(
            Source(s["name"], Correlation(**s["rule"]), np.array(s["bins"]), floats(s["shift"]))
            for s in stored["sources"]
        ),
        pseudo=stored["pseudo"],
        notes=(),
        lineup=None,
        **{name: floats(stored[name]) for name in _TARGET_ARRAYS},
    )
    low, high = floats(record["low"]), floats(record["high"])
    return Wave(
        number,
        Likelihood.of(model, target, floats(record["discrepancy"])),
        Rule(**record["rule"]),
        np.array(record["outputs"]),
        floats(record["anchors"]),
        np.where(np.isnan(low), -np.inf, low),
        np.where(np.isnan(high), np.inf, high),
        record["cutoff"],
        tuple(record["order"]),
        gaps=tuple(map(tuple, record.get("gaps", ()))),
    )


def with_reused(runs: Runs, region: Region, models: list[Model]) -> Runs:
    """Add the earlier waves' runs that lie in the region, named ``waveK/NAME``."""
    names, points, values, errors = list(runs.names), [runs.points], [runs.values], [runs.errors]
    samples = list(runs.samples or runs.names)
    known = {row.tobytes() for row in runs.points_in(region.space)}
    for number, model in enumerate(models, 1):
        old = model.require_training("reusing runs").runs.on(runs.binning)
        own = old.points_in(region.space)
        for i in np.flatnonzero(region.contains(own)).tolist():
            if own[i].tobytes() not in known:
                known.add(own[i].tobytes())
                if missing := set(runs.parameters) - set(old.parameters):
                    raise InputError(f"the runs of wave {number} do not set {missing.pop()}")
                names.append(f"wave{number}/{old.names[i]}")
                samples.append(f"wave{number}/{(old.samples or old.names)[i]}")
                points.append(np.array([[old.point(i)[name] for name in runs.parameters]]))
                values.append(old.values[i : i + 1])
                errors.append(old.errors[i : i + 1])
    stacked: dict[str, Any] = {
        "points": np.vstack(points),
        "values": np.vstack(values),
        "errors": np.vstack(errors),
    }
    shared = len(set(samples)) < len(samples)
    return replace(runs, names=tuple(names), samples=tuple(samples) * shared, **stacked)
