"""How often `verify` fails sound runs, and runs that were made elsewhere than they claim.

    python benchmarks/verification.py IFILE DATA WEIGHTS RUNS

RUNS are further runs, which the emulator has not seen. Each is verified by itself. A false claim
moves one parameter towards the middle of its range, and the parameters take turns.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np

import prof_hm


def main(ifile: str, data: str, weights: str, directory: str) -> None:
    fit = prof_hm.Problem(ifile, data, weights=weights).tune()
    runs = prof_hm.load_runs(directory, weights)
    space, true = runs.space(), runs.points
    turn = np.eye(len(space))[np.arange(len(runs)) % len(space)]
    inwards = turn * np.sign(0.5 - space.to_unit(true)) * space.width
    claims = {
        "sound": true,
        "with another run's parameters": np.roll(true, 1, axis=0),
        "with one off by a quarter": true + inwards / 4,
        "with one off by a tenth": true + inwards / 10,
    }
    for name, points in claims.items():
        claimed = replace(runs, points=points)
        found = (prof_hm.verify(fit, claimed.take(np.array([i]))) for i in range(len(runs)))
        print(f"{name}: {sum(not one.consistent for one in found)} of {len(runs)} fail", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", prof_hm.ProfHMWarning)
    main(*sys.argv[1:])
