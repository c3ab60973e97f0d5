"""A real scale variation: the error that it gives a tune, against tunes to the variations.

python benchmarks/scale_variation.py [RUNS WEIGHTS DATA]
"""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import prof_hm

ROOT = Path(__file__).parents[1]
SCALE = ROOT / "tests/data/scale3"


def main(source: str | Path, weights: str | Path, data: str | Path) -> None:
    """Print each parameter's error with each treatment, and its shift by each variation."""
    runs = prof_hm.load_runs(source, weights, variations=["scale:envelope:mur*"])
    model = prof_hm.train(runs)
    target = prof_hm.target(model, data)
    fits = {
        "without": prof_hm.tune(model.without_variations(["scale"]), target),
        "default": prof_hm.tune(model, target),
        "fitted": prof_hm.tune(model, target, fit_envelopes=True),
    }
    for name, fit in fits.items():
        row = (f"{p} {x:.4f} +- {fit.errors[p]:.4f}" for p, x in fit.parameters.items())
        print(f"{name:8}", *row, sep="   ")
    nominal = fits["default"].parameters
    for member in runs.variations:
        varied = prof_hm.train(replace(runs, values=runs.values + member.values, variations=()))
        fit = prof_hm.tune(varied, prof_hm.target(varied, data))
        row = (f"{p} {x - nominal[p]:+.4f}" for p, x in fit.parameters.items())
        print(f"{member.name:8}", *row, sep="   ")


if __name__ == "__main__":
    warnings.simplefilter("ignore", prof_hm.ProfHMWarning)
    main(*sys.argv[1:] or (SCALE / "mc", SCALE / "weights.txt", ROOT / "data/lep/ref"))
