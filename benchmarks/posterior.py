"""Time the posterior of a tune, and set its widths and band against the tune's.

python benchmarks/posterior.py IFILE DATA WEIGHTS [SEED ...]
"""

import sys
import time

import numpy as np

import prof_hm


def main(ifile: str, data: str, weights: str, *seeds: str) -> None:
    model = prof_hm.load_ipol(ifile)
    fit = prof_hm.tune(model, prof_hm.target(model, data, weights))
    bins, errors = fit.target.bins, model.space.vector(fit.errors)
    for seed in map(int, seeds or [0]):
        wall, cpu = time.perf_counter(), time.process_time()
        found = prof_hm.posterior(fit, seed=seed)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{found!r} in {wall:.0f} s, {cpu:.0f} s of CPU")
        print(f"  largest R-hat {max(found.r_hat.values()):.3f}")
        print(f"  means {found.points.mean(axis=0).round(3)}")
        shares = {"width over the tune's error": found.points.std(axis=0) / errors}
        own = found.sides().mean(axis=0)[bins]
        for name in ("local_covariance", "covariance"):
            band = np.hstack([h.error for h in fit.band(getattr(fit, name)).values()])[bins]
            shares[f"band of the tune's {name} over the posterior's"] = band[own > 0] / own[own > 0]
        for name, x in shares.items():
            print(f"  {name}, 10%, 50% and 90%: {np.quantile(x, [0.1, 0.5, 0.9]).round(2)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
