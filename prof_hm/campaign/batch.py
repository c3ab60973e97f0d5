"""Slurm and HTCondor, through law. Importing law changes luigi for good, so only this module
does."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import law
import luigi

from prof_hm.campaign.config import Config
from prof_hm.campaign.job import run_job, settled
from prof_hm.core.errors import ProfHMError
from prof_hm.formats.files import write_files

law.contrib.load("slurm", "htcondor")


class _Settled(law.LocalFileTarget):
    """A job's folder, which counts as made once the job has ended for good."""

    def exists(self, *args: Any, **kwargs: Any) -> bool:
        return settled(Path(self.path))


class ProfHMWave(law.LocalWorkflow, law.slurm.SlurmWorkflow, law.htcondor.HTCondorWorkflow):
    """The jobs listed in ``directory/plan.json``, one batch job each."""

    directory = luigi.Parameter()
    watchers: ClassVar[list[Callable[[], None]]] = []

    def _plan(self) -> dict[str, Any]:
        return dict(json.loads(Path(str(self.directory), "plan.json").read_text(encoding="utf-8")))

    def create_branch_map(self) -> dict[int, str]:
        return dict(enumerate(self._plan()["jobs"]))

    def output(self) -> Any:
        return _Settled(self.branch_data)

    def run(self) -> None:
        run_job(Path(self.branch_data))

    def slurm_output_directory(self) -> Any:
        return law.LocalDirectoryTarget(self.directory)

    def slurm_use_local_scheduler(self) -> bool:
        return True

    def slurm_bootstrap_file(self) -> Any:
        return law.JobInputFile(f"{self.directory}/bootstrap.sh", share=True, render_job=True)

    def slurm_job_config(self, config: Any, job_num: int, branches: list[int]) -> Any:
        config.render_variables["python_exe"] = sys.executable
        config.custom_content.extend(map(tuple, self._plan()["options"]))
        return config

    def slurm_poll_callback(self, poll_data: Any) -> None:
        for watch in self.watchers:
            watch()

    htcondor_output_directory = slurm_output_directory
    htcondor_use_local_scheduler = slurm_use_local_scheduler
    htcondor_bootstrap_file = slurm_bootstrap_file
    htcondor_job_config = slurm_job_config
    htcondor_poll_callback = slurm_poll_callback

    # Job files must be on the shared file system, not in the submit node's temporary directory.
    def slurm_create_job_file_factory(self) -> Any:
        return super().slurm_create_job_file_factory(dir=self.directory, cleanup=False)

    def htcondor_create_job_file_factory(self) -> Any:
        return super().htcondor_create_job_file_factory(dir=self.directory, cleanup=False)


def site_options(config: Config) -> list[tuple[str, Any]]:
    """Return the lines that go into each job file."""
    queue, time, memory = (config[f"batch.{key}"] for key in ("queue", "time", "memory"))
    if config["batch.engine"] == "slurm":
        options = {"partition": queue, "time": time, "mem": memory, **config["batch.options"]}
        return [(key, shlex.quote(str(x))) for key, x in options.items() if x is not None]
    options = {
        "+JobFlavour": queue and json.dumps(queue),
        "+MaxRuntime": time
        and sum(int(x) * 60**k for k, x in enumerate(reversed(time.split(":")))),
        "request_memory": memory,
        "periodic_remove": "JobStatus == 5",  # law resubmits a held job, but leaves it in the queue
        **config["batch.options"],
    }
    return [(key, x) for key, x in options.items() if x is not None]


@contextmanager
def _output_to(path: Path) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Send all output to a log; yield a way to call something with the output put back."""
    saved = {fd: os.dup(fd) for fd in (1, 2)}

    def point(targets: dict[int, int]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for fd, target in targets.items():
            os.dup2(target, fd)

    with open(path, "ab") as log:
        logged = dict.fromkeys(saved, log.fileno())

        def aloud(function: Callable[[], None]) -> None:
            point(saved)
            try:
                function()
            finally:
                point(logged)

        point(logged)
        try:
            yield aloud
        finally:
            point(saved)
            for copy in saved.values():
                os.close(copy)


def run_with_law(
    config: Config, wave: Path, jobs: Sequence[Path], watch: Callable[[], None]
) -> None:
    """Submit the jobs, or reattach to them, and wait."""
    directory, engine = wave / "batch", config["batch.engine"]
    plan = {"jobs": list(map(str, jobs)), "options": site_options(config)}
    home = Path(__file__).parents[2]
    bootstrap = f'export PATH="{Path(sys.executable).parent}:$PATH"\n'
    bootstrap += f'export PYTHONPATH={shlex.quote(str(home))}:"$PYTHONPATH"\n'
    write_files({directory / "plan.json": json.dumps(plan), directory / "bootstrap.sh": bootstrap})
    # Without accounting, Slurm forgets ended jobs unless asked for all states.
    law.config.set("job", "slurm_cmd_squeue", "squeue --states=all")
    arguments = [
        "ProfHMWave",
        "--directory",
        str(directory),
        "--workflow",
        engine,
        "--local-scheduler",
    ]
    arguments += [
        "--poll-interval",
        f"{config['batch.poll']}s",
        "--log-level",
        "WARNING",
        "--transfer-logs",
    ]
    # Every job is waited for: stopping early would bias the design against slow parameters.
    arguments += ["--retries", "2", "--tolerance", "1"]
    arguments += ["--parallel-jobs", str(config["batch.jobs"])] if config["batch.jobs"] else []
    with _output_to(directory / "law.log") as aloud:
        ProfHMWave.watchers[:] = [lambda: aloud(watch)]
        law.run(arguments)
    watch()
    if lost := [job for job in jobs if not settled(job)]:
        raise ProfHMError(
            f"{len(lost)} of {len(jobs)} batch jobs ended without a result; "
            f"{directory / 'law.log'} "
            "says why. Mend the [batch] settings if need be, and run the same command again"
        )
