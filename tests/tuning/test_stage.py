"""Staged tunes of a linear problem, against the estimator written out as matrices."""

import json
import pickle
import shutil

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from linear import (
    ALL,
    DATA,
    ERRORS,
    NAMES,
    PULLS,
    SLOPES,
    TRUTH,
    F,
    K,
    assert_fit,
    least_squares,
    write_data,
)
from numpy.testing import assert_allclose
from toys import Toy

import prof_hm

pytestmark = pytest.mark.usefixtures("linear")


def closed_form(stages, data=DATA, sigma=(np.inf,) * 3):
    """Return the fit after stages of (bins, free), and its covariance. Priors lie at the truth."""
    sigma = np.array(sigma)
    known = np.isfinite(sigma)
    design = np.vstack([SLOPES / ERRORS[:, None], np.diag(1 / sigma)[known]])
    measured = np.append(data / ERRORS, (TRUTH / sigma)[known])
    gain = np.zeros((3, len(design)))
    for bins, free in stages:
        rows, free = np.arange(len(design)) >= 8, np.isin(NAMES, list(free))
        rows[bins] = True
        left = np.eye(len(design))[rows] - design[rows][:, ~free] @ gain[~free]
        gain[free] = np.linalg.pinv(design[rows][:, free]) @ left
    return gain @ measured, gain @ gain.T


def stage(earlier, free, weights, out, *more):
    cli("tune", "-d", "ref", "-w", weights, "--from", earlier, "--free", free, "-o", out, *more)
    return prof_hm.read_tune(out)


def told(fit):
    return "\n".join(map(str, fit.notes))


def test_rounds_of_stages_have_the_covariance_of_the_whole_procedure():
    cli("tune", "-d", "ref", "-o", "s0")
    steps, before = [(ALL, "abc")], prof_hm.read_tune("s0")
    for k, (bins, free, weights) in enumerate([(F, "a", "f.txt"), (K, "bc", "k.txt")] * 2):
        steps.append((bins, free))
        found = stage(f"s{k}", ",".join(free), weights, f"s{k + 1}")
        shutil.rmtree(f"s{k}")
        assert_fit(found, *closed_form(steps))
        for name in (held := [name for name in NAMES if name not in free]):
            assert found.parameters[name] == before.parameters[name]
            assert found.errors[name] == pytest.approx(before.errors[name], rel=1e-9)
        assert (found.record["held"], found.record["fixed"]) == (held, {})
        assert set(found.budget) == set(before.budget)
        before = found
    assert_fit(pickle.loads(pickle.dumps(prof_hm.load_tune("s4")[1])), *closed_form(steps))


def test_fitting_the_same_data_again_and_again_gains_nothing(linear):
    fit = linear.tune()
    for free in ["a", "[bc]", "a|b", "*", "c", "a"]:
        fit = linear.tune(earlier=fit, free=free, weights={"/": 3})
        assert_fit(fit, *least_squares())


@pytest.mark.parametrize("plain", [False, True])
def test_stages_that_share_some_bins_and_a_prior(linear, plain):
    options = {"priors": {"a": (TRUTH[0], 0.3), "b": (TRUTH[1], 0.004)}, "plain_errors": plain}
    fit = linear.tune(weights="k.txt", **options)
    fit = linear.tune(weights={"/F/": 1, "/K/h[01]": 1}, earlier=fit, free="a", **options)
    fit = linear.tune(earlier=fit, free=["b", "c"], **options)
    steps = [(K, "abc"), (slice(0, 5), "a"), (ALL, "bc")]
    assert_fit(fit, *closed_form(steps, sigma=(0.3, 0.004, np.inf)), 0.1 if plain else 0.01)


def test_a_systematic_error_that_two_stages_share_counts_as_one(linear):
    write_data("ref", DATA, shared=0.05)
    problem, errors = linear.changed(correlate=["all:scale"]), np.diag(ERRORS**2) + 0.05**2
    fit = problem.tune(weights="f.txt", earlier=problem.tune(weights="k.txt"), free="a")
    gain, first, later = np.zeros((3, 8)), *(np.linalg.inv(errors[x, x]) for x in (K, F))
    gain[:, K] = np.linalg.solve(SLOPES[K].T @ first @ SLOPES[K], SLOPES[K].T @ first)
    own = SLOPES[F, 0] @ later / (SLOPES[F, 0] @ later @ SLOPES[F, 0])
    gain[0] = own @ (np.eye(8)[F] - SLOPES[F, 1:] @ gain[1:])
    assert_fit(fit, gain @ DATA, gain @ errors @ gain.T)


