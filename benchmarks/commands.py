"""Time every command and its Python call, and put the figures into commands.csv.

python benchmarks/commands.py [COMMAND ...] [--campaigns DIRECTORY] [--inputs NAME,...]

With --campaigns, the inputs are its lhc3 and ahadic19; without, two made-up scans. The inputs
usual, bins, runs and points show how the cost grows: each of the last three has ten times the
bins, runs or reweighted points of the first. Rows that are not measured stay in the table.

A command's figures include starting Python, reading, drawing and writing. Those of its Python call
are for working the result out alone, with all that it needs already in memory. Memory is
sampled five times a second, so it is too low for the quickest commands.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import re
import resource
import shlex
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import toys
from timing import ours, timed

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.formats.yoda_text import format_yoda

HERE = Path(__file__).resolve().parent
COLUMNS = ("input", "command", "CPU s", "GB", "Python call", "its CPU s")
FIT = "ipol.dat -d ref -w weights.txt"


@dataclass(frozen=True)
class Step:
    """A command's arguments, its Python call, and the steps whose output it needs."""

    arguments: str
    call: str = ""
    needs: str = "ipol"


STEPS = {
    "sample": Step("ranges.dat -n 200 -t card -o scan", 'sample("ranges.dat", 200)', ""),
    "runcombs": Step("mc 0:1 5:20", 'save_run_lists("mc", ["0:1", "5:20"], "lists.dat")', ""),
    "plotspace": Step("mc", 'plot_space("mc", "space")', ""),
    "ipol": Step("mc ipol.dat -w weights.txt", "train(runs)", ""),
    "envelopes": Step("mc -d ref -w weights.txt", "envelopes(runs, data)", ""),
    "ls": Step("ipol.dat", 'load_ipol("ipol.dat")'),
    "validate": Step("ipol.dat", "validate(model).summary()"),
    "residuals": Step("mc ipol.dat -o residuals --tot-only", "residuals(model, runs)"),
    "jackknife": Step(
        "mc -w weights.txt -d 5 -o jackknife --tot-only", "cross_validate(runs, omit=5)", ""
    ),
    "closure": Step("ipol.dat -n 1", "closure(model, count=1)"),
    "sens": Step("ipol.dat", "sensitivities(model)"),
    "tune": Step(FIT, "tune(model, bins)"),
    "tune --minos": Step(f"{FIT} -o minos", "tune(model, bins, minos=True)"),
    "tune --profiles": Step(f"{FIT} -o profiles", "[profile(fit, x) for x in model.space.names]"),
    "tune --next": Step(f"20 {FIT} -t card -o next", "next_runs(fit, 20)"),
    "tune --priors": Step(f"priors {FIT} -o with-priors", 'tune(model, bins, priors="priors")'),
    "tune --propose-stages": Step(f"{FIT} -o stages", "propose_stages(fit)"),
    "tune --from": Step(
        f"tunes --free {{free}} {FIT} -o later", "tune(model, bins, earlier=fit, free=free)", "tune"
    ),
    "predict": Step("tunes/tune.dat --band tunes", "predict(model, fit, band=fit)", "tune"),
    "weights": Step("-m tunes", "weigh(fit)", "tune"),
    "eigentunes": Step("-m tunes -t card", "eigentunes(fit)", "tune"),
    "variations": Step("-m tunes -t card", "variations(fit)", "tune"),
    "bootstrap": Step("-m tunes -n 30", "bootstrap(fit, 30)", "tune"),
    "errors": Step("bootstrap ref", 'replica_errors(fit, "bootstrap")', "bootstrap"),
    "posterior": Step("-m tunes", "posterior(fit)", "tune"),
    "tune-nest": Step(f"{FIT} -o nest", "nested_sampling(fit)"),
    "compare": Step("tunes {run} --tolerance 1e9", "compare(fit, run, tolerance=1e9)", "tune"),
    "verify": Step("tunes {run}", "verify(fit, run)", "tune"),
    "publish": Step("tunes --run {run} -t card", "publish(fit, runs=run)", "tune"),
    "match": Step(FIT, "match(model, bins)"),
    "report": Step("match", "", "match"),
}
WITHOUT_INPUT = {
    "--help": Step("", "", ""),
    "ncoeffs": Step("6", "", ""),
    "shims": Step("shims", "", ""),
    "demo": Step("", "", ""),
    "run": Step(shlex.quote(str(HERE.parent / "examples/toy/tune.toml")), "", ""),
    "status": Step("campaign", 'campaign_status("campaign")', "run"),
}
# How the Python calls get what they take. That is not timed.
OBJECTS = {
    "runs": 'load_runs("mc", "weights.txt")',
    "model": "problem.model",
    "data": "problem.reference",
    "bins": "problem.target",
    "problem": 'Problem("ipol.dat", "ref", weights="weights.txt")',
    "fit": "problem.tune()",
}


