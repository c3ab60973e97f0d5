"""Errors, bands and regions against measurements, which no generator describes.

    python benchmarks/real_data.py RUNS DATA WEIGHTS [--splits 25] [--region]

Halves: the histograms, or the analyses, are split at random and each half is tuned to. A pull is
a parameter's difference over the two errors in quadrature. Band: a fifth or a half of the
histograms are left out of the tune, and their data are set against its band and their own errors.
"""

from __future__ import annotations

import argparse

import numpy as np

import prof_hm
from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.binning import analysis_of
from prof_hm.core.parallel import parallel_map


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("runs", "data", "weights"):
        parser.add_argument(name)
    parser.add_argument("--splits", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--region", action="store_true", help="Also match, with the defaults.")
    given = parser.parse_args()
    model = prof_hm.train(prof_hm.load_runs(given.runs, given.weights))
    target, rng = (
        prof_hm.target(model, given.data, given.weights),
        np.random.default_rng(given.seed),
    )
    histogram, vector = target.binning.histogram, model.space.vector
    analyses = [analysis_of(path) for path in target.binning.paths]
    analysis = np.unique(analyses, return_inverse=True)[1][histogram]

    def fit(used: Bools) -> tuple[Floats, ...]:
        """Return a tune, its errors, those without the disagreement, the local ones, and pulls."""
        tune = prof_hm.tune(model, target.take(np.flatnonzero(used)))
        band = prof_hm.predict(model, tune.parameters, band=tune).values()
        value, error = np.hstack([[h.value, h.error] for h in band])[:, target.bins[~used]]
        errors = vector(tune.errors)
        more = sum(vector(x) ** 2 for name, x in tune.budget.items() if "disagreement" in name)
        pulls = (value - target.value[~used]) / np.hypot(error, target.error[~used])
        return (
            vector(tune.parameters),
            errors,
            np.sqrt(np.maximum(errors**2 - more * tune.error_scale**2, 0)),
            np.sqrt(np.diag(tune.local_covariance)),
            pulls,
        )

    def parts(groups: Floats, count: int) -> list[Bools]:
        part = rng.permutation(groups.max() + 1)[groups] % count
        return [part != k for k in range(count)]

    def show_band(name: str, fits: list[tuple[Floats, ...]]) -> None:
        z = np.abs(np.concatenate([one[4] for one in fits]))
        print(
            f"band, {name} left out: {np.mean(z <= 1):.1%} within 1, {np.mean(z > 3):.1%} beyond 3"
        )

    halves = []
    for name, groups in (("histograms", histogram), ("analyses", analysis)):
        fits = list(parallel_map(fit, [x for _ in range(given.splits) for x in parts(groups, 2)]))
        points, *errors = (np.array([one[k] for one in fits]) for k in range(4))
        now, without, local = (
            np.sqrt(np.mean((points[::2] - points[1::2]) ** 2 / (e[::2] ** 2 + e[1::2] ** 2)))
            for e in errors
        )
        print(
            f"halves of the {name}: pull RMS {now:.2f}; without the disagreement {without:.2f}; "
            f"with local errors {local:.2f}"
        )
        show_band(f"half of the {name}", fits)
        halves = halves or list(points)
    fifths = [x for _ in range(-(-given.splits // 5)) for x in parts(histogram, 5)]
    show_band("a fifth of the histograms", list(parallel_map(fit, fifths)))
    if given.region:
        found, best = prof_hm.match(model, target), prof_hm.tune(model, target)
        print(
            f"region: {found.volume:.1e} +- {found.volume_error:.0e} of the box. It holds "
            "the best fit: "
            f"{found.region.contains(vector(best.parameters))[0]}, and "
            f"{found.region.contains(np.array(halves)).mean():.0%} of the halves' fits. "
            f"{len(found.raised)} of {len(target.bins)} bins are raised"
        )


if __name__ == "__main__":
    main()
