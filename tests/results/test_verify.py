import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from toys import smooth, write_runs

import prof_hm

TOY = smooth(3, 3, 6)


@pytest.fixture
def runs(toy):
    """Write a run at the tune as ``r/0000``, and one elsewhere as ``r/0001``."""
    Path("tunes").symlink_to(toy / "tunes")
    best = list(prof_hm.read_tune("tunes").parameters.values())
    made = replace(TOY, noise=0.003).runs(np.random.default_rng(5), np.array([best, [0.6] * 3]))
    write_runs(made, Path("r"))
    return made


def test_real_chi2_is_its_definition_and_each_run_is_tested_at_its_own_point(toy, runs):
    said = cli("verify", "tunes", "r").output
    record, (data, error) = (
        load("verify/verify.json"),
        prof_hm.load_data(toy / "ref").on(TOY.binning),
    )
    terms = (runs.values - data) ** 2 / (error**2 + runs.errors**2)
    assert record["consistent"] is True
    assert "lower chi-square" not in said
    for own, run in zip(terms, record["runs"].values(), strict=True):
        each = [h["real_chi2"] for h in run["histograms"].values()]
        assert each == pytest.approx(own.reshape(3, 6).sum(axis=1), rel=1e-3)
        assert run["predicted_chi2"] == pytest.approx(own.sum(), rel=0.3)
        assert run["run_size"] == pytest.approx(1 / 0.3**2, rel=0.05)
    assert [run["at_tune"] for run in record["runs"].values()] == [True, False]
    assert {"r/0001/out.yoda", "r/0001/params.dat", "tunes/results.json"} <= set(record["inputs"])
    assert Path("verify/verify.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("shared", "misfit"), [(0.0, 1.0), (0.0, 1.04), (0.7, 1.04)])
def test_the_real_chi2s_error_is_its_scatter_between_seeds(shared, misfit):
    toy, rng = replace(smooth(2, 4, 10), shared=shared), np.random.default_rng(8)
    data = toy.data(rng, np.array([0.4, 0.6]), 0.004, misfit)
    fit = prof_hm.tune(prof_hm.train(toy.runs(rng, 80)), data)
    again = prof_hm.verify(fit, beside=[toy.runs(rng, np.tile([0.4, 0.6], (150, 1)))]).runs.values()
    stated = np.median([run["real_chi2_error"] for run in again])
    assert stated == pytest.approx(np.std([run["real_chi2"] for run in again]), rel=0.25)


def test_a_run_from_another_point_fails_as_the_tunes(runs):
    shutil.copy("r/0001/out.yoda", "lone.yoda")
    assert "not as the emulator predicts" in refusal("verify", "tunes", "lone.yoda", "--no-plots")
    assert load("verify/verify.json")["consistent"] is False
    shutil.copy("r/0000/params.dat", "r/0001")
    assert prof_hm.verify("tunes", "r/0001").consistent is False
    shutil.copy("r/0000/out.yoda", "lone.yoda")
    assert prof_hm.verify("tunes", "lone.yoda").consistent is True


def test_one_wrong_histogram_is_named(runs):
    wrong = replace(runs, values=runs.values * np.repeat([1, 1.08, 1], 6))
    found = prof_hm.verify("tunes", wrong).runs["0000"]
    assert [h["consistent"] for h in found["histograms"].values()] == [True, False, True]
    assert found["consistent"] is False


@pytest.mark.parametrize(
    "text", [None, "p0 0.5\n", "p0 0.4\np1 0.6\np2 0.5\nother 1\n", "p0 3\np1 0.6\np2 0.5\n"]
)
def test_a_run_that_the_emulator_cannot_place_meets_the_data_only(runs, text):
    write("r/0001/params.dat", text) if text else Path("r/0001/params.dat").unlink()
    assert "data only" in cli("verify", "tunes", "r/0000", "r/0001", "--no-plots").output
    run = load("verify/verify.json")["runs"]["r/0001"]
    assert (run["at_tune"], run["consistent"], run["predicted_chi2"]) == (False, None, None)
    assert run["real_chi2"] > 100
    assert "no run could be tested" in refusal("verify", "tunes", "r/0001", "--no-plots")


def test_a_file_beside_is_not_taken_for_the_tune(runs):
    shutil.copy("r/0001/out.yoda", "defaults.yoda")
    found = prof_hm.verify("tunes", "r/0000", beside="defaults.yoda")
    assert found.consistent
    assert not found.runs["defaults.yoda"]["at_tune"]


def test_what_is_no_run_is_refused(runs):
    cli("predict", "tunes/tune.dat", prof_hm.read_tune("tunes").ipol_files[0], "-o", "p.yoda")
    write("r/0002/params.dat", "p0 0.5\np1 0.5\np2 0.5\n")
    for given, words in {
        "p.yoda": "is a prediction",
        "tunes/ipolhistos.yoda": "is a prediction",
        "tunes": "no generator output",
        "r/0002": "no generator output",
        "absent": "does not exist",
        "r r/0000": "given twice",
    }.items():
        assert words in refusal("verify", "tunes", *given.split())
    assert "r/0002: no output" in cli("verify", "tunes", "r", "--no-plots").output


def test_missing_histograms_and_training_runs_are_told(toy, runs):
    some = prof_hm.verify("tunes", runs.on(runs.binning.take(np.arange(12))), toy / "mc/0003")
    assert some.consistent
    assert some.runs["0000"]["bins"] == 12
    said = " ".join(map(str, some.notes))
    assert "lacks bins of /TOY/h002" in said
    assert "is a training run" in said


def test_norm_modes_scale_the_run(toy, runs):
    weights = write("w", "/TOY/h000 1 normS\n")
    fit = prof_hm.Problem(toy / "ipol.dat", toy / "ref", weights=weights).tune()
    twice = replace(runs, values=2 * runs.values, errors=2 * runs.errors)
    a, b = (prof_hm.verify(fit, x).runs["0000"] for x in (runs, twice))
    assert a["real_chi2"] == pytest.approx(b["real_chi2"])
    assert (a["consistent"], b["consistent"]) == (True, False)


def test_a_classic_tune_is_verified_too(toy, runs):
    cli("tune", toy / "classic.dat", "-d", toy / "ref", "-o", "old")
    assert prof_hm.verify("old", "r").consistent is True
    assert prof_hm.verify("old", "r/0001/out.yoda").consistent is False


@pytest.mark.parametrize(("shared", "noise"), [(0.0, 0.01), (0.9, 0.01), (0.5, 0.001)])
def test_sound_runs_pass_whatever_their_size_and_correlation(shared, noise):
    rng, generator = np.random.default_rng(2), replace(TOY, shared=shared)
    model = prof_hm.train(generator.runs(rng, 40), jobs=1)
    fit = prof_hm.tune(model, prof_hm.target(model, generator.data(rng, [0.4, 0.6, 0.5], 0.02)))
    fresh = replace(generator, noise=noise).runs(rng, 100)
    verdicts = [prof_hm.verify(fit, fresh.take(np.array([i]))).consistent for i in range(100)]
    assert verdicts.count(True) >= 98
