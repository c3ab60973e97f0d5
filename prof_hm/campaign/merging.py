"""Merge the jobs of a split run, file by file, so that no histogram is lost."""

import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from prof_hm.campaign import job
from prof_hm.campaign.config import Config
from prof_hm.core import limits
from prof_hm.core.arrays import ratio
from prof_hm.core.binning import split_variation
from prof_hm.core.errors import InputError, Note, ProfHMError, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import read_text, write_files
from prof_hm.formats.histograms import are_copies, histogram_files, read_histograms, scan_histograms
from prof_hm.formats.records import Provenance, format_json, notes_of, read_record
from prof_hm.formats.yoda_text import format_yoda

MERGED, RECORD = "merged.yoda.gz", "merge.json"
SUPERSEDED = f"{MERGED}.superseded"
_WORK, _EVENTS = ".merge", "/_EVTCOUNT"
_RIVET_MERGE = re.compile(r"\brivet-merge(?=\s)")
_SAME = 1e-4  # YODA prints seven digits, and finalize() can lose some
_AVERAGED = "job.merge loses histograms of it, so the mean of the jobs' finished ones is used"
_LOST = "job.merge loses it, and the jobs' results cannot be averaged"

Held = Mapping[Path, set[str]]  # with the paths of the histograms in each


class UnlikeJobsError(ProfHMError):
    """The jobs of one run left files that do not correspond."""


def merge_run(config: Config, run: Path) -> tuple[Note, ...]:
    """Put a run's merged histograms in its folder, unless they are there; return the warnings."""
    if merge_fault(run):
        (run / MERGED).rename(run / SUPERSEDED)
    if not (run / MERGED).exists():
        groups, work = _groups(config, run), run / _WORK
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        notes: list[Note] = []
        made: list[Path] = []
        for k, files in enumerate(groups, 1):
            made.append(output := work / (f"merged{k}.yoda.gz" if k > 1 else MERGED))
            if rest := _merge_files(config, files, output, notes):
                made.append(output.with_name(output.name.replace(".", "-rest.", 1)))
                write_files({made[-1]: format_yoda(rest)})
        write_files({run / RECORD: format_json(Provenance().record("merge", notes))})
        for file in reversed(made):  # MERGED comes last, since it marks the run as done
            file.rename(run / file.name)
        shutil.rmtree(work)
    return notes_of(read_record(run / RECORD, "merge")) if (run / RECORD).exists() else ()


def merge_fault(run: Path) -> str:
    """Return what is wrong with a merge that has no record, as in releases 0.1.0 and 0.2.0."""
    output = run / "job0" / job.OUTPUT
    if (run / RECORD).exists() or not (run / MERGED).exists() or not output.is_dir():
        return ""
    files = histogram_files(output)
    if len(files) > 1:
        names = listing([file.name for file in files])
        return f"{names} were merged as equivalent runs, which can scale histograms wrongly"
    lost = {path for file in files for path in _paths(file)} - _paths(run / MERGED)
    return f"the merge lost {listing(_analyses(lost))}" if lost else ""


def _paths(file: Path) -> set[str]:
    return set(filter(is_observable, read_histograms(file, lambda _: False).skipped))


def _read(file: Path, paths: Collection[str]) -> dict[str, Histogram]:
    return scan_histograms(file, paths.__contains__).histograms


def _analyses(paths: Collection[str]) -> list[str]:
    return sorted({path.rpartition("/")[0] or path for path in paths})


def _used(config: Config, paths: Iterable[str]) -> set[str]:
    wants = config.weights.wants if config.weights else bool
    return {path for path in paths if wants(path) or wants(split_variation(path)[0])}


def _groups(config: Config, run: Path) -> list[Held]:
    """Group the jobs' files by the analyses in them, since their names may hold the seed."""
    outputs = (run / f"job{k}" / job.OUTPUT for k in range(config["job.split"]))
    jobs = [{f: held for f in histogram_files(one) if (held := _paths(f))} for one in outputs]
    if not all(jobs):
        raise UnlikeJobsError("a job left no finished histograms")
    if config["job.pool"]:
        return [{file: held for files in jobs for file, held in files.items()}]
    for a, b in combinations(jobs[0], 2):
        if shared := _used(config, jobs[0][a] & jobs[0][b]):
            raise InputError(
                f"{a.parent}: {a.name} and {b.name} both hold {min(shared)}. If they are "
                "equivalent runs, with other seeds only, set job.pool = true; if not, have "
                "job.command join them or leave only one"
            )
    found = [sorted((_analyses(held), file, held) for file, held in one.items()) for one in jobs]
    for k, files in enumerate(found):
        if [one[0] for one in files] != [one[0] for one in found[0]]:
            raise UnlikeJobsError(
                f"job0 and job{k} left different files or analyses, which cannot be merged"
            )
    return [{file: held for _, file, held in group} for group in zip(*found, strict=True)]


