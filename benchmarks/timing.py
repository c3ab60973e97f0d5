"""Run a command and measure what it costs."""

from __future__ import annotations

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import prof_hm


@dataclass(frozen=True)
class Cost:
    """Seconds, and the most GB that the command and its workers held together."""

    cpu: float
    wall: float
    memory: float


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:  # the process has just ended
        return ""


def _kilobytes(pid: int, file: str, key: str) -> int:
    return sum(map(int, re.findall(rf"\n{key}:\s+(\d+)", _read(Path(f"/proc/{pid}/{file}")))))


def _held(pid: int) -> int:
    """Return the kB of a process and its descendants, with shared pages counted once."""
    children = _read(Path(f"/proc/{pid}/task/{pid}/children")).split()
    return _kilobytes(pid, "smaps_rollup", "Pss") + sum(_held(int(child)) for child in children)


def timed(
    command: list[object],
    directory: str | Path,
    programs: Path | None = None,
    *,
    memory: bool = False,
) -> Cost:
    """Run a command. With ``memory``, that is sampled, which blurs the wall time.

    The ``programs`` of another environment come first, and are kept from our modules.
    """
    own = {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": ""} if programs else {}
    env, start = {**os.environ, **own}, time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=directory, env=env, stdout=log, stderr=log
        )
        most = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG * memory))[0]:
            most = max(most, _held(process.pid), _kilobytes(process.pid, "status", "VmHWM"))
            time.sleep(0.2)
        _, process.returncode, usage = ended
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-2000:]}")
    wall = time.perf_counter() - start
    return Cost(usage.ru_utime + usage.ru_stime, wall, most * 1024 / 1e9)


@cache
def _compile() -> None:
    """An installed peer has its bytecode, while a checkout may be kept from writing its own."""
    compileall.compile_dir(Path(prof_hm.__file__).parent, quiet=1)


def ours(*arguments: object) -> list[object]:
    """Return a prof_hm command."""
    _compile()
    return [sys.executable, "-m", "prof_hm", *arguments]
