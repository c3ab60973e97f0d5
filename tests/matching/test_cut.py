from dataclasses import replace

import numpy as np
import pytest
from helpers import write
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri
from toys import Toy, smooth

import prof_hm
from prof_hm import Rule
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.calibration import NullPulls, calibrated_cutoff
from prof_hm.matching.cut import NEAR, PASSING, SCORE, VERDICT, Cut
from prof_hm.matching.domain import Domain
from prof_hm.matching.sparing import largest_pulls

TOY = smooth(3, 14, 3, bend=0.3)


@pytest.fixture(scope="module")
def model():
    return prof_hm.train(TOY.runs(np.random.default_rng(0), 25), jobs=1)


@pytest.fixture
def cut_of(model, monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.surrogate._WORTH_SPARING", 0)

    def make(rule, pseudo=False, norm="normA"):
        rng = np.random.default_rng(1)
        data = replace(TOY.data(rng, [0.5] * 3, 0.01), pseudo=pseudo)
        target = prof_hm.target(model, data, write("w", f"/TOY 1\n/TOY/h003 1 {norm}"))
        likelihood, points = Likelihood.of(model, target), rng.random((200, 3))
        domain = Domain(np.zeros(3), np.ones(3))
        return Cut(1, likelihood, rule, np.arange(1, 42), points[:20], domain, 3.0), points

    return make


@pytest.mark.parametrize("many", [1, 900])
@pytest.mark.parametrize(("nth", "pseudo"), [(1, False), (3, False), (1, True)])
def test_sparing_variances_changes_no_score(nth, pseudo, many, cut_of, monkeypatch):
    monkeypatch.setattr("prof_hm.matching.sparing._MANY", many)
    cut, points = cut_of(Rule(nth=nth), pseudo)
    sizes = cut.implausibility(points)
    cut = replace(cut, cutoff=np.median(np.sort(sizes)[:, -nth]))
    sizes /= cut.cutoff
    scores = np.sort(sizes)[:, -nth]
    assert_allclose(cut.score(points), scores, rtol=1e-7)
    assert_array_equal(cut.score(points, VERDICT) <= 1, scores <= 1)
    assert_array_equal(cut.score(points, PASSING) <= 1, scores <= 1)
    near = np.abs(cut.walls(points, NEAR))
    assert_allclose(np.maximum(near, NEAR[1]), np.maximum(sizes, NEAR[1]), rtol=1e-7)
    assert not np.allclose(near, sizes, rtol=1e-3)  # so some variances were spared


@pytest.mark.parametrize("nth", [1, 3])
def test_hopes_spare_work_and_are_given_up_where_one_fails(nth):
    rng = np.random.default_rng(0)
    guesses = rng.standard_normal((300, 50))
    true = guesses * rng.uniform(0.8, 1.2, guesses.shape)
    true[:100] = guesses[:100] * rng.uniform(1.3, 4, (100, 50))

    def worked(hope):
        asked = []

        def worked_out(rows, bins):
            asked.extend(rows)
            return true[rows, bins]

        found = largest_pulls(guesses.copy(), hope * guesses, 4 * guesses, worked_out, nth, SCORE)
        assert_array_equal(*(np.sort(np.abs(x))[:, -nth:] for x in (found, true)))
        return (np.array(asked) >= 100).sum()

    assert worked(1.2) < worked(4) / 3


def test_a_guessed_variance_is_nearer_than_its_bound(cut_of):
    cut, points = cut_of(Rule())
    scores, guessed = cut.with_deviance(points)
    assert_allclose(scores, cut.score(points))
    true = cut.likelihood.deviance(points)
    bound = cut.likelihood.deviance(points, cut._compare(points, cut._draft(points)))
    assert np.median(np.abs(guessed - true)) < np.median(np.abs(bound - true)) / 3


def test_the_cutoff_of_many_independent_bins_is_their_closed_form():
    null, rule = NullPulls(np.zeros((1, 2500)), np.ones(2500), np.zeros((2500, 0))), Rule()
    true = -ndtri((1 - (1 - rule.error_rate(1)) ** (1 / 2500)) / 2)
    assert calibrated_cutoff(null, [], rule, 1) == pytest.approx(true, rel=0.015)


@pytest.mark.parametrize(("measure", "norm"), [("max", ""), ("max", "normA"), ("multivariate", "")])
@pytest.mark.parametrize("tolerated", [np.inf, 1e-4])
def test_the_slopes_of_walls_are_their_differences(measure, norm, tolerated, cut_of, monkeypatch):
    monkeypatch.setattr("prof_hm.matching.cut._MINOR", 0.0)
    monkeypatch.setattr("prof_hm.matching.cut._UNUSED", 0)
    cut, points = cut_of(Rule(measure), pseudo=True, norm=norm)
    points = 0.1 + 0.8 * points[:6]

    def walls(x):
        return cut.walls_of(x, cut.likelihood.departure(x), tolerated)

    true = np.stack([walls(points + h) - walls(points - h) for h in 1e-6 * np.eye(3)], 2) / 2e-6
    wanted = np.random.default_rng(0).random(true.shape[:2]) < 0.3
    found = cut.slopes(points, wanted, tolerated)
    assert_allclose(found, true[wanted], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("copied", [0, 2**28])
@pytest.mark.parametrize("measure", ["max", "multivariate"])
def test_a_rough_cut_has_nearly_the_same_walls_and_slopes(measure, copied, cut_of, monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.surrogate._COPIED", copied)
    cut, points = cut_of(Rule(measure), pseudo=True)
    assert cut.rough.likelihood.predicted(points).found.mean.dtype == np.float32
    scores = cut.score(points)
    assert_allclose(replace(cut.rough, trust=0.0).score(points), scores, rtol=2e-3, atol=2e-3)
    assert np.isclose(cut.rough.score(points), scores, rtol=2e-3).mean() > 0.98
    assert (cut.rough.score(points) < 1.002 * scores).all()  # trust loses no point
    wanted = np.ones(cut.walls(points[:3], NEAR).shape, bool)
    slopes = cut.slopes(points[:3], wanted)
    assert_allclose(cut.rough.slopes(points[:3], wanted), slopes, atol=0.01 * np.abs(slopes).max())


@pytest.mark.parametrize(
    ("size", "error"), [(1.0, 1e-6), (1e-25, 0.01), (1e25, 0.01)], ids=["precise", "tiny", "huge"]
)
def test_single_precision_is_not_used_where_it_would_matter(size, error):
    toy = Toy(lambda x: size * (1 + x), 2, 1, noise=error / 100)
    rng = np.random.default_rng(0)
    model = prof_hm.train(toy.runs(rng, 30), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.5, 0.5], error))
    found = prof_hm.match(model, target, cutoff=3, discrepancy=0, particles=400, points=100)
    assert found.region.rough.cuts == found.region.cuts
    sides = 6 * target.error / size / model.space.width
    assert found.volume == pytest.approx(sides.prod(), rel=0.15)