def test_a_damaged_record_of_the_earlier_errors_is_refused():
    cli("tune", "-d", "ref", "-o", "s0")
    record = stage("s0", "a", "f.txt", "s1").record
    record["settings"]["stage"]["effects"] = record["settings"]["stage"]["effects"][:400]
    write("s1/results.json", json.dumps(record))
    assert "s1/results.json: damaged" in refusal("eigentunes", "-m", "s1")


def test_a_misfit_that_the_held_errors_explain_widens_nothing(linear):
    # /K/ alone knows a poorly, and here puts it one error off, which /F/ then sees clearly.
    data = DATA.copy()
    data[K] += SLOPES[K] @ least_squares(K)[1][0] / least_squares(K)[1][0, 0] ** 0.5
    write_data("ref", data)
    fit = linear.tune(weights="f.txt", earlier=linear.tune(weights="k.txt"), free="c")
    assert fit.chi2 > 10 * fit.ndof
    assert_fit(fit, *closed_form([(K, "abc"), (F, "c")], data))


def test_a_poor_fits_errors_are_carried_on(linear):
    write_data("ref", SLOPES @ TRUTH + 15 * ERRORS * PULLS)
    first = linear.tune(without_disagreement=True)
    later = linear.tune(earlier=first, free="a", without_disagreement=True)
    assert first.error_scale > 4
    assert_fit(later, np.array([*first.parameters.values()]), first.covariance, 0.3)


def test_a_first_stage_can_start_from_a_parameter_file():
    write("start.dat", "a 15\nb -0.2\nc 0.45\n")
    first = stage("start.dat", "a", "f.txt", "s1")
    assert (first.errors["b"], first.record["fixed"]) == (0, {"b": -0.2, "c": 0.45})
    assert "parameter b: is held, and has no error in start.dat" in told(first)
    second = stage("s1", "b c", "k.txt", "s2")
    assert "took b, c as exact at other values" in told(second)
    own = np.linalg.inv(SLOPES[K, 1:].T / ERRORS[K] ** 2 @ SLOPES[K, 1:])
    follow = np.append(1, -own @ (SLOPES[K, 1:].T / ERRORS[K] ** 2 @ SLOPES[K, 0]))
    expected = np.outer(follow, follow) / ((SLOPES[F, 0] / ERRORS[F]) ** 2).sum()
    assert_allclose(second.covariance, expected + np.pad(own, (1, 0)), rtol=0.01)


def test_an_earlier_tune_whose_ipol_file_has_changed_still_shares_its_data():
    cli("tune", "-d", "ref", "-o", "s0")
    shutil.rmtree("mc/0000")
    cli("ipol", "mc", "--surrogate", "polynomial", "--order", 1)
    shutil.move("ref", "data")
    cli("tune", "-d", "data", "-w", "f.txt", "--from", "s0", "--free", "a")
    assert_fit(prof_hm.read_tune("tunes"), *closed_form([(ALL, "abc"), (F, "a")]))


def test_an_earlier_tune_that_is_only_a_results_txt_gets_its_correlations_back():
    cli("tune", "-d", "ref", "-o", "s0")
    shutil.copy("s0/results.txt", ".")
    assert_fit(stage("results.txt", "a", "f.txt", "s1"), *closed_form([(ALL, "abc"), (F, "a")]))


def test_an_earlier_tune_of_data_that_are_gone_brings_its_covariance():
    cli("tune", "-d", "ref", "-w", "k.txt", "-o", "s0")
    cli("ipol", "mc", "-w", "f.txt")
    found = stage("s0", "a", "f.txt", "s1")
    assert_fit(found, *closed_form([(K, "abc"), (F, "a")]))
    assert "taken as independent" in told(found)


