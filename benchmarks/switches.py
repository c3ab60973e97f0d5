"""Tune and match a switch, a mode, a count and two ordinary parameters, to a known truth.

python benchmarks/switches.py [TRIALS]
"""

from __future__ import annotations

import sys

import numpy as np
import toys

import prof_hm
from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import parallel_map
from prof_hm.core.ranges import Range
from prof_hm.matching.match import judge_truth

RANGES = [
    Range("p0", (0, 1), kind="integer"),
    Range("p1", (0, 1, 4), kind="choice"),
    Range("p2", (1, 12), kind="integer"),
    Range("p3", (0, 1)),
    Range("p4", (0, 1)),
]
_SMOOTH = toys.smooth(5)


def generator(x: Floats) -> Floats:
    """The switch is weak, and the modes' effects are not in the order of their numbers."""
    mode = np.interp(x[:, 1], [0, 1, 4], [0.5, 0.7, 0.485])
    return _SMOOTH.function(np.column_stack([0.015 * x[:, 0], mode, x[:, 2] / 100, x[:, 3:]]))


def trial(seed: int) -> list[float]:
    rng, toy = np.random.default_rng(seed), toys.Toy(generator, 5)
    points = prof_hm.sample(RANGES, 60, prof_hm.Sampler("latin", seed))[0]
    truth = prof_hm.sample(RANGES, 1, prof_hm.Sampler(seed=seed))[0][0]
    truth[3:] = 0.2 + 0.6 * truth[3:]
    model = prof_hm.train(toy.runs(rng, points), jobs=1)
    target = prof_hm.target(model, toy.data(rng, truth, 0.03))
    fit = prof_hm.tune(model, target)
    values, errors = (np.array(list(x.values())) for x in (fit.parameters, fit.errors))
    kept = judge_truth(model, target, truth, prof_hm.Matching(particles=300))["kept"]
    return [kept, *((values - truth) / errors)]


if __name__ == "__main__":
    rows = np.array(list(parallel_map(trial, range(int(sys.argv[1]) if sys.argv[1:] else 60))))
    pulls = np.abs(rows[:, 1:])
    print(f"The match keeps the truth in {rows[:, 0].sum():.0f} of {len(rows)} trials")
    for name, one in zip(("switch", "mode", "count"), pulls.T, strict=False):
        print(f"{name}: right in {(one == 0).mean():.0%}, at worst {one.max():.1f} errors off")
    print(f"others: coverage {(pulls[:, 3:] <= 1).mean():.0%}, worst {pulls[:, 3:].max():.1f}")
