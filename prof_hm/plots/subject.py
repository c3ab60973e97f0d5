"""What a report is about, gathered from a tune, match or campaign directory."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.campaign.directory import STATE, TUNES, wave_directories
from prof_hm.campaign.status import campaign_status
from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.errors import InputError, Note, announce, listing
from prof_hm.core.histogram import Histogram
from prof_hm.formats.files import PathLike, intact, read_text
from prof_hm.formats.histograms import histogram_files, read_histograms
from prof_hm.formats.moved_inputs import located_data
from prof_hm.formats.old_tunes import made_before
from prof_hm.formats.records import read_record
from prof_hm.formats.results import read_tune
from prof_hm.formats.run_directories import read_run
from prof_hm.likelihood.measures import PLAIN, Measure, measures
from prof_hm.likelihood.objective import Objective
from prof_hm.matching.region import Region
from prof_hm.matching.wording import ignorance
from prof_hm.plots.companions import Companion, companions_of
from prof_hm.results.region import load_region
from prof_hm.results.tune import load_tune, tune_record
from prof_hm.surrogates.model import Model
from prof_hm.tuning.tune import Tune, solution_of


@dataclass(frozen=True, eq=False)
class StoredMatch:
    """A match as read back. ``points`` are in unit coordinates; ``envelopes`` go wave by wave.

    ``hashes`` are those of every wave's ipol files. Where uniform points do not tell all,
    ``extent`` has those and the points that searches found, their islands, and which of them fit,
    and ``fitting`` is the envelope of those that do.
    """

    directory: Path
    summary: Mapping[str, Any]
    region: Region
    model: Model
    points: Floats
    chi2: Floats
    envelopes: list[Mapping[str, Histogram]]
    hashes: set[str]
    extent: tuple[Floats, Ints, Bools]
    fitting: Mapping[str, Histogram] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    """A ``tune``, a ``match`` or both. ``records`` are the results of each mode's tune, and
    ``record`` is the best one's, with today's keys.

    ``marks`` are named points to show in the region, of which the ``rivals`` are the user's own.
    ``others`` are other models' predictions and real runs, by label.
    ``difference`` says what sets the tune and the match apart. ``campaign`` is the status of the
    one that made them. ``strangers`` tell of results near the tune that are not its ``companions``.
    """

    name: str
    objective: Objective
    start: Floats
    measures: Mapping[str, Measure]
    tune: Tune | None
    record: Mapping[str, Any] | None
    records: list[Mapping[str, Any]]
    match: StoredMatch | None
    marks: Mapping[str, Mapping[str, float]]
    rivals: tuple[str, ...]
    others: Mapping[str, Mapping[str, Histogram]]
    data: str
    difference: str
    tune_directory: Path
    campaign: Mapping[str, Any] | None
    companions: list[Companion]
    strangers: list[Note]

    @cached_property
    def by_histogram(self) -> dict[str, tuple[float, int]]:
        """Each fitted histogram's plain chi-square and number of bins."""
        none = dict.fromkeys(self.objective.target.binning.paths, (0.0, 0))
        return none | self.measures[PLAIN].by_histogram()


def _read_table(file: Path, shape: tuple[int, int], unheaded: range) -> Floats:
    with intact(file, "table", "run prof-hm-match again"):
        rows = list(csv.reader(read_text(file, 2**31).splitlines()))[1:]
        table = np.array(rows, dtype=float).reshape(shape[0], shape[1] + len(unheaded))
        return np.delete(table, unheaded, axis=1)


def _load_match(root: Path) -> StoredMatch:
    region, models = load_region(root)
    summary = read_record(root / "summary.json", "match")
    d, unsure = len(region.space), ignorance(summary)
    constants = range(d, d + len(region.space.constants) * made_before(6, summary))
    table = _read_table(root / "points.csv", (summary["points"], d + 2), constants)
    every = np.column_stack([table, np.ones(len(table))])
    if unsure or any(not mode["share"] for mode in summary["modes"]):
        every = _read_table(root / "extent.csv", (-1, d + 4), constants)
    files = [*(f"envelope_wave{k}.yoda" for k in range(1, len(models))), "envelope.yoda"]
    return StoredMatch(
        root,
        summary,
        region,
        models[-1],
        region.space.to_unit(table[:, :-2]),
        table[:, -1],
        [read_histograms(root / file).histograms for file in files if len(table)],
        {sha for model in models for sha in model.origin["files"].values()},
        (region.space.to_unit(every[:, :d]), every[:, d].astype(np.intp) - 1, every[:, d + 2] > 0),
        read_histograms(root / "envelope_fitting.yoda").histograms if unsure else None,
    )


def _prediction(root: Path, paths: Sequence[str]) -> Mapping[str, Histogram]:
    files = [x for x in (root / "envelope.yoda", root / "ipolhistos.yoda", root) if x.is_file()][:1]
    if not files and root.is_dir():
        files = histogram_files(root)
        # This refuses files that contradict each other.
        notes = read_run(str(root), {}, files, lambda _: True).notes
        announce(note for note in notes if note.kind == "file")
    found = {p: h for file in files for p, h in read_histograms(file).histograms.items()}
    if found.keys().isdisjoint(paths):
        what = "none of the report's histograms" if found else "no histograms"
        raise InputError(f"{root}: holds {what}; give a match, a tune, a run or a YODA file")
    return found


