from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import chi2_of_prediction, cli, load, refusal, tuned, write
from numpy.testing import assert_allclose
from toys import Toy, smooth, write_data, write_runs

import prof_hm
from prof_hm import Goodness, Recipe, Search
from prof_hm.formats.results import read_tune
from prof_hm.formats.weights import parse_weights
from prof_hm.likelihood.objective import GOF_FUNCTIONS
from prof_hm.surrogates.joining import combine_models
from prof_hm.tuning.minimise import make_minuit
from prof_hm.tuning.tune import solution_of

TRUTH = np.array([0.4, 0.6, 0.5])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_main_job_lands_near_professor(demo):
    result = load(demo / "tunes/results.json")
    windows = {
        "alphaS": (0.135, 0.141),
        "sigma": (0.28, 0.34),
        "probStoUD": (0.18, 0.22),
        "probQQtoQ": (0.07, 0.09),
    }
    assert all(low < result["parameters"][name] < high for name, (low, high) in windows.items())
    assert (result["valid"], result["ndof"]) == (True, 763)
    assert f"scale factor {result['error_scale']:.2f}" in (demo / "demo.log").read_text()
    assert result["error_scale"] == pytest.approx(np.sqrt(result["gof"] / 763), rel=0.05)


def test_gof_is_the_conv_chi_square_of_the_prediction(toy):
    assert chi2_of_prediction(toy, toy / "tunes/tune.dat") == pytest.approx(
        load(toy / "tunes/results.json")["gof"]
    )


def test_linear_fit_has_the_closed_form_under_any_weights(rng):
    slopes = rng.normal(size=(2, 20))
    toy = Toy(lambda x: 10 + x @ slopes, 2, noise=1e-7)
    model, data = (
        prof_hm.train(toy.runs(rng, 30), Recipe("polynomial", 1)),
        toy.data(rng, TRUTH[:2], 0.005),
    )
    target = prof_hm.target(model, data, parse_weights("/TOY/h000 10\n/TOY/h001 3"))
    fit = prof_hm.tune(model, target, minos=True)
    w = (target.weight / target.error) ** 2
    gain = np.linalg.solve(slopes * w @ slopes.T, slopes * w)
    assert_allclose(list(fit.parameters.values()), gain @ (target.value - 10), atol=1e-4)
    assert_allclose(fit.covariance / fit.error_scale**2, gain * target.error**2 @ gain.T, rtol=1e-3)
    assert_allclose(
        fit.plain_covariance,
        np.linalg.inv(slopes * w @ slopes.T),
        rtol=1e-2,
    )
    assert_allclose([fit.minos["p0"][1], -fit.minos["p0"][0]], fit.errors["p0"], rtol=0.02)


def test_a_common_weight_changes_no_error(model, toy):
    fits = [
        prof_hm.tune(model, prof_hm.target(model, toy / "ref", parse_weights(f"/TOY {w}")))
        for w in (1e-3, 100)
    ]
    assert fits[0].parameters == pytest.approx(fits[1].parameters, abs=1e-4)
    assert fits[0].errors == pytest.approx(fits[1].errors, rel=1e-2)


@pytest.mark.slow
def test_errors_cover_when_noise_is_correlated(rng):
    toy = smooth(3, noise=0.03, shared=0.5)
    model = prof_hm.train(toy.runs(rng, 100))
    figures, _ = prof_hm.closure(model, toy.runs(rng, rng.uniform(0.1, 0.9, (60, 3))), match=False)
    assert 0.6 < figures["coverage"] < 0.78
    assert figures["pull_rms"] < 1.25


@pytest.mark.slow
def test_errors_cover_when_the_emulator_is_the_main_error():
    toy, pulls = smooth(2, noise=0.05, shared=0.5), []
    for rng in map(np.random.default_rng, range(40)):
        model, truth = prof_hm.train(toy.runs(rng, 40), jobs=1), rng.uniform(0.2, 0.8, 2)
        fit = prof_hm.tune(
            model, prof_hm.target(model, toy.data(rng, truth, 0.002)), search=Search(starts=1)
        )
        pulls.append((fit.space.vector(fit.parameters) - truth) / fit.space.vector(fit.errors))
    assert 0.58 < (np.abs(pulls) < 1).mean() < 0.88


class Lure(prof_hm.SimpleSurrogate):
    """Exact, but it claims to know nothing near 1."""

    def predict(self, points):
        return prof_hm.Prediction(1 + points * np.ones(10), (1e-4 + 100 * points**20) * np.ones(10))


