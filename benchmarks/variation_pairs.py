"""How much of a tune's parameter band a few pairs of variations reach.

    python benchmarks/variation_pairs.py RUNS_OR_IFILE DATA WEIGHTS [--pairs 3 5]

The variations are written and read back, and the emulator predicts at each. A bin's share is half
the width of their band over the `parameters` part of the tune's band. "Weaker side" takes the
smaller of the rise and the fall instead. Two more rows set them in proportion: as many eigentunes,
those that move the bins most; and pairs that are chosen for every second histogram, and judged on
the others.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

import prof_hm
from prof_hm.core.arrays import Floats, ratio
from prof_hm.formats.weights import exact_patterns


def sides(fit: prof_hm.Tune, points: Iterable[Mapping[str, float]]) -> Floats:
    """Return each pair's fall and rise in each fitted bin, as a share of the band."""
    band = np.concatenate([h.error for h in fit.band(fit.local_covariance).values()])
    shifts = np.array([ratio(fit.predict(x)[0] - fit.predict()[0], band) for x in points])
    pairs = shifts[:, fit.target.bins].reshape(len(shifts) // 2, 2, -1)
    return np.maximum([-pairs.min(axis=1), pairs.max(axis=1)], 0.0)


def written(found: prof_hm.Variations) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        prof_hm.save_variations(found, folder, plots=False)
        return [prof_hm.read_parameters(Path(folder, x, "params.dat")) for x in found.points]


def report(title: str, found: Floats) -> None:
    for name, order in (("quadrature", 2), ("envelope", np.inf)):
        both = np.linalg.norm(found, order, axis=1)
        low, median, high = np.quantile(both.mean(axis=0), [0.05, 0.5, 0.95])
        print(
            f"  {title:<17}{name:<11} 70% in {(both.mean(axis=0) >= 0.7).mean():6.1%} of bins, "
            f"weaker side {(both.min(axis=0) >= 0.7).mean():6.1%}; "
            f"median {median:.2f}, {low:.2f} to {high:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("runs", "data", "weights"):
        parser.add_argument(name)
    parser.add_argument("--pairs", type=int, nargs="+", default=[3])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if Path(given.runs).is_dir():
        model = prof_hm.train(prof_hm.load_runs(given.runs, given.weights))
    else:
        model = prof_hm.load_ipol(given.runs)
    fit = prof_hm.tune(model, prof_hm.target(model, given.data, given.weights))
    binning, patterns = fit.target.binning, exact_patterns(model.binning.paths)
    half = {patterns[path]: 1.0 for path in binning.paths[::2]}
    eigentunes = sides(fit, (one.parameters for one in prof_hm.eigentunes(fit)))
    largest = np.argsort(-(eigentunes**2).sum(axis=(0, 2)))
    for count in given.pairs:
        began = time.process_time()
        found = prof_hm.variations(fit, count, seed=given.seed)
        longest = max(max(pair["lengths"]) for pair in found.pairs.values())
        print(
            f"{count} pairs, up to {longest:.1f} sigma long, in {time.process_time() - began:.1f} s"
        )
        report("variations", sides(fit, written(found)))
        report("eigentunes", eigentunes[:, largest[:count]])
        others = sides(fit, written(prof_hm.variations(fit, count, half, seed=given.seed)))
        report("other histograms", others[:, :, binning.histogram % 2 == 1])


if __name__ == "__main__":
    main()
