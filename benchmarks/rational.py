"""Rational functions beside the emulator and a cubic: on a response like 1/x, or on real runs.

python benchmarks/rational.py [--figure docs/images/rational.png]
python benchmarks/rational.py --runs RUNS TEST_RUNS WEIGHTS [--closure]
"""

from __future__ import annotations

import argparse
import time

import numpy as np
from toys import Toy

import prof_hm
from prof_hm import Recipe
from prof_hm.core.arrays import Floats

RECIPES = {
    "cubic": Recipe("polynomial", 3),
    "emulator": Recipe(),
    "rational 1,1": Recipe("rational", 1),
    "rational 2,1": Recipe("rational", 2),
    "rational 3,1": Recipe("rational", 3),
}
OFFSETS, NOISE, RUNS, TRIALS = np.linspace(0.05, 0.3, 20), 0.02, 40, 10
TRUTH = np.array([0.15, 0.6])


def falling(power: float) -> Toy:
    """Twenty bins that fall steeply with the first parameter. Only a power of 1 is a ratio."""

    def function(x: Floats) -> Floats:
        return (1 + x[:, 1:] * np.cos(40 * OFFSETS) / 2) / (OFFSETS + x[:, :1]) ** power

    return Toy(function, 2, 10, NOISE)


def on_toy(power: float) -> None:
    toy, rng = falling(power), np.random.default_rng(0)
    found: dict[str, list[list[Floats]]] = {name: [] for name in RECIPES}
    for _ in range(TRIALS):
        runs, data = toy.runs(rng, RUNS), toy.data(rng, TRUTH, 0.01)
        x = runs.space().from_unit(rng.random((200, 2)))
        for name, recipe in RECIPES.items():
            model = prof_hm.train(runs, recipe, jobs=1)
            at, fit = model.predict(x), prof_hm.tune(model, prof_hm.target(model, data))
            miss = at.mean - toy.function(x)
            pulls = miss / np.sqrt(at.variance)
            found[name].append([miss / toy.function(x), pulls, fit.parameters["p0"] - TRUTH[0]])
    print(f"1/x^{power}: {TRIALS} trials of {RUNS} runs with {NOISE:.0%} noise")
    for name, trials in found.items():
        miss, pulls, tuned = (np.abs(side) for side in zip(*trials, strict=True))
        print(
            f"{name:13} RMS miss {np.sqrt(np.mean(miss**2)):.2%}, within 1 sigma "
            f"{np.mean(pulls < 1):.0%}, beyond 3 {np.mean(pulls > 3):.1%}, RMS miss of the tuned x "
            f"{np.sqrt(np.mean(tuned**2)):.4f}"
        )


def on_runs(training: str, testing: str, weights: str, closure: bool) -> None:
    runs, test = (prof_hm.load_runs(x, weights, jobs=1) for x in (training, testing))
    more = {"quadratic": Recipe("polynomial", 2)}
    more |= {"rational 2,2": Recipe("rational", 2, denominator=2)}
    print(f"{len(runs)} runs, tested on {len(test)}")
    for name, recipe in sorted((RECIPES | more).items()):
        start = time.process_time()
        model = prof_hm.train(runs, recipe, jobs=1)
        spent, s = time.process_time() - start, prof_hm.validate(model, test).summary()
        print(
            f"{name:13} error ratio {s['error_ratio']:.2f}, within 1 sigma "
            f"{s['within_1_sigma']:.0%}, beyond 3 {s['beyond_3_sigma']:.1%}, {spent:.1f} CPU s"
        )
        if closure and name in ("quadratic", "cubic", "rational 2,1"):
            c = prof_hm.closure(model, test, match=False, jobs=1)[0]
            print(f"{'':13} coverage {c['coverage']:.0%}, pull RMS {c['pull_rms']:.2f}")


def draw(file: str) -> None:
    """Show the steepest bin along x, with each surrogate's stated error."""
    from matplotlib.figure import Figure

    toy = falling(1)
    runs = toy.runs(np.random.default_rng(0), RUNS)
    x = np.linspace(runs.points[:, 0].min(), runs.points[:, 0].max(), 300)
    line = np.column_stack([x, np.full(len(x), 0.5)])
    truth, figure = toy.function(line)[:, 0], Figure((9, 3.4), layout="constrained")
    whole, relative = figure.subplots(1, 2)
    whole.plot(x, truth, "k:", label="truth", zorder=3)
    for name, colour in (
        ("cubic", "#D55E00"),
        ("emulator", "#009E73"),
        ("rational 2,1", "#0072B2"),
    ):
        at = prof_hm.train(runs, RECIPES[name], jobs=1).predict(line)
        mean, error = at.mean[:, 0], np.sqrt(at.variance[:, 0])
        whole.plot(x, mean, color=colour, label=name)
        relative.plot(x, mean / truth, color=colour)
        band = (mean - error) / truth, (mean + error) / truth
        relative.fill_between(x, *band, color=colour, alpha=0.25, linewidth=0)
    whole.set(xlabel="x", ylabel="bin value")
    whole.legend(frameon=False)
    relative.axhline(1, color="k", linestyle=":")
    relative.set(xlabel="x", ylabel="prediction / truth", ylim=(0.85, 1.15))
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs=3, metavar=("RUNS", "TEST_RUNS", "WEIGHTS"))
    parser.add_argument("--figure")
    parser.add_argument("--closure", action="store_true")
    given = parser.parse_args()
    if given.runs:
        on_runs(*given.runs, closure=given.closure)
        return
    for power in (1, 1.5):
        on_toy(power)
    if given.figure:
        draw(given.figure)


if __name__ == "__main__":
    main()