def _run_merge(config: Config, command: str, files: Iterable[Path], output: Path) -> str:
    """Run a merge command; return why it failed, or nothing."""
    output.unlink(missing_ok=True)
    filled = config.merge_command(output.name, list(map(str, files)), command)
    reason = job.run_command(filled, config.setup, output.parent, config["job.timeout"])
    return reason or ("" if output.is_file() else "it did not write {output}")


def _merge_files(config: Config, files: Held, output: Path, notes: list[Note]) -> list[Histogram]:
    """Merge one file of each job. Return the histograms that the command loses, made otherwise."""
    try:
        if reason := _run_merge(config, config["job.merge"], files, output):
            raise InputError(reason)
        kept = _paths(output)
    except InputError as error:
        raise ProfHMError(
            f"{output.parents[1]}: merging failed ({error}); its log ends:\n"
            f"{job.log_tail(output.parent)}\n"
            "Mend job.merge or batch.setup, and run the same command again"
        ) from error
    lost = set().union(*files.values()) - kept
    if emptied := _emptied(files, output, _used(config, kept)):
        _remove(output, emptied)
    if not (lost := lost | emptied):
        return []
    pooled = _pooled(config, files, output.parent, lost)
    means = _means(files, lost - pooled.keys())
    rough = _used(config, (path for path, one in means.items() if _filled(one)))
    notes += [caution("analysis", name, _AVERAGED) for name in _analyses(rough)]
    gone = _used(config, lost - pooled.keys() - means.keys())
    notes += [Note("histogram", path, _LOST) for path in sorted(gone)]
    return [*pooled.values(), *means.values()]


def _filled(histogram: Histogram) -> bool:
    return bool((np.isfinite(histogram.value) & (histogram.value != 0)).any())


def _emptied(files: Held, output: Path, paths: set[str]) -> set[str]:
    """Find the histograms that have contents before the merge, and none after it."""
    empty = {path for path, one in _read(output, paths).items() if not _filled(one)}
    before = (_read(file, empty) for file in files if empty)
    return {path for part in before for path, one in part.items() if _filled(one)}


def _remove(file: Path, paths: Collection[str]) -> None:
    text = read_text(file, limits.UNPACKED_CHARACTERS)
    pieces = re.split(r"^(?=(?:# )?BEGIN YODA_\S+ (.*))", text, flags=re.MULTILINE)
    named = zip(pieces[1::2], pieces[2::2], strict=True)
    write_files({file: [piece for path, piece in named if path.strip() not in paths]})


def _pooled(config: Config, files: Held, work: Path, paths: set[str]) -> dict[str, Histogram]:
    """Have Rivet merge what it drops as not marked re-entrant, as far as that is shown to be safe.

    A histogram is safe if finalising one job's raw fills again gives that job's result, for then
    it depends on nothing that the file lacks.
    """
    command, found = _RIVET_MERGE.subn("rivet-merge --assume-reentrant", config["job.merge"])
    if not found or _run_merge(config, command, files, output := work / f"trial-{MERGED}"):
        return {}
    untried = _read(output, paths)
    safe: dict[str, Histogram] = {}
    for file in files:  # a histogram that a job left empty shows nothing
        if own := {p: one for p, one in _read(file, untried).items() if _filled(one)}:
            again = {} if _run_merge(config, command, [file], output) else _read(output, own)
            safe |= {p: untried[p] for p, one in again.items() if are_copies(one, own[p], _SAME)}
            untried = {p: one for p, one in untried.items() if p not in own}
    return safe


def _means(files: Held, paths: set[str]) -> dict[str, Histogram]:
    """Average the histograms that every job has, with the same bins."""
    counts = {p: f"{_EVENTS}[{v}]" if (v := split_variation(p)[1]) else _EVENTS for p in paths}
    parts = [_read(file, paths | set(counts.values())) for file in files if paths]
    means = {}
    for path, count in counts.items():
        found = [part[path] for part in parts if path in part]
        if len(found) == len(parts) and len({h.axis.key for h in found}) == 1:
            sums = [part[count].value[0] if count in part else 0.0 for part in parts]
            # Every job was asked for the same number of events.
            means[path] = averaged(found, sums if all(x > 0 for x in sums) else [1.0] * len(sums))
    return means


def averaged(parts: Sequence[Histogram], weights: Sequence[float]) -> Histogram:
    """Return the weighted mean of independent estimates of one histogram.

    With each part's sum of event weights, this is exact for a histogram that is divided by that
    sum. The weights do not come from the errors, which would favour downward fluctuations. A part
    has no say in a bin where it has no value, as in an empty bin of a profile.
    """
    value, down, up = np.array([(h.value, h.down, h.up) for h in parts]).transpose(1, 0, 2)
    known = np.isfinite(value)
    share = known * np.array(weights)[:, None]
    total = share.sum(axis=0)
    value, down, up = (np.where(known, x, 0.0) * share for x in (value, down, up))
    sums = value.sum(axis=0), np.hypot.reduce(down), np.hypot.reduce(up)
    mean, below, above = (ratio(x, total, np.nan) for x in sums)
    return Histogram(parts[0].axis, mean, below, above)
