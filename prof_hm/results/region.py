"""``region.json``: all that is needed, beside the ipol files, to test any point again."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.correlations import Correlation, Source
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.target import Target
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.ipol import floats
from prof_hm.formats.records import opened_record
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.cut import Cut
from prof_hm.matching.domain import Domain
from prof_hm.matching.region import Region
from prof_hm.matching.settings import Rule
from prof_hm.results.in_memory import digest_of, model_text, unchanged, variations_of
from prof_hm.surrogates.joining import combine_models, over_space
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.storage import load_model

if TYPE_CHECKING:  # loading a region needs none of the samplers, nor SciPy
    from prof_hm.matching.match import Match

_TARGET_ARRAYS = ("value", "error", "independent", "skew", "weight")
_TARGET = (*_TARGET_ARRAYS, "bins", "norm", "sources", "pseudo")
_CUT = ("rule", "outputs", "anchors", "cutoff")
_ENOUGH_RUNS = 1000
"""Beyond these, distant runs add little to an emulator, whose cost grows as their square."""


def region_files(
    result: Match, root: Path
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str], list[Note]]:
    """Return the record of a region, the ipol files to write beside it, its inputs, and notes.

    Paths are relative to ``root``, so that a match and its ipol files can move together.
    """
    records, texts, inputs, notes = [], {}, dict[str, str](), list[Note]()
    for wave, cut in zip(result.waves, result.region.cuts, strict=True):
        if unchanged(read := wave.model.origin.get("files", {})):
            inputs |= read
        else:
            try:
                texts[name := f"wave{wave.number}-ipol.dat"] = model_text(wave.model)
                read = {root / name: digest_of(texts[name])}
            except InputError as error:
                reason = f"is not stored ({error}), so the region cannot be loaded; pickle it"
                read, notes = {}, [*notes, caution("model", f"of wave {wave.number}", reason)]
        paths = {Path(name).resolve(): sha for name, sha in read.items()}
        files = [
            {"path": os.path.relpath(path, root.resolve()), "was": path.as_posix(), "sha256": sha}
            for path, sha in paths.items()
        ]
        inputs |= wave.target.lineup.reference.inputs if wave.target.lineup else {}
        record = {"files": files, "variations": sorted(variations_of(wave.model))}
        record |= {key: getattr(cut, key) for key in _CUT} | vars(cut.domain)
        target = {key: getattr(wave.target, key) for key in _TARGET}
        records.append({**record, "target": target, "discrepancy": wave.discrepancy})
    return {"waves": records}, texts, inputs, notes


def load_region(directory: PathLike) -> tuple[Region, list[Model]]:
    """Set a stored match's region up again, so that it can judge any point.

    Parameters
    ----------
    directory
        That of a match or a campaign. Its ipol files must be as they were.

    Returns
    -------
    region : Region
    models : list of Model
        Each wave's, over the first wave's box.

    Examples
    --------
    >>> region, models = prof_hm.load_region("match")
    >>> region.judge(prof_hm.read_tune("tunes").parameters)["ruled_out"]
    False
    """
    root, cuts = Path(directory), list[Cut]()
    with opened_record(root / "region.json", "region") as stored:
        for number, record in enumerate(stored["waves"], 1):
            if not record["files"]:
                raise InputError(f"{root}: wave {number}'s model was not stored; match again")
            model = combine_models([load_model(_find(root, file)) for file in record["files"]])
            if unknown := set(record["variations"]) - variations_of(model):
                raise ValueError(f"its ipol file has no variation {unknown.pop()!r}")
            model = model.without_variations(variations_of(model) - set(record["variations"]))
            space = cuts[0].likelihood.space if cuts else model.space
            cuts.append(_cut(number, record, over_space(model, space)))
        region = Region(cuts[0].likelihood.space, tuple(cuts))
        region.unit_worst(cuts[0].anchors[:1])  # uses every entry, so that a fault shows here
    return region, [cut.likelihood.whole for cut in cuts]


def _find(root: Path, file: Mapping[str, str]) -> Path:
    for path in (root / file["path"], Path(file["was"])):
        if os.path.isfile(path) and digest(path) == file["sha256"]:
            return path
    raise InputError(
        f"{root}: its ipol file {root / file['path']} is missing or has changed; "
        "put it back, or run prof-hm-match again"
    )


def _cut(number: int, record: Mapping[str, Any], model: Model) -> Cut:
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
    low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    domain = Domain(low, high, tuple(map(tuple, record.get("gaps", ()))))
    likelihood = Likelihood.of(model, target, floats(record["discrepancy"]))
    # Up to format 3, the outputs that were not named depended on the measure.
    unnamed = "principal" if record["rule"]["measure"] == "max" else "all"
    rule = Rule(**record["rule"] | {"outputs": record["rule"]["outputs"] or unnamed})
    test = rule, np.array(record["outputs"]), floats(record["anchors"]), domain
    return Cut(number, likelihood, *test, record["cutoff"])


def with_reused(runs: Runs, region: Region, models: list[Model], *, outside: bool = True) -> Runs:
    """Add the earlier waves' runs, as ``ipol --reuse`` does.

    Parameters
    ----------
    runs
        The new wave's runs.
    region, models
        What `load_region` returns for the last match.
    outside
        Also take runs that the region rules out, the least implausible first, up to 1,000 runs in
        all. They sharpen the emulator. Turn this off for a polynomial, which they would bend.

    Returns
    -------
    Runs
        The new runs, and then the earlier ones, named ``waveK/NAME``.

    Examples
    --------
    >>> runs = prof_hm.with_reused("more", *prof_hm.load_region("match"))
    >>> runs.names[:20] == prof_hm.load_runs("more").names
    True
    """
    space, inside = region.space, _with_earlier(runs, models, region.space, region.contains)
    if not outside or len(inside) >= _ENOUGH_RUNS:
        return inside
    every = _with_earlier(runs, models, space)
    if len(every) <= _ENOUGH_RUNS:
        return every
    scores = region.unit_worst(space.to_unit(every.points_in(space)))
    scores[: len(runs)] = -np.inf
    return every.take(np.sort(np.argsort(scores, kind="stable")[:_ENOUGH_RUNS]))


def _with_earlier(
    runs: Runs, models: list[Model], space: Space, wanted: Callable[[Floats], Bools] | None = None
) -> Runs:
    """Add the earlier waves' runs, or those at the ``wanted`` points of a space.

    A wave's model holds the runs that it reused, so any that are there already are passed over.
    """
    for number, model in enumerate(models, 1):
        old = model.require_training("reusing runs").runs
        new = ~old.among(runs, space)
        if (new := new & wanted(old.points_in(space)) if wanted else new).any():
            if missing := set(runs.parameters) - set(old.parameters):
                raise InputError(f"the runs of wave {number} do not set {missing.pop()}")
            runs = runs.followed_by(old.take(new), f"wave{number}")
    return runs
