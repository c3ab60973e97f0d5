"""Coverage of a tune's errors where the runs cannot show everything.

    python benchmarks/designs.py [--trials 40] [CASE ...]

Each trial draws a response, a true point, the runs' noise and the data anew.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from toys import Toy, grid, star, with_events

import prof_hm
from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import parallel_map
from prof_hm.core.runs import Runs

BINS = np.linspace(0, 1, 20)


def response(rng: np.random.Generator, dimension: int, kind: str, noise: float) -> Toy:
    """Return a random response that moves each bin by about 30% along each parameter.

    ``curved`` adds up one bent function of each parameter, and ``quadratic`` one parabola.
    ``mixed`` is curved, and its parameters strengthen or weaken each other as well.
    """
    waves = 3 * rng.permutation(3)[:dimension] + rng.uniform(2, 4, dimension)
    shapes = 0.4 * np.cos(np.outer(waves, BINS) + rng.uniform(0, 6, (dimension, 1)))
    bend = rng.uniform(0.2, 1.2, dimension) * rng.choice([-1, 1], dimension)
    mixing = (
        rng.normal(0, 0.3, (dimension, dimension)) * (kind == "mixed") * (1 - np.eye(dimension))
    )

    def function(x: Floats) -> Floats:
        u = 2 * x - 1
        each = u + bend / 4 * u**2 if kind == "quadratic" else np.expm1(bend * u) / np.sinh(bend)
        return 100 * (1.5 + each / 2 * (1 + u @ mixing) @ shapes)

    return Toy(function, dimension, len(BINS), noise)


def _on(points: Floats) -> Callable[[Toy, np.random.Generator], Runs]:
    return lambda toy, rng: prof_hm.declare(
        toy.runs(rng, points), dict.fromkeys(toy.names, "continuous")
    )


def _events(samples: int) -> Callable[[Toy, np.random.Generator], Runs]:
    return lambda toy, rng: with_events(
        toy, rng, rng.random((40, toy.dimension)), np.arange(40) % samples
    )


def _ignored_axis(toy: Toy, rng: np.random.Generator) -> Runs:
    """One seed on a grid: a histogram repeats its events along the axis that it ignores."""
    points = grid(8, 8)
    parts = [with_events(toy, rng, points, np.unique(x, return_inverse=True)[1]) for x in points.T]
    values = np.hstack([parts[0].values[:, :10], parts[1].values[:, 10:]])
    return replace(parts[0], values=values)


def _separate(rng: np.random.Generator, noise: float) -> Toy:
    one, other = (response(rng, 1, "curved", noise).function for _ in range(2))
    return Toy(lambda x: np.hstack([one(x[:, :1])[:, ::2], other(x[:, 1:])[:, ::2]]), 2, 10, noise)


CASES = {
    "three-level grid": (3, "curved", 0.005, _on(grid(3, 3, 3))),
    "three-level grid, quadratic": (3, "quadratic", 0.005, _on(grid(3, 3, 3))),
    "two-level grid": (3, "curved", 0.005, _on(grid(2, 2, 2))),
    "five-level grid": (2, "mixed", 0.005, _on(grid(5, 5))),
    "star": (3, "mixed", 0.005, _on(star(3, 9))),
    "star, no mixing": (3, "curved", 0.005, _on(star(3, 9))),
    "one seed": (2, "mixed", 0.02, _events(1)),
    "five seeds": (2, "mixed", 0.02, _events(5)),
    "ignored axis": (2, "separate", 0.02, _ignored_axis),
    "random": (3, "mixed", 0.005, lambda toy, rng: toy.runs(rng, 27)),
}


def trial(case: str, seed: int) -> Floats:
    """Return the emulator's misses and errors, and a plain quadratic's misses."""
    rng, (dimension, kind, noise, design) = np.random.default_rng(seed), CASES[case]
    toy = _separate(rng, noise) if kind == "separate" else response(rng, dimension, kind, noise)
    truth = rng.uniform(0.1, 0.9, dimension)
    runs, data = design(toy, rng), toy.data(rng, truth, 0.005)
    found = []
    for recipe in (prof_hm.Recipe(), prof_hm.Recipe("polynomial", 2, penalty="ridge")):
        model = prof_hm.train(runs, recipe, jobs=1)
        fit = prof_hm.tune(model, prof_hm.target(model, data), search=prof_hm.Search(starts=2))
        found += [fit.space.vector(fit.parameters) - truth, fit.space.vector(fit.errors)]
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--trials", type=int, default=40)
    given = parser.parse_args()
    for case in given.cases:
        trials = parallel_map(lambda seed, case=case: trial(case, seed), range(given.trials))
        miss, error, plain, plain_error = np.hstack(list(trials))
        print(
            f"{case:28} covered {np.mean(np.abs(miss) <= error):4.0%}, beyond 3 "
            f"{np.mean(np.abs(miss) > 3 * error):5.1%}, RMS miss {miss.std():.3f}; a quadratic "
            f"{np.mean(np.abs(plain) <= plain_error):4.0%} and {plain.std():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
