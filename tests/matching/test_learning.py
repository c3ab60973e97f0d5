from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from numpy.testing import assert_allclose
from toys import Toy, smooth, write_data

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.core.target import Reference

QUICK = {"particles": 300, "points": 100}


def exact(function, bins, order=1, low=0.0, high=1.0):
    """Return a noiseless model of one parameter."""
    points = np.linspace(low, high, 20)[:, None]
    runs = Toy(function, 1, bins, noise=1e-8).runs(np.random.default_rng(0), points)
    return prof_hm.train(runs, prof_hm.Recipe("polynomial", order))


def noisy(precise, bins):
    """Return a model of some precise bins of 1 + x and then noisy ones of 1, with its mean and
    error at x = 0.5."""
    points, rng = np.linspace(0, 1, 12)[:, None], np.random.default_rng(0)
    rising = np.arange(bins) < precise
    runs = Toy(lambda x: 1 + x * rising, 1, precise, noise=1e-8).runs(rng, points)
    errors = runs.errors + 0.4 * ~rising
    runs = replace(runs, values=runs.values + errors * rng.normal(size=(12, bins)), errors=errors)
    model = prof_hm.train(runs, prof_hm.Recipe("polynomial", 1))
    there = model.surrogate.predict(np.array([[0.5]]))
    return model, there.mean[0], np.sqrt(there.variance[0])


def data(model, value, error):
    value = np.array(value, dtype=float)
    return Reference(histograms_of(model.binning, value, error + 0 * value))


@pytest.fixture(scope="module")
def line():
    """Two bins of 1 + x, and two of 1 whatever x is."""
    return exact(lambda x: 1 + x * [1, 1, 0, 0], 2)


def test_a_missed_bin_is_raised_until_its_pull_is_two(line):
    found = prof_hm.match(line, prof_hm.target(line, data(line, [1.5, 1.5, 1, 2], 0.03)), cutoff=3)
    assert found.raised == {"/TOY/h001#1": pytest.approx(0.4991 / 2, rel=1e-3)}  # 0.5^2 - 0.03^2
    assert_allclose(found.waves[0].discrepancy[:3], 0.02)
    assert found.volume == pytest.approx(2 * 3 * np.hypot(0.03, 0.03), rel=0.1)


def test_the_emulator_s_error_is_not_taken_off_a_miss():
    """Of the last three bins, the generator misses one clearly, one maybe, and one not at all."""
    model, mean, sigma = noisy(3, 6)
    value = mean + sigma * [0, 0, 0, 8, 1.5, 0]
    found = prof_hm.match(model, prof_hm.target(model, data(model, value, 0.001)), **QUICK)
    assert_allclose((found.waves[0].discrepancy * value)[3:5], sigma[3:5] * [4, 0.75], rtol=0.02)
    told = prof_hm.save_match(found, "m")["discrepancy"]
    assert [*told["raised_bins"], *told["bins_in_doubt"]] == ["/TOY/h001#0", "/TOY/h001#1"]
    assert "in 1 of 6 bins" in told["statement"]
    assert "in 1 other bin" in told["statement"]


def test_misses_that_a_poor_emulator_hides_are_allowed_for_and_not_blamed_on_the_generator():
    model, mean, sigma = noisy(4, 40)
    miss = 1.5 * sigma
    value = mean + miss
    found = prof_hm.match(model, prof_hm.target(model, data(model, value, 0.001)), **QUICK)
    assert_allclose((found.waves[0].discrepancy * value)[4:], miss[4:] / 2, rtol=0.05)
    assert (found.raised, len(found.waves[0].in_doubt)) == ({}, 36)
    assert prof_hm.save_match(found, "m")["discrepancy"]["learnt_from_the_same_data"]
    assert "too rough to judge" in prof_hm.write_report("m").read_text()
    scan = prof_hm.scan_discrepancy(found, "2%")
    assert [scan.flat[0]["bins_in_doubt"], scan.learnt[0]["bins_in_doubt"]] == [0, 36]


