"""A user's own surrogate gets what ours get."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toys import Toy, grid, with_events, with_variation

import prof_hm
from prof_hm.plots.explorer import _packed

SLOPES = np.array([np.linspace(-1, 1, 12), np.cos(np.arange(12))])
TOY, TRUTH = Toy(lambda x: 4 + x @ SLOPES, 2, 12, 0.01), np.array([0.4, 0.6])


class Linear(prof_hm.SimpleSurrogate):
    def __init__(self, points, values, errors):
        self.coefficients = np.linalg.lstsq(np.insert(points, 0, 1, axis=1), values, rcond=None)[0]

    def predict(self, points):
        return prof_hm.Prediction.exact(np.insert(points, 0, 1, axis=1) @ self.coefficients)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_of(model, rng):
    return prof_hm.tune(model, prof_hm.target(model, TOY.data(rng, TRUTH, 0.01)))


def test_variations_are_carried(rng):
    share = 0.03 * SLOPES[0]  # which imitates p0
    model = prof_hm.train_with(with_variation(TOY.runs(rng, 30), share), Linear)
    mean = model.surrogate.mean(TRUTH[None])[0]
    assert_allclose(np.abs(model.shifts.at(TRUTH, mean)[:, 0]), np.abs(share) * mean, rtol=0.02)
    wide, narrow = (fit_of(m, rng).errors["p0"] for m in (model, model.without_variations(["all"])))
    assert wide > 2 * narrow


def test_closure_trains_it_again_without_the_run(rng):
    sizes = []
    model = prof_hm.train_with(
        TOY.runs(rng, 30), lambda *given: sizes.append(len(given[0])) or Linear(*given)
    )
    sizes.clear()
    figures, _ = prof_hm.closure(model, match=False, folds=3, jobs=1)
    assert max(sizes) == 20
    assert 0.6 < figures["pull_rms"] < 1.4  # 60 pulls


def test_the_recipe_trains_it_again_in_a_bootstrap(rng):
    runs = TOY.runs(rng, 30)
    model = prof_hm.train_with(runs, Linear)
    retrain = runs, lambda smeared: prof_hm.train(smeared, model.recipe)
    fit = fit_of(model, rng)
    moved = prof_hm.bootstrap(fit, 20, smear_data=False, retrain=retrain, jobs=1).points.std(axis=0)
    # Thirty runs with the data's own errors leave about 1 / sqrt(30) of the fit's error.
    assert_allclose(moved / [*fit.errors.values()], 30**-0.5, rtol=0.6)


def test_runs_and_parameters_get_their_notes(rng):
    points = np.column_stack([rng.random(60), np.arange(60) % 2])
    runs = TOY.runs(rng, points)
    runs.values[7] *= 1.1
    model = prof_hm.train_with(runs, Linear)
    assert {(note.kind, note.name) for note in model.notes} == {
        ("run", "0007"),
        ("parameter", "p1"),
    }
    assert fit_of(model, rng).parameters["p1"] in (0, 1)


def test_blind_spots_widen_it_and_levels_are_left_out_together(rng):
    model = prof_hm.train_with(TOY.runs(rng, grid(3, 9)), Linear)
    assert "only 3 values" in " ".join(note.reason for note in model.notes)
    on, between = model.predict([[0.5, 0.5], [0.25, 0.5]]).variance.sum(axis=1)
    assert between > 100 * on
    assert "levels of p0" in prof_hm.validate(model).together


def test_shared_noise_stays_in_its_variance(rng):
    runs = with_events(TOY, rng, rng.random((30, 2)), np.zeros(30, int))
    found = prof_hm.train_with(runs, Linear).predict(TRUTH)
    assert_allclose(np.sqrt(found.variance) / found.mean, TOY.noise, rtol=0.15)


def test_what_cannot_work_says_why_and_pickle_keeps_the_model(rng):
    model = prof_hm.train_with(TOY.runs(rng, 20), Linear)
    with pytest.raises(prof_hm.ProfHMError, match="keep the model with pickle"):
        prof_hm.save_model(model, "ipol.dat")
    assert not Path("ipol.dat").exists()
    with pytest.raises(prof_hm.ProfHMError, match="a Linear is Python code"):
        _packed(model.surrogate, {})
    again = pickle.loads(pickle.dumps(model))
    retrained = prof_hm.train(again.runs, again.recipe)
    assert_array_equal(retrained.predict(TRUTH).mean, model.predict(TRUTH).mean)


class Flat(Linear):
    def predict(self, points):
        return replace(super().predict(points), variance=0.0)


@pytest.mark.parametrize(
    ("trainer", "folds", "words"),
    [(lambda *_: None, 10, "SimpleSurrogate"), (Flat, 10, r"here \(2, 12\)"), (Linear, 1, "2 or")],
)
def test_a_mistake_in_it_is_named(trainer, folds, words, rng):
    with pytest.raises(prof_hm.ProfHMError, match=words):
        prof_hm.train_with(TOY.runs(rng, 20), trainer, folds=folds)
