"""Time Professor and prof_hm in turn, each with its defaults.

python benchmarks/speed.py PROFESSOR_PREFIX RUNS DATA WEIGHTS [--order N] [--no-tune] [--hmer]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from timing import ours, timed

import prof_hm

HMER_SECONDS_PER_BIN = 2.9  # quoted: hmer 1.6.2 on lep23, on one core of an AMD EPYC


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prefix", "runs", "data", "weights"):
        parser.add_argument(name, type=lambda x: Path(x).resolve())
    parser.add_argument("--order", default=3, help="Professor's")
    parser.add_argument("--no-tune", action="store_true", help="skip Professor's tune")
    parser.add_argument("--hmer", action="store_true", help="the runs are lep23")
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
        "prof_hm tune": ours("tune", "hm.dat", *fit, "-o", "emulated"),
        "prof_hm tune, classic file": ours("tune", "p2.dat", *fit, "-o", "classic"),
        "prof_hm --help": ours("--help"),
    }
    if a.no_tune:
        del commands["Professor tune"]
    with tempfile.TemporaryDirectory() as directory:
        times = {
            name: timed(command, directory, str(programs)) for name, command in commands.items()
        }
        bins = len(prof_hm.load_ipol(Path(directory, "hm.dat")).binning)
    for name, cost in times.items():
        print(f"{name:28} {cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall")
    if a.hmer:
        gain = HMER_SECONDS_PER_BIN * bins / times["prof_hm ipol"].cpu
        print(f"ipol: {gain:.0f} times less CPU per bin than is quoted for hmer")
    pairs = {"ipol": (["ipol"], ["ipol"])}
    if not a.no_tune:
        pairs |= {
            "both": (["ipol", "tune"],) * 2,
            "tune": (["tune"], ["tune"]),
            "classic tune": (["tune"], ["tune, classic file"]),
        }
    for name, (theirs, mine) in pairs.items():
        cpu, wall = (
            sum(getattr(times[f"Professor {x}"], k) for x in theirs)
            / sum(getattr(times[f"prof_hm {x}"], k) for x in mine)
            for k in ("cpu", "wall")
        )
        print(f"{name}: {cpu:.1f} times less CPU, {wall:.1f} times less wall time")


if __name__ == "__main__":
    main()
