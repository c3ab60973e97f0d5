"""Figures 1 to 3 of Schroff and Ju, "Event Generator Tuning Incorporating Systematic Uncertainty".

    python examples/mc_conv_tune.py [TRIALS] [OUTPUT.png]

Two observables on [0, 2] have densities proportional to exp(ax + bx^2) and exp(ax + bx^3). Each
trial fits a cubic to 30 runs of 1e5 events, and tunes to 1e6 events at (a, b) = (1.5, -1).
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

import prof_hm
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference
from prof_hm.tuning.tune import Tune, solution_of

TRUTH = {"a": 1.5, "b": -1.0}
METHODS = ("noerror", "error", "conv")
EDGES = np.linspace(0, 2, 21)
CUBIC = prof_hm.Recipe("polynomial", order=3, ierr="symm")


def generate(rng: np.random.Generator, a: float, b: float, events: int) -> list[prof_hm.Histogram]:
    """Return the two normalised histograms."""
    x, found = (np.arange(2000) + 0.5) / 1000, []
    for power in (2, 3):
        density = np.exp(a * x + b * x**power).reshape(20, -1).sum(axis=1)
        counts, scale = rng.multinomial(events, density / density.sum()), 10 / events
        axis, error = (
            prof_hm.Axis(f"/TOY/y{power - 2}", EDGES[:-1], EDGES[1:]),
            np.sqrt(counts) * scale,
        )
        found.append(prof_hm.Histogram(axis, counts * scale, error, error))
    return found


def experiment(seed: int) -> tuple[Runs, Reference]:
    """Return one trial's runs and data."""
    rng = np.random.default_rng(seed)
    points = rng.uniform((1, -1.2), (2, -0.8), (30, 2)).tolist()
    runs = {
        f"{i:04d}": ({"a": a, "b": b}, generate(rng, a, b, 10**5))
        for i, (a, b) in enumerate(points)
    }
    data = [h.at(f"/REF{h.path}") for h in generate(rng, *TRUTH.values(), 10**6)]
    return prof_hm.make_runs(runs), prof_hm.load_data(data)


def trial(seed: int) -> dict[str, Tune]:
    """Tune with each method, from one surrogate."""
    runs, data = experiment(seed)
    model = prof_hm.train(runs, CUBIC)
    target = prof_hm.target(model, data)
    return {
        m: prof_hm.tune(model, target, prof_hm.Goodness(m, variance="floating")) for m in METHODS
    }


def figures(trials: list[dict[str, Tune]]) -> dict[str, dict[str, float]]:
    """Return each method's median chi-square per degree of freedom, and what its errors cover."""
    found = {}
    for method in METHODS:
        rows = []
        for fit in (one[method] for one in trials):
            truth = fit.space.vector(TRUTH)
            miss = fit.space.vector(fit.parameters) - truth
            rise = solution_of(fit).objective(fit.space.to_unit(truth)).value - fit.gof
            inside = [(miss**2 < np.diag(c)).mean() for c in (fit.plain_covariance, fit.covariance)]
            rows.append([fit.gof / fit.ndof, *inside, rise < fit.ndof])
        table = np.array(rows)
        names = ("Minuit's 68% intervals cover", "calibrated ones cover", "the ndf contour covers")
        found[method] = {
            "median chi2/ndf": np.median(table[:, 0]),
            **dict(zip(names, table[:, 1:].mean(axis=0), strict=True)),
        }
    return found


def draw(trials: list[dict[str, Tune]], path: Path) -> None:
    """Draw the paper's three figures side by side."""
    from matplotlib.figure import Figure

    from prof_hm.plots.canvas import COLOURS, DASHES
    from prof_hm.tuning.profiles import rises, scan_values

    figure = Figure(figsize=(15, 3.6), layout="constrained")
    *observables, contours, spread = figure.subplots(1, 4)
    for (method, fit), colour, dash in zip(trials[0].items(), COLOURS, DASHES, strict=False):
        for plot, h in zip(observables, fit.histograms().values(), strict=True):
            plot.stairs(h.value, EDGES, color=colour, ls=dash, label=method)
        grids = [scan_values(fit, i, 41, fit.ndof) for i in (0, 1)]
        a, b = fit.space.from_unit(np.column_stack(grids)).T
        contours.contour(
            a,
            b,
            rises(fit, [0, 1], grids, profiled=False).T,
            [fit.ndof],
            colors=[colour],
            linestyles=[dash],
        )
        contours.plot(*fit.parameters.values(), "o", color=colour, label=method)
        ratios = [one[method].gof / one[method].ndof for one in trials]
        spread.hist(
            ratios, np.geomspace(0.05, 20, 41), histtype="step", color=colour, ls=dash, label=method
        )
    for i, (plot, value) in enumerate(
        zip(observables, fit.target.value.reshape(2, -1), strict=True)
    ):
        plot.plot((EDGES[1:] + EDGES[:-1]) / 2, value, "k.", label="data")
        plot.set(xlabel=f"Observable {i + 1}", ylabel="Density")
    contours.plot(*TRUTH.values(), "k*", label="truth")
    contours.set(xlabel="a", ylabel="b", title=r"$\Delta\chi^2$ = ndf")
    spread.set(xlabel=r"$\chi^2$ / ndf", ylabel="Trials", xscale="log")
    for plot in figure.axes:
        plot.legend(frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    results = [trial(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 100)]
    for name, numbers in figures(results).items():
        print(f"{name:8}", "; ".join(f"{key} {x:.2f}" for key, x in numbers.items()))
    draw(results, Path(sys.argv[2] if sys.argv[2:] else "mc_conv_tune.png"))
