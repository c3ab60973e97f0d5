"""A generator that really reweights its events, and whose histograms have a closed form.

An event has three normal variables, with the means ``a``, ``b`` and ``c``. The first two can be
reweighted.
"""

import numpy as np
from helpers import estimate, write
from scipy.special import ndtr

import prof_hm

NAMES, HALF = ("a", "b", "c"), 0.15  # the box, in standard deviations
EDGES = np.linspace(-1.5, 1.5, 9)
DIRECTIONS = np.array([[1, 0, 0], [0, 1, 0], [0.6, 0, 0.8], [0.48, 0.64, 0.6]])


def truth(points):
    """Return the share of the events in each bin, points by bins."""
    below = ndtr(EDGES - (points @ DIRECTIONS.T)[:, :, None])
    return np.diff(below, axis=2).reshape(len(points), -1)


def generate(rng, run, others, events):
    """Return the values and errors at a run and at ``others``, and each one's sums of weights."""
    x, steps = run + rng.standard_normal((events, 3)), np.vstack([run, *others]) - run
    weights = np.exp((x - run) @ steps.T - (steps**2).sum(axis=1) / 2).T
    inside = (np.digitize(x @ DIRECTIONS.T, EDGES)[:, :, None] == np.arange(1, 9)).reshape(
        events, -1
    )
    total = weights.sum(axis=1, keepdims=True)
    counter = np.column_stack([total, np.linalg.norm(weights, axis=1)])
    return weights @ inside / total, np.sqrt(weights**2 @ inside) / total, counter


def design(rng, count, each):
    """Yield each run's point, and the points to which it is reweighted."""
    for run in rng.uniform(-HALF, HALF, (count, 3)):
        others = np.clip(run + rng.normal(0, HALF / 2, (each, 3)), -1.1 * HALF, 1.1 * HALF)
        yield run, np.where([True, True, False], others, run)


def in_memory(seed, count=12, each=3, events=4000, generate=generate):
    rng, runs, sources = np.random.default_rng(seed), {}, {}
    axes = [prof_hm.Axis(f"/T/h{k}", EDGES[:-1], EDGES[1:]) for k in range(4)]
    for i, (run, others) in enumerate(design(rng, count, each)):
        rows = zip([run, *others], *generate(rng, run, others, events)[:2], strict=True)
        for k, (point, values, errors) in enumerate(rows):
            parts = zip(axes, values.reshape(4, -1), errors.reshape(4, -1), strict=True)
            histograms = [prof_hm.Histogram(axis, y, e, e) for axis, y, e in parts]
            runs[f"{i}.{k}"] = dict(zip(NAMES, point.tolist(), strict=True)), histograms
            sources |= {f"{i}.{k}": f"{i}.0"} if k else {}
    return prof_hm.make_runs(runs, reweighted=sources)


def yoda(rng, run, points, events=4000):
    """Return a run's file, as Rivet writes it. ``points`` maps the weights' names to points."""
    text = ""
    made = generate(rng, run, list(points.values()), events)
    for name, values, errors, (total, error) in zip(["", *points], *made, strict=True):
        tag = f"[{name}]" if name else ""
        for k, (y, e) in enumerate(zip(values.reshape(4, -1), errors.reshape(4, -1), strict=True)):
            rows = [f"{v:e} {-s:e} {s:e}" for v, s in zip(y, e, strict=True)]
            text += estimate(f"/T/h{k}{tag}", EDGES.tolist(), rows)
        head = f"YODA_COUNTER_V3 /_EVTCOUNT{tag}\nPath: /_EVTCOUNT{tag}\n---"
        text += f"BEGIN {head}\n{total:e} {error**2:e} {events}\nEND YODA_COUNTER_V3\n"
    return text


def write_run(folder, rng, run, points, prefix=""):
    write(f"{folder}/params.dat", "".join(f"{n} {x}\n" for n, x in zip(NAMES, run, strict=True)))
    write(f"{folder}/out.yoda", yoda(rng, run, {prefix + w: x for w, x in points.items()}))
    if points:
        rows = "".join(f"{w} {x[1]} {x[0]}\n" for w, x in points.items())
        write(f"{folder}/reweighted.dat", f"weight b a\n{rows}")


def write_scan(directory, seed=0, count=10, each=2, prefix=""):
    rng = np.random.default_rng(seed)
    for i, (run, others) in enumerate(design(rng, count, each)):
        points = {f"w{k}": x for k, x in enumerate(others, 1)}
        write_run(f"{directory}/{i:04d}", rng, run, points, prefix)
