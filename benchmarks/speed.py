"""Time Professor and prof_hm in turn, each with its defaults.

python benchmarks/speed.py PROFESSOR_PREFIX RUNS DATA WEIGHTS [--order N] [--no-tune]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(
    command: list[object], directory: str | Path, path: str = ""
) -> tuple[float, float, float]:
    """Return CPU seconds, wall seconds and the largest process's memory in GB."""
    env, start = {**os.environ, "PATH": f"{path}:{os.environ['PATH']}"}, time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=directory, env=env, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 2**20


def ours(*arguments: object) -> list[object]:
    """Return a prof_hm command."""
    return [sys.executable, "-m", "prof_hm", *arguments]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prefix", "runs", "data", "weights"):
        parser.add_argument(name, type=lambda x: Path(x).resolve())
    parser.add_argument("--order", default=3, help="Professor's")
    parser.add_argument("--no-tune", action="store_true", help="skip Professor's tune")
    a = parser.parse_args()
    programs, fit = a.prefix / "bin", ["-d", a.data, "-w", a.weights, "--filter"]
    commands = {
        "Professor ipol": [
            programs / "prof2-ipol",
            a.runs,
            "p2.dat",
            "-w",
            a.weights,
            "--order",
            a.order,
        ],
        "prof_hm ipol": ours("ipol", a.runs, "hm.dat", "-w", a.weights),
        "Professor tune": [programs / "prof2-tune", "p2.dat", *fit],
        "prof_hm tune": ours("tune", "hm.dat", *fit),
        "prof_hm tune, classic file": ours("tune", "p2.dat", *fit),
        "prof_hm --help": ours("--help"),
    }
    if a.no_tune:
        del commands["Professor tune"]
    with tempfile.TemporaryDirectory() as directory:
        times = {
            name: timed(command, directory, str(programs)) for name, command in commands.items()
        }
    for name, (cpu, wall, _) in times.items():
        print(f"{name:28} {cpu:7.2f} s CPU {wall:7.2f} s wall")
    pairs = {"ipol": (["ipol"], ["ipol"])}
    if not a.no_tune:
        pairs |= {
            "both": (["ipol", "tune"],) * 2,
            "tune": (["tune"], ["tune"]),
            "classic tune": (["tune"], ["tune, classic file"]),
        }
    for name, (theirs, mine) in pairs.items():
        cpu, wall = (
            sum(times[f"Professor {x}"][k] for x in theirs)
            / sum(times[f"prof_hm {x}"][k] for x in mine)
            for k in (0, 1)
        )
        print(f"{name}: {cpu:.1f} times less CPU, {wall:.1f} times less wall time")


if __name__ == "__main__":
    main()
