"""A tune or match that an earlier release got wrong says so, wherever it is used."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load
from numpy.testing import assert_allclose
from toys import smooth, write_data

import prof_hm
from prof_hm.campaign.outdated import faults_of_match, faults_of_ranges
from prof_hm.formats.old_tunes import faults_of_tune
from prof_hm.plots.subject import subject_of
from prof_hm.plots.verdict import verdict


def age(file, version="0.5.0", **keys):
    Path(file).write_text(json.dumps(load(file) | {"version": version} | keys))


def band(tune):
    found = prof_hm.predict("ipol.dat", tune, band=tune)
    return np.concatenate([h.error for h in found.values()]), [x.reason for x in found.notes]


def test_a_band_that_was_stored_too_narrow_is_learnt_again():
    # The data miss by one run's noise, of which 0.5.0 put nothing in the band.
    toy, rng = replace(smooth(1, 4, 25), noise=0.03), np.random.default_rng(3)
    model = prof_hm.train(toy.runs(rng, 30), prof_hm.Recipe("polynomial", 2), jobs=1)
    prof_hm.save_model(model, "ipol.dat")
    write_data(toy.data(rng, [0.5], 0.002, rng.normal(1, 0.03, 100)), Path("ref"))
    cli("tune", "ipol.dat", "-d", "ref", "--run-size", 1, "--starts", 1)
    right, told = band("tunes")
    assert not told
    age("tunes/results.json", band_discrepancy=0.0)
    found, (told,) = band("tunes")
    assert_allclose(found, right, rtol=1e-6)
    assert "too narrow a band" in told
    shutil.rmtree("ref")
    found, told = band("tunes")
    assert np.median(found / right) < 0.5
    assert "as wrong as it was stored" in told[-1]


@pytest.mark.parametrize(
    ("keys", "settings", "spoilt"),
    [
        ({}, {}, []),
        ({}, {"run_size": 10.0}, ["band"]),
        ({}, {"run_size": 10.0, "pseudo_data": True}, []),
        ({}, {"method": "error"}, ["band"]),
        ({"expected_chi2": None}, {"method": "error"}, []),
        ({}, {"fit_envelopes": True}, ["chi2"]),
        ({"unconstrained": ["p1"]}, {}, ["errors"]),
        ({"format_version": 2}, {}, ["errors"]),
        ({}, {"ipol_files": ["a", "b"]}, []),
        ({"parameters": {"mode": 2}}, {"ipol_files": ["a", "b"]}, ["values"]),
    ],
)
def test_the_record_shows_which_faults_apply(toy, keys, settings, spoilt):
    record = load(toy / "tunes/results.json") | keys
    record["settings"] |= settings
    for version, expected in (("0.5.0", spoilt), ("0.6.0", []), ("0.10.0", []), ("1.0.0", [])):
        assert [what for what, _ in faults_of_tune(record | {"version": version})] == expected


def test_whatever_builds_on_wrong_errors_says_so_once(toy):
    shutil.copytree(toy / "tunes", "old")
    age("old/results.json", unconstrained=["p1"])
    fit = "tune", toy / "ipol.dat", "-d", toy / "ref", "--starts", 1
    for command in (
        ("predict", "old", toy / "ipol.dat", "--band", "old"),
        ("variations", "-m", "old", "--pairs", 1, "--no-plots"),
        ("publish", "old", "--no-plots"),
        ("compare", toy / "tunes", "old"),
        ("verify", "old", toy / "mc/0000"),
        (*fit, "--priors", "old"),
        (*fit, "--from", "old", "--free", "p0"),
    ):
        assert cli(*command).output.count("leaves p1 unconstrained") == 1, command
    assert "unconstrained" not in cli("predict", "old", toy / "ipol.dat").output
    found = verdict(subject_of("old"))
    assert ["leaves p1 unconstrained" in alert for alert in found.alerts] == [True]
    assert "Make these results again" in found.step.text


def test_a_match_in_many_parameters_keeps_its_ranges(toy):
    few = load(toy / "match/summary.json") | {"version": "0.5.0", "discrepancy": {"floor": None}}
    many = few | {"box": {f"p{i}": [0, 1] for i in range(10)}}
    assert faults_of_match(few) == faults_of_match(many | {"version": "0.6.0"}) == []
    assert ["30% low" in fault for fault in faults_of_match(many)] == [True]
    assert faults_of_ranges(many) == []


def test_a_discrepancy_that_an_old_release_learnt_in_many_parameters_is_warned_of(toy):
    few = load(toy / "match/summary.json") | {"version": "0.6.0"}
    many = few | {"box": {f"p{i}": [0, 1] for i in range(10)}}
    assert faults_of_match(few) == faults_of_match(many | {"version": "0.7.0"}) == []
    assert ["the best tunes" in fault for fault in faults_of_ranges(many)] == [True]


def test_a_match_with_shifted_columns_opens():
    toy, rng = smooth(2, 1, 6), np.random.default_rng(1)
    runs = toy.runs(rng, 20)
    held = {"parameters": ("p0", "p1", "k"), "points": np.c_[runs.points, np.full(20, 0.25)]}
    model = prof_hm.train(replace(runs, **held), prof_hm.Recipe("polynomial", 2), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.5, 0.5], 0.05))
    prof_hm.save_match(prof_hm.match(model, target, particles=200, points=20), "match")
    right = subject_of("match").match
    for file in Path("match").glob("*t*.csv"):
        head, *rows = (line.split(",") for line in file.read_text().splitlines())
        rows = [head, *([*row[:2], "0.25", *row[2:]] for row in rows)]
        file.write_text("".join(",".join(row) + "\n" for row in rows))
    age("match/summary.json")
    found = subject_of("match")
    assert_allclose(found.match.points, right.points)
    assert_allclose(found.match.chi2, right.chi2)
    assert "are shifted" in verdict(found).alerts[0]
