"""Runs that are added to a trained emulator cost little, and lose no accuracy."""

import json
import re
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refusal, write
from numpy.testing import assert_array_equal
from toys import smooth, write_runs

import prof_hm
from prof_hm.surrogates.emulator import block_fit

TOY = smooth(3, 4, 5, bend=0.3)


@cache
def scan():
    runs = TOY.runs(np.random.default_rng(0), 80)
    runs.points[:2] = [[0], [1]]  # so that every part of them spans the box
    return TOY.runs(np.random.default_rng(1), runs.points)


@cache
def first():
    return prof_hm.train(scan().take(np.arange(40)), jobs=1)


def miss(model, low=0.05, high=0.95):
    x = np.random.default_rng(5).uniform(low, high, (400, 3))
    found, truth = model.predict(x), TOY.function(x)
    within = np.abs(found.mean - truth) < np.sqrt(found.variance)
    return np.std(found.mean / truth), within.mean()


def assert_as_good_as_afresh(model, *box):
    (error, covered), afresh = miss(model, *box), miss(prof_hm.train(model.runs, jobs=1), *box)
    assert model.training.fit.started_from
    assert error < 1.1 * afresh[0]
    assert abs(covered - afresh[1]) < 0.06


def test_ten_rounds_are_as_good_as_training_afresh():
    model = first()
    for count in range(44, 81, 4):
        model = prof_hm.train(scan().take(np.arange(count)), start=model, jobs=1)
    assert model.training.fit.drivers
    assert_as_good_as_afresh(model)


@pytest.mark.parametrize("box", [(0.6, 0.7), (-0.1, 1.1)], ids=["cluster", "wider"])
def test_new_runs_may_cluster_or_widen_the_box(box):
    rng, old = np.random.default_rng(2), first().runs
    new = TOY.runs(rng, np.vstack([old.points, rng.uniform(*box, (13, 3))]))
    new.values[:40], new.errors[:40] = old.values, old.errors
    assert_as_good_as_afresh(prof_hm.train(new, start=first(), jobs=1), *box)


def test_a_few_more_runs_need_no_search_unless_they_weigh_much_or_widen_the_box(monkeypatch):
    start, searches, choose = first(), [], block_fit._choose
    monkeypatch.setattr(block_fit, "_choose", lambda *x: searches.append(1) or choose(*x))
    runs = scan().take(np.arange(41))
    prof_hm.train(runs, start=start, jobs=1)
    assert not searches
    last = np.arange(41)[:, None] == 40
    for changed in (
        {"errors": runs.errors / (1 + 4 * last)},
        {"points": runs.points + last * [1.1 - runs.points[40, 0], 0, 0]},
    ):
        searches.clear()
        prof_hm.train(replace(runs, **changed), start=start, jobs=1)
        assert len(searches) >= 4


@pytest.mark.parametrize("change", ["value", "fewer", "many more", "recipe", "bins", "box"])
def test_any_other_change_trains_afresh(change):
    runs = scan().take(np.arange({"fewer": 39, "many more": 60}.get(change, 42)))
    runs.values[3, 3] *= 1 + 1e-6 * (change == "value")
    runs.points[-1] += change == "box"
    runs = runs.on(runs.binning.take(np.arange(15))) if change == "bins" else runs
    recipe = prof_hm.Recipe(order=2 if change == "recipe" else 3)
    assert not prof_hm.train(runs, recipe, start=first(), jobs=1).training.fit.started_from


def test_histograms_that_share_a_block_go_on_sharing_it(monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.grouping._BASIS_BYTES", 2 * 8 * 44**2)
    before = prof_hm.train(scan().take(np.arange(40)), jobs=1)
    after = prof_hm.train(scan().take(np.arange(44)), start=before, jobs=1)
    old, new = ([b.bins.tolist() for b in m.training.fit.beliefs] for m in (before, after))
    assert old == new
    assert len(new) == 2


def test_a_file_starts_as_its_model_does():
    prof_hm.save_model(first(), "ipol.dat")
    runs, x = scan().take(np.arange(48)), np.full((1, 3), 0.3)
    a, b = (prof_hm.train(runs, start=start, jobs=1) for start in (first(), "ipol.dat"))
    assert_array_equal(a.predict(x).mean, b.predict(x).mean)


def text(name="ipol.dat"):
    return re.sub("Date: .*", "", Path(name).read_text())


def body(name="ipol.dat"):
    return text(name).partition("\n---\n")[2]


def test_the_command_starts_from_its_file_records_that_and_repeats_exactly():
    write_runs(scan().take(np.arange(24)), Path("mc"))
    write_runs(scan().take(np.arange(24, 30)), Path("more"))
    assert "Started" not in cli("ipol", "mc", "-j", 1).output
    shutil.copy("ipol.dat", "first.dat")
    command = "ipol", "mc", "--add", "more", "-j", 1
    assert "that 24 of the runs gave" in cli(*command).output
    once = text()
    assert json.loads(re.search("ProfHM: (.*)", once)[1])["started_from"] == {"runs": 24}
    cli(*command)
    assert text() == once
    cli(*command, "second.dat", "--start", "first.dat")
    assert body("second.dat") == body()
    cli(*command, "--afresh")
    cli(*command, "clean.dat")
    assert body() == body("clean.dat") != body("second.dat")


def test_a_damaged_file_is_replaced_but_is_no_start(toy):
    write("ipol.dat", (toy / "ipol.dat").read_text()[:-900])
    assert "damaged" in refusal("ipol", toy / "mc", "new.dat", "--start", "ipol.dat")
    cli("ipol", toy / "mc", "-j", 1)
    assert body() == body(toy / "ipol.dat")
    assert "no effect" in cli("ipol", toy / "mc", "--start", toy / "classic.dat", "-j", 1).output
