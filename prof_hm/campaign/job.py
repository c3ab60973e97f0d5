"""One generator job, run on any machine as ``python -m prof_hm.campaign.job FOLDER``.

The folder holds ``job.json``. Each attempt works in a folder of its own, which is renamed to
``output`` only once its histograms have been read back whole. A job that has used up its attempts
leaves ``failed.json``. An attempt that is killed from outside leaves neither, and does not count.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from prof_hm.campaign.job_files import FAILED, read_spec
from prof_hm.campaign.locks import locked
from prof_hm.core.errors import InputError, ProfHMError
from prof_hm.formats.files import write_files
from prof_hm.formats.histograms import histogram_files, read_histograms

OUTPUT, LOG = "output", "job.log"
_LOG_TAIL = 2000


def settled(folder: Path) -> bool:
    """Tell whether a job has ended for good, well or badly."""
    return (folder / OUTPUT).is_dir() or (folder / FAILED).is_file()


def run_command(command: str, setup: str | None, folder: Path, timeout: float) -> str:
    """Run a shell command in a folder, into its log; return why it failed, or nothing."""
    script = f"set -eo pipefail\n{command}"
    script = f"source {shlex.quote(setup)} || exit\n{script}" if setup else script
    with open(folder / LOG, "ab") as log:
        process = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"timed out after {timeout:g} s"
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return "killed, perhaps for using too much memory"
    return f"exit status {code}" if code else ""


def check_output(folder: Path) -> str:
    """Return what is wrong with the histogram files of a folder, or nothing."""
    try:
        found = [read_histograms(x, lambda _: False) for x in histogram_files(folder)]
    except InputError as error:
        return str(error).replace(f"{folder}/", "")
    if not any(one.skipped for one in found):
        return "wrote no histograms"
    return next((f"left {Path(one.file).name} empty" for one in found if one.empty), "")


def log_tail(folder: Path) -> str:
    """Return the last lines of a folder's log."""
    with open(folder / LOG, "rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL))
        return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-8:])


def _failure(work: Path, reason: str) -> dict[str, str]:
    return {"reason": reason, "log": f"{work.name}/{LOG}", "tail": log_tail(work)}


def give_up(folder: Path, reason: str) -> None:
    """Record, from outside, that a job has failed for good."""
    if not (folder / OUTPUT).is_dir():
        logs = sorted(folder.glob(f"attempt-*/{LOG}"), key=lambda log: log.stat().st_mtime)
        unstarted = {"reason": reason, "log": "", "tail": ""}
        failure = _failure(logs[-1].parent, reason) if logs else unstarted
        write_files({folder / FAILED: json.dumps(failure)})


def _attempt(folder: Path, spec: Mapping[str, Any]) -> dict[str, str] | None:
    work = Path(tempfile.mkdtemp(prefix="attempt-", dir=folder))
    work.chmod(folder.stat().st_mode)
    for name, (text, mode) in spec["files"].items():
        write_files({work / name: text})
        (work / name).chmod(mode)
    failed = run_command(spec["command"], spec["setup"], work, spec["timeout"])
    if reason := failed or check_output(work):
        return _failure(work, reason)
    if not (folder / OUTPUT).exists():
        work.rename(folder / OUTPUT)
    return None


def run_job(folder: Path) -> None:
    """Run a job unless it has been run; wait for it if it is running."""
    # A job is safe without its lock, which only saves doing the work twice.
    with locked(folder / ".lock", wait=True):
        if settled(folder):
            return
        spec = read_spec(folder)
        for _ in range(spec["retries"] + 1):
            if (failure := _attempt(folder, spec)) is None:
                return
        if not settled(folder):
            write_files({folder / FAILED: json.dumps(failure)})


def work_on(folder: Path) -> None:
    """Run a job as this process's one task, so that a signal ends the generator too."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    run_job(folder)


if __name__ == "__main__":
    try:
        work_on(Path(sys.argv[1]))
    except ProfHMError as error:
        sys.exit(str(error))
