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
