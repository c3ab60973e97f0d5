"""Run a wave's jobs, here or on a batch system."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from prof_hm.campaign.config import Config
from prof_hm.campaign.job import settled
from prof_hm.core.errors import InputError, MissingExtraError, ProfHMError
from prof_hm.core.parallel import default_jobs

_SUBMITTERS = {"slurm": "sbatch", "htcondor": "condor_submit"}
_LAW = (0, 1, 21)  # earlier ones ignore the settings for Slurm's commands


def check_engine(config: Config, root: Path) -> None:
    """Refuse an engine that cannot work here."""
    engine = config["batch.engine"]
    if engine == "local":
        return
    if not shutil.which(_SUBMITTERS[engine]):
        raise InputError(
            f"batch.engine is {engine}, but {_SUBMITTERS[engine]} is not on the PATH; start "
            "from a submit node"
        )
    if _law_version() < _LAW:
        wanted = "law>=" + ".".join(map(str, _LAW))
        raise MissingExtraError(f"the {engine} engine needs {wanted}: pip install '{wanted}'")
    for path in (root, sys.executable):
        if not re.fullmatch(r"[\w/.+@-]+", str(path), re.ASCII):
            raise InputError(
                f"{path}: job files cannot hold blanks or special characters; use a plainer path"
            )
    if engine == "htcondor":
        _check_eos(root)


def _law_version() -> tuple[int, ...]:
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version("law"))))
    except importlib.metadata.PackageNotFoundError:
        return ()


def _check_eos(root: Path) -> None:
    """At CERN, the usual schedds refuse job files that name /eos, and the EOS ones all others."""
    on_eos = any(path.is_relative_to("/eos") for path in (root, root.resolve()))
    chosen = (os.environ.get(name, "") for name in ("LOADEDMODULES", "_myschedd_POOL"))
    if on_eos != any("eossubmit" in text for text in chosen):
        raise InputError(
            f"{root}: CERN's standard schedds refuse paths on /eos; choose a directory on AFS with "
            "-o, or first run 'module load lxbatch/eossubmit'"
            if on_eos
            else f"{root}: CERN's EosSubmit schedds take only paths on /eos; choose such a "
            "directory with -o, or first run 'module unload lxbatch/eossubmit'"
        )


def run_jobs(config: Config, wave: Path, jobs: Sequence[Path], watch: Callable[[], None]) -> None:
    """Return once every job has ended. ``watch`` is called along the way, and may raise to stop."""
    if waiting := [job for job in jobs if not settled(job)]:
        if config["batch.engine"] == "local":
            _run_here(waiting, config["batch.jobs"] or default_jobs(), watch)
        else:
            from prof_hm.campaign.batch import run_with_law

            run_with_law(config, wave, jobs, watch)
    watch()


def _run_here(jobs: Sequence[Path], workers: int, watch: Callable[[], None]) -> None:
    def run(job: Path) -> None:
        command = [sys.executable, "-m", "prof_hm.campaign.job", str(job)]
        # Its errors go to a file, since a pipe would break if the driver were killed.
        with open(job / "worker.log", "wb") as log:
            code = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
        if code:
            last = (job / "worker.log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise ProfHMError(
                f"{job}: its worker ended with status {code} ({last or 'killed'}); run the "
                "same command again"
            )

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            future.result()
            watch()
    finally:
        pool.shutdown(cancel_futures=True)