def _differences(tune: Tune, match: StoredMatch, campaign: bool) -> tuple[str, bool]:
    """Say what sets a match apart from a tune, if anything, and whether they can share a page."""
    ours, theirs = (
        dict(zip(t.binning.names(), np.column_stack([t.value, t.error]), strict=True))
        for t in (tune.target, match.region.likelihood.target)
    )
    both = [name for name in ours if name in theirs]
    if changed := [n for n in both if not np.allclose(ours[n], theirs[n], rtol=1e-6, atol=0)]:
        return f"different data, in {listing(changed)}", False
    if set(tune.space.names) != set(match.region.space.names):
        return "different parameters", False
    found = []
    # A campaign tunes with one emulator of all of its waves' runs.
    if not campaign and match.hashes.isdisjoint(tune.model.origin["files"].values()):
        found.append("a different ipol file")
    if ours.keys() != theirs.keys():
        found.append(f"different bins ({len(theirs)} and {len(ours)}, with {len(both)} in both)")
    return " and ".join(found), bool(both)


def _campaign_of(root: Path) -> Mapping[str, Any] | None:
    """Return the status of the campaign in a directory, or of the one whose tune lies there."""
    place = root.resolve()
    place = place.parent if re.fullmatch(rf"{TUNES}|mode\d+", place.name) else place
    return campaign_status(place) if (place / STATE).is_file() else None


def subject_of(
    directory: PathLike,
    *,
    classic: PathLike | Mapping[str, PathLike] | None = None,
    other: PathLike | Mapping[str, PathLike] | None = None,
    files: Sequence[str] = (),
    data: str | None = None,
    include: Sequence[PathLike] = (),
) -> Subject:
    """Read a directory of results, or one that holds ``tunes`` and ``match``."""
    root = Path(directory)
    modes = sorted(root.glob("mode[0-9]*"), key=lambda path: (len(path.name), path.name))
    tunes = [p for p in (modes or [root, root / "tunes"]) if (p / "results.txt").is_file()]
    tunes = tunes if modes else tunes[:1]
    # A campaign that is still under way has the match of each wave so far.
    so_far = [wave / "match" for wave in wave_directories(root)[::-1]]
    matches = [p for p in (root, root / "match", *so_far) if (p / "region.json").is_file()]
    if not tunes and not matches:
        status = "prof-hm status tells how far this one has come"
        remedy = status if (root / STATE).is_file() else "give the -o directory of one"
        raise InputError(f"{root}: holds no finished tune, match or campaign; {remedy}")
    if include and not tunes:
        raise InputError(f"{root}: holds no tune that {include[0]} could belong to; leave it out")
    match = _load_match(matches[0]) if matches else None
    stored = [read_tune(path) for path in tunes]
    label = "best fit, mode {}" if modes[1:] else "best fit"
    marks = {label.format(i): one.parameters for i, one in enumerate(stored, 1)}
    tune, record, records, where = None, None, [s.record for s in stored], root
    companions, strangers = list[Companion](), list[Note]()
    if stored:
        moved = {key: x for key, x in (("ipol_files", files), ("data", data)) if x}
        first = int(np.argmin([s.gof or 0.0 for s in stored]))
        problem, tune = load_tune(stored[first], **moved)
        fit, where = solution_of(tune), tunes[first]
        objective, start, source = fit.objective, fit.point, problem.data
        judged = objective
        # Earlier formats and other programs' tunes lack keys, but what is stored stands.
        today = tune_record(tune, problem.provenance)
        record = records[first] = today | dict(records[first]) | {"settings": today["settings"]}
        companions, strangers = companions_of(tune, record, where, list(map(Path, include)))
    else:
        assert match
        likelihood, s = match.region.likelihood, match.summary
        # In a match a weight only selects, and a bin whose emulator is not trusted does not count.
        trusted = likelihood.narrowed(np.flatnonzero(likelihood.model.trusted))[0]
        objective, judged = (
            Objective(x, weight=np.ones(len(x.target.bins))) for x in (likelihood, trusted)
        )
        best = s["best_fit"] or (
            s["modes"][0]["best_point"] if s["modes"] else s["conflict"]["best_fit"]
        )
        start = objective.space.to_unit(objective.space.vector(best))
        source = located_data(match.summary, matches[0] / "summary.json")
        marks["best point"] = best
    if not isinstance(classic, Mapping):
        classic = {"classic tune": classic} if classic else {}
    if not isinstance(other, Mapping):
        other = {Path(other).resolve().name: other} if other else {}
    marks |= {label: read_tune(path).parameters for label, path in classic.items()}
    apart, together = _differences(tune, match, bool(modes)) if tune and match else ("", True)
    if apart:
        apart = f"The match in {matches[0]} and the tune in {tunes[0]} were made with {apart}."
    if not together:
        match = None
        apart += " The match is left out; report it by itself, or make the older one again."
    paths = [*objective.whole.binning.paths, *(match.model.binning.paths if match else ())]
    return Subject(
        name=root.resolve().name,
        objective=objective,
        start=start,
        measures=measures(judged, start),
        tune=tune,
        record=record,
        records=list(filter(None, records)),
        match=match,
        marks=marks,
        rivals=tuple(classic),
        others={label: _prediction(Path(x), paths) for label, x in other.items()},
        data=source,
        difference=apart,
        tune_directory=where,
        campaign=_campaign_of(root),
        companions=companions,
        strangers=strangers,
    )