@dataclass(frozen=True)
class Scan:
    """A made-up scan, with 20 bins in each histogram and ``points`` reweighted ones to a run."""

    parameters: int = 6
    runs: int = 60
    bins: int = 400
    points: int = 0

    def write(self, root: Path) -> None:
        """Write runs with 2% noise, and data with 5% errors that the generator misses a little."""
        rng, d = np.random.default_rng(0), self.parameters
        toy = toys.smooth(d, self.bins // 20, 20, active=min(d, 6), noise=0.02)
        runs, truth = toy.runs(rng, self.runs), rng.uniform(0.3, 0.7, d)
        misfit = np.repeat(rng.normal(1, 0.02, self.bins // 10), 10)
        toys.write_runs(runs, root / "mc")
        toys.write_data(toy.data(rng, truth, 0.05, misfit), root / "ref")
        (root / "weights.txt").write_text("/TOY 1\n")
        for name, point, values in zip(runs.names, runs.points, runs.values, strict=True):
            near = np.clip(point + rng.normal(0, 0.05, (self.points, d)), 0, 1)
            lines, noise = ["weight " + " ".join(toy.names)], values / toy.function(point[None])[0]
            with open(root / "mc" / name / "out.yoda", "a") as file:
                for k, x in enumerate(near):
                    y = toy.function(x[None])[0] * noise * rng.normal(1, 0.003, self.bins)
                    each = histograms_of(runs.binning, y, 0.0202 * y).items()
                    file.write(format_yoda(h.at(f"{path}[w{k}]") for path, h in each))
                    lines.append(" ".join([f"w{k}", *map(repr, x.tolist())]))
            if self.points:
                (root / "mc" / name / "reweighted.dat").write_text("\n".join(lines) + "\n")


SCANS = {
    "small": Scan(3, 30, 160),
    "large": Scan(19, 200, 800),
    "usual": Scan(),
    "bins": Scan(bins=4000),
    "runs": Scan(runs=600),
    "points": Scan(points=9),
}


def prepare(name: str, root: Path, campaigns: Path | None) -> dict[str, str]:
    """Lay an input out in the working directory; return a run, and the parameters of a stage."""
    if name in SCANS and not (root / "mc").exists():
        SCANS[name].write(root)
    elif campaigns and not (root / "mc").exists():
        own = campaigns / name / "weights.txt"
        (root / "weights.txt").symlink_to(own if own.exists() else campaigns / "lep-weights.txt")
        (root / "ref").symlink_to(campaigns / "ref")
        (root / "mc").symlink_to(campaigns / name / "mc")
    files = sorted(root.glob("mc/*/params.dat"))
    points = [prof_hm.read_parameters(file) for file in files]
    values = {key: np.array([point[key] for point in points]) for key in points[0]}
    texts = {
        "ranges.dat": "".join(f"{k} {x.min()} {x.max()}\n" for k, x in values.items()),
        "priors": "".join(f"{k} {x.mean()} {x.std()}\n" for k, x in values.items()),
        "card": "".join(f"{k} = {{{k}}}\n" for k in values),
    }
    for file, text in texts.items():
        (root / file).write_text(text)
    return {"run": str(files[0].parent), "free": "|".join(list(values)[::2])}


class Names(dict[str, Any]):
    """What a Python call can name: the public functions, and `OBJECTS`, made on first use."""

    def knows(self, name: str) -> bool:
        return name in (*self, *OBJECTS, *dir(prof_hm))

    def __missing__(self, name: str) -> Any:
        self[name] = eval(OBJECTS[name], {}, self) if name in OBJECTS else getattr(prof_hm, name)
        return self[name]

    def seconds(self, call: str) -> float:
        """Return the CPU time of a call, with that of its workers."""
        named = {x: self[x] for x in re.findall(r"\w+", call) if self.knows(x)}
        before = _cpu()
        eval(call, named)
        return _cpu() - before


def _cpu() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(x.ru_utime + x.ru_stime for x in used)


def measure(
    steps: dict[str, Step], chosen: list[str], words: dict[str, str], only: str | None
) -> dict[str, dict[str, str]]:
    """Run the chosen steps in the working directory, after any that they need."""
    names, rows = Names(words), {}

    def run(name: str) -> dict[str, str]:
        step = steps[name]
        if step.needs and not Path(f"{step.needs}.done").exists():
            run(step.needs)
        arguments = [x.format(**words) for x in shlex.split(f"{name} {step.arguments}")]
        cost = timed(ours(*arguments), ".", memory=True)
        Path(f"{name}.done").touch()
        return {"CPU s": f"{cost.cpu:.2f}", "GB": f"{cost.memory:.2f}"}

    for name in (name for name in steps if name in chosen):
        row = rows[name] = {} if only == "calls" else run(name)
        if only == "calls":
            for needed in (x for x in ("ipol", steps[name].needs) if x in steps):
                if not Path(f"{needed}.done").exists():
                    run(needed)
        if (call := steps[name].call) and only != "commands":
            row |= {"Python call": call, "its CPU s": f"{names.seconds(call):.2f}"}
        print(f"  {name:22}", *(f"{row.get(key, ''):>7}" for key in COLUMNS[2:4] + COLUMNS[5:]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="such as tune or 'tune --next'; by default all")
    parser.add_argument("--campaigns", type=lambda x: Path(x).resolve(), help="with ref/ in it")
    parser.add_argument("--inputs", help=f"campaigns, 'none', or any of {', '.join(SCANS)}")
    parser.add_argument("--only", choices=["commands", "calls"])
    parser.add_argument("--keep", type=Path, help="work here, on what an earlier call has made")
    parser.add_argument("-o", "--output", type=Path, default=HERE / "commands.csv")
    given = parser.parse_args()
    chosen = given.commands or [*STEPS, *WITHOUT_INPUT]
    inputs = given.inputs or ("lhc3,ahadic19,none" if given.campaigns else "small,large,none")
    if unknown := set(chosen) - {*STEPS, *WITHOUT_INPUT}:
        parser.error(f"there is no command {unknown.pop()}")
    warnings.simplefilter("ignore", prof_hm.ProfHMWarning)
    lines = given.output.read_text().splitlines() if given.output.exists() else []
    table = {(row["input"], row["command"]): row for row in csv.DictReader(lines)}
    for name in inputs.split(","):
        print(f"{name:24}   CPU s      GB  Python", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            (root := Path(given.keep or directory, name).resolve()).mkdir(
                parents=True, exist_ok=True
            )
            with contextlib.chdir(root):
                words = {} if name == "none" else prepare(name, root, given.campaigns)
                rows = measure(STEPS if words else WITHOUT_INPUT, chosen, words, given.only)
        for command, row in rows.items():
            table.setdefault((name, command), {"input": name, "command": command}).update(row)
        with open(given.output, "w") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(table.values())


if __name__ == "__main__":
    main()
