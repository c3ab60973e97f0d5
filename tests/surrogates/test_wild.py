"""Sound values are kept, however far from the others, and corrupt ones do no harm."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf
from toys import Toy, grid, smooth

import prof_hm


def end_point(x):
    end = 1.2 + 2 * x[:, :1] + 0.3 * x[:, 1:]
    return 40 * np.diff(-np.sqrt(np.maximum(1 - np.arange(15) / 4 / end, 0)), axis=1)


def moving_peak(x):
    edges = (np.linspace(0, 1, 15) - 0.1 - 0.8 * x[:, :1]) / (0.02 + 0.02 * x[:, 1:])
    return 1 + 50 * np.diff(erf(edges), axis=1)


def late_threshold(x):
    return 5 + x[:, 1:] + 100 * np.maximum(x[:, :1] - 0.9, 0) * np.linspace(0, 1, 14) ** 4


@pytest.mark.parametrize("response", [end_point, moving_peak, late_threshold])
@pytest.mark.parametrize("design", [grid(6, 7), 30, 60], ids=["grid", "30", "60"])
def test_sharp_responses_are_reproduced_at_every_run(response, design):
    runs = Toy(response, 2, 14, 0.005).runs(np.random.default_rng(1), design)
    found = prof_hm.train(runs, jobs=1).predict(runs.points)
    assert (np.abs(found.mean - runs.values) <= 5 * np.sqrt(found.variance + runs.errors**2)).all()


def test_no_value_at_a_moving_end_point_is_dropped():
    runs = Toy(end_point, 2, 14, 0.005).runs(np.random.default_rng(0), grid(6, 7))
    assert not prof_hm.train(runs, jobs=1).training.wild().any()


@pytest.mark.parametrize("design", [grid(6, 7), 30], ids=["grid", "30"])
def test_the_top_of_a_steep_rise_is_sound(design):
    toy = Toy(
        lambda x: 1 + np.linspace(1, 2, 14) / (0.02 + x.sum(1, keepdims=True)) ** 2, 2, 14, 0.005
    )
    for seed in range(3):
        assert (
            not prof_hm.train(toy.runs(np.random.default_rng(seed), design), jobs=1)
            .training.wild()
            .any()
        )


@pytest.mark.parametrize("seed", [4, 5])
def test_a_wild_value_does_not_hide_behind_the_noise_that_it_feigns(seed):
    runs = smooth(3).runs(np.random.default_rng(seed), 60)
    runs.values[7, 3] *= 2
    assert np.argwhere(prof_hm.train(runs, jobs=1).training.wild()).tolist() == [[7, 3]]


@pytest.mark.parametrize(("rate", "weight"), [(0.05, 1.0), (0.2, 0.2), (0.02, 10.0)])
def test_rare_large_weights_keep_their_cross_section(rate, weight):
    rng, toy = np.random.default_rng(2), smooth(2, 1, 20, bend=0.0)
    runs, tail = toy.runs(rng, 200), np.arange(20) >= 10
    mean, events = toy.function(runs.points), rng.poisson(rate, runs.values.shape) * tail
    values = runs.values + mean * weight * (events - rate * tail)
    errors = np.hypot(runs.errors, mean * weight * np.sqrt(events))
    model = prof_hm.train(replace(runs, values=values, errors=errors), jobs=1)
    found = model.predict(runs.points)
    assert not model.training.wild().any()
    # Without the large weights, the tail would lack the share rate * weight.
    lacking = 1 - found.mean[:, tail].sum() / mean[:, tail].sum()
    assert abs(lacking) < 0.4 * rate * weight
    assert (np.abs(found.mean - mean) > 3 * np.sqrt(found.variance)).mean() < 0.02


def scaled(factor, bins=slice(None), errors=1.0):
    def corrupt(runs):
        runs.values[7, bins] *= factor
        runs.errors[7, bins] *= errors

    return corrupt


def mislabelled(runs):
    runs.points[7] = 1 - runs.points[7]


def glitch(runs):
    runs.values[7, 3] = runs.errors[7, 3] = 1e6


CORRUPTIONS = {
    "a third more": scaled(1.3),
    "wrong units": scaled(1000, errors=1000),
    "empty": scaled(0, errors=0),
    "one bin doubled": scaled(2, 3),
    "another run's parameters": mislabelled,
    "one huge entry": glitch,
}


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_one_corrupt_run_is_named_and_does_no_harm(corrupt):
    rng, toy = np.random.default_rng(3), smooth(3)
    runs, x = toy.runs(rng, 60), rng.uniform(0.05, 0.95, (300, 3))
    clean = prof_hm.train(runs.take(np.arange(60) != 7), jobs=1).predict(x)
    corrupt(runs)
    model = prof_hm.train(runs, jobs=1)
    found, truth = model.predict(x), toy.function(x)
    assert np.std(found.mean / truth) < 1.15 * np.std(clean.mean / truth)
    assert np.median(found.variance / clean.variance) < 1.3
    assert {note.name for note in model.notes if note.kind == "run"} == {"0007"}
