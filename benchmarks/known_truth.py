"""Toys whose answer is known.

python benchmarks/known_truth.py regions|waves|toy|systematics|points
"""

from __future__ import annotations

import sys
import time
from functools import partial
from pathlib import Path

import known_regions as known
import numpy as np
import toys
from scipy.stats import kstest

import prof_hm
from prof_hm.core.parallel import parallel_map
from prof_hm.sampling.modes import find_modes
from prof_hm.sampling.subset import Population, draw, narrow


def regions() -> None:
    """Volume, uniformity and modes, with three seeds each."""
    cases = [known.ellipsoid(3, 1e-3), known.ellipsoid(12, 1e-9), known.ellipsoid(25, 1e-15)]
    cases += [
        known.brick(25, 1e-3),
        known.brick(25, 1e-15),
        known.banana(2, 1e-3),
        known.banana(25, 1e-15),
    ]
    cases += [known.islands(12, 1e-9, 0.5), known.islands(12, 1e-9, 0.1)]

    def one(case: tuple[known.Known, int]) -> str:
        region, rng = case[0], np.random.default_rng(case[1])
        found = narrow(rng, region.score, Population.of_cube(rng, 4000, region.dimension))
        points, ratio = draw(rng, region.score, found, 1000), found.volume / region.volume
        uniform = kstest(region.score(points) ** region.dimension, "uniform").pvalue
        shares = np.bincount(find_modes(rng, region.score, points)) / 1000
        pull = np.log(ratio) / np.sqrt(found.log_variance)
        return (
            f"{region.name:9} d={region.dimension:2} {region.volume:.0e}: ratio {ratio:.2f}, pull "
            f"{pull:+.1f}, KS p {uniform:.2f}, modes {shares}"
        )

    print(*parallel_map(one, [(case, seed) for case in cases for seed in range(3)]), sep="\n")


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
    {f.__name__: f for f in (regions, waves, toy, systematics, points)}[sys.argv[1]]()
