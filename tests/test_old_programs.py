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
WEIGHTS = "/OPAL_2003 1\n/DELPHI_1996_I424112/d(02|07|11) 1\n/PDG.*/d(0[14]|39) 1\n"


def test_every_name_is_still_public():
    assert set(NAMES.split()) <= set(prof_hm.__all__)


def test_the_python_examples_give_what_they_gave(monkeypatch):
    # OPAL's errors are asymmetric, and 0.2.0 averaged them.
    monkeypatch.setattr(prof_hm, "target", partial(prof_hm.target, average_errors=True))
    # Nor did it know of the disagreement between histograms.
    monkeypatch.setattr(prof_hm, "tune", partial(prof_hm.tune, without_disagreement=True))
    shutil.copytree(LEP, "lep")
    write("lep/weights.txt", WEIGHTS)
    now = runpy.run_path(str(ROOT / "tests/data/format2/program.txt"))
    then = load(ROOT / "tests/data/format2/program.json")
    # The first fit trains today's emulator, and the second the program's own surrogate.
    for name, rel, shift in ("fit", 0.2, 1.2), ("own_fit", 0.05, 0.02):
        assert now[name].errors == pytest.approx(then[name]["errors"], rel=rel)
        for parameter, value in then[name]["parameters"].items():
            allowed = shift * then[name]["errors"].get(parameter, 0)
            assert now[name].parameters[parameter] == pytest.approx(value, abs=allowed)
    assert [*map(list, now["variations"])] == [*map(list, then["variations"])]
    # Another emulator turns the eigentunes, and keeps their spread.
    spreads = (np.std([[*x.values()] for x in one["variations"]], axis=0) for one in (now, then))
    assert next(spreads) == pytest.approx(next(spreads), rel=0.25)
    assert sorted(prof_hm.read_histograms("api.yoda").histograms) == then["histograms"]
    assert prof_hm.read_tune("api-tune").parameters == now["fit"].parameters

    found = now["found"]
    # An empty match had the points of a region at a higher discrepancy, and now has none.
    assert (found.empty, found.sample.shape) == (then["empty"], (0, then["shape"][1]))
    summary = load("api-match/summary.json")
    assert summary["volume"] == found.volume == 0
    assert summary["smallest_discrepancy"] == pytest.approx(then["smallest_discrepancy"], rel=0.5)
