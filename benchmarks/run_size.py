"""Whether `tune --run-size` or the default gives the better tune from a campaign's early waves.

    python benchmarks/run_size.py JUDGE RUN DATA WEIGHTS DIR... [--waves 1 2 4] [--run-size 10]

Each DIR is a campaign with the goal "tune", whose emulators after those waves are tuned both ways.
No generator is run. JUDGE, the ipol file of an emulator of many more runs, predicts each tune's
real chi-square for a run with the MC errors of the YODA file RUN.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import prof_hm
from prof_hm.campaign.directory import IPOL, wave_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("judge", "run", "data", "weights"):
        parser.add_argument(name)
    parser.add_argument("campaigns", type=Path, nargs="+")
    parser.add_argument("--waves", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--run-size", type=float, default=10.0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    judge = prof_hm.load_ipol(given.judge)
    data = prof_hm.load_data(given.data, judge.binning.paths)
    target = prof_hm.target(judge, data, given.weights)
    noise = prof_hm.load_data(given.run, pseudo=True).on(target.binning)[1] ** 2

    def real_chi2(tune: prof_hm.Tune) -> float:
        mean = judge.predict(judge.space.vector(tune.parameters)).mean[0, target.bins]
        return float((((mean - target.value) ** 2 + noise) / (target.error**2 + noise)).sum())

    for wave in given.waves:
        rows = []
        for campaign in given.campaigns:
            model = prof_hm.load_ipol(wave_directory(campaign, wave) / IPOL)
            own = prof_hm.target(model, data, given.weights)
            ways = prof_hm.Goodness(), prof_hm.Goodness(run_size=given.run_size)
            rows.append([real_chi2(prof_hm.tune(model, own, way)) for way in ways])
            print(f"  {campaign}: {rows[-1][0]:.0f} by default, {rows[-1][1]:.0f} with --run-size")
        default, aimed = np.transpose(rows)
        print(
            f"wave {wave}: median and worst {np.median(default):.0f} and {default.max():.0f} by "
            f"default, {np.median(aimed):.0f} and {aimed.max():.0f} with --run-size, which is "
            f"better in {(aimed < default).sum()} of {len(rows)}"
        )


if __name__ == "__main__":
    main()