def test_a_measured_zero_is_raised_by_a_share_of_its_error(line):
    found = prof_hm.match(line, prof_hm.target(line, data(line, [1.5, 1.5, 1, 0], 0.1)), **QUICK)
    told = prof_hm.save_match(found, "m")["discrepancy"]
    assert told["raised_bins"]["/TOY/h001#1"] == {
        "discrepancy": pytest.approx(24**0.5, rel=1e-3),
        "share_of": "error",
        "pull_at_floor": pytest.approx(10, rel=1e-3),
    }
    assert "490%" not in told["statement"]


@pytest.mark.slow
def test_a_perfect_generator_has_nothing_raised():
    rng, toy = np.random.default_rng(0), smooth(2, 10, 10)
    model = prof_hm.train(toy.runs(rng, 30))
    targets = [prof_hm.target(model, toy.data(rng, [0.5, 0.5], 0.1)) for _ in range(10)]
    found = [prof_hm.match(model, target, particles=100, points=10) for target in targets]
    assert sum((x.waves[0].learnt.pulls > 2).any() for x in found) >= 7
    assert sum(bool(x.raised) for x in found) <= 1


def test_many_mild_misses_are_raised_though_they_pass_the_cutoff():
    model = exact(lambda x: 1 + x * (np.arange(40) < 2), 2)
    value = np.r_[1.5, 1.5, np.ones(28), np.full(10, 1.25)]
    assert len(prof_hm.match(model, prof_hm.target(model, data(model, value, 0.1))).raised) == 10


def test_pseudo_data_get_none(line):
    pseudo = replace(data(line, [1.5, 1.5, 1, 2], 0.03), pseudo=True)
    found = prof_hm.match(line, prof_hm.target(line, pseudo), **QUICK)
    assert (found.empty, found.waves[0].discrepancy.max()) == (True, 0)


@pytest.mark.parametrize(
    "rule", [{}, {"rule": "multivariate"}, {"nth": 3}, {"cutoff": 1.2}, {"outputs": "all"}]
)
@pytest.mark.parametrize("norm", ["", "normA"])
def test_the_region_holds_the_wave_s_fit_and_the_weighted_tune(rule, norm):
    model = exact(lambda x: 1 + x * np.tile(np.linspace(0.2, 1, 12), 3), 12)
    value = 1 + np.outer([0.2, 0.25, 0.9], np.linspace(0.2, 1, 12)).ravel()
    weights = write("w", f"/TOY 1 {norm}\n/TOY/h002 30 {norm}")
    target = prof_hm.target(model, data(model, value, 0.005), weights)
    found = prof_hm.match(model, target, **rule, **QUICK)
    fits = [prof_hm.tune(model, target).parameters["p0"], found.waves[0].learnt.fits[0, 0]]
    assert fits[0] > 0.85 > 0.45 > fits[1]
    assert found.region.contains(np.array(fits)[:, None]).all()
    assert found.ranges["p0"][0] <= fits[1] < fits[0] - 0.01 <= found.ranges["p0"][1]


def test_two_modes_that_miss_different_bins_both_stay():
    model = exact(lambda x: np.hstack([1 + 9 * (x - 0.5) ** 2] * 8 + [1 + x, 2 - x]), 1, 2)
    target = prof_hm.target(model, data(model, [1.81] * 8 + [1.8, 1.8], 0.01))
    found = prof_hm.match(model, target, **QUICK)
    assert found.region.contains([[0.21], [0.5], [0.79]]).tolist() == [True, False, True]


def test_a_pattern_is_obeyed_and_the_rest_is_learnt():
    model = exact(lambda x: 1 + np.tile(x, 6), 2)
    target = prof_hm.target(model, data(model, [1.2, 1.2, 1.8, 1.8, 1.8, 1.8], 0.01))
    found = prof_hm.match(model, target, discrepancy="/TOY/h000=3%", cutoff=3, **QUICK)
    assert_allclose(found.waves[0].discrepancy[:2], 0.03)
    assert len(found.raised) == 4
    assert found.ranges["p0"][1] == pytest.approx(0.2 + 3 * np.hypot(0.01, 0.036), abs=0.005)


