"""A program that follows the manual of 0.2.0 keeps working, and gives the same numbers."""

import runpy
import shutil
from functools import partial

import numpy as np
import pytest
from helpers import LEP, ROOT, load, write

import prof_hm

NAMES = """
RIVET Axis Discrepancy FitError Goodness Group Histogram InputError Layout Limits Matching Model
Nesting Prediction ProfHMError Recipe Rule Sampler Search SimpleSurrogate Surrogate Template
__version__ append_runs bootstrap campaign_status closure compare cross_validate eigentunes
load_data load_ipol load_region load_runs load_tune load_weights make_runs match nested_sampling
plan_campaign predict read_config read_histograms read_limits read_parameters read_ranges read_tune
run_campaign sample save_eigentunes save_match save_model save_next_wave save_tune target to_yoda
train train_with tune validate write_report write_yoda
"""
THEN = ROOT / "tests/data/format2"
WEIGHTS = "/OPAL_2003 1\n/DELPHI_1996_I424112/d(02|07|11) 1\n/PDG.*/d(0[14]|39) 1\n"


def test_every_name_is_still_public():
    assert set(NAMES.split()) <= set(prof_hm.__all__)


def assert_same_fit(now, then, rel, shift):
    """Values agree to ``shift`` errors, and errors to ``rel``; 0.2.0 had only the local ones."""
    errors = dict(zip(now.parameters, np.sqrt(np.diag(now.local_covariance)), strict=True))
    assert errors == pytest.approx(then["errors"], rel=rel)
    for name, value in then["parameters"].items():
        assert now.parameters[name] == pytest.approx(value, abs=shift * then["errors"][name])


def test_the_python_examples_give_what_they_gave(monkeypatch):
    # OPAL's errors are asymmetric, and 0.2.0 averaged them.
    monkeypatch.setattr(prof_hm, "target", partial(prof_hm.target, average_errors=True))
    # Nor did it know of the disagreement between histograms.
    monkeypatch.setattr(prof_hm, "tune", partial(prof_hm.tune, without_disagreement=True))
    # Its matches used a few bins of each histogram.
    few = prof_hm.Rule(outputs="principal")
    monkeypatch.setattr(prof_hm, "Matching", partial(prof_hm.Matching, rule=few))
    # The program trains and saves today's emulator. It goes on with the one that 0.2.0 saved.
    old, today = prof_hm.load_ipol(THEN / "program.dat.gz"), prof_hm.load_ipol
    monkeypatch.setattr(prof_hm, "load_ipol", lambda file: old)
    shutil.copytree(LEP, "lep")
    write("lep/weights.txt", WEIGHTS)
    now, then = runpy.run_path(str(THEN / "program.txt")), load(THEN / "program.json")

    assert_same_fit(now["fit"], then["fit"], 0.01, 0.01)
    assert_same_fit(now["own_fit"], then["own_fit"], 0.05, 0.02)
    assert now["variations"] == [pytest.approx(one, rel=2e-3) for one in then["variations"]]
    assert sorted(prof_hm.read_histograms("api.yoda").histograms) == then["histograms"]
    assert prof_hm.read_tune("api-tune").parameters == now["fit"].parameters

    found = now["found"]
    # An empty match had the points of a region at a higher discrepancy, and now has none.
    assert (found.empty, found.sample.shape) == (then["empty"], (0, then["shape"][1]))
    summary = load("api-match/summary.json")
    assert summary["volume"] == found.volume == 0
    assert summary["smallest_discrepancy"] == pytest.approx(then["smallest_discrepancy"], rel=0.1)

    # Both emulators are of the same runs, so they differ by less than the error that they state.
    a, b = (model.predict(old.runs.points) for model in (old, today("api.dat")))
    assert np.sqrt(np.mean((a.mean - b.mean) ** 2 / a.variance)) < 0.7
    assert 0.5 < np.median(b.variance / a.variance) < 1
