"""Stored results that a fault of their release made wrong, and how to make them again."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from prof_hm.campaign import merging
from prof_hm.campaign.directory import IPOL, JOBS_RECORD, STATE, WAVE_RECORD, wave_directories
from prof_hm.formats.files import write_files
from prof_hm.formats.records import FORMAT_VERSION, format_json, read_record

_SELECTED = (
    "The region was made by prof_hm 0.3.0 or earlier, from a selection of the bins. It can join "
    "modes and admit points that other bins rule out, and its ranges can be too narrow."
)
_WRONG_VOLUMES = (
    "The volumes were made by prof_hm 0.1.0. With 20 histograms or more they are wrong, and can be "
    "too small by a hundred times and more. Verdicts on points are right."
)
_RUN_AGAIN = "To make them again, repeat the campaign's prof-hm run command; it keeps every run."
# The record of the jobs goes last, since it tells that the others are outdated.
_MADE_FROM_RUNS = ("match", WAVE_RECORD, "validation.json", IPOL, JOBS_RECORD)


def faults_of_match(record: Mapping[str, Any]) -> list[str]:
    """Return what the release that wrote a match's or a wave's record got wrong in it."""
    faults = {_WRONG_VOLUMES: record.get("version") == "0.1.0"}
    faults[_SELECTED] = record.get("format_version", FORMAT_VERSION) < 4
    return [fault for fault, present in faults.items() if present]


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
    """Return all that is known to be wrong with a campaign's stored results."""
    records = [(wave / WAVE_RECORD, "wave") for wave in wave_directories(root)]
    records.append((root / "summary.json", "match"))
    found = (x for one in records if one[0].is_file() for x in faults_of_match(read_record(*one)))
    return list(dict.fromkeys(filter(None, [_wrong_merges(root), *found])))


def campaign_warnings(root: Path) -> list[str]:
    """Return the faults of the campaign in a directory, if there is one, with their remedies."""
    faults = campaign_faults(root) if (root / STATE).is_file() and wave_directories(root) else []
    return [f"{fault} {_RUN_AGAIN}" for fault in faults]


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
