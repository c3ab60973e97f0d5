from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import Toy, with_variation

import prof_hm
from prof_hm import Goodness
from prof_hm.core.histogram import histograms_of
from prof_hm.core.target import Reference
from prof_hm.formats.weights import parse_weights
from prof_hm.likelihood.objective import GOF_FUNCTIONS, METHODS, Objective

TRUTH = np.array([0.4, 0.6, 0.5])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("method", "function", "pseudo"),
    [
        *((m, "chi2", p) for m in METHODS for p in (False, True)),
        *(("conv", f, False) for f in GOF_FUNCTIONS[1:]),
    ],
)
def test_gradient(method, function, pseudo, toy, rng):
    runs = prof_hm.load_runs(toy / "mc")
    model = prof_hm.train(
        with_variation(runs, np.linspace(0, 0.1, 18)) if function == "chi2" else runs, jobs=1
    )
    weights = parse_weights(
        "/TOY/h000 2 normA\n/TOY/h001#1:4 0.5 norm1\n/TOY/h002 3"
        if pseudo or function != "chi2"
        else "/TOY 2"
    )
    objective = Objective.of(
        model,
        prof_hm.target(model, toy / "ref", weights, pseudo_data=pseudo),
        Goodness(method, function, 1.0, run_size=3.0 * (method == "conv")),
    )
    x = TRUTH + rng.normal(size=3) / 30
    numeric = [(objective(x + h).value - objective(x - h).value) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert_allclose(objective(x).gradient, numeric, rtol=2e-4)
    held = objective.held(objective(x))
    numeric = [(held(x + h).value - held(x - h).value) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert_allclose(objective(x).held_gradient, numeric, rtol=2e-4)
    assert held(x).value == pytest.approx(objective(x).value)


def test_a_run_size_gives_the_least_real_chi_square_and_adds_no_error(rng):
    """Two histograms ask for 0.3 and 0.7. A run's noise evens out their weights."""
    toy = Toy(lambda x: 100 + x * np.full(20, 10.0), 1, noise=0.002)
    model = prof_hm.train(toy.runs(rng, 400), jobs=1)
    wanted, error = np.repeat([0.3, 0.7], 10), np.repeat([0.05, 0.2], 10)
    data = Reference(histograms_of(toy.binning, 100 + 10 * wanted, error))
    for size, noise in (0, 0.0), (1, 0.21), (4, 0.105):
        fit = prof_hm.tune(model, prof_hm.target(model, data), run_size=size)
        mean = np.average(wanted, weights=1 / (error**2 + noise**2))
        assert fit.parameters["p0"] == pytest.approx(mean, abs=0.006)
        assert not any("final run" in cause for cause in fit.budget)


def test_a_run_size_keeps_a_fit_from_sliding_to_where_the_emulator_is_poor(rng):
    """The parameter moves nothing, so any slope is noise, and a real run is best known mid-box."""
    toy = Toy(lambda x: 100 + 0 * x * np.ones(20), 1)
    model = prof_hm.train(toy.runs(rng, 30), prof_hm.Recipe("polynomial", 1), jobs=1)
    data = prof_hm.target(model, toy.data(rng, np.array([0.5]), 0.01))
    fit = prof_hm.tune(model, data, run_size=100, variance="held")
    grid = np.linspace(model.space.low, model.space.high, 401)
    found, at = model.predict(grid), model.predict(np.array([fit.parameters["p0"]]))
    weight = 1 / (data.error**2 + at.variance[0] + model.noise.stated(at.mean[0]) / 100)
    squares = (found.mean - data.value) ** 2
    expected, bare = (grid[np.argmin(x @ weight), 0] for x in (squares + found.variance, squares))
    assert fit.parameters["p0"] == pytest.approx(expected, abs=0.02)
    assert abs(bare - expected) > 0.1


def test_a_run_size_takes_the_minimum_that_a_real_run_would_prefer(rng):
    """Of two minima, the truth fits best at 0.2. Noisy runs near 0.8 excuse the data's misfit."""
    odd = np.resize([1.0, -1.0], 20)
    toy = Toy(lambda x: 100 + 30 * np.cos(2 * np.pi * x) - 0.1 * x * odd, 1, noise=0.0002)
    points = np.r_[np.linspace(0, 0.45, 30), np.linspace(0.55, 1, 10)][:, None]
    fine, rough = toy.runs(rng, points), replace(toy, noise=0.003).runs(rng, points)
    values = np.where(points > 0.5, rough.values, fine.values)
    errors = np.where(points > 0.5, rough.errors, fine.errors)
    model = prof_hm.train(replace(fine, values=values, errors=errors), jobs=1)
    wanted, error = toy.function(np.array([[0.2]]))[0] + odd, np.resize([0.05, 0.05, 1, 1], 20)
    data = prof_hm.target(model, Reference(histograms_of(toy.binning, wanted, error)))
    assert prof_hm.tune(model, data, run_size=100).parameters["p0"] == pytest.approx(0.2, abs=0.01)
