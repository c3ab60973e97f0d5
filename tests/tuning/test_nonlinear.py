"""Errors from the likelihood, on responses whose profiles are known in closed form."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planes import exact, fitted
from toys import Toy, grid

import prof_hm
from prof_hm.core.estimate import CURVED
from prof_hm.formats.weights import parse_weights


def test_a_flattening_response_gets_a_quarter_of_its_four_sigma_reach():
    def saturating(x):
        return 1 + x / (x + 0.1) * np.ones(10)

    fit = fitted(exact(saturating, 1), saturating(np.array([0.1])), 0.09 * np.sqrt(10))
    local, end = 0.09 * 0.2**2 / 0.1, 0.5 + 4 * 0.09
    assert fit.budget["data"]["p0"] == pytest.approx(local, rel=1e-2)
    assert fit.errors["p0"] == pytest.approx((0.1 * end / (1 - end) - 0.1) / 4, rel=0.12)
    assert np.hypot(local, fit.budget[CURVED]["p0"]) == pytest.approx(fit.errors["p0"], rel=1e-2)
    assert any(note.name == "errors" and "of p0 are up to 3" in note.reason for note in fit.notes)


def test_a_product_leaves_no_outliers():
    def product(x):
        fraction, width = x[:, :1], 0.1 + x[:, 1:] / (x[:, 1:] + 0.1)
        return 1 + fraction * width * np.linspace(1, 2, 10) + 0.2 * width * np.cos(np.arange(10))

    model, rng, pulls, local = exact(product, 2), np.random.default_rng(0), [], []
    for truth in rng.random((40, 2)):
        fit = fitted(model, product(truth[None])[0] + rng.normal(0, 0.04, 10), 0.04, starts=2)
        miss = np.abs(fit.space.vector(fit.parameters) - truth)
        pulls.append(miss / fit.space.vector(fit.errors))
        local.append(miss / fit.space.vector(fit.budget["data"]) / fit.error_scale)
    assert np.max(pulls) < 3.3 < 4 < np.max(local)
    assert 0.6 < np.mean(np.less(pulls, 1)) < 0.9


@pytest.fixture(scope="module")
def mirror():
    toy = Toy(lambda x: 1 + (2 * x - 1) ** 2 * np.linspace(1, 2, 10), 1, noise=1e-6)
    runs = toy.runs(np.random.default_rng(0), grid(20))
    return prof_hm.train(runs, prof_hm.Recipe("polynomial", 2)), toy.function(np.array([0.4])), 0.01


def test_an_equal_minimum_counts_with_its_second_moment_unless_excluded(mirror):
    assert fitted(*mirror).errors["p0"] == pytest.approx(0.2 / np.sqrt(2), rel=0.02)
    local = 0.01 / (0.8 * np.linalg.norm(np.linspace(1, 2, 10)))
    assert fitted(*mirror, limits={"p0": (0, 0.5)}).errors["p0"] == pytest.approx(local, rel=0.02)
    assert fitted(*mirror, priors={"p0": (0.4, 0.02)}).errors["p0"] < 1.05 * local
    # This prior puts the other minimum 2 sigma behind.
    weak = fitted(*mirror, priors={"p0": (0.4, 0.1)})
    assert weak.errors["p0"] == pytest.approx(0.2 / 2, rel=0.03)


def test_bands_and_eigentunes_keep_to_what_the_data_allow(mirror):
    fit, alone = fitted(*mirror), fitted(*mirror, limits={"p0": (0, 0.5)})
    prof_hm.save_tune(fit, "tunes")
    band = prof_hm.predict(fit.model, fit.parameters, band="tunes").parts["parameters"]
    slopes = np.linspace(1, 2, 10)
    assert_allclose(band["/TOY/h000"].error, 0.01 * slopes / np.linalg.norm(slopes), rtol=0.02)
    assert_allclose(fit.local_covariance, alone.covariance, rtol=0.02)
    assert [x.rise for x in prof_hm.eigentunes(fit)] == pytest.approx([1, 1], rel=0.03)


def test_a_stored_tune_keeps_its_errors_and_an_older_one_its_local_ones(mirror):
    fit = fitted(*mirror)
    record = prof_hm.save_tune(fit, "tunes")
    again = prof_hm.load_tune("tunes")[1]
    assert_allclose(again.covariance, fit.covariance, rtol=1e-6)
    assert again.budget.keys() == fit.budget.keys()
    del record["error_budget"][CURVED]
    Path("tunes/results.json").write_text(json.dumps(record))
    assert prof_hm.load_tune("tunes")[1].errors["p0"] == pytest.approx(fit.budget["data"]["p0"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"limits": {"p0": (0.6, 1)}},
        {"priors": {"p0": (0.45, 0.01), "p2": (0.6, 0.02)}},
        {"function": "tanhChi2"},
        {"extrapolate": True},
    ],
)
def test_a_linear_problem_keeps_its_errors(settings):
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=(3, 60)) + 2 * rng.normal(size=60)
    values = 100 + 0.5 * slopes.sum(axis=0) + 0.1 * rng.normal(size=60) + 0.1 * slopes[1] ** 2 / 5
    weights = parse_weights("/TOY 1\n/TOY/h000 10\n/TOY/h001 0.1")
    # A robust function has many minima once the pulls are large.
    error = 1.0 if "function" in settings else 0.1
    fit = fitted(exact(lambda x: 100 + x @ slopes, 3), values, error, weights, **settings)
    assert fit.valid
    assert CURVED not in fit.budget
