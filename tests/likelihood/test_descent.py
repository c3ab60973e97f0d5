import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from toys import Toy

import prof_hm
from prof_hm.likelihood.descent import Box, descend, descend_all
from prof_hm.likelihood.objective import Objective


def linear(seed):
    """Return the objective of a linear fit whose truth lies outside the box, and its matrices."""
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=(6, 20)) + 2 * rng.normal(size=20)
    toy = Toy(lambda x: 50 + x @ slopes, 6, noise=1e-9)
    runs = toy.runs(rng, np.vstack([np.zeros(6), np.ones(6), rng.random((20, 6))]))
    model = prof_hm.train(runs, prof_hm.Recipe("polynomial", 1))
    target = prof_hm.target(model, toy.data(rng, [-0.1, *rng.uniform(-0.5, 1.5, 5)], 0.001))
    matrices = (slopes / target.error).T, (target.value - 50) / target.error
    return Objective.of(model, target), matrices


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("reweight", [False, True])
def test_a_descent_ends_at_the_bounded_least_squares_solution(seed, reweight):
    objective, matrices = linear(seed)
    right = lsq_linear(*matrices, bounds=(0, 1), method="bvls")
    assert right.active_mask.any()
    point, state = descend(
        objective, Box(np.zeros(6), np.ones(6)), np.full(6, 0.5), reweight=reweight
    )
    assert_allclose(point, right.x, atol=1e-3)
    assert state.value == pytest.approx(2 * right.cost, abs=0.01, rel=1e-5)


def test_descents_that_join_give_one_end():
    starts = np.random.default_rng(0).random((5, 6))
    assert len(descend_all(linear(0)[0], Box(np.zeros(6), np.ones(6)), starts)) == 1