def test_eigentunes_bands_replicas_and_next_runs_have_the_whole_covariance():
    cli("tune", "-d", "ref", "-o", "s0")
    found = stage("s0", "a", "f.txt", "s1", "--next", 30, "--minos")
    best, covariance = closed_form([(ALL, "abc"), (F, "a")])
    sigma = np.diag(covariance) ** 0.5
    assert_allclose(found.minos["a"], [-sigma[0], sigma[0]], rtol=0.05)
    cli("eigentunes", "-m", "s1")
    moved = load("valley/Eigentunes_cl68.json")["eigentunes"].values()
    steps = np.array([[*one["parameters"].values()] for one in moved]) - best
    assert_allclose(steps.T @ steps / 2, covariance, rtol=0.02)
    cli("predict", "s1/tune.dat", "--band", "s1", "--part", "parameters")
    band = [h.error[0] for _, h in sorted(prof_hm.read_histograms("pred.yoda").histograms.items())]
    assert_allclose(band, np.diag(SLOPES @ covariance @ SLOPES.T) ** 0.5, rtol=0.01)
    runs = [
        [*prof_hm.read_parameters(f"s1/next/{k:04d}/params.dat").values()] for k in range(30, 60)
    ]
    assert_allclose(np.std(runs, axis=0) / sigma, 2, atol=1)
    cli("bootstrap", "-m", "s1", "-n", 60, "-j", 1)
    assert_allclose([*load("bootstrap/bootstrap.json")["spread"].values()], sigma, rtol=0.25)
    assert_allclose(prof_hm.replica_errors("s1", "bootstrap").rise, 7.8, rtol=0.35)
    assert "cannot be trained again" in refusal("bootstrap", "-m", "s1", "--smear-signal")
    assert "no one likelihood" in refusal("eigentunes", "-m", "s1", "--kernel")


def test_a_stage_from_memory_can_be_saved_and_loaded():
    model, steps = prof_hm.load_ipol("ipol.dat"), [(ALL, "abc"), (F, "a")]
    target = prof_hm.target(model, "ref", "f.txt")
    prof_hm.save_tune(
        prof_hm.tune(model, target, earlier=prof_hm.tune(model, "ref"), free="a"), "t"
    )
    assert_fit(prof_hm.load_tune("t")[1], *closed_form(steps))
    with pytest.raises(prof_hm.InputError, match="needs both"):
        prof_hm.tune(model, target, free="a")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a 18\nb -0.2\nc 0.5", "--free d*", "the pattern 'd*' frees no parameter"),
        ("a 18\nb -0.2\nc 0.5", "--free a,B", "'B' frees no parameter; did you mean b?"),
        (
            "a 18\nb -0.2\nd 0.5",
            "--free a",
            "other parameters than the ipol file's: it lacks c and has d",
        ),
        ("a 18\nb -0.2\nc 0.5", "--free c --limits fix.txt", "every freed parameter is fixed"),
        ("a 18\nb -0.2\nc 0.5", "--free a --limits fix.txt", "c is held at 0.5, which fix.txt"),
    ],
)
def test_a_faulty_stage_is_refused(text, options, message):
    write("start.dat", text)
    write("fix.txt", "c 0.3\n")
    assert message in refusal("tune", "-d", "ref", "--from", "start.dat", *options.split())


def test_a_stage_does_not_overwrite_the_one_before():
    cli("tune", "-d", "ref")
    assert "is an input" in refusal("tune", "-d", "ref", "--from", "tunes", "--free", "a")
    assert "needs both" in cli("tune", "-d", "ref", "--from", "tunes", code=2).output


def test_a_parameter_that_a_stage_hardly_sees_stays_within_its_range():
    slopes = np.array([[1, 1, 0.5, 0], [1e-3, 2e-3, 1e-3, 1]])
    toy, rng = Toy(lambda x: 10 + x @ slopes, 2, 2, noise=1e-7), np.random.default_rng(0)
    model = prof_hm.train(toy.runs(rng, 12), prof_hm.Recipe("polynomial", order=1))
    data = toy.data(rng, np.full(2, 0.5), 0.001)
    first = prof_hm.tune(model, prof_hm.target(model, data, {"/TOY/h001": 1}))
    later = prof_hm.tune(
        model, prof_hm.target(model, data, {"/TOY/h000": 1}), earlier=first, free="p1"
    )
    assert (later.errors["p1"], later.unconstrained) == (
        pytest.approx(model.space.width[1] / 2),
        ("p1",),
    )
    assert later.errors["p0"] == pytest.approx(first.errors["p0"])
