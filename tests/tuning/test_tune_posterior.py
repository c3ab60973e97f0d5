"""A tune's posterior against closed forms, and its command."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, read_points, refusal, write
from numpy.testing import assert_allclose, assert_array_equal
from planes import Linear, exact, fitted
from scipy.stats import truncnorm
from toys import Toy, smooth

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.plots.posterior import corner


@pytest.fixture(scope="module")
def linear():
    return Linear.random(3, 6, 10)


def assert_normal(found, mean, covariance):
    """Allow four standard errors of 1,000 independent points."""
    sigma = np.sqrt(np.diag(covariance))
    assert found.converged
    assert len(found.modes) == 1
    assert_allclose((found.points.mean(axis=0) - mean) / sigma, 0, atol=0.13)
    assert_allclose((np.cov(found.points.T) - covariance) / np.outer(sigma, sigma), 0, atol=0.18)


def test_a_linear_problem_with_a_prior_has_the_closed_form(linear):
    inverse, centre = linear.slopes.T @ linear.slopes, linear.truth.copy()
    sigma = np.sqrt(np.linalg.inv(inverse)[1, 1])
    centre[1] += 2 * sigma
    precision = np.diag([0, sigma**-2, 0])
    found = prof_hm.posterior(linear.tune(priors={"p1": (centre[1], sigma)}))
    covariance = np.linalg.inv(inverse + precision)
    mean = covariance @ (inverse @ linear.truth + precision @ centre)
    assert_normal(found, mean, covariance)
    assert_allclose(found.sides() / linear.band(covariance), 1, atol=0.2)
    assert_allclose((found.quantiles[1] - linear(mean)) / linear.band(covariance), 0, atol=0.2)
    low, high = found.intervals["p1"]["95%"]
    assert (high - low) / 2 == pytest.approx(1.96 * sigma / np.sqrt(2), rel=0.12)


def test_weights_move_the_centre_and_the_width_as_they_do_the_estimate(linear):
    shift, w = np.random.default_rng(0).normal(0, 0.7, 60), np.repeat([100.0, 1, 1, 1, 1, 1], 10)
    gain = np.linalg.solve(linear.slopes.T * w @ linear.slopes, linear.slopes.T * w)
    fit = linear.tune(shift, {"/TOY/": 1, "/TOY/h000": 10})
    assert_normal(prof_hm.posterior(fit), linear.truth + gain @ shift, gain @ gain.T)


def test_a_poor_fit_and_disagreeing_histograms_widen_it_as_they_do_the_tune(linear):
    rng = np.random.default_rng(0)
    moves = np.repeat(rng.normal(0, 0.1, (6, 3)) * linear.width, 10, axis=0)
    fit = linear.tune((moves * linear.slopes).sum(axis=1) + rng.normal(0, 1, 60))
    assert fit.error_scale > 1.4
    assert "disagreement of histograms" in fit.budget
    assert_normal(prof_hm.posterior(fit), fit.space.vector(fit.parameters), fit.covariance)


def test_noise_that_bins_share_widens_it_and_tune_nest_alike():
    rng, toy = np.random.default_rng(0), smooth(2, noise=0.02, shared=0.8)
    model, run = prof_hm.train(toy.runs(rng, 60)), toy.runs(rng, np.array([[0.4, 0.6]]))
    data = histograms_of(run.binning, run.values[0], run.errors[0])
    fit = prof_hm.tune(model, prof_hm.target(model, prof_hm.Reference(data, pseudo=True)))
    assert max(np.diag(fit.covariance) / np.diag(fit.plain_covariance)) > 2
    assert_normal(prof_hm.posterior(fit), fit.space.vector(fit.parameters), fit.covariance)
    nested = prof_hm.nested_sampling(fit, tolerance=1)
    assert_allclose(nested.points.std(axis=0), np.sqrt(np.diag(fit.covariance)), rtol=0.1)


def test_a_bound_cuts_the_normal_about_the_data_and_a_fixed_value_stays(linear):
    truth, sigma = linear.truth, 1 / np.linalg.norm(linear.slopes[:, 0])
    limits = {"p0": (truth[0] + sigma, truth[0] + 9 * sigma), "p1": truth[1], "p2": truth[2]}
    found, expected = prof_hm.posterior(linear.tune(limits=limits)), truncnorm(1, 9)
    z = (found.points[:, 0] - truth[0]) / sigma
    assert [z.mean(), z.std()] == pytest.approx([expected.mean(), expected.std()], abs=0.06)
    assert list(found.intervals) == ["p0"]
    assert (found.points[:, 1:] == truth[1:]).all()


def test_an_asymmetric_error_gives_a_split_normal():
    model = exact(lambda x: 1 + x * np.ones(10), 1)
    errors = [np.where(np.arange(10), 1e3, size) for size in (0.02, 0.06)]
    data = prof_hm.Reference(histograms_of(model.binning, np.full(10, 1.4), *errors))
    x = prof_hm.posterior(prof_hm.tune(model, prof_hm.target(model, data))).points[:, 0] - 0.4
    assert (x > 0).mean() == pytest.approx(0.75, abs=0.05)
    assert_allclose(
        [np.sqrt((x[at] ** 2).mean()) for at in (x < 0, x > 0)], [0.02, 0.06], rtol=0.15
    )


def test_modes_share_the_samples_by_their_widths():
    def kinked(x):
        return 1 + np.maximum(3 * (0.4 - x), x - 0.4) * np.ones(10)

    found = prof_hm.posterior(fitted(exact(kinked, 1), np.full(10, 1.3), 0.03))
    assert found.converged
    assert [mode["share"] for mode in found.modes] == pytest.approx([0.75, 0.25], abs=0.06)
    assert [mode["mean"]["p0"] for mode in found.modes] == pytest.approx([0.7, 0.3], abs=0.003)
    assert found.modes[0]["sigma"]["p0"] == pytest.approx(0.03 / np.sqrt(10), rel=0.12)


def test_samples_repeat_whatever_the_cores_and_bad_requests_are_refused(linear):
    fit = linear.tune()
    assert_array_equal(*(prof_hm.posterior(fit, 300, jobs=jobs).points for jobs in (1, 2)))
    with pytest.raises(prof_hm.InputError, match="give 100 to"):
        prof_hm.posterior(fit, 5)
    with pytest.raises(prof_hm.InputError, match="no one likelihood"):
        prof_hm.posterior(linear.tune(earlier=fit, free="p0"))


def test_the_corner_plot_has_every_name_and_ticks_at_their_values():
    names = ("StringFlav:probQQ1toQQ0$x$", "b")
    found = prof_hm.posterior(Linear.random(2, 2, 10, names).tune(), 200)
    plot = corner(found).axes[0]
    words, half = plot.ink.words, plot.size[0] / 2
    assert set(names) <= {x.text.replace("\n", "") for x in words}
    # The ticks under the first of the two columns.
    ticks = [x for x in words if x.text[-1].isdigit() and x.up == 1 and x.x < half]
    line = np.polyfit([x.x for x in ticks], [float(x.text.replace("−", "-")) for x in ticks], 1)
    (cross,) = (x for x in plot.lines if x.get_label() == "tune")
    at_tune = np.polyval(line, plot.along("x", cross.get_xdata())[0])
    assert at_tune == pytest.approx(found.tune.parameters[names[0]], rel=1e-6)


def test_the_command_writes_samples_that_agree_with_the_tune(toy):
    options = toy / "ipol.dat", "-d", toy / "ref", "--limits", write("l", "p2 0.5")
    options += "--priors", write("p", "p0 0.4 0.004")
    cli("tune", *options)
    assert "effective samples in 1 mode" in cli("posterior", *options, "--samples", 500).output
    fit, record = load("tunes/results.json"), load("posterior/posterior.json")
    names, points = read_points("posterior/points.dat")
    assert names == ("p0", "p1", "p2")
    assert_allclose(points.std(axis=0), list(fit["errors"].values()), rtol=0.15)
    assert record["intervals"]["p1"]["mean"] == pytest.approx(points[:, 1].mean())
    assert record["inputs"] == fit["inputs"]
    own, whole = (prof_hm.read_histograms(f"posterior/{x}band.yoda") for x in ("", "whole_"))
    assert all((whole.histograms[k].error > x.error).all() for k, x in own.histograms.items())
    cli("posterior", "-m", "tunes", "--samples", 500, "--no-plots")
    assert not Path("posterior/corner.pdf").exists()
    assert_allclose(read_points("posterior/points.dat")[1].std(0), points.std(0), rtol=0.15)


def test_a_classic_file_gets_professors_width_and_a_warning(toy):
    output = cli("posterior", toy / "classic.dat", "-d", toy / "ref", "--no-plots").output
    assert "exp(-GOF / 2)" in output
    record = load("posterior/posterior.json")
    widths = {name: x["sigma"] for name, x in record["intervals"].items()}
    assert widths == pytest.approx(record["tune_errors"], rel=0.1)


def test_halves_that_disagree_fail_the_command(toy, monkeypatch):
    from prof_hm.tuning import density

    sample = density.sample_posterior
    apart = np.array([1.0, 1.2, 1.0])
    monkeypatch.setattr(
        density, "sample_posterior", lambda *a, **k: replace(sample(*a, **k), r_hat=apart)
    )
    told = refusal("posterior", "-m", toy / "tunes", "--samples", 100, "--no-plots")
    assert "p1: differs between" in told
    assert load("posterior/posterior.json")["converged"] is False


@pytest.mark.parametrize("plain", [False, True])
def test_the_posterior_of_a_tune_for_a_run_lies_about_that_tune(plain):
    # The emulator's variance is least mid-box, and draws this tune there by half an error.
    toy, rng = Toy(lambda x: 100 + 6 * x * np.ones(200), 1), np.random.default_rng(0)
    model = prof_hm.train(toy.runs(rng, 12), prof_hm.Recipe("polynomial", 1), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.8], 0.01))
    fit = prof_hm.tune(model, target, run_size=100, variance="held", plain_errors=plain, starts=1)
    found = prof_hm.posterior(fit, 300, jobs=1).intervals["p0"]
    assert found["median"] == pytest.approx(fit.parameters["p0"], abs=0.25 * found["sigma"])