def test_a_large_variance_does_not_lure_the_fit(rng):
    toy = Toy(lambda x: 1 + x * np.ones(10), 1)
    model = prof_hm.train_with(toy.runs(rng, np.linspace(0, 1, 20)[:, None]), lambda *_: Lure())
    target = prof_hm.target(model, toy.data(rng, [0.3], 0.02))
    assert prof_hm.tune(model, target).parameters["p0"] == pytest.approx(0.3, abs=0.03)
    assert prof_hm.tune(model, target, Goodness(variance="floating")).parameters["p0"] > 0.9


def test_both_minima_are_reported_and_an_idle_parameter_is_called_unconstrained(rng):
    toy = Toy(lambda x: 1 + np.outer((2 * x[:, 0] - 1) ** 2, np.linspace(1, 2, 10)), 2)
    model = prof_hm.train(toy.runs(rng, 60))
    fit = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.2, 0.5], 0.02)))
    assert sorted(m.parameters["p0"] for m in fit.minima) == pytest.approx([0.2, 0.8], abs=0.01)
    assert fit.valid
    assert [(n.name, n.reason[:15]) for n in fit.notes] == [
        ("p1", "is not constrai"),
        ("errors", "of p0 are up to"),
        ("minima", "1 more fit abou"),
    ]


def test_bounds_and_fixed_values(toy):
    result = tuned(toy, "--limits", write("l", "p0 0.45 0.9\np2 1.1"))
    assert result["on_bound"][0] == "p0"
    assert (result["parameters"]["p2"], result["errors"]["p2"], result["ndof"]) == (1.1, 0, 16)
    assert result["errors"]["p0"] > 1e-3
    assert any("extrapolated" in note["reason"] for note in result["warnings"])
    assert "extrapolated" in cli("predict", "0.5,0.5,7", toy / "ipol.dat").output


def test_a_fit_that_does_not_converge_is_no_tune(toy, monkeypatch):
    monkeypatch.setattr("prof_hm.likelihood.descent._DESCENT_STEPS", 0)
    options = (
        "tune",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--max-calls",
        1,
        "--max-attempts",
        1,
    )
    assert "did not converge" in refusal(*options)
    assert not load("tunes/results.json")["valid"]
    assert not Path("tunes/tune.dat").exists()


@pytest.mark.parametrize("surrogate", ["classic", "bayes-linear"])
def test_results_read_back(surrogate, rng):
    toy = smooth(3, 2)
    runs, names = toy.runs(rng, 40), ("StringZ:aLund", "lambda", "a.b")
    write_runs(replace(runs, parameters=names, points=runs.points * [1e-7, 1, 1]), Path("mc"))
    write_data(toy.data(rng, TRUTH, 0.02), Path("ref"))
    cli("ipol", "mc", "--surrogate", surrogate)
    cli("tune", "-d", "ref", "-m", "-w", write("w", "/TOY/h000#2:9 2 normS # why\n/TOY/h001"))
    result = load("tunes/results.json")
    assert result["parameters"]["StringZ:aLund"] == pytest.approx(0.4e-7, rel=0.1)
    assert (
        prof_hm.read_parameters("tunes/results.txt")
        == prof_hm.read_parameters("tunes/tune.dat")
        == result["parameters"]
    )
    assert np.load("tunes/tune.npy").tolist() == list(result["parameters"].values())
    rows = [
        line.replace("#", "").split() for line in Path("tunes/results.txt").read_text().splitlines()
    ]
    value, error = (float(row[1]) for row in rows if len(row) == 2 and row[0] == "lambda")
    assert (value, error) == (result["parameters"]["lambda"], result["errors"]["lambda"])
    assert ["lambda", *map(repr, result["minos"]["lambda"])] in rows
    assert_allclose(
        np.array([row[1:] for row in rows if len(row) == 4 and row[0] in names], float),
        result["covariance"],
    )
    Path("tunes/results.json").unlink()
    assert read_tune("tunes").weights == "/TOY/h000#2:9 2 normS # why\n/TOY/h001"
    cli("eigentunes", "-m", "tunes/results.txt", "-d", "ref")


def test_files_of_different_histograms_are_fitted_jointly(toy):
    for name, pattern in (("a", "/TOY/h000"), ("b", "/TOY/h00[12]")):
        cli("ipol", toy / "mc", name, "--surrogate", "polynomial", "-w", write("w", pattern))
    cli("ipol", toy / "mc", "whole", "--surrogate", "polynomial")
    whole, joint = (
        tuned(toy, ipol=Path("whole").resolve()),
        tuned(toy, "b", ipol=Path("a").resolve()),
    )
    for key in ("gof", "parameters", "errors"):
        assert joint[key] == pytest.approx(whole[key], rel=0.02 if key == "errors" else 1e-3)
    assert "same histograms over the same box" in refusal("tune", "a", "a", "-d", toy / "ref")
    assert "but not all histograms" in refusal("tune", "a", "whole", "-d", toy / "ref")


