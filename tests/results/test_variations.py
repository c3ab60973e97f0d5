import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, contents, load, refusal, write
from numpy.testing import assert_allclose
from planes import Linear
from scipy.optimize import check_grad
from toys import smooth

import prof_hm
from prof_hm.tuning.variations import _miss, _price


@pytest.fixture(scope="module")
def line():
    return Linear.random(4, 6, 5)


def reached(predict, central, points, order=2):
    """Return how far the pairs move each bin down and up."""
    shifts = np.array([predict(x) - predict(central) for x in points]).reshape(
        len(points) // 2, 2, -1
    )
    return np.linalg.norm([(-shifts).max(1).clip(0), shifts.max(1).clip(0)], order, axis=1)


def sides(line, found):
    return reached(line.at, found.tune.parameters, list(found.points.values()))


def test_the_slopes_of_the_cost_are_its_differences():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(5, 5))
    for cost in (_miss, lambda x: _price(x, root @ root.T)):
        x = rng.normal(0, 0.5, 30)
        value, slope = (lambda x, k=k, f=cost: f(x.reshape(3, 2, 5))[k] for k in (0, 1))
        assert check_grad(value, lambda x, f=slope: f(x).ravel(), x) < 1e-6


def test_one_pair_is_exact_for_bins_that_follow_one_combination():
    slopes = np.vstack([np.outer([3, 5, -4], [4, 2]), [[9, -9], [-20, 3], [1, 30]]])
    line = Linear(slopes, 3)
    found = prof_hm.variations(line.tune(), 1, {"/TOY/h000": 1})
    assert_allclose(sides(line, found)[:, :3], [line.band()[:3]] * 2, rtol=0.02)
    assert_allclose(next(iter(found.pairs.values()))["lengths"], 1, atol=0.02)
    assert (sides(line, found)[:, 3:] < 1.02 * line.band()[3:]).all()


def test_pairs_reach_the_band_of_least_squares_and_report_what_they_reach(line):
    fit = line.tune()
    one, few, every = (prof_hm.variations(fit, count) for count in (1, 3, 9))
    for found in (one, few, every):
        assert_allclose(found.band, line.band(), rtol=1e-3)
        assert_allclose(found.sides(), sides(line, found), atol=1e-4)
    assert "ask for more pairs" in str(one.notes)
    assert few.summary()["reached"] > 0.9
    assert_allclose(every.shares(), 1, atol=0.15)
    assert (len(every.points), "only 4 can differ" in str(every.notes)) == (8, True)
    for name, pair in few.pairs.items():
        lead = name.partition("_")[2]
        assert few.points[f"{name}_up"][lead] > few.points[f"{name}_down"][lead]
        assert next(iter(pair["parameters"])) == lead
    assert str(pickle.loads(pickle.dumps(few))) == str(few)


def test_pairs_follow_a_prior(line):
    precision = line.slopes.T @ line.slopes + np.diag([0, 1 / 0.004**2, 0, 0])
    found = prof_hm.variations(line.tune(priors={"p1": (line.truth[1], 0.004)}), 4)
    assert_allclose(sides(line, found) / line.band(np.linalg.inv(precision)), 1, atol=0.2)
    assert all(abs(x["p1"] - line.truth[1]) < 0.006 for x in found.points.values())


def test_pairs_of_a_staged_tune_move_the_held_parameters_and_cover_every_stage(line):
    prof_hm.save_tune(line.tune(weights=["/TOY/h00[0-2] 1", "/TOY/h000#0:2 0"]), "first")
    problem = prof_hm.load_tune("first")[0].changed(weights={"/TOY/h00[3-5]": 1})
    prof_hm.save_tune(problem.tune(earlier="first", free="p[23]"), "second")
    found, early, late = prof_hm.variations("second", 4), line.slopes[2:15], line.slopes[15:]
    covariance, inverse = np.zeros((4, 4)), np.linalg.inv(late[:, 2:].T @ late[:, 2:])
    follow = np.vstack([np.eye(2), -inverse @ late[:, 2:].T @ late[:, :2]])
    covariance[2:, 2:] = inverse
    covariance += follow @ np.linalg.inv(early.T @ early)[:2, :2] @ follow.T
    assert_allclose(found.band, line.band(covariance)[2:], rtol=0.01)
    assert_allclose(sides(line, found)[:, 2:] / found.band, 1, atol=0.25)
    assert [row[1] for row in prof_hm.publish("second").tables["chi2"].rows] == [3, *[5] * 5, 28]


