"""From a wave's points to its finished runs directory."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.campaign import job
from prof_hm.campaign.config import MOST_SPLIT, Config
from prof_hm.campaign.engines import run_jobs
from prof_hm.campaign.job_files import FAILED, SPEC, read_failure
from prof_hm.campaign.merging import MERGED, UnlikeJobsError, merge_run
from prof_hm.core.arrays import Bools, Floats, Progress
from prof_hm.core.errors import Note, ProfHMError
from prof_hm.formats.files import write_files
from prof_hm.formats.histograms import histogram_files
from prof_hm.formats.parameters import format_points
from prof_hm.formats.reweighted import Points, points_in
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.formats.run_writer import as_written, run_number, write_folder

_STOPPED = ".stopped"
_HOPELESS = 10  # failures before any success; if half fail by chance, that happens once in 1,000
_FALSE_ALARMS = 0.02  # how often failures at random are said to cluster, in any parameter
_SEEDS_PER_CAMPAIGN, _LARGEST_SEED = 1_000_003, 900_000_000  # Pythia takes no larger seed

Design = dict[str, dict[str, float]]
"""Each run's parameters, by the run's name."""


@dataclass(frozen=True)
class Job:
    """One seed of one run."""

    run: str
    part: int
    spec: dict[str, Any]

    def folder(self, wave: Path) -> Path:
        return wave / "runs" / self.run / f"job{self.part}"


def jobs_of(
    config: Config, events: int | None, run: str, values: dict[str, float], points: Points
) -> list[Job]:
    """Describe a run's jobs. Its events are shared between them, and no two have the same seed."""
    split, jobs = config["job.split"], []
    shared = {"setup": config.setup} | {key: config[f"job.{key}"] for key in ("timeout", "retries")}
    for part in range(split):
        fields = fields_of(config, events and -(-events // split), run, part)
        command = config.command(fields | config.layout.entries(values, points) | values)
        files = config.layout.files(values, fields, points)
        jobs.append(Job(run, part, {"command": command, "files": files, **shared}))
    return jobs


def fields_of(config: Config, events: int | None, run: str, part: int = 0) -> dict[str, Any]:
    """Return what a job's command and templates can use beside the parameters."""
    serial = int(run) * config["job.split"] + part
    seed = 1 + (config["seed"] * _SEEDS_PER_CAMPAIGN + serial) % _LARGEST_SEED
    places = {"here": str(config.file.parent), "python": sys.executable}
    return {"N": f"{serial:04d}", "seed": seed, **places} | ({"events": events} if events else {})


def number_after_scan(config: Config, scan: Path) -> int:
    """Return the first run number whose jobs repeat no ``{N}`` of a scan, and so no seed.

    The scan may have been split into any number of jobs, and its runs linked under other names.
    """
    used = 0
    for run in (path.resolve() for path in scan.glob("*/")):
        if re.fullmatch(r"\d+(\.\d\d)?", run.name):
            parts = [int(x.name[3:]) for x in run.glob("job*/") if x.name[3:].isdecimal()]
            # Merged files without their jobs' folders may come of any split.
            split = 1 + max(parts, default=MOST_SPLIT - 1 if (run / MERGED).exists() else 0)
            used = max(used, (int(run_number(run.name)) + 1) * split)
    return -(-used // int(config["job.split"]))


def planned(names: Sequence[str], points: Floats, first: int) -> Design:
    """Name a design's runs."""
    rows = as_written(points).tolist()
    return {f"{i:04d}": dict(zip(names, row, strict=True)) for i, row in enumerate(rows, first)}


def _table(runs: Design) -> tuple[list[str], Floats]:
    return list(next(iter(runs.values()))), np.array([list(x.values()) for x in runs.values()])


def write_design(config: Config, events: int | None, directory: Path, runs: Design) -> None:
    """Make the wave's ``runs`` directory appear whole."""
    part = directory / ".runs.part"
    shutil.rmtree(part, ignore_errors=True)
    for run, points in config.reweighted(runs).items():
        write_folder(part / run, jobs_of(config, events, run, runs[run], points)[0].spec["files"])
    write_files({part / "points.dat": format_points(*_table(runs), list(runs))})
    part.rename(directory / "runs")


def run_design(
    config: Config, events: int | None, directory: Path, progress: Progress
) -> dict[str, Any]:
    """Run what has not been run, put each run's histograms in its folder, and list the failures."""
    runs = read_points_of_runs(directory / "runs", config["waves.pname"])
    points = {run: points_in(directory / "runs" / run, values) for run, values in runs.items()}
    jobs = [one for run in runs for one in jobs_of(config, events, run, runs[run], points[run])]
    _run(config, directory, jobs, lambda *counts: progress("Generating", *counts))
    failures: dict[str, dict[str, str]] = {}
    notes: list[Note] = []
    for count, run in enumerate(runs, 1):
        folder = directory / "runs" / run
        parts = [folder / f"job{k}" for k in range(config["job.split"])]
        if failed := [part for part in parts if not (part / job.OUTPUT).is_dir()]:
            failures[run] = read_failure(failed[0])
        elif len(parts) == 1:
            for file in histogram_files(parts[0] / job.OUTPUT):
                if not (folder / file.name).exists():
                    (folder / file.name).symlink_to(file.relative_to(folder))
        else:
            try:
                notes += merge_run(config, folder)
            except UnlikeJobsError as error:
                failures[run] = {"reason": str(error), "log": str(folder), "tail": ""}
            progress("Merging", count, len(runs))
    return {
        "failed": failures,
        "clusters": failure_clusters(*_table(runs), np.isin(list(runs), list(failures))),
        "merges": list(dict.fromkeys(notes)),
    }


def _run(
    config: Config, directory: Path, jobs: Sequence[Job], progress: Callable[[int, int], None]
) -> None:
    """Return once every job has ended, or stop if most fail."""
    folders = [one.folder(directory) for one in jobs]

    def tally() -> tuple[list[Path], int, bool]:
        failed = [f for f in folders if (f / FAILED).is_file()]
        done = sum((f / job.OUTPUT).is_dir() for f in folders)
        hopeless = 2 * len(failed) > len(folders) or (len(failed) >= _HOPELESS and not done)
        return failed, done, hopeless or (directory / _STOPPED).exists()

    def watch() -> None:
        failed, done, stopped = tally()
        progress(done + len(failed), len(folders))
        if stopped:
            (directory / _STOPPED).touch()
            example = read_failure(failed[0])
            raise ProfHMError(
                f"{len(failed)} jobs failed and {done} succeeded, so the campaign stops. One of "
                f"them: {example['reason']}; {example['log']} ends:\n{example['tail']}\n"
                "Mend the cause and run the same command again"
            )

    # Failures that stop a campaign get a new chance, with any that came in after the stop.
    failed, _, stopped = tally()
    if stopped:
        for folder in failed:
            (folder / FAILED).unlink()
        (directory / _STOPPED).unlink(missing_ok=True)
    specs = zip(folders, jobs, strict=True)
    write_files({f / SPEC: json.dumps(one.spec) for f, one in specs if not job.settled(f)})
    run_jobs(config, directory, folders, watch)


def failure_clusters(names: Sequence[str], points: Floats, failed: Bools) -> list[str]:
    """Say in which parameters the failed runs lie to one side, by a rank-sum test."""
    n, k = len(points), int(failed.sum())
    if not 0 < k < n:
        return []
    from scipy.stats import mannwhitneyu

    found = []
    for name, column in zip(names, points.T, strict=True):
        chance = mannwhitneyu(column[failed], column[~failed]).pvalue if np.ptp(column) else 1.0
        if chance < _FALSE_ALARMS / len(names):
            side = "high" if column[failed].mean() > column.mean() else "low"
            found.append(
                f"failures cluster at {side} {name}, from {column[failed].min():.4g} to "
                f"{column[failed].max():.4g}"
            )
    return found
