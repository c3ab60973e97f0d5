"""Set prof_hm's CPU time beside Professor's and an older release's, each with its defaults.

python benchmarks/speed.py CAMPAIGNS [ROW ...] --professor PREFIX --old PREFIX

CAMPAIGNS holds lep6, lep23, ref and lep-weights.txt. Each PREFIX is an environment with that
program in its bin. Seconds differ between machines, so only the ratios carry over.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from functools import cache, partial
from pathlib import Path

from timing import Cost, ours, timed

ADDED = 14  # runs, as in one round of refining a tune
SHORT, REPEATS = 3.0, 3  # a command of fewer seconds is run so many times, and the least counts
HMER = 2.9 * 769  # seconds for the bins of lep23, as quoted for hmer 1.6.2 on an AMD EPYC
SLOW = ["quadratic"]  # rows that are run only if they are named
# Each row's campaign, the program that it is held against, their steps, and ours.
ROWS = {
    "professor": ("lep6", "professor", "ipol tune", "ipol tune"),
    "classic": ("lep6", "professor", "tune", "classic"),
    "quadratic": ("lep23", "professor", "quadratic", "ipol"),
    "ipol-lep6": ("lep6", "old", "ipol", "ipol"),
    "ipol-lep23": ("lep23", "old", "ipol", "ipol"),
    "added-lep23": ("lep23", "old", "ipol", "added"),
    **{
        f"{step}-{name}": (name, "old", step, step)
        for step in ("match", "report", "tune")
        for name in ("lep6", "lep23")
    },
}


class Bench:
    """Runs each step once, after those that it needs, in a folder for its program and campaign."""

    def __init__(self, given: argparse.Namespace, root: Path) -> None:
        self.given, self.root = given, root
        self.cost = cache(self._cost)

    def folder(self, program: str, name: str) -> Path:
        (folder := self.root / f"{program}-{name}").mkdir(exist_ok=True)
        return folder

    def _cost(self, program: str, name: str, step: str) -> Cost:
        campaigns, folder = self.given.campaigns, self.folder(program, name)
        weights, runs = ["-w", campaigns / "lep-weights.txt"], campaigns / name / "mc"
        data = ["-d", campaigns / "ref", *weights, "--filter"]
        pseudo = next(Path(campaigns, self.given.pseudo.format(name=name)).glob("*.yoda*"))
        command, needs = {
            "ipol": (["ipol", runs, "ipol.dat", *weights], None),
            "quadratic": (["ipol", runs, "ipol.dat", *weights, "--order", 2], None),
            "first": (["ipol", "first", "added.dat", *weights], None),
            "added": (["ipol", "first", "added.dat", *weights, "--add", "last"], "first"),
            "tune": (["tune", "ipol.dat", *data], "ipol"),
            "classic": (["tune", f"../professor-{name}/ipol.dat", *data, "-o", "classic"], None),
            "match": (["match", "ipol.dat", "-d", pseudo, "--pseudo-data", *weights], "ipol"),
            "report": (["report", "match"], "match"),
        }[step]
        if needs:
            self.cost(program, name, needs)
        if step == "first":
            _part(runs, folder)
        if program == "ours":
            run = partial(timed, ours(*command), folder)
        else:
            programs = getattr(self.given, program) / "bin"
            script = {"professor": "prof2", "old": "prof-hm"}[program] + f"-{command[0]}"
            run = partial(timed, [programs / script, *command[1:]], folder, programs)
        costs = [run()]
        while costs[0].cpu < SHORT and len(costs) < REPEATS and step not in ("first", "added"):
            if step == "ipol":  # which would start from the file that is there
                (folder / "ipol.dat").unlink()
            costs.append(run())
        return min(costs, key=lambda cost: cost.cpu)

    def volume(self, program: str, name: str) -> str:
        found = json.loads((self.folder(program, name) / "match/summary.json").read_text())
        volume, error = found["volume"], found["volume_error"]
        return f"{volume:.3g} +- {error:.2g}" + (f" ({error / volume:.1%})" if volume else "")


def _part(runs: Path, folder: Path) -> None:
    """Link the last runs into one directory, and the rest into another."""
    folders = sorted(x for x in runs.iterdir() if x.is_dir())
    for name, some in (("first", folders[:-ADDED]), ("last", folders[-ADDED:])):
        (folder / name).mkdir()
        for run in some:
            (folder / name / run.name).symlink_to(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    path = {"type": lambda x: Path(x).resolve()}
    parser.add_argument("campaigns", **path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--professor", metavar="PREFIX", **path)
    parser.add_argument("--old", metavar="PREFIX", help="of release 0.2.0, for one", **path)
    parser.add_argument(
        "--pseudo", default="{name}/defaults", help="the run that is matched: %(default)s"
    )
    given = parser.parse_intermixed_args()
    rows = given.rows or [x for x in ROWS if getattr(given, ROWS[x][1]) and x not in SLOW]
    if not rows or not all(row in ROWS and getattr(given, ROWS[row][1]) for row in rows):
        parser.error("give known rows, and the --professor or --old that they are held against")
    print("row          against     their CPU s  our CPU s  times less CPU  times less wall time")
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(given, Path(directory))
        for row in rows:
            name, other, *steps = ROWS[row]
            theirs, own = (
                [bench.cost(program, name, step) for step in some.split()]
                for program, some in zip((other, "ours"), steps, strict=True)
            )
            (a, b), (c, d) = (
                [sum(getattr(x, key) for x in costs) for costs in (theirs, own)]
                for key in ("cpu", "wall")
            )
            print(f"{row:12} {other:10} {a:12.2f} {b:10.2f} {a / b:15.1f} {c / d:21.1f}")
            if len(own) > 1:
                pairs = zip(steps[1].split(), theirs, own, strict=True)
                print("  " + "; ".join(f"{k}: {x.cpu:.2f} and {y.cpu:.2f}" for k, x, y in pairs))
            if row == "ipol-lep23":
                print(f"  {HMER / b:.0f} times less CPU than is quoted for hmer")
            if steps[1] == "match":
                print(f"  volumes: {bench.volume(other, name)} and {bench.volume('ours', name)}")


if __name__ == "__main__":
    main()
