"""A toy generator: usage is ``generator.py A B WIDTH EVENTS SEED OUTPUT``.

Only the square of A matters, so every A has a twin that fits as well: the region has two modes.
"""

from __future__ import annotations

import sys

import numpy as np

from prof_hm import Axis, Histogram, write_yoda


def generate(a: float, b: float, width: float, events: int, seed: int) -> dict[str, Histogram]:
    """Return two normalised histograms of the same events."""
    rng = np.random.default_rng(seed)
    peak = rng.normal(a**2, width, events)
    tail = rng.gamma(b, 0.5, events) + 0.2 * peak
    found = {}
    for name, values, edges in (
        ("peak", peak, np.linspace(-2, 5, 21)),
        ("tail", tail, np.linspace(0, 5, 16)),
    ):
        counts, scale = np.histogram(values, edges)[0], 1 / (events * np.diff(edges))
        axis, error = Axis(f"/TOY/{name}", edges[:-1], edges[1:]), np.sqrt(counts) * scale
        found[axis.path] = Histogram(axis, counts * scale, error, error)
    return found


if __name__ == "__main__":
    *parameters, events, seed, output = sys.argv[1:]
    a, b, width = map(float, parameters)
    write_yoda(generate(a, b, width, int(events), int(seed)), output)
