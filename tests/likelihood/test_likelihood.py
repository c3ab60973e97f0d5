"""One likelihood: its check of model and data, and one set of terms for tunes and matches."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import smooth, with_variation

import prof_hm
from prof_hm.core.binning import Binning
from prof_hm.likelihood import likelihood as module
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective
from prof_hm.likelihood.terms import Fixed
from prof_hm.tuning.uncertainty import calibrated

TOY, TRUTH = smooth(2, 3, 5), np.array([0.4, 0.6])


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    runs = TOY.runs(rng, 30)
    model = prof_hm.train(runs)
    return runs, model, prof_hm.target(model, TOY.data(rng, TRUTH, 0.02))


def other_bins(runs, change):
    axes = runs.binning.axes
    if change == "fewer":
        return runs.on(Binning(axes[1:]))
    if change == "reordered":
        return runs.on(Binning(axes[::-1]))
    return replace(runs, binning=Binning((*axes[:2], replace(axes[2], high=axes[2].high + 0.5))))


@pytest.mark.parametrize("change", ["fewer", "reordered", "other edges"])
def test_a_target_made_for_another_model_is_refused(change, problem):
    runs, _, target = problem
    other = prof_hm.train(other_bins(runs, change))
    for use in (prof_hm.tune, lambda *pair: prof_hm.match([pair])):
        with pytest.raises(prof_hm.InputError, match="made for another model"):
            use(other, target)


def test_theory_error_and_discrepancy_are_one_term(problem):
    _, model, target = problem
    fits = [
        prof_hm.tune(model, target, prof_hm.Goodness(**given))
        for given in ({"theory_error": 5}, {"discrepancy": "5%"}, {"discrepancy": 0.05})
    ]
    assert_allclose([fit.gof for fit in fits], fits[0].gof, rtol=1e-9)
    found = model.predict(model.space.vector(fits[0].parameters))
    variance = found.variance + target.error**2 + (0.05 * target.value) ** 2
    assert fits[0].gof == pytest.approx(((found.mean - target.value) ** 2 / variance).sum())


def test_a_new_term_reaches_fit_budget_and_implausibility(problem, monkeypatch):
    _, model, target = problem
    point = np.array([[0.3, 0.3]])
    before, terms = Likelihood.of(model, target).departure(point).variance, module.terms_of
    monkeypatch.setattr(module, "terms_of", lambda *a: (*terms(*a), Fixed("new", 3 * target.error)))
    assert_allclose(
        Likelihood.of(model, target).departure(point).variance, before + 9 * target.error**2
    )
    objective = Objective.of(model, target)
    budget = calibrated(objective, Box(np.zeros(2), np.ones(2)), TRUTH, objective(TRUTH)).budget
    assert_allclose(budget["new"], 9 * budget["data"])


@pytest.mark.parametrize("function", ["chi2", "tanhChi2"])
@pytest.mark.parametrize("held", [False, True])
def test_many_values_at_once_equal_those_one_by_one(function, held, problem):
    runs, model, target = problem
    if function == "chi2" and held:
        model = prof_hm.train(with_variation(runs, np.linspace(0, 0.1, 15)))
    objective = Objective.of(model, target, prof_hm.Goodness(function=function))
    objective = objective.held(objective(TRUTH) if held else None)
    points = np.random.default_rng(1).random((5, 2))
    assert_allclose(objective.values(points), [objective(x).value for x in points], rtol=1e-6)