def test_switches_and_constants_stay_as_in_the_tune():
    toy, rng = smooth(3, 3, 4), np.random.default_rng(0)
    runs = toy.runs(rng, np.column_stack([rng.random((24, 2)), np.arange(24) % 2]))
    runs = replace(runs, parameters=(*toy.names, "c"), points=np.insert(runs.points, 3, 7.25, 1))
    fit = prof_hm.tune(prof_hm.train(runs, jobs=1), toy.data(rng, [0.4, 0.6, 1], 0.02), starts=2)
    found = prof_hm.variations(fit, 2)
    assert {repr((x["p2"], x["c"])) for x in found.points.values()} == {"(1, 7.25)"}
    assert_allclose(found.shares(), 1, atol=0.15)
    assert prof_hm.publish(fit, variations=found).tables["parameters"].texts()[-2:] == [
        ["p2", "1"],
        ["c", "7.25 (a)"],
    ]
    assert list(prof_hm.weigh(fit).histograms["/TOY/h000"]["shifts"]) == ["p0", "p1", "p2"]


def test_bounds_and_fixed_values_hold(line):
    top = line.truth[0] - 1e-3 / 3
    found = prof_hm.variations(line.tune(limits={"p0": (0.2, top), "p1": 2.5123456789}), 3)
    assert all(x["p0"] <= top and x["p1"] == 2.5123456789 for x in found.points.values())
    assert min(x["p0"] for x in found.points.values()) < top - found.tune.errors["p0"] / 2
    with pytest.raises(prof_hm.InputError, match="none can be varied"):
        prof_hm.variations(line.tune(limits=dict(zip(line.names, line.truth, strict=True))))


def test_pairs_can_be_sized_by_the_data_or_by_their_errors(line):
    shift = np.random.default_rng(1).normal(0, 2.5, 30)
    fit = line.tune(shift)
    miss = line.at(fit.parameters) - 100 - shift
    found = prof_hm.variations(fit, 3, cover="data")
    facing = np.where(miss > 0, *sides(line, found))
    assert 0.68 < (np.abs(miss) <= np.hypot(facing, 1)).mean() == found.covered < 0.8
    found = prof_hm.variations(fit, 3, cover="data-errors")
    assert 0.68 < (sides(line, found) >= 1).all(axis=0).mean() == found.covered < 0.8
    assert prof_hm.variations(line.tune(), 3, cover="data").scale == 1


def test_histograms_that_were_not_fitted_and_shapes_can_be_chosen(line):
    fit = line.tune(weights={"/TOY/h00[0-4]": 1})
    found = prof_hm.variations(fit, 3, ["/TOY/h005 7 normS", "/TOY/absent 1"])
    shape = line.slopes[25:] - line.slopes[25:].mean(axis=0)
    assert_allclose(found.band**2, np.diag(shape @ fit.covariance @ shape.T), rtol=1e-3)
    assert "matches no histogram" in str(found.notes)
    with pytest.raises(prof_hm.InputError, match="choose no bin"):
        prof_hm.variations(fit, 3, {"/OTHER": 1})


def test_three_pairs_reach_the_band_of_the_lep_tune(demo):
    cli("variations", "-m", demo / "tunes/results.txt", "--pairs", 3, "--no-plots")
    fit = prof_hm.load_tune(demo / "tunes")[1]
    files = (
        Path("variations", x, "params.dat")
        for x in load("variations/variations.json")["variations"]
    )
    points, bins = list(map(prof_hm.read_parameters, files)), fit.target.bins
    band = np.concatenate([h.error for h in fit.band(fit.local_covariance).values()])[bins]
    for order in (2, np.inf):
        both = reached(
            lambda x: fit.model.predict(fit.space.vector(x)).mean[0][bins],
            fit.parameters,
            points,
            order,
        )
        assert (both.min(axis=0) >= 0.7 * band).mean() > 0.85
        assert (both.max(axis=0) <= 1.3 * band).mean() > 0.95


def test_the_folders_are_runs_and_generator_output_in_them_is_safe(toy):
    line = (
        "variations",
        "-m",
        toy / "tunes",
        "--pairs",
        2,
        "-t",
        write("c.cmnd", "{p0} {p1} {p2} {N}"),
    )
    assert "in quadrature" in cli(*line).output
    folders = sorted(path for path in Path("variations").iterdir() if path.is_dir())
    cards = np.array([np.loadtxt(x / "c.cmnd", comments="!") for x in folders])
    values = [list(prof_hm.read_parameters(x / "params.dat").values()) for x in folders]
    assert cards[:, :3].tolist() == values
    assert sorted(cards[:, 3]) == [9995, 9996, 9997, 9998]
    assert len(values) == len({*map(tuple, values)}) == 4
    assert Path("variations/points.dat").read_text().count("_up\n") == 2
    write(folders[0] / "out.yoda", "the generator's output")
    before = contents()
    cli(*line)
    assert "holds generator output" in refusal(*line, "--cover", "data-errors")
    assert contents() == before
