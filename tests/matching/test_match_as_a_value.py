"""A match as a Python user calls it, keeps it and saves it."""

import pickle
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load
from numpy.testing import assert_allclose, assert_array_equal
from toys import Toy, write_runs

import prof_hm
from prof_hm import InputError, Matching, ProfHMWarning, Rule

QUICK = {"particles": 200, "points": 100}
TOY = Toy(lambda x: 1 + np.tile(x, 2), 2, 2, noise=1e-3)
LOW, WIDTH = np.array([10.0, -300.0]), np.array([2.0, 100.0])


def runs_of(seed, unit):
    """Return runs over a box that is far from the unit cube."""
    runs = TOY.runs(np.random.default_rng(seed), unit)
    return type(runs)(runs.names, runs.parameters, LOW + WIDTH * runs.points, *rest(runs))


def rest(runs):
    return runs.binning, runs.values, runs.errors


def pair_of(model):
    return model, prof_hm.target(model, TOY.data(np.random.default_rng(1), [0.4, 0.6], 0.005))


@pytest.fixture(scope="module")
def pair():
    return pair_of(prof_hm.train(runs_of(0, 30), prof_hm.Recipe("polynomial", 1)))


@pytest.fixture(scope="module")
def found(pair):
    return prof_hm.match(*pair, discrepancy="5%", cutoff=3, **QUICK)


def test_every_way_to_call_gives_one_match(pair, found):
    settings = Matching(Rule(cutoff=3), "5%", **QUICK)
    for other in (
        prof_hm.match([pair], settings),
        prof_hm.match([pair], settings=settings),
        prof_hm.match(*pair, settings),
        prof_hm.match([pair], Matching(seed=4, **QUICK), discrepancy=0.05, cutoff=3, seed=0),
        prof_hm.match(*pair, rule=Rule(cutoff=3), discrepancy="5%", **QUICK),
    ):
        assert_array_equal(other.sample, found.sample)
    assert prof_hm.match(*pair, rule="multivariate", **QUICK).settings.rule == Rule("multivariate")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"discrepency": "5%"}, "did you mean discrepancy"),
        ({"rule": "maximum"}, "max"),
        ({"outputs": "al"}, "did you mean all"),
        ({"outputs": ""}, "principal"),
        ({"cutoff": "3"}, "cutoff"),
        ({"points": 0}, "points cannot be 0"),
        ({"nth": 1.5}, "nth cannot be"),
        ({"discrepancy": 5}, "ambiguous"),
    ],
)
def test_a_mistyped_setting_is_refused(options, told, pair):
    with pytest.raises(InputError, match=told):
        prof_hm.match(*pair, **options)


def test_a_call_without_its_target_or_with_two_settings_is_refused(pair):
    for arguments in (pair[:1], [[]], [[pair], pair[1]], [[pair], Matching(), Matching()]):
        with pytest.raises(InputError, match=r"call match\(model, target\)"):
            prof_hm.match(*arguments)


def test_all_points_are_in_the_parameters_own_units(found):
    (wave,) = found.waves
    arrays = [getattr(x, f.name) for x in (found, wave) for f in fields(x) if f.name[0] != "_"]
    tables = [x for x in arrays if isinstance(x, np.ndarray) and x.ndim == 2]
    assert len(tables) == 2
    for points in (*tables, wave.sample, found.posterior(50).points):
        assert found.region.contains(points).all()
        assert (np.abs((points - LOW) / WIDTH - [0.4, 0.6]) < 0.27).all()
    assert_allclose((list(found.best_fit.values()) - LOW) / WIDTH, [0.4, 0.6], atol=0.02)
    # Three times 5% of 1.4 and of 1.6, each way.
    assert_allclose(np.ptp(list(found.ranges.values()), axis=1) / WIDTH, [0.42, 0.48], rtol=0.08)
    assert found.region.contains(found.best_fit).tolist() == [True]
    for wrong in ([11.0], [11.0, np.nan], found.sample[:2], {"p0": 11.0}):
        with pytest.raises(InputError, match="p1"):
            found.region.judge(wrong)


def test_a_match_pickles_and_shows_briefly(found):
    again = pickle.loads(pickle.dumps(found))
    assert again.region.judge(found.sample[0]) == found.region.judge(found.sample[0])
    assert prof_hm.save_match(again, "a")["modes"] == prof_hm.save_match(found, "b")["modes"]
    assert all(len(repr(x)) < 100 for x in (found, found.region, *found.waves))
    assert f"<td>{found.best_fit['p1']:.6g}</td>" in found._repr_html_()
    assert "<td>0.05</td>" in found.region._repr_html_()


def test_models_that_no_file_holds_are_saved_with_the_match(pair, found):
    second = prof_hm.train(runs_of(2, (found.sample[:25] - LOW) / WIDTH))
    both = prof_hm.match([pair, pair_of(second)], discrepancy="5%,2%", **QUICK)
    prof_hm.save_match(both, "first")
    Path("first").rename("moved")
    region, models = prof_hm.load_region("moved")
    assert [model.recipe.surrogate for model in models] == ["polynomial", "bayes-linear"]
    assert_array_equal(region.contains(found.sample), both.region.contains(found.sample))
    assert 0 < region.contains(found.sample).mean() < 0.5

    cli("report", "moved")
    assert "p1" in Path("moved/report.html").read_text()
    write_runs(runs_of(3, (both.sample[:12] - LOW) / WIDTH), Path("more"))
    cli("ipol", "more", "third.dat", "--reuse", "moved", "--surrogate", "polynomial", "--order", 1)
    reused = [name for name in prof_hm.load_ipol("third.dat").runs.names if "wave2/" in name]
    assert len(reused) == region.contains(second.runs.points).sum() > 0

    # A match of the stored model keeps that file, and removes the one that it does not use.
    stored = prof_hm.load_ipol("moved/wave1-ipol.dat")
    with pytest.warns(ProfHMWarning, match="report"):
        prof_hm.save_match(prof_hm.match(*pair_of(stored), **QUICK), "moved")
    assert [path.name for path in Path("moved").glob("*ipol.dat")] == ["wave1-ipol.dat"]
    assert len(prof_hm.load_region("moved")[1]) == 1


def test_a_model_whose_file_has_since_changed_is_saved_too(pair):
    prof_hm.save_model(pair[0], "ipol.dat")
    found = prof_hm.match(*pair_of(prof_hm.load_ipol("ipol.dat")), **QUICK)
    Path("ipol.dat").unlink()
    prof_hm.save_match(found, "match")
    assert prof_hm.load_region("match")[0].contains(found.sample).all()


def test_a_model_that_cannot_be_stored_is_told(pair):
    class Linear(prof_hm.SimpleSurrogate):
        def __init__(self, points, values, errors):
            self.fit = np.linalg.lstsq(np.insert(points, 0, 1, axis=1), values, rcond=None)[0]

        def predict(self, points):
            mean = np.insert(points, 0, 1, axis=1) @ self.fit
            return prof_hm.Prediction(mean, np.zeros_like(mean))

    found = prof_hm.match(*pair_of(prof_hm.train_with(pair[0].runs, Linear)), **QUICK)
    with pytest.warns(ProfHMWarning, match="cannot be loaded"):
        prof_hm.save_match(found, "match")
    assert any("not stored" in x["reason"] for x in load("match/summary.json")["warnings"])
    with pytest.raises(InputError, match="was not stored"):
        prof_hm.load_region("match")
