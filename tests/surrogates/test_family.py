"""A family is one class and one row, and then has all that ours have."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, load
from numpy.testing import assert_allclose, assert_array_equal
from toys import Toy, with_variation, write_data, write_runs

import prof_hm
from prof_hm.core.arrays import Floats
from prof_hm.surrogates import FAMILIES
from prof_hm.surrogates.custom.family import cross_validated
from prof_hm.surrogates.family import Family
from prof_hm.surrogates.records import flat, restored
from prof_hm.surrogates.trained import Training

ROW = (f"{__name__}:Reciprocal", "one over a plane")
SCRIPT = """(s, u) => Float64Array.from({ length: s.size }, (_, b) =>
  1 / u.reduce((sum, x, i) => sum + x * s.slopes[(i + 1) * s.size + b], s.slopes[b]))"""
SLOPES = np.array([np.linspace(0.2, 2, 10), np.linspace(2, 0.2, 10)])
TOY, TRUTH = Toy(lambda x: 1 / (1 + x @ SLOPES), 2, 10, 0.01), np.array([0.3, 0.6])


@dataclass(frozen=True, eq=False)
class Reciprocal(Family, prof_hm.SimpleSurrogate):
    slopes: Floats

    @classmethod
    def fitted(cls, points, values, errors):
        return cls(np.linalg.lstsq(np.insert(points, 0, 1, axis=1), 1 / values, rcond=None)[0])

    @classmethod
    def train(cls, design, recipe, progress):
        return cls.fitted(design.points, design.runs.values, design.runs.errors).on(design)

    @classmethod
    def load(cls, stored, design, version):
        return restored(cls, stored["reciprocal"][0]).on(design)

    def on(self, design):
        left_out = cross_validated(design, self.fitted, 10, lambda *_: None)
        return Training.tested(design, self, self, left_out)

    def records(self):
        yield {"record": "reciprocal", **flat(self)}

    def predict(self, points):
        mean = 1 / (np.insert(points, 0, 1, axis=1) @ self.slopes)
        return prof_hm.Prediction(mean, (0.003 * mean) ** 2)

    def exported(self):
        return {"kind": "reciprocal", "script": SCRIPT, "size": len(self.slopes.T), **vars(self)}


@pytest.fixture
def rng(monkeypatch):
    monkeypatch.setitem(FAMILIES, "reciprocal", ROW)
    return np.random.default_rng(0)


def test_a_new_family_trains_saves_loads_tunes_and_matches(rng):
    runs = with_variation(TOY.runs(rng, 40), np.full(10, 0.002))
    trained = prof_hm.train(runs, prof_hm.Recipe("reciprocal", ierr="median"))
    prof_hm.save_model(trained, "ipol.dat")
    model, x = prof_hm.load_ipol("ipol.dat"), rng.random((5, 2))
    assert_array_equal(model.predict(x).mean, trained.predict(x).mean)
    assert_allclose(model.predict(x).mean, TOY.function(x), rtol=0.02)  # two runs' noise
    assert_allclose(model.mc_error.mean(x)[0], np.median(runs.errors, axis=0))
    assert model.shifts.groups == ("scale",)
    assert 0.6 < prof_hm.validate(model).summary()["within_1_sigma"] < 0.78

    target = prof_hm.target(model, TOY.data(rng, TRUTH, 0.01))
    fit = prof_hm.tune(model, target)
    values, errors = (np.array([*x.values()]) for x in (fit.parameters, fit.errors))
    assert (np.abs(values - TRUTH) < 3 * errors).all()
    assert (errors < 0.03).all()
    found = prof_hm.match([(model, target)], prof_hm.Matching(particles=300))
    assert found.volume < 0.05
    assert (found.sample.min(axis=0) < TRUTH).all()
    assert (found.sample.max(axis=0) > TRUTH).all()


def test_a_file_of_a_family_that_is_not_there_says_so(rng, monkeypatch):
    prof_hm.save_model(prof_hm.train(TOY.runs(rng, 20), prof_hm.Recipe("reciprocal")), "r.dat")
    monkeypatch.delitem(FAMILIES, "reciprocal")
    with pytest.raises(prof_hm.ProfHMError, match=r"r\.dat: .* no reciprocal surrogate; upgrade"):
        prof_hm.load_ipol("r.dat")


def command(*arguments, after=""):
    """Run a command in a new process, which has the row from its start."""
    row = ("test_family:Reciprocal", ROW[1])
    code = (
        f"import sys, prof_hm.surrogates as s; s.FAMILIES['reciprocal'] = {row}\n"
        f"from prof_hm.cli import group; group({list(arguments)}, standalone_mode=False)\n{after}"
    )
    places = (ROOT, ROOT / "tests", ROOT / "benchmarks", Path(__file__).parent)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, places))}
    return subprocess.check_output([sys.executable, "-c", code], env=env, text=True)


def test_help_lists_the_table_without_importing_numerics():
    text = " ".join(command("ipol", "--help", after="print('numpy' in sys.modules)").split())
    assert "[bayes-linear|polynomial|classic|rational|reciprocal]" in text
    assert "reciprocal: one over a plane" in text
    assert text.endswith("False")


def test_a_new_family_runs_from_the_command_line_and_in_the_browser(rng, browser):
    write_runs(TOY.runs(rng, 30), Path("mc"))
    write_data(TOY.data(rng, TRUTH, 0.01), Path("ref"))
    assert "reciprocal surrogate" in command("ipol", "mc", "--surrogate", "reciprocal")
    prof_hm.save_tune(prof_hm.Problem("ipol.dat", "ref").tune(), "tunes")
    page = browser.new_page(offline=True)
    page.goto(prof_hm.write_report("tunes").resolve().as_uri())
    expected = prof_hm.load_ipol("ipol.dat").predict(
        [*load("tunes/results.json")["parameters"].values()]
    )
    assert_allclose(page.evaluate("explorer.prediction"), expected.mean[0])


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"surrogate": "clasic"}, "classic"),
        ({"ierr": "Median"}, "median"),
        ({"ierr": ""}, "symm"),
        ({"penalty": "laso"}, "lasso"),
    ],
)
def test_a_mistyped_choice_is_refused_when_the_recipe_is_made(options, hint):
    with pytest.raises(prof_hm.ProfHMError, match=hint):
        prof_hm.Recipe(**options)
