"""Stored results that a fault of their release made wrong, and how to make them again."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from prof_hm.campaign import merging
from prof_hm.campaign.directory import (
    IPOL,
    JOBS_RECORD,
    STATE,
    TUNES,
    WAVE_RECORD,
    wave_directories,
)
from prof_hm.formats.files import write_files
from prof_hm.formats.old_tunes import (
    UNRUN_VALUES,
    faults_of_tune,
    made_before,
    may_have_unrun_values,
)
from prof_hm.formats.records import FORMAT_VERSION, format_json, read_record

_SELECTED = (
    "The region was made by prof_hm 0.3.0 or earlier, from a selection of the bins. It can join "
    "modes and admit points that other bins rule out, and its ranges can be too narrow."
)
_WRONG_VOLUMES = (
    "The volumes were made by prof_hm 0.1.0. With 20 histograms or more they are wrong, and can be "
    "too small by a hundred times and more. Verdicts on points are right."
)
_LOST_PARTS = (
    "The region was sampled by prof_hm 0.5.0 or earlier. In this many parameters its points may "
    "lack a part of it, and its volume may be up to 30% low. Its ranges are right."
)
_LEARNT_TOO_LITTLE = (
    "The discrepancy was learnt by prof_hm 0.6.0 or earlier, which took the emulator's error off "
    "each miss. In this many parameters that can rule out some of the best tunes."
)
_SHIFTED_COLUMNS = (
    "The columns of points.csv and extent.csv are shifted: prof_hm 0.5.0 or earlier put each "
    "parameter that is the same in all runs there, without a heading."
)
_STOPPED_EARLY = (
    "The campaign may have stopped early, since prof_hm 0.5.0 or earlier counted the events of its "
    "failed runs. Raise waves.least, and repeat the campaign's prof-hm run command."
)
_SAME_SEEDS = (
    "Jobs of wave {} have the numbers of jobs of waves.first, as prof_hm 0.5.0 or earlier allowed. "
    "They share random numbers, unless they use {{seed}} and the two campaigns' seed differs; each "
    "job.json shows it. If they do, start again in a new directory."
)
_MANY = 10  # parameters; no fault of the sampler or of the learning has been seen in fewer
_RUN_AGAIN = "To make them again, repeat the campaign's prof-hm run command; it keeps every run."
# The record of the jobs goes last, since it tells that the others are outdated.
_MADE_FROM_RUNS = ("match", WAVE_RECORD, "validation.json", IPOL, JOBS_RECORD)


def faults_of_ranges(record: Mapping[str, Any]) -> list[str]:
    """Return those `faults_of_match` that spoil a region's ranges."""
    faults = {_WRONG_VOLUMES: record.get("version") == "0.1.0"}
    faults[_SELECTED] = record.get("format_version", FORMAT_VERSION) < 4
    faults[UNRUN_VALUES] = may_have_unrun_values(record)
    if made_before(7, record) and len(record.get("box", ())) >= _MANY:
        faults[_LEARNT_TOO_LITTLE] = record.get("discrepancy", {}).get("floor") is not None
    return [fault for fault, present in faults.items() if present]


def faults_of_match(record: Mapping[str, Any]) -> list[str]:
    """Return what the release that wrote a match's or a wave's record got wrong in it."""
    found = faults_of_ranges(record)
    if made_before(6, record) and (modes := record.get("box") and record["modes"]):
        varied = len(record["box"])
        found += [_LOST_PARTS] * (varied >= _MANY and not found)
        found += [_SHIFTED_COLUMNS] * (len(modes[0]["best_point"]) > varied)
    return found


def fault_of_runs(runs: Path) -> str:
    """Return what is wrong with the merged files of a runs directory. One run stands for all."""
    merged = (file.parent for file in sorted(runs.glob(f"*/{merging.MERGED}")))
    unchecked = (run for run in merged if not (run / merging.RECORD).exists())
    return next(map(merging.merge_fault, unchecked), "")


def _fault_of_wave(wave: Path) -> str:
    if fault := fault_of_runs(wave / "runs"):
        return fault
    # The runs of waves.first may have been merged again by the campaign that made them.
    record = wave / JOBS_RECORD
    unchecked = record.exists() and "merges" not in read_record(record, "jobs")
    mended = unchecked and any(wave.glob(f"runs/*/{merging.SUPERSEDED}"))
    return "its emulator is of the files as they were before mending" if mended else ""


