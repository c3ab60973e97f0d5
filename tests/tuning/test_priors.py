"""Priors on a linear problem, against least squares."""

import pickle
import shutil

import numpy as np
import pytest
from helpers import ROOT, cli, load, read_points, refusal, write
from linear import (
    DATA,
    ERRORS,
    NAMES,
    PULLS,
    SLOPES,
    TRUTH,
    K,
    assert_fit,
    least_squares,
    write_data,
)
from numpy.testing import assert_allclose
from toys import smooth

import prof_hm

MEAN, SIGMA = TRUTH + np.array([0.4, -0.005, 0.0]), np.array([0.3, 0.004, np.inf])
PRIORS, PRECISION = {"a": (MEAN[0], 0.3), "b": (MEAN[1], 0.004)}, np.diag(SIGMA**-2)
BEST, COVARIANCE = least_squares(mean=MEAN, precision=PRECISION)


@pytest.fixture(autouse=True)
def priors_file(linear):
    write("priors.txt", "".join(f"{n} {mean} {sigma}\n" for n, (mean, sigma) in PRIORS.items()))


def told(fit):
    return "\n".join(map(str, fit.notes))


def test_the_fit_its_budget_and_its_chi_square_have_the_priors():
    cli("tune", "-d", "ref", "--priors", "priors.txt")
    assert_fit(found := prof_hm.read_tune("tunes"), BEST, COVARIANCE)
    own = np.sqrt(np.diag(COVARIANCE @ PRECISION @ COVARIANCE))
    assert_allclose([found.budget["priors"][name] for name in NAMES], own, rtol=0.01)
    pulls = (BEST - MEAN) / SIGMA
    chi2 = (((SLOPES @ BEST - DATA) / ERRORS) ** 2).sum() + pulls @ pulls
    assert (found.chi2, found.gof, found.ndof) == pytest.approx((chi2, chi2, 7), rel=0.01)
    assert found.record["prior_pulls"] == pytest.approx({"a": pulls[0], "b": pulls[1]}, abs=0.01)
    assert "priors.txt" in found.record["inputs"]


@pytest.mark.parametrize("options", [{"weights": {"/": 30}}, {"weights": {"/": 0.01}}])
def test_a_common_weight_changes_nothing(linear, options):
    assert_fit(linear.tune(priors=PRIORS, **options), BEST, COVARIANCE)


def test_plain_errors_are_the_closed_form_and_tell_what_weights_do_to_them(linear):
    assert_fit(fit := linear.tune(priors=PRIORS, plain_errors=True), BEST, COVARIANCE, 0.1)
    assert "RMS weight" not in told(fit)
    assert "RMS weight, 3," in told(linear.tune(priors=PRIORS, plain_errors=True, weights={"/": 3}))


def test_a_poor_fit_widens_the_datas_errors_and_not_the_priors(linear):
    write_data("poor", data := SLOPES @ TRUTH + 15 * ERRORS * PULLS)
    problem = linear.changed(data="poor", without_disagreement=True)
    scale = problem.tune().error_scale
    assert scale > 4
    expected = least_squares(data=data, mean=MEAN, precision=PRECISION, scale=scale)
    assert_fit(problem.tune(priors=PRIORS), *expected)


def test_a_prior_weighs_against_the_whole_error_with_uneven_weights_and_disagreement():
    toy, rng = smooth(2, 12, 5, bend=0.0, noise=0.002), np.random.default_rng(3)
    model, misfit = prof_hm.train(toy.runs(rng, 30)), np.repeat(rng.normal(1, 0.03, 12), 5)
    data = toy.data(rng, np.array([0.5, 0.5]), 0.01, misfit)
    target = prof_hm.target(model, data, {"/": 1, "/TOY/h00[0-3]": 2})
    alone = prof_hm.tune(model, target)
    value, error = alone.parameters["p0"], alone.errors["p0"]
    assert error > 4 * alone.plain_covariance[0, 0] ** 0.5
    both = prof_hm.tune(model, target, priors={"p0": (value + error, error)})
    assert (both.parameters["p0"] - value) / error == pytest.approx(0.5, abs=0.03)
    assert both.errors["p0"] / error == pytest.approx(0.5**0.5, abs=0.03)


@pytest.mark.parametrize("sigma", [1e-3, 1e-7])
def test_a_narrow_prior_is_a_fixed_value(linear, sigma):
    precision, mean = np.diag([sigma**-2, 0, 0]), MEAN
    fit = linear.tune(priors={"a": (mean[0], sigma)})
    assert fit.valid
    assert_fit(fit, *least_squares(mean=mean, precision=precision), tolerance=0.03)


def test_priors_constrain_what_the_data_leave_open(linear):
    fit = linear.tune(weights={"/F/h0": 1}, priors={"b": PRIORS["b"], "c": (0.3, 0.05)})
    precision, mean = np.diag([0, 0.004**-2, 0.05**-2]), np.array([0, MEAN[1], 0.3])
    assert_fit(fit, *least_squares(slice(0, 1), mean=mean, precision=precision))
    assert not fit.unconstrained


def test_an_earlier_tune_as_the_prior_gives_the_joint_fit(linear):
    cli("tune", "-d", "ref", "-w", "k.txt", "-o", "first")
    cli("tune", "-d", "ref", "-w", "f.txt", "--priors", "first")
    assert_fit(found := prof_hm.read_tune("tunes"), *least_squares())
    assert "count twice" not in told(found)
    first = linear.tune(weights="k.txt")
    assert_fit(first, *least_squares(K))
    assert_fit(linear.tune(weights="f.txt", priors=first), *least_squares())
    assert "/K/h0, /K/h1 and 3 more too, so those data count twice" in told(
        linear.tune(priors="first")
    )
    assert "is an input" in refusal("tune", "-d", "ref", "--priors", "first", "-o", "first")


