"""Runs that share their events, wholly or in some histograms."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import Toy, grid, smooth, with_events

import prof_hm
from prof_hm.core.histogram import histograms_of

TOY = smooth(2, 4, bend=0.0, noise=0.04)


def relative_error(model, x):
    found = model.predict(x)
    return np.sqrt(found.variance).mean(axis=0) / found.mean.mean(axis=0) / TOY.noise


@pytest.mark.parametrize("recipe", [None, prof_hm.Recipe("polynomial", 1, logy=True)])
def test_one_seed_keeps_a_whole_runs_error_also_when_saved(recipe):
    rng = np.random.default_rng(0)
    model = prof_hm.train(with_events(TOY, rng, rng.random((30, 2)), np.zeros(30, int)), recipe)
    prof_hm.save_model(model, "ipol.dat")
    for one in (model, prof_hm.load_ipol("ipol.dat")):
        assert_allclose(relative_error(one, rng.random((20, 2))), 1, atol=0.2)
        assert any("share their events" in note.reason for note in one.notes)


def test_tunes_and_matches_keep_the_truth_with_one_seed():
    pulls, kept = [], 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.uniform(0.3, 0.7, 2)
        model = prof_hm.train(with_events(TOY, rng, rng.random((25, 2)), np.zeros(25, int)), jobs=1)
        target = prof_hm.target(model, TOY.data(rng, truth, 0.005))
        fit = prof_hm.tune(model, target, search=prof_hm.Search(starts=1))
        pulls.append((fit.space.vector(fit.parameters) - truth) / fit.space.vector(fit.errors))
        if seed < 3:
            found = prof_hm.match(
                [(model, target)], prof_hm.Matching(points=20, particles=100), jobs=1
            )
            kept += found.region.contains(truth)[0]
    assert 0.6 < np.std(pulls) < 1.4
    assert kept == 3


@pytest.mark.parametrize("share", [1.0, 0.7])
def test_only_the_histograms_that_share_keep_their_noise(share):
    rng = np.random.default_rng(1)
    runs = TOY.runs(rng, 60)
    mean, same = TOY.function(runs.points), with_events(TOY, rng, runs.points, np.zeros(60, int))
    mixed = mean + share**0.5 * (same.values - mean) + (1 - share) ** 0.5 * (runs.values - mean)
    runs.values[:, :20] = mixed[:, :20]
    common = prof_hm.train(runs).noise.common
    assert_allclose(common[:20].mean(), share, atol=0.1)
    assert not common[20:].any()


def test_a_few_seeds_are_found_and_left_out_whole():
    rng, sample = np.random.default_rng(2), np.arange(40) % 4
    model = prof_hm.train(with_events(TOY, rng, rng.random((40, 2)), sample))
    assert model.runs.samples == tuple(f"{k:04d}" for k in sample)
    assert 0.5 < np.median(relative_error(model, rng.random((20, 2)))) < 0.8  # their mean: 1/2
    assert sorted(len(set(sample[fold])) for fold in model.runs.folds(10)) == [1] * 4
    together = prof_hm.validate(model).summary()["left_out_together"]["samples of events"]
    assert together["error_ratio"] > 1.1 * prof_hm.validate(model).summary()["error_ratio"]


def test_samples_can_be_given_and_are_stored():
    runs = smooth(2, 1, 3).runs(np.random.default_rng(3), 12)
    given = {
        name: (runs.point(i), histograms_of(runs.binning, runs.values[i], runs.errors[i]))
        for i, name in enumerate(runs.names)
    }
    labelled = prof_hm.make_runs(given, samples={name: int(name) % 2 for name in runs.names[:10]})
    prof_hm.save_model(prof_hm.train(labelled), "ipol.dat")
    stored = prof_hm.load_ipol("ipol.dat").runs
    assert stored.samples == ("0000", "0001") * 5 + ("0010", "0011")
    with pytest.raises(prof_hm.InputError, match="0099"):
        prof_hm.make_runs(given, samples={"0099": 1})


@pytest.mark.parametrize("recipe", [None, prof_hm.Recipe("polynomial", 1)])
def test_an_axis_that_a_histogram_ignores_adds_no_knowledge(recipe):
    rng = np.random.default_rng(4)
    toy = Toy(lambda x: 10 + 3 * x[:, :1] * np.linspace(-1, 1, 30), 2, 30, 0.04)
    runs = with_events(toy, rng, grid(10, 8), np.arange(80) // 8)
    line = replace(runs.take(np.arange(0, 80, 8)), parameters=("p0", "constant"))
    x = rng.random((30, 2))
    whole = prof_hm.train(runs, recipe).predict(x).variance
    alone = prof_hm.train(line, recipe).predict(x[:, :1]).variance
    assert 0.7 < np.median(whole / alone) < 2.5  # and not an eighth


def test_independent_runs_share_nothing():
    for seed, count in enumerate((12, 20, 40, 100)):
        model = prof_hm.train(
            smooth(3, noise=0.03, shared=0.5).runs(np.random.default_rng(seed), count)
        )
        assert (model.runs.samples, model.noise.common.max()) == ((), 0)
