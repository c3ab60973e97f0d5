import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import Toy

import prof_hm
from prof_hm.tuning.tune import solution_of


@pytest.mark.parametrize("effect", [0.0, 1e-3])
def test_the_budget_of_an_unconstrained_parameter_adds_up_to_its_error(effect):
    rng = np.random.default_rng(0)
    toy = Toy(lambda x: 1 + x[:, :1] * np.linspace(0, 1, 10) + effect * x[:, 1:], 2, noise=1e-4)
    model = prof_hm.train(toy.runs(rng, 30))
    found = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.3, 0.5], 0.05)))
    found = solution_of(found).uncertainty
    assert found.unconstrained.tolist() == [False, True]
    total = sum(map(np.diag, found.budget.values())) * found.scale**2
    assert_allclose(total, np.diag(found.covariance), rtol=2e-3)
