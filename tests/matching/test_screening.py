import numpy as np
import pytest
from known_regions import chain
from numpy.testing import assert_allclose, assert_array_equal
from toys import Toy, smooth

import prof_hm
from prof_hm.matching import screening
from prof_hm.matching.cut import Cut


@pytest.fixture
def fitted(monkeypatch):
    """Let small cuts have replicas, and list those that are tried."""
    found, fit = [], screening._replica
    monkeypatch.setattr(screening, "_MANY", 4)
    monkeypatch.setattr(screening, "_replica", lambda *a: found.append(fit(*a)) or found[-1])
    monkeypatch.setattr("prof_hm.matching.part._LEADING", 3)
    return found


def pair(toy, truth, runs, error):
    rng = np.random.default_rng(0)
    model = prof_hm.train(toy.runs(rng, runs), jobs=1)
    return model, prof_hm.target(model, toy.data(rng, truth, error))


def test_a_replica_leads_to_the_true_volume(fitted):
    found = prof_hm.match(*chain(6, 1e-8, 40), cutoff=3, discrepancy="0%", particles=500, points=9)
    assert fitted[0]
    assert found.volume == pytest.approx(1e-8, abs=3 * found.volume_error)
    assert found.volume_error < 0.1 * found.volume


def test_a_replica_changes_no_verdict_and_no_range(fitted, monkeypatch):
    given = pair(smooth(4, 6, 8, noise=0.003), [0.5] * 4, 50, 0.02)
    found = prof_hm.match(*given, particles=300, points=300)
    quick, ends = found.waves[0].screened, np.array([*found.ranges.values()])
    assert quick.cuts[0].replica

    unit, asked, walls = found.space.to_unit(found.sample), [], Cut._walls
    points = unit.mean(axis=0) + np.vstack([x * (unit - unit.mean(axis=0)) for x in (1, 1.2, 3)])
    passes = found.region.passes(points)
    monkeypatch.setattr(Cut, "_walls", lambda *a, **k: asked.append(len(a[1])) or walls(*a, **k))
    assert_array_equal(quick.passes(points), passes)
    assert 0.3 < passes.mean() < 0.8
    assert sum(asked) < len(points) / 2

    monkeypatch.setattr(screening, "_MANY", 900)
    plain = np.array([*prof_hm.match(*given, particles=300, points=300).ranges.values()])
    assert_allclose(ends, plain, atol=0.005 * np.ptp(plain, axis=1).min())


def test_two_modes_keep_their_shares_where_no_one_replica_fits(fitted):
    def function(x):
        even = np.cos(5 * (x[:, :1] - 0.5))
        return 3 + np.hstack([even, even + x[:, 1:], x[:, 1:] - even, x[:, 1:]])

    toy = Toy(function, 3, 7, noise=0.001)
    found = prof_hm.match(*pair(toy, [0.2, 0.5, 0.5], 60, 0.005), particles=500, points=500)
    assert fitted
    assert found.extent.count == 2
    assert (found.sample[:, 0] > 0.5).mean() == pytest.approx(0.5, abs=0.1)
