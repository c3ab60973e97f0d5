"""The goal "match": waves that each rule out more, until the region stops shrinking."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prof_hm.campaign import outdated, wave
from prof_hm.campaign.directory import (
    IPOL,
    JOBS_RECORD,
    WAVE_RECORD,
    mode_directories,
    wave_directory,
)
from prof_hm.campaign.generation import Design
from prof_hm.campaign.mode_tunes import tune_mode
from prof_hm.campaign.plan import Plan
from prof_hm.core.arrays import Progress
from prof_hm.design.in_region import POOL, next_design
from prof_hm.formats.files import write_files
from prof_hm.formats.records import Provenance, format_json, read_record
from prof_hm.matching.match import Match, match
from prof_hm.matching.stopping import ANOTHER_WAVE, MORE_EVENTS, stopping
from prof_hm.results.match import save_match
from prof_hm.results.problem import Problem
from prof_hm.results.region import with_reused
from prof_hm.results.tune import save_tune


def run(plan: Plan, root: Path, progress: Progress, after_wave: wave.Listener) -> int:
    """Make the waves that are missing and the final results, and return the number of waves."""
    problems, result = _waves(plan, root, progress, after_wave)
    _finish(plan, root, problems, result, progress)
    return len(result.waves)


def _waves(
    plan: Plan, root: Path, progress: Progress, after_wave: wave.Listener
) -> tuple[list[Problem], Match]:
    config, result = plan.config, None
    points = max(config.matching.points, POOL * max(config["waves.runs"]))
    settings = replace(config.matching, points=points)
    problems: list[Problem] = []
    while True:
        number = len(problems) + 1
        directory = wave_directory(root, number)
        if not (directory / IPOL).exists():
            _emulate(plan, root, number, result, progress)
        problems.append(config.problem(directory / IPOL).with_data(plan.reference))
        waves, done = [(p.model, p.target) for p in problems], result.waves if result else ()
        result = match(waves, settings, progress=progress, done=done)
        verdict = stopping(result)
        told = directory / WAVE_RECORD
        # Another release or machine may have found another volume.
        old = read_record(told, "wave") if told.exists() else {}
        if old.get("volume") != result.volume or outdated.faults_of_match(old):
            summary = _save_match(plan, problems, result, directory / "match")
            record = {key: summary[key] for key in ("volume", "volume_error", "empty", "stopping")}
            record |= {
                "wave": number,
                "modes": len(summary["modes"]),
                **read_record(directory / JOBS_RECORD, "jobs"),
            }
            origin = Provenance(config["seed"]).record("wave", result.notes)
            write_files({told: format_json(record | origin)})
            after_wave(record)
        events = [config.for_wave("waves.events", k) or 0 for k in (number, number + 1)]
        helps = verdict["advice"] == ANOTHER_WAVE or (
            verdict["advice"] == MORE_EVENTS and events[1] > events[0]
        )
        # A wave that has been started is finished, whatever the limits say now.
        begun = (wave_directory(root, number + 1) / "runs").is_dir()
        wanted = number < config["waves.most"] and (helps or number < config["waves.least"])
        if result.empty or not (begun or wanted):
            return problems, result


def _emulate(plan: Plan, root: Path, number: int, before: Match | None, progress: Progress) -> None:
    """Design, run and train a wave, as far as that has not been done."""
    config, directory = plan.config, wave_directory(root, number)
    step = wave.labelled(progress, f"Wave {number}")

    def design() -> Design:
        if before is None:
            return plan.design
        points = next_design(before, config.for_wave("waves.runs", number))
        return wave.named(config, root, map(before.space.mapping, points))

    wave.generate(config, directory, design, config.for_wave("waves.events", number), step)
    runs = wave.runs_of(config, [directory], step)
    if before:
        runs = with_reused(runs, before.region, [one.model for one in before.waves])
    wave.emulate(plan, runs, directory, wave.emulator_before(root, number), step)


def _provenance(plan: Plan, problems: Sequence[Problem]) -> Provenance:
    files = {name: sha for p in problems for name, sha in p.model.origin["files"].items()}
    return Provenance(plan.config["seed"], {**files, **plan.reference.inputs})


def _save_match(plan: Plan, problems: Sequence[Problem], result: Match, to: Path) -> dict[str, Any]:
    return save_match(result, to, _provenance(plan, problems), settings=problems[-1].record(to))


def _finish(
    plan: Plan, root: Path, problems: Sequence[Problem], result: Match, progress: Progress
) -> None:
    """Write the last match into the campaign's directory, and a tune for each mode."""
    summary = _save_match(plan, problems, result, root)
    places = mode_directories(root, len(summary["modes"]))
    for stale in root.glob("mode[0-9]*"):  # from an earlier finish, with fewer waves
        if stale.name[4:].isdecimal() and stale not in places:
            stale.rename(root / f"superseded-{stale.name}-{time.time_ns()}")
    for done, (mode, place) in enumerate(zip(summary["modes"], places, strict=True), 1):
        save_tune(tune_mode(result, mode, problems), place, _provenance(plan, problems))
        progress("Tuning each mode", done, len(places))
