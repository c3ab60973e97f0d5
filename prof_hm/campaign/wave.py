"""The steps of a wave that every goal shares: its runs, and an emulator of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.campaign import generation
from prof_hm.campaign.config import Config
from prof_hm.campaign.directory import IPOL, JOBS_RECORD, wave_directory
from prof_hm.campaign.generation import Design
from prof_hm.campaign.plan import Plan
from prof_hm.core.arrays import Progress
from prof_hm.core.errors import Note
from prof_hm.core.runs import Runs
from prof_hm.formats.files import write_files
from prof_hm.formats.records import Provenance, format_json, read_record
from prof_hm.formats.run_writer import number_after
from prof_hm.formats.runs import load_runs
from prof_hm.likelihood.validation import validate
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Stored
from prof_hm.surrogates.storage import load_stored, save_model
from prof_hm.surrogates.training import train

Listener = Callable[[dict[str, Any]], None]
"""Is given the record of each new wave."""


def labelled(progress: Progress, label: str) -> Progress:
    """Put a label before the name of each step."""
    return lambda name, done, total: progress(f"{label}: {name.lower()}", done, total)


def named(config: Config, root: Path, points: Iterable[Mapping[str, float]]) -> Design:
    """Number new runs after all earlier ones, since a run's number decides its seeds."""
    names = [one.name for one in config.ranges]
    earlier = (*root.glob("wave*/runs/*"), *root.glob("verification*/runs/*"))
    first = number_after(path.name for path in earlier)
    if config["waves.first"]:
        first = max(first, generation.number_after_scan(config, wave_directory(root, 1) / "runs"))
    table = np.array([[values[name] for name in names] for values in points])
    return generation.planned(names, table, first)


def generate(
    config: Config,
    directory: Path,
    design: Callable[[], Design],
    events: int | None,
    progress: Progress,
) -> None:
    """Make the runs that a wave still lacks. ``design`` is asked only if none is on disk."""
    runs = directory / "runs"
    directory.mkdir(exist_ok=True)
    outcome: dict[str, Any] = {"failed": {}, "clusters": [], "merges": []}
    if config["waves.first"] and directory == wave_directory(directory.parent, 1):
        if not runs.is_symlink():
            runs.symlink_to(config.path("waves.first").resolve())
    else:
        if not runs.is_dir():
            generation.write_design(config, events, directory, design())
        outcome = generation.run_design(config, events, directory, progress)
    write_files({directory / JOBS_RECORD: format_json(outcome | Provenance().record("jobs"))})


def emulator_before(root: Path, number: int) -> Stored | None:
    """Read the emulator of the wave before. Only its file is used, as after an interruption."""
    file = wave_directory(root, number - 1) / IPOL
    return load_stored(file) if file.exists() else None


def runs_of(
    config: Config, waves: Sequence[Path], progress: Progress, earlier: Stored | None = None
) -> Runs:
    """Read the runs of some waves together, with what their merges lost. Those that an
    ``earlier`` emulator holds are not parsed again."""
    read = load_runs(
        waves[0] / "runs",
        config.weights,
        add=[one / "runs" for one in waves[1:]],
        variations=config["data.variations"],
        pname=config["waves.pname"],
        known=earlier.runs if earlier else None,
        progress=progress,
    )
    records = (read_record(one / JOBS_RECORD, "jobs") for one in waves)
    merges = (Note(**note) for record in records for note in record.get("merges", ()))
    declared = {r.name: r.kind for r in config.ranges if r.kind}
    return replace(read, declared={**read.declared, **declared}, notes=(*read.notes, *merges))


def emulate(
    plan: Plan, runs: Runs, directory: Path, earlier: Stored | None, progress: Progress
) -> None:
    """Train and validate an emulator, and store it in a wave's directory."""
    model = train(runs, Recipe(seed=plan.config["seed"]), start=earlier, progress=progress)
    record = validate(model, reference=plan.reference).summary()
    record |= Provenance(inputs=runs.inputs).record("validation")
    write_files({directory / "validation.json": format_json(record)})
    origin = {"data_dir": str(directory / "runs"), "pname": plan.config["waves.pname"]}
    save_model(replace(model, origin=origin), directory / IPOL)
