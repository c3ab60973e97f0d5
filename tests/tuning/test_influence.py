import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import smooth

import prof_hm
from prof_hm.core.arrays import silent
from prof_hm.tuning import influence
from prof_hm.tuning.tune import solution_of


def test_small_moves_from_the_slopes_are_those_of_fits_without_each_histogram(monkeypatch):
    rng, toy = np.random.default_rng(0), smooth(3, 60, 4)
    model = prof_hm.train(toy.runs(rng, 60), prof_hm.Recipe("polynomial", 3))
    data = toy.data(rng, [0.4, 0.6, 0.5], 0.03, np.repeat(rng.normal(1, 0.02, 60), 4))
    fit = solution_of(prof_hm.tune(model, prof_hm.target(model, data), variance="held"))
    quick = influence.histogram_influence(fit, silent)
    monkeypatch.setattr(influence, "_STRAIGHT", -1.0)
    exact = influence.histogram_influence(fit, silent)
    assert (quick.moves != exact.moves).any(axis=1).sum() > 15
    assert_allclose((quick.moves - exact.moves) / np.sqrt(np.diag(fit.covariance)), 0, atol=0.02)
    assert quick.tension == pytest.approx(exact.tension, abs=0.02)
    assert_allclose(quick.gains, exact.gains, atol=0.05)
