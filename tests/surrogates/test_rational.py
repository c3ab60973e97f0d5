from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit
from toys import Toy, grid, smooth, write_data, write_runs

import prof_hm
from prof_hm.surrogates.rational.barrier import barrier

OFFSETS = np.linspace(0.05, 0.5, 20)
STEEP = Toy(lambda x: (1 + x[:, 1:] * np.cos(40 * OFFSETS) / 2) / (OFFSETS + x[:, :1]), 2, 10, 0.02)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rational(runs, m=1, n=None):
    return prof_hm.train(runs, prof_hm.Recipe("rational", m, denominator=n), jobs=1)


@pytest.mark.parametrize(
    ("function", "m", "n"),
    [
        (lambda x: 1 / (0.002 + x[:, :1]), 0, 1),
        (lambda x: 1 / (0.02 + x[:, :1]), 3, 1),  # with spare terms
        (lambda x: 1 / (0.1 + x[:, :1]) ** 2, 0, 2),
        (lambda x: x[:, 1:] / (0.01 + (x[:, :1] - 0.4) ** 2), 1, 2),
        (lambda x: 1e-30 * (x[:, :1] - 0.5) / (1.05 - x[:, 1:]), 1, 1),
        (lambda x: 3 + 0 * x[:, :1], 2, 2),
    ],
)
@pytest.mark.parametrize("stated", [0, 1e-7])
def test_a_ratio_without_noise_is_found(rng, function, m, n, stated):
    runs = Toy(function, 2, 1, 0.0).runs(rng, np.vstack([grid(2, 2), rng.random((40, 2))]))
    model = rational(replace(runs, errors=stated * np.abs(runs.values)), m, n)
    x = rng.random((200, 2))
    found = model.predict(x)
    assert_allclose(found.mean, function(x), rtol=1e-5)
    assert np.sqrt(found.variance).max() < 1e-5 * np.abs(found.mean).max()


def test_mean_and_variance_are_those_of_weighted_least_squares(rng):
    toy = Toy(lambda x: (1 + x) / (0.3 + x), 1, 1, 1e-4)
    runs, x = toy.runs(rng, 30), np.linspace(0.1, 0.9, 5)
    data = runs.points[:, 0], runs.values[:, 0], [1, 1, 0.3], runs.errors[:, 0]
    (a, b, c), covariance = curve_fit(lambda x, a, b, c: (a + b * x) / (c + x), *data, True)
    slopes = np.array([1 + 0 * x, x, -(a + b * x) / (c + x)]) / (c + x)
    found = rational(runs).predict(x[:, None])
    assert_allclose(found.mean[:, 0], (a + b * x) / (c + x), rtol=1e-6)
    assert_allclose(found.variance[:, 0], (slopes * (covariance @ slopes)).sum(axis=0), rtol=1e-3)


def test_without_a_denominator_it_is_the_weighted_polynomial(rng):
    runs, x = smooth(2, 1).runs(rng, 30), rng.random((5, 2))
    polynomial = prof_hm.train(runs, prof_hm.Recipe("polynomial", 2))
    assert_allclose(rational(runs, 2, 0).predict(x).mean, polynomial.predict(x).mean)


@pytest.mark.parametrize("n", [1, 2])
def test_no_pole_enters_the_box_even_if_the_runs_have_one(rng, n):
    places = np.linspace(0.2, 1.8, 10)
    runs = Toy(lambda x: 1 / (x.sum(axis=1, keepdims=True) - places), 2).runs(rng, 40)
    ratio = rational(runs, 1, n).training.surrogate.inner
    assert (
        ratio.denominator.basis.at(2 * grid(101, 101) - 1) @ ratio.denominator.coefficients.T > 0
    ).all()


@pytest.mark.parametrize(("d", "n"), [(1, 1), (3, 1), (1, 2), (3, 2)])
def test_the_barrier_is_finite_only_for_positive_denominators(rng, d, n):
    proof = barrier(d, n)
    states = proof.flat + rng.normal(size=(300, len(proof.flat))) * rng.random((300, 1)) / d
    proved = np.isfinite([proof.value(state) for state in states])
    least = (proof.basis.at(2 * grid(*[9] * d) - 1) @ proof.coefficients(states).T).min(axis=0)
    assert proved.any()
    assert (least < 0).any()
    assert (least[proved] > 0).all()
    assert_allclose(proof.derivatives(proof.flat)[0], 0, atol=1e-3)


@pytest.mark.parametrize("toy", [STEEP, smooth(2, 2, bend=0.3)], ids=["a ratio", "a misfit"])
def test_the_variance_covers_new_runs(rng, toy):
    pulls = []
    for _ in range(4):
        model, x = rational(toy.runs(rng, 60), 2), rng.uniform(0.03, 0.97, (100, 2))
        found = model.predict(x)
        pulls.append((found.mean - toy.function(x)) / np.sqrt(found.variance))
    assert 0.8 < np.sqrt(np.mean(np.square(pulls))) < 1.2


