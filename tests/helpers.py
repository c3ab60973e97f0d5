import json
import os
import subprocess
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import prof_hm
from prof_hm.cli import group

ROOT = Path(__file__).parents[1]
LEP, LHC, SCALE = ROOT / "data/lep", ROOT / "tests/data/lhc3", ROOT / "tests/data/scale3"


def cli(*arguments, code=0):
    """Run a command; any exception that would be a traceback fails the test."""
    result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refusal(*arguments):
    return cli(*arguments, code=1).output


def load(path):
    return json.loads(Path(path).read_text())


def read_points(path):
    """Return the parameter names and the points of a ``points.dat``."""
    mark, *names, last = Path(path).read_text().partition("\n")[0].split()
    assert (mark, last) == ("#", "N")
    return tuple(names), np.loadtxt(path, ndmin=2)[:, :-1]


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def contents(root="."):
    """Return the bytes of every file under a directory, by relative name."""
    files = (path for path in Path(root).rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def run_in(prefix, program, *arguments, cwd=None):
    """Run a program of a conda environment, with this checkout importable."""
    env = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    command = [str(prefix / "bin" / program), *map(str, arguments)]
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def estimate(path, edges, rows, labels=("stat",), extra="", kind="ESTIMATE1D"):
    """Return a YODA 2 estimate; ``rows`` are its bins, without the overflows."""
    outflow = "nan" + " --- ---" * len(labels)
    lines = [outflow, *rows, *[outflow] * (kind == "ESTIMATE1D")]
    return (
        f"BEGIN YODA_{kind}_V3 {path}\nPath: {path}\nTitle: \n---\nEdges(A1): {json.dumps(edges)}\n"
        f"{extra}ErrorLabels: {json.dumps(labels)}\n# value\n"
        + "\n".join(lines)
        + f"\nEND YODA_{kind}_V3\n\n"
    )


def tuned(toy, *options, ipol="ipol.dat"):
    cli("tune", toy / ipol, "-d", toy / "ref", *options)
    return load("tunes/results.json")


def chi2_of_prediction(toy, parameter_file):
    cli("predict", parameter_file, toy / "ipol.dat")
    data, found = (
        prof_hm.load_data(toy / "ref").histograms,
        prof_hm.read_histograms("pred.yoda").histograms,
    )
    return sum(
        ((h.value - data[p].value) ** 2 / (h.error**2 + data[p].error ** 2)).sum()
        for p, h in found.items()
    )
