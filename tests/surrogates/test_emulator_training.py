"""Few runs still give honest errors, and rounding does not steer the search for a kernel."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import LEP
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

import prof_hm
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.update import Update


@pytest.mark.parametrize("count", [12, 20])
def test_few_pythia_runs_leave_few_new_values_beyond_three_sigma(count):
    runs = prof_hm.load_runs(LEP / "mc")
    model = prof_hm.train(runs.take(np.arange(count)))
    figures = prof_hm.validate(model, runs.take(np.arange(count, 120))).summary()
    assert figures["beyond_3_sigma"] < 0.01
    assert 0.63 < figures["within_1_sigma"] < 0.78


def test_the_last_bit_of_the_runs_hardly_moves_a_prediction():
    runs, rng = prof_hm.load_runs(LEP / "mc").take(np.arange(60)), np.random.default_rng(0)
    rounded = replace(runs, values=runs.values * (1 + 2e-16 * rng.integers(-1, 2, (60, 1))))
    x = rng.random((20, len(runs.parameters)))
    a, b = (prof_hm.train(one, jobs=1).unit_predict(x) for one in (runs, rounded))
    assert np.sqrt(np.mean((a.mean - b.mean) ** 2 / (a.variance + 1e-300))) < 0.01


@pytest.mark.parametrize("prior_runs", [0.0, 6.0])
def test_a_refined_signal_is_the_likeliest(prior_runs):
    rng = np.random.default_rng(0)
    x = rng.random((30, 2))
    matrix = Kernel(np.ones(2), np.zeros(2), np.ones(4)).matrix(x)
    y = np.sin(3 * x) * [4, 40] + rng.normal(size=(30, 2))
    update, contrasts = Update.of(matrix, np.ones(30)), null_space(np.ones((1, 30)))

    def cost(log_signal, column):
        dense = contrasts.T @ (np.exp(log_signal) * matrix + np.eye(30)) @ contrasts
        seen, count = contrasts.T @ column, 29 + prior_runs
        noise = (seen @ np.linalg.solve(dense, seen) + prior_runs) / count
        return (count * np.log(noise) + np.linalg.slogdet(dense)[1]) / 2

    best = [minimize_scalar(cost, (0, 5), args=(column,)) for column in y.T]
    found = update.refined(update.balance(y, prior_runs), prior_runs)
    assert np.log(found.signal) == pytest.approx([one.x for one in best], abs=1e-3)
    assert found.cost == pytest.approx([one.fun for one in best])
