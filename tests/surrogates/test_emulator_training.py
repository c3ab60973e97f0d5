"""Few runs still give honest errors."""

import numpy as np
import pytest
from helpers import LEP

import prof_hm


@pytest.mark.parametrize("count", [12, 20])
def test_few_pythia_runs_leave_few_new_values_beyond_three_sigma(count):
    runs = prof_hm.load_runs(LEP / "mc")
    model = prof_hm.train(runs.take(np.arange(count)))
    figures = prof_hm.validate(model, runs.take(np.arange(count, 120))).summary()
    assert figures["beyond_3_sigma"] < 0.01
    assert 0.63 < figures["within_1_sigma"] < 0.78
