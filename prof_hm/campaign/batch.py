"""Slurm and HTCondor, through law. Importing law changes luigi for good, so this module is imported
only when it is needed."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import law
import luigi

from prof_hm.campaign.config import Config
from prof_hm.campaign.job import settled, work_on
from prof_hm.campaign.job_files import PLAN, read_plan
from prof_hm.campaign.schedulers import Condor, Ledger, Slurm
from prof_hm.core.errors import InputError, ProfHMError
from prof_hm.formats.files import write_files

# law's job script calls `law`. As a function it needs no change to PATH or PYTHONPATH, so the
# generator gets the environment that it would get without a batch system.
_BOOTSTRAP = """\
law() {{ {python} -c {program} "$@"; }}
for name in TMP TEMP TMPDIR; do
    original=LAW_JOB_ORIGINAL_$name
    if [ -n "${{!original}}" ]; then export "$name=${{!original}}"; else unset "$name"; fi
done
"""
_LAW = "import sys; sys.path.insert(0, {home!r}); from law.cli import run; sys.exit(run())"


class _Settled(law.LocalFileTarget):
    """A job's folder, which counts as made once the job has ended for good."""

    def exists(self, *args: Any, **kwargs: Any) -> bool:
        return settled(Path(self.path))


class ProfHMWave(law.LocalWorkflow, law.slurm.SlurmWorkflow, law.htcondor.HTCondorWorkflow):
    """The jobs listed in ``directory/plan.json``, one batch job each."""

    directory = luigi.Parameter()
    ledger: ClassVar[Ledger]  # in the driver only
    watch: ClassVar[Callable[[], None]]

    def _plan(self) -> dict[str, Any]:
        return read_plan(Path(str(self.directory)))

    def create_branch_map(self) -> dict[int, str]:
        return dict(enumerate(self._plan()["jobs"]))

    def output(self) -> Any:
        return _Settled(self.branch_data)

    def run(self) -> None:
        work_on(Path(self.branch_data))

    def slurm_output_directory(self) -> Any:
        return law.LocalDirectoryTarget(self.directory)

    def slurm_use_local_scheduler(self) -> bool:
        return True

    def slurm_bootstrap_file(self) -> Any:
        return law.JobInputFile(f"{self.directory}/bootstrap.sh", share=True, render_job=True)

    def htcondor_job_config(self, config: Any, job_num: int, branches: list[int]) -> Any:
        config.render_variables["python_exe"] = sys.executable
        config.custom_content.extend(map(tuple, self._plan()["options"]))
        return config

    def slurm_job_config(self, config: Any, job_num: int, branches: list[int]) -> Any:
        # law logs the job's own output. Slurm's last words, such as on a time limit, go here.
        config.stdout, config.stderr = "/dev/null", "slurm.txt"
        return self.htcondor_job_config(config, job_num, branches)

    def slurm_poll_callback(self, poll_data: Any) -> None:
        ProfHMWave.watch()

    def slurm_create_job_manager(self, **kwargs: Any) -> Slurm:
        return Slurm(self, **kwargs)

    def htcondor_create_job_manager(self, **kwargs: Any) -> Condor:
        return Condor(self, **kwargs)

    htcondor_output_directory = slurm_output_directory
    htcondor_use_local_scheduler = slurm_use_local_scheduler
    htcondor_bootstrap_file = slurm_bootstrap_file
    htcondor_poll_callback = slurm_poll_callback

    # Job files must be on the shared file system, not in the submit node's temporary directory.
    def slurm_create_job_file_factory(self) -> Any:
        return super().slurm_create_job_file_factory(dir=self.directory, cleanup=False)

    def htcondor_create_job_file_factory(self) -> Any:
        return super().htcondor_create_job_file_factory(dir=self.directory, cleanup=False)


def site_options(config: Config) -> list[list[Any]]:
    """Return the lines that go into each job file, each as a name and perhaps a value."""
    queue, time, memory = (config[f"batch.{key}"] for key in ("queue", "time", "memory"))
    if config["batch.engine"] == "slurm":
        given = {key.lstrip("-"): x for key, x in config["batch.options"].items()}
        return [
            [key] if x is True or x == "" else [key, shlex.quote(str(x))]
            for key, x in {"partition": queue, "time": time, "mem": memory, **given}.items()
            if x is not None and x is not False
        ]
    options = {
        "+JobFlavour": queue and json.dumps(queue),
        "+MaxRuntime": time
        and sum(int(x) * 60**k for k, x in enumerate(reversed(time.split(":")))),
        "request_memory": memory,
        "getenv": True,  # as with Slurm and on one machine
        "log": "condor-$(Cluster).log",  # CERN refuses a job without one
        "periodic_remove": "JobStatus == 5",  # law resubmits a held job, but leaves it in the queue
        **config["batch.options"],
    }
    return [[key, x] for key, x in options.items() if x is not None]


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
    changed = (file := directory / PLAN).exists()
    with suppress(InputError):  # a damaged plan counts as another, and is replaced
        changed = read_plan(directory)["options"] != plan["options"]
    ledger = ProfHMWave.ledger = Ledger(jobs, limits_changed=changed)
    program = shlex.quote(_LAW.format(home=str(Path(__file__).parents[2])))
    bootstrap = _BOOTSTRAP.format(python=shlex.quote(sys.executable), program=program)
    write_files({file: json.dumps(plan), directory / "bootstrap.sh": bootstrap})
    arguments = ["ProfHMWave", "--directory", str(directory), "--workflow", engine]
    arguments += ["--local-scheduler", "--poll-interval", f"{config['batch.poll']}s"]
    arguments += ["--log-level", "WARNING", "--transfer-logs"]
    # Every job is waited for: stopping early would bias the design against slow parameters.
    arguments += ["--retries", "2", "--tolerance", "1"]
    arguments += ["--parallel-jobs", str(config["batch.jobs"])] if config["batch.jobs"] else []
    with _output_to(directory / "law.log") as aloud:
        ProfHMWave.watch = lambda: aloud(watch)
        law.run(arguments)
    try:
        watch()
    except ProfHMError as stop:
        if left := ledger.cancel():
            raise ProfHMError(f"{stop}. First cancel the wave's batch jobs: {left}") from stop
        for submitted in directory.glob(f"{engine}_jobs*.json"):
            submitted.unlink()
        raise
    if lost := [job for job in jobs if not settled(job)]:
        raise ProfHMError(
            f"{len(lost)} of {len(jobs)} batch jobs have no result: {ledger.cause(lost)}\n"
            f"The logs are in {directory}. Mend the cause, and run the same command again"
        )
