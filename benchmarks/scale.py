"""Time and memory of ipol, tune and match on synthetic campaigns. Memory is read from /proc.

python benchmarks/scale.py [CASE ...] [--keep DIRECTORY] [--steps ipol,tune,match] [--old PREFIX]
                           [--jobs N]

The serial share is the part of the CPU time that is not shared out. With the longest job of each
step that is, it is what no number of cores would shorten. It takes two jobs or more to measure.
Work is split further when there are many cores, and --jobs 64 shows that on any machine.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import toys
from timing import timed

from prof_hm.core.histogram import histograms_of
from prof_hm.formats.yoda_text import format_yoda


@dataclass(frozen=True)
class Case:
    """Each histogram has 20 bins, and depends on a few more than ``active`` of the parameters."""

    parameters: int = 8
    runs: int = 150
    bins: int = 800
    weights: int = 10
    active: int = 6
    carried: bool = False


USUAL = Case()
CASES = {
    "usual": USUAL,
    "bins": replace(USUAL, bins=8000),
    "runs": replace(USUAL, runs=1500),
    "weights": replace(USUAL, weights=100),
    "carried": replace(USUAL, carried=True),
    "carried-weights": replace(USUAL, weights=100, carried=True),
    "5000-runs": replace(USUAL, runs=5000, weights=0),
    "lhc": Case(30, 1000, 10_000, 0),
    "lhc-dense": Case(30, 1000, 10_000, 0, active=30),
}

_COMMAND = """
import atexit, pathlib
from prof_hm import cli

@atexit.register
def record():
    from prof_hm.core.parallel import shared, spared
    pathlib.Path("spared").write_text(f"{shared} {spared}")

cli.main()
"""


def write_campaign(case: Case, root: Path) -> None:
    """Write runs with 2% noise, and data with 5% errors whose truth is the centre of the box."""
    rng = np.random.default_rng(0)
    toy = toys.smooth(case.parameters, case.bins // 20, 20, active=case.active, noise=0.02)
    runs, shares = toy.runs(rng, case.runs), rng.normal(0, 0.01, (case.weights, case.bins))
    toys.write_runs(runs, root / "mc")
    toys.write_data(toy.data(rng, np.full(case.parameters, 0.5), 0.05), root / "ref")
    for name, values, errors in zip(runs.names, runs.values, runs.errors, strict=True):
        with open(root / "mc" / name / "out.yoda", "a") as file:
            for k, share in enumerate(shares):
                varied = histograms_of(runs.binning, values * (1 + share), errors)
                file.write(format_yoda(h.at(f"{path}[w{k}]") for path, h in varied.items()))


def measure(name: str, case: Case, root: Path, given: argparse.Namespace) -> None:
    """Run the steps with their defaults, and check the results against the truth."""
    chosen, old = given.steps.split(","), given.old
    jobs = ["-j", given.jobs] if given.jobs else []
    if not (root / "mc").exists():
        write_campaign(case, root)
    size = sum(file.stat().st_size for file in root.glob("mc/*/out.yoda"))
    print(f"{name}: {case}, {size / 1e9:.2f} GB of YODA")
    (root / "truth.dat").write_text("".join(f"p{i} 0.5\n" for i in range(case.parameters)))
    steps = {
        "ipol": ["mc", "--afresh", *(["--variation", "pdf:replicas:w*"] * case.carried)],
        "tune": ["-d", "ref"],
        "match": ["-d", "ref", "--check", "truth.dat"],
    }
    for step in chosen if old else ():
        (there := root / "old").mkdir(exist_ok=True)
        paths = [root / x if (root / x).exists() else x for x in steps[step] if x != "--afresh"]
        cost = timed([old / f"bin/prof-hm-{step}", *paths], there, old / "bin", memory=True)
        print(f"  old {step:5} {cost.cpu:6.1f} s CPU {cost.wall:6.1f} s wall {cost.memory:5.2f} GB")
    for step in chosen:
        cost = timed([sys.executable, "-c", _COMMAND, step, *steps[step], *jobs], root, memory=True)
        serial, longest = 1 - np.loadtxt(root / "spared") / cost.cpu
        print(
            f"  {step:5} {cost.cpu:6.1f} s CPU {cost.wall:6.1f} s wall {cost.memory:5.2f} GB, "
            f"serial share {serial:.1%}, or {longest:.1%} with the longest jobs",
            flush=True,
        )
    if not {"tune", "match"} <= set(chosen):
        return
    fit, region = (
        json.loads((root / file).read_text())
        for file in ("tunes/results.json", "match/summary.json")
    )
    pulls = [(value - 0.5) / fit["errors"][key] for key, value in fit["parameters"].items()]
    print(
        f"  median error {np.median(list(fit['errors'].values())):.2g}, pull RMS "
        f"{np.sqrt(np.mean(np.square(pulls))):.2f}; volume {region['volume']:.2g} +- "
        f"{region['volume_error']:.2g}, truth kept: "
        f"{not (region['empty'] or region['checked']['ruled_out'])}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--keep", type=Path, help="work here, on the runs of an earlier call")
    parser.add_argument("--steps", default="ipol,tune,match")
    parser.add_argument("--old", type=Path, metavar="PREFIX", help="an older release, to run too")
    parser.add_argument("--jobs", metavar="N", help="split the work as for so many cores")
    given = parser.parse_args()
    for name in given.cases or CASES:
        with tempfile.TemporaryDirectory() as directory:
            root = Path(given.keep or directory, name).resolve()
            measure(name, CASES[name], root, given)


if __name__ == "__main__":
    main()