def test_a_later_wave_learns_within_the_earlier_region(line):
    shifted = exact(lambda x: 0.6 + x * [1, 1, 0, 0], 2)
    pairs = [(x, prof_hm.target(x, data(x, [1.5, 1.5, 1, 1], 0.01))) for x in (line, shifted)]
    first, second = prof_hm.match(pairs, cutoff=3, **QUICK).waves
    assert not first.raised
    assert len(second.raised) == 4
    assert 0 < second.volume <= first.volume


@pytest.fixture
def project(line):
    prof_hm.save_model(line, "ipol.dat")
    write_data(data(line, [1.5, 1.5, 1, 2], 0.03), Path("ref"))
    return "ipol.dat", "-d", "ref"


def test_an_empty_match_has_conflicts_and_no_region(project):
    cli("match", *project, "--next", 4, "--posterior", 10)
    write("point", "p0 0.5")
    options = ("--discrepancy", "2%", "--next", 4, "--posterior", 10, "--check", "point")
    printed = cli("match", "ipol.dat", *project, *options, "--cutoff", 3).output
    summary = load("match/summary.json")
    assert (summary["volume"], summary["modes"], summary["ranges"]) == (0, [], {})
    assert summary["smallest_discrepancy"] == pytest.approx(0.166, rel=0.01)  # 1 / (3 * 2)
    assert printed.count("the region is empty") == 2
    assert "is not applied" in printed
    names = "check.json conflicts.txt points.csv points.dat region.json summary.json"
    assert sorted(path.name for path in Path("match").glob("[a-z]*")) == names.split()
    assert load("match/check.json")["point"]["ruled_out"]
    assert not prof_hm.load_region("match")[0].contains({"p0": 0.5})[0]
    assert "The region is empty" in prof_hm.write_report("match").read_text()
    assert "empty" in refusal("tune", *project, "--region", "match")
    assert "empty" in refusal("match", *project, "--combine", "match", "-o", "other")


def test_a_tune_takes_a_match_s_discrepancy_only_when_asked(project):
    cli("match", *project)
    for name, more, chi2 in [("own", [], 1 / 0.03**2), ("same", ["--region-discrepancy"], 4)]:
        cli("tune", *project, "--region", "match", "-o", name, *more)
        assert prof_hm.load_tune(name)[1].gof == pytest.approx(chi2, rel=1e-3)
    assert "no bin" in refusal("tune", *project, "--discrepancy", "/TOY/h001#7=5%")


def test_a_scan_gives_the_closed_form_volumes(project):
    cli("match", *project, "--cutoff", 3, "--scan-discrepancy", "2%,18%")
    scan = load("match/discrepancy_scan.json")
    assert [row["volume"] for row in scan["flat"]] == [0, 1]
    assert [row["raised_bins"] for row in scan["learnt"]] == [1, 0]
    assert scan["learnt"][0]["ranges"]["p0"] == pytest.approx([0.373, 0.627], abs=0.003)
    assert Path("match/discrepancy_scan.pdf").read_bytes().startswith(b"%PDF")
    assert "levels" in refusal("match", *project, "--scan-discrepancy", "/TOY=2%")


def test_the_demo_says_first_what_the_model_needs_and_keeps_its_tune(demo):
    summary = load(demo / "match/summary.json")
    assert "/OPAL_2003_I599181/d01-x01-y01#0" in summary["discrepancy"]["raised_bins"]
    assert 0 < summary["volume"] < 5e-3
    assert not load(demo / "match/check.json")["tune.dat"]["ruled_out"]
    printed = (demo / "demo.log").read_text()
    assert printed.index("The model needs more than 2%") < printed.index("Region: ")
    assert summary["discrepancy"]["statement"] in (demo / "report.html").read_text()
