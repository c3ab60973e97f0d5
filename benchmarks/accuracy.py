"""Accuracy, calibration and closure of the emulator, beside the polynomials.

    python benchmarks/accuracy.py RUNS TEST_RUNS WEIGHTS [--train N] [--closure] [--rounds N]

Give the same directory twice to test on the runs after the first N. With --rounds, the emulator
is also trained on the last runs in so many rounds of 14, each starting from the one before.
"""

from __future__ import annotations

import argparse

import numpy as np

import prof_hm
from prof_hm.surrogates.polynomial import coefficient_count

ADDED = 14  # runs, as in one round of refining a tune


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("runs", "test", "weights"):
        parser.add_argument(name)
    parser.add_argument("--train", type=int)
    parser.add_argument("--closure", action="store_true")
    parser.add_argument("--rounds", type=int, default=0)
    given = parser.parse_args()
    runs, test = (prof_hm.load_runs(x, given.weights) for x in (given.runs, given.test))
    if given.train:
        test = test.take(np.arange(given.train, len(test))) if given.runs == given.test else test
        runs = runs.take(np.arange(given.train))
    print(f"{len(runs)} runs, tested on {len(test)}")
    orders = [k for k in (1, 2, 3) if coefficient_count(len(runs.space()), k) <= len(runs)]
    recipes = {f"order {k}": prof_hm.Recipe("classic", k) for k in orders} | {
        "emulator": prof_hm.Recipe()
    }
    models = {name: prof_hm.train(runs, recipe) for name, recipe in recipes.items()}
    for left in range(given.rounds, -1, -1) if given.rounds else ():
        some = runs.take(np.arange(len(runs) - ADDED * left))
        models["in rounds"] = prof_hm.train(some, start=models.get("in rounds"))
    for name, model in models.items():
        s = prof_hm.validate(model, test).summary()
        print(
            f"{name:9} error ratio {s['error_ratio']:.3f}, within 1 sigma "
            f"{s['within_1_sigma']:.1%}, beyond 3 {s['beyond_3_sigma']:.2%}"
        )
        if given.closure and name != "order 1":
            c = prof_hm.closure(model, test, match=model.has_variance)[0]
            print(
                f"{'':9} coverage {c['coverage']:.1%}, pull RMS {c['pull_rms']:.2f}, beyond 3 "
                f"{c['beyond_3_sigma']:.2%}, worst {c['worst_pull']:.1f}, RMS miss "
                f"{c['rms_miss']:.3f}"
            )
            if model.has_variance:
                print(
                    f"{'':9} truth kept in {c['truth_kept']}, median volume "
                    f"{c['median_volume']:.1e}"
                )


if __name__ == "__main__":
    main()
