from itertools import combinations_with_replacement

import mc_conv_tune
import numpy as np
import pytest
from helpers import cli, load
from numpy.testing import assert_allclose
from toys import Toy, smooth

import prof_hm
from prof_hm import Recipe


def design(x, order):
    terms = [
        t for k in range(order + 1) for t in combinations_with_replacement(range(x.shape[1]), k)
    ]
    return np.column_stack([x[:, list(t)].prod(axis=1) for t in terms])


def test_weighted_fit_has_the_papers_mean_and_variance():
    rng = np.random.default_rng(0)
    runs, x = smooth(3, 1).runs(rng, 40), rng.random((6, 3))
    found, p, j = (
        prof_hm.train(runs, Recipe("polynomial", 3)).predict(x),
        design(runs.points, 3),
        design(x, 3),
    )
    for b in range(10):
        weight = runs.errors[:, b] ** -2.0
        sigma = np.linalg.inv(p.T * weight @ p)
        assert_allclose(found.mean[:, b], j @ sigma @ (p.T * weight) @ runs.values[:, b], rtol=1e-7)
        assert_allclose(found.variance[:, b], np.diag(j @ sigma @ j.T), rtol=1e-6)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_penalties_help_when_runs_are_few(penalty):
    rng = np.random.default_rng(0)
    toy = Toy(lambda x: 3 + np.outer(x[:, 0] + x[:, 1] ** 2, np.linspace(1, 2, 10)), 4)
    runs, x = toy.runs(rng, 40), rng.random((200, 4))
    plain, held = (
        prof_hm.train(runs, Recipe("polynomial", 3, penalty=p)) for p in ("none", penalty)
    )
    assert np.std(held.predict(x).mean - toy.function(x)) < 0.7 * np.std(
        plain.predict(x).mean - toy.function(x)
    )
    assert ((held.training.fit.coefficients == 0).mean() > 0.3) == (penalty == "lasso")


def test_order_auto_finds_the_true_order():
    toy = Toy(lambda x: 1 + x[:, :1] ** np.array([1, 2, 3]) + x[:, 1:], 2, bins=3, noise=1e-5)
    model = prof_hm.train(toy.runs(np.random.default_rng(0), 80), Recipe("classic", None))
    assert {p.order: p.bins.tolist() for p in model.training.fit.pieces} == {1: [0], 2: [1], 3: [2]}


def test_error_models_and_median_filter():
    runs = smooth(2, 1).runs(np.random.default_rng(0), 31)
    runs.errors[15] *= 50
    runs.values[15] *= 2
    for ierr, expected in (("median", np.median), ("mean", np.mean)):
        model = prof_hm.train(runs, Recipe("classic", 2, ierr))
        assert_allclose(
            np.sqrt(model.predict([0.5, 0.5]).variance[0]), expected(runs.errors, axis=0)
        )
    filtered = prof_hm.train(runs, Recipe("classic", 2, median_filter=5))
    without = prof_hm.train(runs.take(np.arange(31) != 15), Recipe("classic", 2))
    assert_allclose(filtered.predict([0.5, 0.5]).mean, without.predict([0.5, 0.5]).mean)


@pytest.mark.parametrize("surrogate", ["classic", "polynomial", "bayes-linear"])
def test_logy_is_stored_and_inverted(surrogate, toy):
    cli("ipol", toy / "mc", "--logy", "--surrogate", surrogate)
    cli("tune", "-d", toy / "ref")
    assert list(load("tunes/results.json")["parameters"].values()) == pytest.approx(
        [0.4, 0.6, 0.5], abs=0.03
    )


def test_the_papers_figure_3():
    found = mc_conv_tune.figures([mc_conv_tune.trial(seed) for seed in range(20)])
    ratios = {method: numbers["median chi2/ndf"] for method, numbers in found.items()}
    assert ratios["noerror"] > 1.8
    assert ratios["error"] < 0.4
    assert 0.8 < ratios["conv"] < 1.2


def test_the_emulator_tunes_the_papers_toy_as_well_as_the_cubic():
    misses = []
    for seed in range(25):
        runs, data = mc_conv_tune.experiment(seed)
        models = prof_hm.train(runs, jobs=1), prof_hm.train(runs, mc_conv_tune.CUBIC)
        fits = [
            prof_hm.tune(m, prof_hm.target(m, data), search=prof_hm.Search(starts=1))
            for m in models
        ]
        misses.append(
            [np.hypot(f.parameters["a"] - 1.5, (f.parameters["b"] + 1) / 0.4) for f in fits]
        )
    emulator, cubic = np.sqrt(np.mean(np.square(misses), axis=0))
    assert emulator < 1.2 * cubic


def test_bins_without_an_error_polynomial_are_named():
    runs = smooth(2, 1).runs(np.random.default_rng(0), 12)
    runs.values[:4, 3] = np.nan
    model = prof_hm.train(runs, Recipe("classic", 1, "symm", eorder=3))
    named = [note.name for note in model.notes if "--eorder" in note.reason]
    assert named == runs.binning.names(np.flatnonzero(model.predict([0.5, 0.5]).variance == 0))
    assert named == ["/TOY/h000#3"]
