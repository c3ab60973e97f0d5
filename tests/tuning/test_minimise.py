import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import Toy

import prof_hm
from prof_hm.tuning.minimise import Migrad, make_minuit
from prof_hm.tuning.tune import solution_of

SHAPE = np.linspace(1, 2, 10)


def exact(function, dimension, order):
    toy, rng = Toy(function, dimension, noise=1e-12), np.random.default_rng(0)
    points = np.vstack([np.zeros(dimension), np.ones(dimension), rng.random((30, dimension))])
    return toy, rng, prof_hm.train(toy.runs(rng, points), prof_hm.Recipe("classic", order))


def test_a_start_on_a_ridge_does_not_stay_there():
    toy, rng, model = exact(lambda x: 1 + (2 * x - 1) ** 2 * SHAPE, 1, 2)
    fit = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.2], 0.01)), starts=1)
    assert fit.valid
    assert abs(fit.parameters["p0"] - 0.5) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("strategy", [1, 2])
@pytest.mark.parametrize("truth", [0.5, 0.02])
def test_plain_errors_have_the_closed_form_also_near_a_bound(truth, strategy):
    slopes = np.array([SHAPE, SHAPE**2])
    toy, rng, model = exact(lambda x: 10 + x @ slopes, 2, 1)
    target = prof_hm.target(model, toy.data(rng, [truth, 0.5], 1e-9))
    target.error[:] = target.independent[:] = 0.1
    fit = prof_hm.tune(model, target, migrad=Migrad(strategy))
    assert_allclose(list(fit.parameters.values()), [truth, 0.5], atol=2e-3)
    assert_allclose(fit.plain_covariance, 0.01 * np.linalg.inv(slopes @ slopes.T), rtol=1e-5)


def test_asymmetric_errors_are_those_of_minuit_s_minos():
    toy, rng, model = exact(lambda x: 1 + x[:, :1] ** 2 * SHAPE + x[:, 1:] * SHAPE**2, 2, 2)
    fit = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.6, 0.5], 0.03)), minos=True)
    found = solution_of(fit)
    minuit = make_minuit(found.objective, found.box, found.point, 2).migrad().minos()
    theirs = [(x.lower, x.upper) for x in minuit.merrors.values()]
    assert -theirs[0][0] > 1.1 * theirs[0][1]
    assert_allclose(list(fit.minos.values()), theirs, rtol=0.01)
