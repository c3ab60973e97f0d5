"""Which sources are correlated, and which side of an asymmetric error counts."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import LHC, cli, load
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from toys import smooth, write_data, write_runs

import prof_hm
from prof_hm.core.correlations import BY_LABEL, Correlation, Treatment
from prof_hm.core.histogram import total_errors
from prof_hm.core.target import Reference
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective

TOY, TRUTH = smooth(2, 2, noise=0.002), np.array([0.5, 0.5])
RUNS = TOY.runs(np.random.default_rng(0), 30)


@pytest.fixture(scope="module")
def model():
    return prof_hm.train(RUNS)


def data(factor=1.0, **sources):
    """Return the truth times ``factor``, with sources given as (down, up) shares of the value."""
    exact, found = TOY.data(np.random.default_rng(1), TRUTH, 0.01, factor), {}
    for axis, at in RUNS.binning:
        h = exact.histograms[axis.path]
        own = {k: np.broadcast_to(x, (20, 2))[at] * h.value[:, None] for k, x in sources.items()}
        down, up = total_errors(np.stack(list(own.values()), axis=1))
        found[axis.path] = replace(h, down=down, up=up, sources=own)
    return Reference(found)


STAT, LUMI = (-0.01, 0.01), (-0.03, 0.03)
# From the reference data of Rivet 4.1, but for the last of each list.
NORMALISATIONS = [
    "sys,Lumi",
    "Syst_Luminosity_Corr",
    "sysLumi",
    "sys,uncertainty on integrated luminomisty",
    "sys,normaliztion uncertainty",
    "sys,OVERALL NORMALIZATION ERROR//THE SYSTEMATIC POINT-TO-POINT ERROR FOR THE ENERGY SCAN",
    "norm",
    "totallumi",
]
NEUTRAL = [
    "W+jets renormalisation and factorisation scales",
    "sys,Fudicial volume",
    "sys,pT-independent uncertainties",
    "EL_EFF_ID_TOTAL_1NPCOR_PLUS_UNCOR",
    "aluminium, uncorrected run_corr",
]
UNCORRELATED = [
    "sys,uncor",
    "sys,suncor",
    "Syst_JES_Uncorr",
    "sys,Point-to-point error",
    "lumi, non-correlated",
]


def test_what_labels_say():
    labels, every = [*NORMALISATIONS, *NEUTRAL, *UNCORRELATED], [Correlation("*")]
    assert Treatment().rules(labels, []) == dict.fromkeys(NORMALISATIONS, BY_LABEL)
    assert Treatment(every).rules(labels, notes := []).keys() == {*NORMALISATIONS, *NEUTRAL}
    assert len(notes) == len(UNCORRELATED)
    assert Treatment(every, ignore_labels=True).rules(labels, []).keys() == set(labels)
    for off in ({"ignore_labels": True}, {"classic": True}):
        assert not Treatment(**off).rules(labels, [])
    assert not Treatment([Correlation.parse("none:*")]).rules(labels, [])


def test_a_luminosity_is_correlated_unasked_and_the_truth_is_covered(model):
    shifted = data(1.045, stat=STAT, lumi=LUMI)
    fit, asked, off = (
        prof_hm.tune(model, prof_hm.target(model, shifted, correlations=rules))
        for rules in ([], ["analysis:lumi"], ["none:*"])
    )
    assert fit.errors == pytest.approx(asked.errors)
    assert fit.nuisance_pulls == pytest.approx({"lumi TOY": -1.5}, abs=0.5)
    assert "'lumi TOY': taken as fully correlated" in " ".join(map(str, fit.notes))
    assert "data normalisation" in fit.budget
    assert all(abs(x - 0.5) < 2 * fit.errors[p] for p, x in fit.parameters.items())
    assert not off.nuisance_pulls


def test_the_luminosities_of_two_energies_are_kept_apart(model):
    def names(second):
        lumi = np.outer(np.repeat([0.02, second], 10), [-1, 1])
        return [s.name for s in prof_hm.target(model, data(stat=STAT, lumi=lumi)).sources]

    assert names(0.021) == ["lumi TOY"]
    assert names(0.028) == ["lumi TOY 2%", "lumi TOY 2.8%"]


def test_a_bins_only_error_stays_with_it(model):
    target = prof_hm.target(model, data(stat=np.outer(np.arange(20) > 2, STAT), lumi=LUMI))
    assert_allclose(target.independent / target.value, [0.03] * 3 + [0.01] * 17)


def test_a_robust_function_sees_the_total_error(model):
    robust, given = prof_hm.Goodness(function="tanhChi2"), data(stat=STAT, lumi=LUMI)
    fit, off = (
        prof_hm.tune(model, prof_hm.target(model, given, ignore_labels=x), robust)
        for x in (False, True)
    )
    assert fit.gof == pytest.approx(off.gof, rel=1e-3)
    assert "data normalisation" in fit.budget


def test_the_side_that_faces_the_prediction_counts(model):
    given, exact = data(stat=(-0.01, 0.04)), prof_hm.Goodness(method="noerror")
    target = prof_hm.target(model, given)
    points = np.random.default_rng(0).uniform(0.4, 0.6, (5, 2))
    miss = model.surrogate.mean(points) / target.value - 1
    pulls = miss / np.where(miss > 0, 0.04, 0.01)
    assert 0.2 < (miss > 0).mean() < 0.8
    objective = Objective.of(model, target, exact)
    for one in (objective, objective.held(objective(TRUTH))):
        assert_allclose(one.values(points), (pulls**2).sum(axis=1))
        assert_allclose([one(x).value for x in points], (pulls**2).sum(axis=1))
    assert_allclose(Likelihood.of(model, target, method="noerror").departure(points).pulls, pulls)
    averaged = Objective.of(model, prof_hm.target(model, given, average_errors=True), exact)
    assert_allclose(averaged.values(points), ((miss / 0.025) ** 2).sum(axis=1))


def test_a_side_without_an_error_takes_the_other(model):
    target = prof_hm.target(model, data(stat=(0, 0.04)))
    assert_allclose(target.independent, 0.04 * target.value)
    assert not target.skew.any()


@pytest.mark.parametrize("seed", range(5))
def test_with_nuisances_chi_square_is_the_minimum_over_them(model, seed):
    rng = np.random.default_rng(seed)
    sides = 0.02 * 10 ** rng.uniform(-1, 0.5, (20, 2)) * [-1, 1]
    shifts = rng.normal(0, 0.03, (3, 20))
    sources = {f"sys{k}": np.outer(x, [-1, 1]) for k, x in enumerate(shifts)}
    target = prof_hm.target(model, data(stat=sides, **sources), correlations=["all:sys*"])
    x = rng.uniform(0.3, 0.7, 2)
    miss = model.surrogate.mean(x[None])[0] / target.value - 1

    def penalised(theta):
        left = miss - theta @ shifts
        return ((left / np.where(left > 0, sides[:, 1], sides[:, 0])) ** 2).sum() + theta @ theta

    found = Objective.of(model, target, prof_hm.Goodness(method="noerror"))(x).value
    assert found == pytest.approx(minimize(penalised, np.zeros(3)).fun, rel=1e-7)
    objective = Objective.of(model, target)
    for one in (objective, objective.held(objective(TRUTH))):
        steps = [one.values(np.array([x + h, x - h])) @ [1, -1] for h in 1e-6 * np.eye(2)]
        assert_allclose(one(x).gradient, np.array(steps) / 2e-6, rtol=1e-4)


def test_the_likelihood_has_no_step_where_a_prediction_crosses_the_data(model):
    target = prof_hm.target(model, data(stat=(-0.01, 0.04)))
    target = replace(target, value=model.surrogate.mean(TRUTH[None])[0])
    objective, pair = Objective.of(model, target), TRUTH + np.array([[1e-7], [-1e-7]])
    assert np.ptp(objective.likelihood.deviance(pair)) < 1e-3
    assert np.ptp([objective.deviance(objective(x)) for x in pair]) < 1e-3


def test_results_keep_the_treatment(model):
    given = data(stat=(-0.01, 0.03), lumi=LUMI)
    target = prof_hm.target(model, given, ignore_labels=True, average_errors=True)
    prof_hm.save_tune(fit := prof_hm.tune(model, target), "tunes")
    assert prof_hm.load_tune("tunes")[1].gof == pytest.approx(fit.gof)
    # A tune of format 2 has neither setting, and was made as these ask.
    record = load("tunes/results.json") | {"format_version": 2}
    del record["settings"]["ignore_labels"], record["settings"]["average_errors"]
    Path("tunes/results.json").write_text(json.dumps(record))
    assert prof_hm.load_tune("tunes")[1].errors == pytest.approx(fit.errors, rel=1e-3)

    prof_hm.save_model(model, "ipol.dat")
    saved = prof_hm.load_ipol("ipol.dat")
    settings = prof_hm.Matching(particles=200, points=20)
    found = prof_hm.match([(saved, prof_hm.target(saved, given))], settings)
    prof_hm.save_match(found, "match")
    points = np.random.default_rng(0).random((20, 2))
    regions = prof_hm.load_region("match")[0], found.region
    assert_allclose(*([one.judge(x)["implausibility"] for x in points] for one in regions))


def test_a_classic_file_averages_and_correlates_nothing():
    write_runs(RUNS, Path("mc"))
    cli("ipol", "mc", "--surrogate", "classic")
    given = data(stat=(-0.01, 0.04), lumi=LUMI)
    target = prof_hm.target("ipol.dat", given)
    assert not target.sources
    assert not target.skew.any()
    assert_allclose(target.independent, target.error)
    write_data(given, Path("ref"))
    assert "correlated" not in cli("ls", "ipol.dat", "-d", "ref").stdout


def test_ls_shows_how_each_source_is_treated():
    lines = cli("ls", LHC / "ref", "--correlate", "histogram:sys*").stdout.splitlines()
    found = {tuple(line.split()[:2]): " ".join(line.split()[2:]) for line in lines}
    assert found["ATLAS_2017_I1509919", "sys,suncor"].endswith("independent, as its label says")
    assert found["CMS_2015_I1384119", "sys"].endswith("correlated by histogram:sys*")
    assert found["ATLAS_2016_I1419652", "stat"].startswith("4 0.1")
