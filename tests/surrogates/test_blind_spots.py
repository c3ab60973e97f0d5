"""Designs with few levels, on lines, or with tied parameters."""

import numpy as np
import pytest
from designs import trial
from helpers import cli, load
from numpy.testing import assert_allclose
from toys import Toy, grid, star, write_runs

import prof_hm
from prof_hm.core.space import Space
from prof_hm.surrogates.blind_spots import blind_spots

X = np.linspace(0, 1, 20)
SHAPES = np.array([np.cos(3 * X), np.sin(7 * X), X])


def leading_terms(points, levels=None):
    d = points.shape[1]
    space = Space(
        tuple("abcdefghijklmnopqrstuvwxyz"[:d]), np.zeros(d), np.ones(d), {}, levels or {}
    )
    spots = blind_spots(points, space)
    for spot in spots[:1]:
        assert np.abs(spot.at(points)).max() < 1e-4
    return sorted(spot.terms[0] for spot in spots)


def test_each_kind_of_design_has_its_blind_spots():
    rng, angle = np.random.default_rng(0), np.linspace(0, 6, 20)
    x = rng.random((30, 3))
    assert leading_terms(grid(2, 3, 4, 6)) == [(0, 0), (1, 1, 1), (2, 2, 2, 2)]
    assert leading_terms(star(3, 9)) == [(0, 1), (0, 2), (1, 2)]
    assert leading_terms(np.column_stack([x, 1 - x[:, 1]]).round(6)) == [(3,)]
    assert leading_terms(np.column_stack([x, x[:, :2].mean(axis=1)])) == [(3,)]
    assert leading_terms(np.column_stack([x, x[:, 0] ** 2]))[0] == (0, 0)
    assert leading_terms(0.5 + np.column_stack([np.cos(angle), np.sin(angle)]) / 2) == [(1, 1)]
    assert leading_terms(grid(2, 7), {"a": (0, 1)}) == []


@pytest.mark.parametrize(("runs", "dimension"), [(6, 2), (12, 6), (20, 23), (100, 12), (300, 23)])
def test_random_designs_have_none(runs, dimension):
    rng = np.random.default_rng(runs)
    assert not any(leading_terms(rng.random((runs, dimension))) for _ in range(5))


def test_three_levels_do_as_well_as_a_quadratic_and_cover_the_truth():
    miss, error, plain, _ = np.hstack([trial("three-level grid", seed) for seed in range(10)])
    assert miss.std() < 1.1 * plain.std()
    assert 0.55 < (np.abs(miss) < error).mean() < 0.95
    assert (np.abs(miss) < 3 * error).all()


def test_an_exact_quadratic_is_found_between_three_levels():
    rng = np.random.default_rng(1)
    toy = Toy(lambda x: 100 + 60 * x**2 @ SHAPES, 3, 20, 0.001)
    x = rng.random((100, 3))
    miss = prof_hm.train(toy.runs(rng, grid(3, 3, 3))).predict(x).mean / toy.function(x) - 1
    assert miss.std() < 0.001


def mixing(x):
    return 100 + 40 * x @ SHAPES[:2] + 50 * np.prod(x - 0.5, axis=1)[:, None] * SHAPES[0]


@pytest.mark.parametrize(
    ("points", "named"),
    [(star(2, 14), "p0 with p1"), (np.linspace([0, 1], [1, 0], 28), "p1: is tied to p0")],
    ids=["star", "tied"],
)
def test_a_truth_off_the_runs_is_covered_kept_and_its_direction_named(points, named):
    rng, toy, truth = np.random.default_rng(2), Toy(mixing, 2, 20), np.array([0.15, 0.3])
    prof_hm.save_model(prof_hm.train(toy.runs(rng, points)), "ipol.dat")
    model = prof_hm.load_ipol("ipol.dat")
    target = prof_hm.target(model, toy.data(rng, truth, 0.01))
    fit, found = prof_hm.tune(model, target), model.predict(truth)
    assert (
        np.abs(fit.space.vector(fit.parameters) - truth) < 2.5 * fit.space.vector(fit.errors)
    ).all()
    assert any(named in f"{note.name}: {note.reason}" for note in fit.notes)
    assert (np.abs(found.mean - toy.function(truth[None])) < 4 * np.sqrt(found.variance)).all()
    match = prof_hm.match([(model, target)], prof_hm.Matching(points=20, particles=200), jobs=1)
    assert match.region.contains(truth)[0]


def test_the_variance_is_not_wider_at_the_runs_and_survives_joining():
    rng, toy = np.random.default_rng(3), Toy(mixing, 2, 10)
    runs, x = toy.runs(rng, star(2, 9)), np.array([[0.2, 0.5], [0.1, 0.9]])
    model = prof_hm.train(runs)
    on, off = np.sqrt(model.predict(x).variance) / toy.function(x)
    assert on.max() < 0.01 < np.median(off)
    halves = [prof_hm.train(runs.on(runs.binning.take(at))) for at in np.split(np.arange(20), 2)]
    data = toy.data(rng, x[1], 0.01)
    errors = [
        list(prof_hm.tune(m, prof_hm.target(m, data)).errors.values())
        for m in (model, prof_hm.surrogates.joining.combine_models(halves))
    ]
    assert_allclose(*errors, rtol=0.15)


def test_validation_leaves_whole_levels_out(tmp_path):
    toy = Toy(lambda x: 100 + 60 * x ** np.array([3, 1]) @ SHAPES[:2], 2, 20)
    write_runs(toy.runs(np.random.default_rng(4), grid(3, 8)), tmp_path / "mc")
    cli("ipol", "mc")
    assert "only 3 values" in cli("validate", "ipol.dat", "--no-plots").output
    found = load("validation/validation.json")
    assert found["error_ratio"] < 2 < 20 < found["left_out_together"]["levels of p0"]["error_ratio"]
    assert "cannot test" in cli("closure", "ipol.dat", "-n", 1, "--no-match").output
