"""Apprentice's files, written and evaluated from the description of their format alone."""

import json
from itertools import product

import numpy as np
from helpers import write


def powers(dimension, order):
    """By degree, and within one so that two dimensions give 1, y, x, yy, xy, xx."""
    every = product(range(order + 1), repeat=dimension)
    return np.array(sorted((k for k in every if sum(k) <= order), key=lambda k: (sum(k), k)))


def entry(p, q=None, *, m=1, n=1, names="ab", low=(0, 10), high=(1, 30), **more):
    d = len(names)
    scaler = {"a": [-1.0] * d, "b": [1.0] * d, "Xmin": list(low), "Xmax": list(high)}
    scaler |= {"scaleTerm": list(2 / np.subtract(high, low)), "pnames": list(names)}
    rational = {} if q is None else {"n": n, "qcoeff": list(q)}
    return {"dim": d, "m": m, "pcoeff": list(p), "scaler": scaler, **rational, **more}


def value(entry, point):
    s = entry["scaler"]
    x = (
        np.multiply(s["scaleTerm"], np.subtract([point[k] for k in s["pnames"]], s["Xmin"]))
        + s["a"]
    )
    p = (x ** powers(len(x), entry["m"])).prod(axis=1) @ entry["pcoeff"]
    return p / ((x ** powers(len(x), entry.get("n", 0))).prod(axis=1) @ entry.get("qcoeff", [1]))


def whole(entries):
    """Bin n lies from n to n + 1."""
    low = [float(key.rpartition("#")[2]) for key in entries]
    return {**entries, "__xmin": low, "__xmax": [x + 1 for x in low]}


def save(name, entries):
    return write(name, json.dumps(whole(entries), indent=4))


def random_entries(rng):
    """Bins in any order, with gaps, and each with its own orders, box and order of parameters."""
    d, entries = rng.integers(1, 5), {}
    for k in rng.permutation(36)[:12]:
        m, n = rng.integers(0, 4, 2).tolist()
        q = rng.uniform(-1, 1, len(powers(d, n)))
        q[0] = rng.choice([-2, 2]) * len(q)
        low, high = rng.uniform(0, 0.2, d), rng.uniform(0.8, 1, d)
        form = {"m": m, "n": n, "names": rng.permutation(list("abcd")[:d]).tolist()}
        p = rng.normal(size=len(powers(d, m)))
        entries[f"/A/h{k % 3}#{k // 3}"] = entry(
            p, q if k % 4 else None, low=low, high=high, **form
        )
    return entries
