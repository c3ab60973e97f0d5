"""Toys whose answer is known.

python benchmarks/known_truth.py waves|toy|systematics|points
"""

from __future__ import annotations

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import toys

import prof_hm
from prof_hm.core.parallel import parallel_map


def waves() -> None:
    """Four waves of a non-linear, noisy toy in 20 parameters, with 20 seeds."""
    toy = toys.smooth(20, 7, 5, bend=0.3, active=3, noise=0.02)
    found = list(parallel_map(partial(toys.waves, toy, count=4, runs=80, particles=600), range(20)))
    print("median volume by wave:", *(f"{x:.1e}" for x in np.median([v for v, _ in found], axis=0)))
    print("truth kept:", sum(kept for _, kept in found), "of 20")


def toy() -> None:
    """The distance from the truth on the MC-Conv-Tune toy, over 100 trials."""
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    import mc_conv_tune

    recipes = {
        "emulator": None,
        "weighted cubic": mc_conv_tune.CUBIC,
        "classic cubic": prof_hm.Recipe("classic"),
    }

    def one(seed: int) -> list[float]:
        runs, data = mc_conv_tune.experiment(seed)
        models = [prof_hm.train(runs, recipe) for recipe in recipes.values()]
        fits = [prof_hm.tune(model, prof_hm.target(model, data)).parameters for model in models]
        return [np.hypot(fit["a"] - 1.5, (fit["b"] + 1) / 0.4) for fit in fits]

    for name, misses in zip(
        recipes, np.transpose(list(parallel_map(one, range(100)))), strict=True
    ):
        print(f"{name}: RMS miss / range {np.sqrt(np.mean(misses**2)):.4f}")


def systematics() -> None:
    """Coverage under a coherent shift, and the shift's share of the variance."""
    for runs, trials in ((30, 200), (300, 30)):
        pulls, ignored, shares = zip(
            *parallel_map(partial(toys.shifted_trial, runs=runs), range(trials)), strict=True
        )
        cover = [f"{(np.abs(x) < 1).mean():.0%}" for x in (pulls, ignored)]
        print(
            f"{runs} runs: covered {cover[0]} with the variation, {cover[1]} without; its "
            f"share {np.mean(shares):.0%}"
        )


def points() -> None:
    """The time for 10,000 points in 23 parameters, from 350 runs."""
    generator, rng = toys.smooth(23, 21, 20, active=6, noise=0.02), np.random.default_rng(0)
    model = prof_hm.train(generator.runs(rng, 350))
    target, start = (
        prof_hm.target(model, generator.data(rng, np.full(23, 0.5), 0.12)),
        time.perf_counter(),
    )
    found = prof_hm.match([(model, target)], prof_hm.Matching(points=10_000))
    print(
        f"{len(found.waves[0].outputs)} outputs, volume {found.volume:.1e}: "
        f"{time.perf_counter() - start:.0f} s"
    )


if __name__ == "__main__":
    {f.__name__: f for f in (waves, toy, systematics, points)}[sys.argv[1]]()