@pytest.mark.parametrize("surrogate", ["classic", "bayes-linear"])
def test_files_over_different_boxes_are_patches(surrogate, toy):
    for name, bounds in (("low", "0 0.5"), ("high", "0.5 1")):
        cli(
            "ipol",
            toy / "mc",
            name,
            "--surrogate",
            surrogate,
            "--order",
            2,
            "--limits",
            write("l", f"p0 {bounds}"),
        )
    both, low, high = (prof_hm.load_ipol(*names) for names in (["high", "low"], ["low"], ["high"]))
    x = np.array([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]])
    assert_allclose(both.predict(x).mean, [low.predict(x).mean[0], high.predict(x).mean[1]])
    assert tuned(toy, "low", ipol=Path("high").resolve())["parameters"]["p0"] == pytest.approx(
        0.4, abs=0.04
    )


def test_weights_of_a_tune(toy):
    result = tuned(toy, "-w", write("w", "/TOY/h000 5\n/TOY/h001#0:2 1"), "--norm-weights")
    first, second = result["histograms"].values()
    assert (first["gof"] * 36, second["gof"] * 4) == pytest.approx(
        (first["unit_gof"], second["unit_gof"])
    )
    assert (
        f"# UNITGOF {first['unit_gof'] + second['unit_gof']:.10g}\n"
        in Path("tunes/results.txt").read_text()
    )


@pytest.mark.parametrize("function", GOF_FUNCTIONS)
def test_norm_applies_everywhere(function, toy, rng):
    write_data(smooth(3, 3, 6).data(rng, TRUTH, 0.01, 3.0), Path("ref"))
    cli(
        "tune",
        toy / "ipol.dat",
        "-d",
        "ref",
        "-w",
        write("w", "/TOY 1 normA"),
        "--gof-function",
        function,
    )
    assert list(load("tunes/results.json")["parameters"].values()) == pytest.approx(TRUTH, abs=0.06)
    found, data = (
        prof_hm.read_histograms("tunes/ipolhistos.yoda").histograms,
        prof_hm.load_data("ref").histograms,
    )
    assert found["/TOY/h001"].value.sum() == pytest.approx(data["/TOY/h001"].value.sum())


def test_limit_errs_caps_the_modelled_error(toy):
    cli("ipol", toy / "mc", "c.dat", "--surrogate", "classic", "--ierr", "symm", "--order", 1)
    options = ("--limits", write("l", "p0 9\np1 9\np2 -9"))
    free, capped = (
        tuned(toy, *options, *more, ipol=Path("c.dat").resolve())["gof"]
        for more in ([], ["--limit-errs"])
    )
    assert capped > 1.05 * free


def test_joined_files_keep_their_correlation_when_one_lacks_a_run():
    rng, toy = np.random.default_rng(0), smooth(2, 2, bend=0.0, noise=0.05, shared=0.9)
    runs = toy.runs(rng, 60)
    halves = [runs.on(runs.binning.take(np.arange(10) + first)) for first in (0, 10)]
    for kept in (np.arange(59), np.arange(1, 60)):
        model = combine_models([prof_hm.train(halves[0]), prof_hm.train(halves[1].take(kept))])
        assert np.corrcoef(model.scatter.vectors[:, [3, 13]].T)[0, 1] > 0.7
        moves = model.surrogate.select(np.array([3, 13])).influence(np.full(2, 0.5))
        assert np.corrcoef(moves.T)[0, 1] > 0.5


def test_plain_errors_of_many_parameters_are_those_of_hesse():
    rng, toy = np.random.default_rng(0), smooth(12, 8, bend=0.0)
    model = prof_hm.train(toy.runs(rng, 80))
    target = prof_hm.target(model, toy.data(rng, [0.5] * 12, 0.02), write("w", "/TOY 3"))
    search = prof_hm.Search(prof_hm.Limits(fixed={"p2": 0.5}), starts=1)
    fit = prof_hm.tune(model, target, search=search, minos=True)
    assert len(fit.minos) == 11
    found = solution_of(fit)
    minuit = make_minuit(found.objective, found.box, found.point, 1).migrad()
    theirs = np.array(minuit.hesse().covariance) / 9
    assert_allclose(found.plain.covariance, theirs, atol=0.002 * theirs.max())
