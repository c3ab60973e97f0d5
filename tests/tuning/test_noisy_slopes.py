"""A tune with a polynomial covers the truth, though the noise in its slopes draws it inwards."""

import numpy as np
import pytest
from toys import Toy

import prof_hm
from prof_hm.tuning.noisy_slopes import SLOPES

PATTERNS = np.random.default_rng(0).normal(size=(2, 300))
# The second parameter's slopes are little above their noise.
FAINT = Toy(lambda x: 1 + (x - 0.5) * [0.2, 0.008] @ PATTERNS, 2, 100)


def pulls_of(recipe, trials):
    """Return the faint parameter's pulls, and what they would be without the slopes' line."""
    rng, found = np.random.default_rng(1), []
    for _ in range(trials):
        model, truth = prof_hm.train(FAINT.runs(rng, 30), recipe, jobs=1), rng.uniform(0.1, 0.9, 2)
        target = prof_hm.target(model, FAINT.data(rng, truth, 0.001))
        fit = prof_hm.tune(model, target, starts=1)
        error, line = fit.errors["p1"], fit.error_scale * fit.budget[SLOPES]["p1"]
        found.append((fit.parameters["p1"] - truth[1]) / np.sqrt([error**2, error**2 - line**2]))
    return np.sqrt(np.mean(np.square(found), axis=0))


@pytest.mark.parametrize(("family", "trials"), [("polynomial", 25), ("rational", 6)])
def test_the_errors_cover_the_pull_towards_the_middle(family, trials):
    now, without = pulls_of(prof_hm.Recipe(family, 1), trials)
    assert 0.5 < now < 1.3
    assert without > 2


def test_precise_runs_leave_the_errors_as_they_are():
    rng = np.random.default_rng(2)
    runs = Toy(FAINT.function, 2, 100, noise=1e-5).runs(rng, 30)
    model = prof_hm.train(runs, prof_hm.Recipe("polynomial", 1), jobs=1)
    fit = prof_hm.tune(model, prof_hm.target(model, FAINT.data(rng, [0.3, 0.8], 0.001)))
    assert fit.budget[SLOPES]["p1"] < 0.05 * fit.errors["p1"]


def test_a_stored_tune_keeps_the_line():
    rng = np.random.default_rng(3)
    model = prof_hm.train(FAINT.runs(rng, 30), prof_hm.Recipe("polynomial", 1), jobs=1)
    fit = prof_hm.tune(model, prof_hm.target(model, FAINT.data(rng, [0.3, 0.8], 0.001)))
    prof_hm.save_tune(fit, "tune")
    assert prof_hm.load_tune("tune")[1].errors == pytest.approx(fit.errors, rel=1e-4)
