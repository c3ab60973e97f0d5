"""Time the posterior sampler on real emulators: ``posterior.py IFILE DATA WEIGHTS [SEED ...]``."""

import sys
import time

import numpy as np

import prof_hm


def main(ifile: str, data: str, weights: str, *seeds: str) -> None:
    model = prof_hm.load_ipol(ifile)
    fit = prof_hm.tune(model, prof_hm.target(model, data, weights))
    for seed in map(int, seeds or [0]):
        wall, cpu = time.perf_counter(), time.process_time()
        found = prof_hm.nested_sampling(fit, tolerance=np.inf, seed=seed)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{found!r} in {wall:.0f} s, {cpu:.0f} s of CPU")
        print(f"  least GOF {found.gof.min():.1f}; the tune's is {fit.gof:.1f}")
        for note in found.notes:
            if note.name == "samples":
                print(f"  {note}")


if __name__ == "__main__":
    main(*sys.argv[1:])
