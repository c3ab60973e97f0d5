"""Tunes as plain values, and what Python saves."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from numpy.testing import assert_allclose, assert_array_equal
from toys import smooth, with_variation

import prof_hm
from prof_hm.core.target import Reference
from prof_hm.formats.stored_data import STORED_DATA, format_stored_data


@pytest.fixture(scope="module")
def memory():
    """A model and data that no file holds, with ranges far from the unit cube."""
    rng, toy = np.random.default_rng(2), smooth(2, 2, 6)
    runs = toy.runs(rng, 25)
    runs = replace(runs, points=runs.points * [100, 0.01] + [50, -3])
    model = prof_hm.train(with_variation(runs, np.linspace(0, 0.03, 12)))
    data = toy.data(rng, np.array([0.4, 0.6]), 0.02).histograms
    shifts = {path: np.outer(h.up, [-0.5, 0.5]) for path, h in data.items()}
    return model, [replace(h, sources={"lumi": shifts[path]}) for path, h in data.items()]


@pytest.fixture(scope="module")
def fit(memory):
    model, data = memory
    target = prof_hm.target(model, data, correlations=["all:lumi"])
    return prof_hm.tune(model, target, variance="held", minos=True, discrepancy="1%")


def assert_same(a, b):
    assert a.parameters == pytest.approx(b.parameters, rel=1e-9)
    assert (a.gof, a.ndof, a.minos) == (pytest.approx(b.gof, rel=1e-6), b.ndof, b.minos)
    assert_allclose(a.covariance, b.covariance, rtol=1e-5)
    assert all(a.budget[cause] == pytest.approx(x, rel=1e-5) for cause, x in b.budget.items())


def test_all_is_in_the_parameters_own_units(fit):
    truth, errors = np.array([90, -2.994]), np.array(list(fit.errors.values()))
    assert (np.abs(fit.space.vector(fit.parameters) - truth) < 3 * errors).all()
    assert (errors < [10, 0.001]).all()
    assert_allclose(np.diag(fit.covariance), errors**2)
    parts = np.array([list(x.values()) for x in fit.budget.values()])
    assert_allclose(np.hypot.reduce(parts) * fit.error_scale, errors)
    for one in prof_hm.eigentunes(fit):
        assert fit.parameters_at(one.point) == one.parameters
        assert (np.abs(one.point - truth) < 4.5 * errors).all()
        assert_allclose(fit.predict(one.point)[0], fit.model.predict(one.point).mean[0])


def test_a_pickled_tune_still_predicts_and_gives_eigentunes(fit):
    found = prof_hm.eigentunes(fit)
    again, listed = pickle.loads(pickle.dumps((fit, found)))
    assert_same(again, fit)
    assert_array_equal(again.predict(), fit.predict())
    assert_array_equal([x.point for x in prof_hm.eigentunes(again)], [x.point for x in listed])
    assert listed.label == "cl68"


def test_results_are_brief_and_show_as_tables(fit, toy):
    found = prof_hm.eigentunes(fit)
    stored = prof_hm.read_tune(toy / "tunes"), *prof_hm.load_tune(toy / "tunes")
    for one in (fit, found, found[0], prof_hm.compare(fit, fit), *stored):
        assert len(repr(one).replace(str(toy), "")) < 120
        assert "<td>" in one._repr_html_()
        assert str(pickle.loads(pickle.dumps(one))) == str(one)
    assert f"<td>{fit.errors['p1']:.6g}</td>" in fit._repr_html_()


def test_a_tune_of_what_was_only_in_memory_is_loaded_by_all(fit):
    prof_hm.save_tune(fit, "first")
    prof_hm.save_tune(fit, "first")
    shutil.move("first", "moved")
    assert_same(prof_hm.read_tune("moved"), fit)
    prof_hm.save_tune(prof_hm.load_tune("moved")[1], "moved")
    assert_same(prof_hm.load_tune("moved")[1], fit)
    cli("eigentunes", "-m", "moved/results.txt")
    first = load("valley/Eigentunes_cl68.json")["eigentunes"]["1+"]["parameters"]
    assert first == pytest.approx(prof_hm.eigentunes(fit)[0].parameters)
    assert "different inputs" not in cli("compare", "moved", "moved").output
    assert load("compare.json")["gof"]["a"] == pytest.approx(fit.gof)
    cli("report", "moved")
    assert list(Path("moved/figures").glob("error_budget.*"))


def test_files_are_named_if_unchanged_and_stored_if_not(memory, toy):
    prof_hm.save_model(memory[0], "model.dat")
    model = prof_hm.load_ipol("model.dat").without_variations(["scale"])
    fit = prof_hm.tune(model, prof_hm.target(model, memory[1], write("w", "/TOY/h001 3")))
    prof_hm.save_tune(fit, "named")
    assert not Path("named/tune-ipol.dat").exists()
    assert_same(prof_hm.load_tune("named")[1], fit)
    shutil.copy(toy / "ipol.dat", "model.dat")
    prof_hm.save_tune(fit, "stored")
    assert_same(prof_hm.load_tune("stored")[1], fit)
    cli("tune", "model.dat", "-d", toy / "ref", "-o", "stored")
    assert not list(Path("stored").glob("tune-*"))


def test_a_tune_of_ones_own_surrogate_is_saved_with_a_warning(memory):
    class Linear(prof_hm.SimpleSurrogate):
        def __init__(self, points, values, errors):
            self.slopes = np.linalg.lstsq(np.insert(points, 0, 1, axis=1), values, rcond=None)[0]

        def predict(self, points):
            return prof_hm.Prediction.exact(np.insert(points, 0, 1, axis=1) @ self.slopes)

    model = prof_hm.train_with(memory[0].runs, Linear)
    fit = prof_hm.tune(model, prof_hm.target(model, memory[1]))
    with pytest.warns(prof_hm.ProfHMWarning, match="cannot be loaded again"):
        prof_hm.save_tune(fit, "own")
    assert prof_hm.read_tune("own").errors == fit.errors
    assert "none was stored" in refusal("eigentunes", "-m", "own")


@pytest.mark.parametrize("seed", range(5))
def test_stored_data_keep_every_bit(seed):
    rng, edges = np.random.default_rng(seed), np.array([-np.inf, 0.1, 1 / 3, np.inf])
    axes = [
        prof_hm.Axis("/A/open", edges[:-1], edges[1:]),
        prof_hm.Axis("/A/labels", np.arange(3.0), np.arange(3.0), ("a", '"<b>', "π")),
        prof_hm.Axis("/A/gaps", edges[:-1], edges[1:], None, np.array([0, 2, 5])),
        prof_hm.Axis.numbered("/A/numbers", np.array([1, 2, 4])),
    ]
    table = np.where(rng.random((5, 3)) < 0.2, np.nan, rng.lognormal(0, 30, (5, 3)))
    rest = *table[:3], {"sys": table[3:].T}, np.isnan(table[0])
    data = Reference({axis.path: prof_hm.Histogram(axis, *rest) for axis in axes})
    again = prof_hm.load_data(write(STORED_DATA, format_stored_data(data)))
    for path, h in data.histograms.items():
        found = again.histograms[path]
        np.testing.assert_equal(vars(found) | {"axis": 0}, vars(h) | {"axis": 0})
        np.testing.assert_equal(vars(found.axis), vars(h.axis))


def test_compare_takes_tunes_stored_tunes_and_paths(fit):
    prof_hm.save_tune(fit, "saved")
    for other in (fit, prof_hm.read_tune("saved"), "saved", Path("saved/tune.dat")):
        for found in (prof_hm.compare(fit, other), prof_hm.compare(other, fit)):
            assert [x["shift"] for x in found["parameters"].values()] == [0, 0]
            assert found["gof"] == pytest.approx({"a": fit.gof, "b": fit.gof})
            assert not [note for note in found["warnings"] if note["kind"] == "tune"]
    other = prof_hm.tune(fit.model, fit.target, discrepancy="20%")
    assert "different inputs" in prof_hm.compare(fit, other)["warnings"][-1]["reason"]


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda m, t: prof_hm.tune(m, t, prof_hm.Search()), "got Search; give Goodness"),
        (lambda m, t: prof_hm.tune(m, t, weights="w"), "target.model, data, weights="),
        (lambda m, t: prof_hm.tune(m, t, limit={}), "did you mean limits"),
        (lambda m, t: prof_hm.tune(m, t, limits={"p0": (2, 1)}), "low, high"),
        (lambda m, t: prof_hm.tune(m, t, limits=[1, 2]), "low, high"),
        (lambda m, t: prof_hm.tune(m, t, limits={"P0": 60}), "did you mean p0"),
        (lambda m, t: prof_hm.tune(m, t, discrepancy=5), "write 5%"),
        (lambda m, t: prof_hm.tune(m, t, starts=0), "above 0"),
        (lambda m, t: prof_hm.Problem(m, t), "call tune"),
        (lambda m, t: prof_hm.eigentunes(m), "got Model; give Tune"),
        (lambda m, t: prof_hm.save_tune(m, "out"), "got Model; give Tune"),
        (lambda m, t: prof_hm.compare(m, m), "or a path"),
    ],
)
def test_a_wrong_call_is_told_the_right_one(fit, call, remedy):
    with pytest.raises(prof_hm.ProfHMError, match=remedy):
        call(fit.model, fit.target)
