"""Measure what Pythia's reweighting saves: ``python study.py DIRECTORY [RUNS EVENTS]``.

Run ./build.sh first. The study takes five minutes of CPU, and goes on where it was stopped.
The emulators without reweighting are trained on the nominal weight of the very same runs.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import prof_hm

HERE = Path(__file__).resolve().parent
ANALYSES = "ALEPH_1991_I319520", "DELPHI_1996_I424112", "OPAL_1994_I372772"
# Pythia 8.312 also takes frag:xi for probQQtoQ, but those weights are biased.
KEYWORDS = {"aLund": "aLund", "bLund": "bLund", "sigma": "ptSigma", "probStoUD": "rho"}
ENTRY = " ".join(["{weight}", *(f"frag:{word}={{{name}}}" for name, word in KEYWORDS.items())])


def write(root: Path, runs: int, events: int) -> None:
    """Write four scans of ``runs`` reweighted runs, precise runs to test on, and some to time."""
    ranges = prof_hm.read_ranges(HERE / "ranges.dat")
    names, card = [one.name for one in ranges], prof_hm.Template.read(HERE / "pythia.cmnd")
    plain = prof_hm.Layout([card], fields={"events": events})
    if not (root / "pool").exists():
        layout = replace(plain, reweight=prof_hm.Reweight(list(KEYWORDS), ENTRY))
        for seed in range(1, 5):
            prof_hm.write_scan(ranges, runs, root / "pool", prof_hm.Sampler("latin", seed), layout)
    for name, count, size in ("test", runs * 5 // 6, 5 * events), ("timing", runs // 4, events):
        if not (root / name).exists():
            points = prof_hm.sample(ranges, count, prof_hm.Sampler("latin", 1))
            layout = replace(plain, fields={"events": size})
            # A run's number is its seed, so these have other events than the pool.
            prof_hm.append_runs(root / name, names, points, layout, first=1000)


def generate(directory: Path) -> float:
    """Make the runs that are missing, and return the mean CPU seconds of one."""
    folders = sorted(card.parent for card in directory.glob("*/pythia.cmnd"))
    for folder in folders:
        if not (folder / "cpu").exists():
            command, before = (
                [HERE / "generate", "pythia.cmnd", "rivet.yoda", *ANALYSES],
                os.times(),
            )
            with open(folder / "log", "w") as log:
                subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=True)
            user, system = np.subtract(os.times(), before)[2:4]
            (folder / "cpu").write_text(f"{user:.3f} {system:.3f}\n")
    return float(np.mean([np.loadtxt(folder / "cpu").sum() for folder in folders]))


def tested(sets: list[prof_hm.Runs], test: prof_hm.Runs) -> np.ndarray:
    """Return the mean error ratio, and the share within one sigma, of an emulator of each set."""
    each = [prof_hm.validate(prof_hm.train(runs), test).summary() for runs in sets]
    return np.mean([(x["error_ratio"], x["within_1_sigma"]) for x in each], axis=0)


def main(root: Path, runs: int = 24, events: int = 3000) -> None:
    write(root, runs, events)
    seconds = {name: generate(root / name) for name in ("timing", "pool", "test")}
    pool, test = (prof_hm.load_runs(root / name, HERE / "weights.txt") for name in ("pool", "test"))
    number, own = pool.sample_numbers(), pool.weighing().own
    sizes, plain, reweighted = np.array([runs, 2 * runs, 4 * runs]), [], []
    for size in sizes:
        sets = [number // size == k for k in range(4 * runs // size)]
        plain.append(tested([pool.take(rows & own) for rows in sets], test))
        reweighted.append(tested([pool.take(rows) for rows in sets], test))

    print("weights     runs  CPU s  error ratio  within 1 sigma")
    for label, rows, each in ("nominal", plain, "timing"), ("all", reweighted, "pool"):
        for size, (ratio, within) in zip(sizes, rows, strict=True):
            print(f"{label:10} {size:5} {size * seconds[each]:6.0f} {ratio:12.3f} {within:15.1%}")
    # Between the sizes that were tried, the error ratio is taken as linear in 1 / runs.
    cost, curve = seconds["pool"] / seconds["timing"], np.array(plain)[::-1, 0]
    print(f"A reweighted run takes {cost:.2f} times the CPU.")
    for size, (ratio, _) in zip(sizes[:2], reweighted, strict=False):
        same_cpu = np.interp(1 / (size * cost), 1 / sizes[::-1], curve, np.nan, np.nan)
        needed = 1 / np.interp(ratio, curve, 1 / sizes[::-1], np.nan, np.nan) / size
        print(f"With the CPU of {size} reweighted runs: {ratio:.3f}, and {same_cpu:.3f} without.")
        if np.isfinite(needed):
            print(
                f"  Without, that takes {needed:.2f} times the events, {needed / cost:.2f} the CPU."
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
