from dataclasses import replace

import numpy as np
import pytest
from toys import Toy

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.core.target import Reference
from prof_hm.matching.cut import Cut


@pytest.fixture
def matched(monkeypatch):
    """Match 1 + x in three parameters, with a quick cut that lets twice the pull pass."""
    monkeypatch.setattr(Cut, "rough", property(lambda cut: replace(cut, cutoff=6.0)))
    rng = np.random.default_rng(0)
    points = np.vstack([np.zeros(3), np.ones(3), rng.random((20, 3))])
    runs = Toy(lambda x: 1 + x, 3, 1, noise=1e-8).runs(rng, points)
    model = prof_hm.train(runs, prof_hm.Recipe("polynomial", 1))

    def match(value):
        data = Reference(histograms_of(model.binning, np.full(3, value), np.full(3, 0.04)))
        return prof_hm.match(
            model, prof_hm.target(model, data), cutoff=3, discrepancy=0, particles=400
        )

    return match


def test_a_lenient_quick_cut_does_not_widen_the_region(matched):
    found = matched(1.5)
    assert found.volume == pytest.approx(0.24**3, rel=0.15)
    assert np.abs(found.sample - 0.5).max() == pytest.approx(0.12, abs=0.002)


def test_a_region_that_only_the_quick_cut_allows_is_empty(matched):
    found = matched(2.16)
    assert (found.empty, found.volume, len(found.sample)) == (True, 0, 0)
