"""Scans of one parameter, whose histograms are straight lines in it."""

import numpy as np
from helpers import cli, estimate, load, write


def line(path, a, error=0.01, edges=(0, 1, 2, 3)):
    """Return an estimate whose bin k is 10 + (k + 1) a."""
    rows = [f"{10 + k * a} {-error} {error}" for k in range(1, len(edges))]
    return estimate(path, list(edges), rows)


def write_scan(text, count=10):
    """Write ``mc``; ``text(a)`` is a run's YODA file."""
    for i, a in enumerate(np.linspace(0, 1, count).tolist()):
        write(f"mc/{i:04}/params.dat", f"a {a}")
        write(f"mc/{i:04}/out.yoda", text(a))


def tuned(*options):
    cli("tune", *options)
    return load("tunes/results.json")


def told(result):
    """Return what a result lists, as reasons by name."""
    return {note["name"]: note["reason"] for note in result["left_out"] + result["warnings"]}


def multiweight(factors, count=12):
    """Write runs of one bin, 10 + 10 a, whose weights multiply it by the factors."""
    for i, a in enumerate(np.linspace(0, 1, count)):
        named = {"": 1, **{f"[{name}]": x for name, x in factors.items()}}
        write(f"mc/{i:04d}/params.dat", f"a {a}")
        write(
            f"mc/{i:04d}/o.yoda",
            "".join(
                estimate(f"/A/h{k}", [0, 1], [f"{(10 + 10 * a) * x} -0.01 0.01"])
                for k, x in named.items()
            ),
        )