def _wrong_merges(root: Path) -> str:
    for number, wave in enumerate(wave_directories(root), 1):
        if fault := _fault_of_wave(wave):
            return (
                f"The split jobs of wave {number} were merged by prof_hm 0.2.0 or earlier, and "
                f"{fault}. The results from that wave on may be wrong."
            )
    return str(read_record(root / STATE, "campaign").get("outdated", ""))


def campaign_faults(root: Path) -> list[str]:
    """Return what is wrong with a campaign's stored results, and is mended by making them again."""
    records = [(wave / WAVE_RECORD, "wave") for wave in wave_directories(root)]
    records.append((root / "summary.json", "match"))
    found = (x for one in records if one[0].is_file() for x in faults_of_match(read_record(*one)))
    goal = read_record(root / STATE, "campaign")["fingerprint"].get("goal")
    tunes = sorted(root.glob(f"{TUNES if goal == 'tune' else 'mode[0-9]*'}/results.json"))
    of_tunes = (x for file in tunes for _, x in faults_of_tune(read_record(file, "tune")))
    return list(dict.fromkeys(filter(None, [_wrong_merges(root), *found, *of_tunes])))


def _job_numbers(wave: Path) -> set[int]:
    """Return the ``{N}`` of each of a wave's jobs, as far as their folders are there."""
    runs = [run for x in wave.glob("runs/*/") if (run := x.resolve()).name.isdecimal()]
    splits = {int(run.name): len(list(run.glob("job[0-9]*/"))) for run in runs}
    return {run * split + part for run, split in splits.items() for part in range(split)}


def _lasting_faults(root: Path) -> list[str]:
    """Return the faults that repeating the campaign's command does not mend, with the remedies."""
    waves, found = wave_directories(root), []
    if not made_before(6, read_record(root / STATE, "campaign")):
        return []
    last = read_record(file, "wave") if (file := waves[-1] / WAVE_RECORD).is_file() else {}
    if made_before(6, last) and "gain" in last and last["failed"]:
        found += [_STOPPED_EARLY] * last["stopping"]["advice"].startswith("stop")
    if (waves[0] / "runs").is_symlink():
        scan = _job_numbers(waves[0])
        shared = [k for k, wave in enumerate(waves[1:], 2) if scan & _job_numbers(wave)]
        found += map(_SAME_SEEDS.format, shared[:1])
    return found


def campaign_warnings(root: Path) -> list[str]:
    """Return the faults of the campaign in a directory, if there is one, with their remedies."""
    if not ((root / STATE).is_file() and wave_directories(root)):
        return []
    return [f"{fault} {_RUN_AGAIN}" for fault in campaign_faults(root)] + _lasting_faults(root)


def result_warnings(match: Mapping[str, Any] | None, ipol_files: Iterable[str]) -> list[str]:
    """Return the same for a tune or a match, given the match's summary and the emulators' files."""
    folders = (Path(file).resolve().parent for file in ipol_files)
    roots = {folder.parent for folder in folders if folder in wave_directories(folder.parent)}
    campaigns = sorted(root for root in roots if (root / STATE).is_file())
    found = [f"{fault} {_RUN_AGAIN}" for fault in map(_wrong_merges, campaigns) if fault]
    remedy = "To make them again, repeat the command that made them, prof-hm match or run."
    return found + [f"{fault} {remedy}" for fault in faults_of_match(match or {})]


def set_aside_wrong_merges(root: Path, state: Mapping[str, Any]) -> None:
    """Move away what was made from wrong merges, so that the campaign makes it again."""
    waves = wave_directories(root)
    first = next((k for k, wave in enumerate(waves) if _fault_of_wave(wave)), None)
    if first is None:
        return
    told = {"finished": None, "outdated": _wrong_merges(root)}
    write_files({root / STATE: format_json({**state, **told})})
    aside = root / f"superseded-{time.time_ns()}"
    for wave in reversed(waves[first:]):  # later waves reuse the runs of earlier ones
        for made in (wave / name for name in _MADE_FROM_RUNS if (wave / name).exists()):
            (aside / wave.name).mkdir(parents=True, exist_ok=True)
            made.rename(aside / wave.name / made.name)