def test_left_out_runs_are_predicted_as_by_a_fit_without_them(rng):
    runs = STEEP.runs(rng, np.vstack([rng.random((40, 2)), grid(2, 2)]))
    left_out = rational(runs).training.left_out
    without = rational(runs.take(np.arange(1, len(runs)))).predict(runs.points[:1])
    assert (np.abs(left_out.mean[0] - without.mean[0]) < 0.05 * runs.errors[0]).all()
    assert np.median(left_out.variance[0] / without.variance[0]) == pytest.approx(1, abs=0.05)


def test_slopes_are_those_of_the_prediction(rng):
    surrogate = rational(STEEP.runs(rng, 30), 2, 2).surrogate.select(np.array([7, 2, 11]))
    u, c, step = np.array([0.3, 0.6]), rng.random(3), 1e-6 * np.eye(2)
    found, up, down = surrogate.tangent(u), surrogate.predict(u + step), surrogate.predict(u - step)
    assert_allclose(found.variance, surrogate.predict(u[None]).variance[0])
    assert_allclose(found.jacobian.T, (up.mean - down.mean) / 2e-6, rtol=1e-5)
    assert_allclose(found.variance_slope(c), (up.variance - down.variance) @ c / 2e-6, rtol=1e-4)


def test_empty_sparse_and_missing_bins_do_no_harm(rng):
    runs = STEEP.runs(rng, 30)
    values, errors = runs.values.copy(), runs.errors.copy()
    values[:, :10] = rng.poisson(np.linspace(0, 2, 10), (30, 10))
    errors[:, :10] = np.sqrt(values[:, :10])
    values[3:, 10], values[:5, 11] = np.nan, np.nan
    model = rational(replace(runs, values=values, errors=errors))
    found = model.predict([0.5, 0.5])
    assert np.flatnonzero(~model.usable).tolist() == [10]
    assert found.mean[0, 0] == 0
    assert np.isfinite(found.variance[0, model.usable]).all()
    assert found.mean[0, 11] == pytest.approx(STEEP.function(np.full((1, 2), 0.5))[0, 11], rel=0.02)


@pytest.mark.parametrize("m", [0, 2])
def test_the_default_finds_the_numerators_order(rng, m):
    toy = Toy(lambda x: (1 + x[:, 1:] ** m) / (OFFSETS + x[:, :1]), 2)
    assert prof_hm.train(toy.runs(rng, 40), prof_hm.Recipe("rational")).training.fit.order == m


def test_it_is_stored_tuned_and_matched_from_the_command_line(rng):
    truth = np.array([0.1, 0.6])
    write_runs(STEEP.runs(rng, 40), Path("mc"))
    write_data(STEEP.data(rng, truth, 0.01), Path("ref"))
    cli("ipol", "mc", "--surrogate", "rational", "--order", "1,2", "-j", 1)
    model, x = prof_hm.load_ipol("ipol.dat"), rng.random((5, 2))
    again = rational(prof_hm.load_runs("mc", jobs=1), 1, 2).predict(x)
    assert_array_equal(model.predict(x).mean, again.mean)
    assert_array_equal(model.predict(x).variance, again.variance)
    assert "Method conv" in cli("tune", "-d", "ref").output
    fit = load("tunes/results.json")
    values, errors = (np.array([*fit[key].values()]) for key in ("parameters", "errors"))
    assert (np.abs(values - truth) < 3 * errors).all()
    assert (errors < [0.003, 0.03]).all()
    found = prof_hm.match([(model, prof_hm.target(model, "ref"))], prof_hm.Matching(particles=300))
    assert found.volume < 0.02
    assert (found.sample.min(axis=0) < truth).all()
    assert (found.sample.max(axis=0) > truth).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--surrogate rational --order 1,3", "proved free of poles"),
        ("--surrogate rational --order 3", "order 3,1 in 2 parameters needs 12 runs"),
        ("--surrogate rational --order 1 --logy", "--logy is not for"),
        ("--surrogate rational --penalty ridge", "needs --surrogate polynomial"),
        ("--order 2,1", "--order M,1 needs --surrogate rational"),
    ],
)
def test_what_it_cannot_fit_is_refused(rng, words, cause):
    write_runs(STEEP.runs(rng, 8), Path("mc"))
    assert cause in refusal("ipol", "mc", *words.split())


def test_a_dictionary_of_settings_gets_the_same_default(rng):
    runs = STEEP.runs(rng, 20)
    assert prof_hm.train(runs, {"surrogate": "rational"}, jobs=1).recipe.order is None
