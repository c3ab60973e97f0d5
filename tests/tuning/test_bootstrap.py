from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, write
from scipy.stats import chi2

import prof_hm


def test_bootstrap_gives_chi_square_thresholds_and_errors_gives_bands(toy):
    cli("tune", toy / "classic.dat", "-d", toy / "ref", "--method", "noerror")
    cli("bootstrap", toy / "classic.dat", "-d", toy / "ref", "-m", "tunes/results.txt", "-n", 200)
    # Keeping each histogram's sum takes away part of the three degrees of freedom.
    assert (
        chi2.ppf(0.688, 1)
        < load("bootstrap/bootstrap.json")["targets"]["68.8%"]
        < 1.2 * chi2.ppf(0.688, 3)
    )
    assert "--minos: has no effect" in cli("errors", "bootstrap", toy / "ref", "--minos").output
    narrow, wide = (
        prof_hm.read_histograms(f"bootstrap/ih_comberr_{k}_95.yoda").histograms["/TOY/h000"]
        for k in ("eigcov", "mincov")
    )
    assert (narrow.up > 0).all()
    assert (narrow.up < 1.2 * wide.up).all()
    assert Path("bootstrap/distr_p1.pdf").exists()


@pytest.mark.parametrize("file", ["classic.dat", "ipol.dat"])
def test_bootstrap_of_the_runs(file, toy):
    cli("tune", toy / file, "-d", toy / "ref")
    cli(
        "bootstrap",
        "-m",
        "tunes",
        "-n",
        4,
        "--smear-signal",
        "-r",
        toy / "mc",
        "--scan-n",
        2,
        "--order",
        3,
    )
    assert all(1e-5 < x < 0.02 for x in load("bootstrap/bootstrap.json")["spread"].values())


def test_stored_replicas_that_end_on_one_bound_all_count(toy):
    best = load(toy / "tunes/results.json")["parameters"]
    write("limits", f"p0 {best['p0']} 0.9\np1 {best['p1']}\np2 {best['p2']}\n")
    cli("tune", toy / "ipol.dat", "-d", toy / "ref", "--limits", "limits")
    for count in (10, 20):
        cli("bootstrap", "-m", "tunes", "-n", count, "-j", 1)
    made = np.loadtxt("bootstrap/bootstrap_results_20.txt")[:, 0]
    assert (made == made.min()).sum() > 5
    found = prof_hm.replica_errors("tunes", "bootstrap", 68)
    assert found.intervals["p0"] == pytest.approx(np.percentile(made, [16, 84]))