def test_priors_that_do_nothing_or_conflict_are_named(linear):
    fit = linear.tune(priors=PRIORS | {"c": (0.9, 0.02)}, limits={"a": 18.0})
    assert "left out prior a: this fit does not vary it" in told(fit)
    assert "prior c: is " in told(fit)
    assert (list(fit.prior_pulls), fit.error_scale) == (["b", "c"], 1.0)


def test_later_commands_take_the_priors_over(linear):
    cli("tune", "-d", "ref", "--priors", "priors.txt")
    cli("eigentunes", "-m", "tunes", "--priors", "priors.txt")
    write("other.txt", "a 18 1\n")
    assert "not tuned with the priors" in refusal(
        "eigentunes", "-m", "tunes", "--priors", "other.txt"
    )
    write("priors.txt", "")
    found = load("valley/Eigentunes_cl68.json")["eigentunes"].values()
    steps = np.array([[*one["parameters"].values()] for one in found]) - BEST
    assert_allclose(steps.T @ steps / 2, COVARIANCE, rtol=0.02)
    fit = pickle.loads(pickle.dumps(prof_hm.load_tune("tunes")[1]))
    assert_fit(fit, BEST, COVARIANCE)
    spread = [*prof_hm.bootstrap(fit, 60, jobs=1).spread.values()]
    assert_allclose(spread, np.diag(COVARIANCE) ** 0.5, rtol=0.25)
    write("far.dat", "a {}\nb {}\nc {}\n".format(*(far := BEST + np.array([0.2, 0, 0]))))
    gof = prof_hm.compare("tunes", "far.dat")["gof"]
    rise = (far - BEST) @ np.linalg.solve(COVARIANCE, far - BEST)
    assert gof["b"] - gof["a"] == pytest.approx(rise, rel=0.02)


def test_a_tune_from_memory_keeps_its_priors_when_saved():
    prof_hm.save_tune(prof_hm.tune("ipol.dat", "ref", priors=PRIORS), "mine")
    assert_fit(prof_hm.load_tune("mine")[1], BEST, COVARIANCE)


def test_the_posteriors_have_the_priors(linear):
    options = "--discrepancy 0% --cutoff 5 --particles 500 --posterior 600 --priors priors.txt"
    cli("match", "-d", "ref", *options.split())
    drawn = prof_hm.nested_sampling(linear.tune(priors=PRIORS), points=400, tolerance=1)
    sigma = np.diag(COVARIANCE) ** 0.5
    for points in (read_points("match/posterior.dat")[1], drawn.points):
        assert_allclose((points.mean(axis=0) - BEST) / sigma, 0, atol=0.2)
        assert_allclose(points.std(axis=0), sigma, rtol=0.15)


def test_closure_draws_the_priors_about_each_truth(toy):
    write("priors.txt", "p0 0.5 0.0002\n")
    cli("closure", toy / "ipol.dat", "--priors", "priors.txt", "--no-match", "-n", 4, "--folds", 2)
    trials = load("closure/closure.json")["trials"].values()
    assert_allclose([trial["errors"]["p0"] for trial in trials], 0.0002, rtol=0.01)
    assert 2e-5 < np.std([t["fitted"]["p0"] - t["truth"]["p0"] for t in trials]) < 4e-4


def test_a_campaign_file_names_its_priors():
    shutil.copytree(ROOT / "examples/toy", "toy")
    text = (ROOT / "examples/toy/campaign.toml").read_text()
    write("toy/campaign.toml", f'priors = "known.txt"\n{text}')
    name = prof_hm.read_config(ROOT / "examples/toy/campaign.toml").ranges[0].name
    write("toy/known.txt", f"{name} 0.5 0.1\n")
    assert prof_hm.read_config("toy/campaign.toml").problem("x").goodness.priors.names == (name,)
    write("toy/known.txt", "nothing 0.5 0.1\n")
    assert "nothing is not a parameter" in refusal("run", "toy/campaign.toml", "--dry-run")


@pytest.mark.parametrize("command", ["tune", "tune-nest", "match"])
def test_a_prior_on_an_unknown_name_is_refused(command):
    write("priors.txt", "A 18 1\n")
    found = refusal(command, "-d", "ref", "--priors", "priors.txt")
    assert "priors.txt: A is not a parameter; did you mean a?" in found


def test_a_pair_of_eigentunes_on_a_bound_is_one_sided_until_a_prior_frees_it():
    write_data("ref", SLOPES @ np.array([18, -0.19, 1.02]))
    cli("tune", "-d", "ref")
    printed = cli("eigentunes", "-m", "tunes").output
    record = load("valley/Eigentunes_cl68.json")
    same = {n: x["parameters"] == record["central"] for n, x in record["eigentunes"].items()}
    assert same == {name: x["one_sided"] for name, x in record["eigentunes"].items()}
    assert any(same.values())
    assert "since c lies on its bound" in " ".join(printed.split())
    found = prof_hm.eigentunes(prof_hm.tune("ipol.dat", "ref", priors={"c": (0.9, 0.02)}))
    assert all(one.reached and not one.one_sided for one in found)
