"""Errors and bands where the generator does not describe the data."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import cli, load
from numpy.testing import assert_allclose
from toys import Toy, smooth, write_data, write_runs

import prof_hm
from prof_hm.core.binning import Binning

TRUTH = np.array([0.5, 0.5])


def level(count):
    """Histograms that each measure the one parameter: a mean of independent measurements."""
    return Toy(lambda x: np.tile(10 + 5 * x, 5 * count), 1, 5, 1e-4)


def tuned(toy, shifts, seed=0, analyses=None, **settings):
    """Tune to data in which each histogram prefers its own value of the parameter."""
    rng = np.random.default_rng(seed)
    runs, data = toy.runs(rng, 20), toy.data(rng, [0.5], 0.002, 1 + np.repeat(shifts, 5) * 0.4)
    if analyses is not None:
        paths = [f"/A{k}/h{i:03d}" for i, k in enumerate(analyses)]
        axes = [replace(axis, path=x) for axis, x in zip(runs.binning.axes, paths, strict=True)]
        runs = replace(runs, binning=Binning(tuple(axes)))
        data = [h.at(x) for h, x in zip(data.histograms.values(), paths, strict=True)]
    model = prof_hm.train(runs, jobs=1)
    return prof_hm.tune(model, prof_hm.target(model, data), starts=1, **settings)


def test_the_error_is_that_of_a_mean_of_the_histograms_own_values():
    shifts = np.random.default_rng(1).normal(0, 0.05, 20)
    fit = tuned(level(20), shifts)
    assert fit.errors["p0"] == pytest.approx(shifts.std(ddof=1) / 20**0.5, rel=0.1)
    assert "disagreement of histograms" in fit.budget
    plain = tuned(level(20), shifts, without_disagreement=True)
    assert plain.errors["p0"] < 0.5 * fit.errors["p0"]
    assert plain.parameters == fit.parameters


def test_histograms_of_one_analysis_count_as_one_where_they_err_together():
    shifts = np.random.default_rng(2).normal(0, 0.05, 6)
    fit = tuned(level(24), np.repeat(shifts, 4), analyses=np.repeat(np.arange(6), 4))
    assert fit.errors["p0"] == pytest.approx(shifts.std(ddof=1) / 6**0.5, rel=0.1)
    assert "disagreement of analyses" in fit.budget


@pytest.mark.parametrize("count", [1, 2, 4, 20])
def test_a_perfect_generator_is_hardly_ever_inflated(count):
    fits = [tuned(level(count), np.zeros(count), seed) for seed in range(8)]
    known = [
        fit.error_scale * np.hypot(*(x["p0"] for x in list(fit.budget.values())[:2]))
        for fit in fits
    ]
    assert np.mean([fit.errors["p0"] for fit in fits] / np.array(known)) < 1.1
    assert np.median([fit.band_discrepancy for fit in fits]) == 0


@pytest.fixture(scope="module")
def misfit(tmp_path_factory):
    """A project whose data are off by 4% in each bin, and coherently by 3% in each histogram."""
    root, rng, toy = tmp_path_factory.mktemp("misfit"), np.random.default_rng(3), smooth(2, 40, 5)
    factor = 1 + rng.normal(0, 0.04, 200) + np.repeat(rng.normal(0, 0.03, 40), 5)
    data = toy.data(rng, TRUTH, 0.01, factor)
    write_runs(toy.runs(rng, 30), root / "mc")
    write_data(data, root / "ref")
    (root / "half.txt").write_text("/TOY/h0[01]. 2\n")
    cli("ipol", root / "mc", root / "all.dat")
    cli("ipol", root / "mc", root / "half.dat", "-w", root / "half.txt")
    cli(
        "tune", root / "half.dat", "-d", root / "ref", "-w", root / "half.txt", "-o", root / "tunes"
    )
    return root, data


def read(file):
    found = prof_hm.read_histograms(file).histograms.values()
    return np.hstack([[h.value, h.error] for h in found])


def test_the_band_covers_histograms_that_the_tune_has_not_seen(misfit):
    root, data = misfit
    arguments = "predict", root / "tunes", root / "all.dat", "--band", root / "tunes"
    cli(*arguments)
    value, error = read("pred.yoda")
    measured, own = np.hstack([[h.value, h.error] for h in data.histograms.values()])
    pulls = np.abs((value - measured) / np.hypot(error, own))[100:]
    assert 0.6 < (pulls < 1).mean() < 0.82
    for part in ("parameters", "emulator", "discrepancy"):
        cli(*arguments, "--part", part, "-o", f"{part}.yoda")
    parts = [read(f"{part}.yoda")[1] for part in ("parameters", "emulator", "discrepancy")]
    assert_allclose(np.linalg.norm(parts, axis=0), error, rtol=1e-5)
    cli("predict", root / "tunes", root / "all.dat", "-o", "plain.yoda")
    assert_allclose(parts[1], read("plain.yoda")[1], rtol=0.3)


def test_eigentunes_replicas_and_their_bands_agree_with_the_tune(misfit):
    root, tunes = misfit[0], misfit[0] / "tunes"
    record = load(tunes / "results.json")
    errors = np.array(list(record["errors"].values()))
    assert record["chi2"] == pytest.approx(record["gof"] / 4)
    cli("eigentunes", "-m", tunes)
    cli("predict", tunes, root / "half.dat", "--band", tunes)
    assert_allclose(read("valley/Quadvelopes_cl68.yoda")[1], read("pred.yoda")[1], rtol=0.05)
    assert (read("valley/Band_cl68_parameters.yoda")[1] < 0.7 * read("pred.yoda")[1]).all()
    cli("bootstrap", "-m", tunes, "-n", 100, "-j", 1)
    assert_allclose(list(load("bootstrap/bootstrap.json")["spread"].values()), errors, rtol=0.25)
    found = prof_hm.replica_errors(tunes, "bootstrap", cl=68.27)
    moves = np.array([one.point for one in found.eigentunes]) - list(record["parameters"].values())
    assert_allclose(np.sqrt((moves**2).sum(axis=0) / 2), errors, rtol=0.25)


def test_replicas_of_a_level_spread_as_its_error():
    fit = tuned(level(1), np.zeros(1))
    assert prof_hm.bootstrap(fit, 100, jobs=1).spread["p0"] == pytest.approx(
        fit.errors["p0"], rel=0.25
    )


def test_a_minos_error_that_a_limit_cuts_is_marked():
    free = tuned(level(1), np.zeros(1))
    high = free.parameters["p0"] + 0.3 * free.errors["p0"]
    fit = tuned(level(1), np.zeros(1), minos=True, limits={"p0": (0.1, high)})
    assert fit.minos_at_limit == {"p0": ["upper"]}
    assert any("cuts its upper MINOS error" in note.reason for note in fit.notes)


def test_minos_follows_an_error_that_the_disagreement_has_made_wide():
    shifts = np.array([-0.9, 0.9, -0.7, 0.7, -0.5, 0.5])
    fit = tuned(level(6), shifts, minos=True, extrapolate=True)
    assert fit.unconstrained == ("p0",)
    assert np.sqrt(fit.plain_covariance[0, 0]) < 0.01 * fit.errors["p0"]
    assert_allclose(fit.minos["p0"], np.array([-1, 1]) * fit.errors["p0"], rtol=0.02)


@pytest.mark.parametrize("settings", [{"run_size": 1}, {"method": "error"}])
def test_the_band_holds_the_data_whatever_weighed_the_fit(settings):
    # The data miss by about one run's noise, which is no part of the band.
    toy, rng = replace(level(20), noise=0.03), np.random.default_rng(3)
    model = prof_hm.train(toy.runs(rng, 40), prof_hm.Recipe("polynomial", 1), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.5], 0.002, rng.normal(1, 0.03, 100)))
    fit = prof_hm.tune(model, target, starts=1, **settings)
    band = prof_hm.predict(model, fit.parameters, band=fit).values()
    value, error = (np.concatenate([getattr(h, x) for h in band]) for x in ("value", "error"))
    assert 0.68 < np.mean(np.abs(value - target.value) < np.hypot(error, target.error)) < 0.8
