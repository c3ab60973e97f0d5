"""Ranges, envelopes, modes and designs that cover all of a region."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import load
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from toys import Toy

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.core.target import Reference
from prof_hm.design.in_region import next_design
from prof_hm.matching.stopping import stopping
from prof_hm.matching.wording import ignorance
from prof_hm.plots.region import ranges

QUICK = {"discrepancy": 0, "cutoff": 3, "particles": 200, "points": 200}


def exact(function, dimension, bins, order=1, points=None):
    rng = np.random.default_rng(0)
    if points is None:
        points = np.vstack([np.zeros(dimension), np.ones(dimension), rng.random((40, dimension))])
    runs = Toy(function, dimension, bins, noise=1e-10).runs(rng, points)
    return prof_hm.train(runs, prof_hm.Recipe("polynomial", order))


def matched(model, value, error, **options):
    value = np.zeros(len(model.binning)) + value
    data = Reference(histograms_of(model.binning, value, error + 0 * value))
    return prof_hm.match(model, prof_hm.target(model, data), **QUICK | options)


def ends(ranges):
    return np.array(list(ranges.values()))


def test_ranges_and_envelope_of_a_polytope_are_those_of_linear_programming():
    mix = np.random.default_rng(1).normal(size=(20, 10))
    found = matched(exact(lambda x: 20 + (x - 0.3) @ mix.T, 10, 10), 20, 0.1)

    def span(c):
        walls = np.vstack([mix, -mix]), np.full(40, 0.3)
        return [s * linprog(s * c, *walls, bounds=(-0.3, 0.7)).fun for s in (1, -1)]

    true = 0.3 + np.array([span(c) for c in np.eye(10)])
    assert_allclose(ends(found.ranges), true, atol=2e-3)
    assert (np.ptp(found.sample, axis=0) < 0.9 * np.ptp(true, axis=1)).all()
    summary = prof_hm.save_match(found, "m", tunes=20)
    assert summary["ranges"] == found.ranges == summary["modes"][0]["ranges"]
    assert (summary["fitting"]["share"], ignorance(summary)) == (1, "")
    bands = prof_hm.read_histograms("m/envelope.yoda").histograms.values()
    band = np.hstack([[h.value - h.down, h.value + h.up] for h in bands]).T
    assert_allclose(band, 20 + np.array([span(c) for c in mix]), atol=0.01)
    tunes = [list(prof_hm.read_parameters(f).values()) for f in Path("m/tunes").iterdir()]
    assert found.region.contains(np.array(tunes)).all()
    assert (np.ptp(tunes @ mix.T, axis=0) > 0.9 * np.ptp(band, axis=1)).all()


def test_ranges_of_a_thin_ellipsoid():
    mix = np.random.default_rng(2).normal(size=(6, 6))
    model = exact(lambda x: 20 + (x - 0.5) @ mix.T, 6, 6)
    found = matched(model, 20, 0.002, rule="multivariate")
    # Inverting Wilson and Hilferty's formula: a cutoff of 3 is a chi-square of 19.98 for six bins.
    half = 0.002 * np.sqrt(19.98 * np.diag(np.linalg.inv(mix.T @ mix)))
    assert_allclose(np.abs(ends(found.ranges) - 0.5).T, [half, half], rtol=0.01)


def test_with_the_second_largest_each_parameter_has_an_arm_to_the_box():
    found = matched(exact(lambda x: 1 + x, 3, 1), 1.5, 0.03, nth=2)
    assert ends(found.ranges).tolist() == [[0, 1]] * 3
    given = {str(x): {"p0": x, "p1": 0.5, "p2": 0.5} for x in (-0.01, 3)}
    assert prof_hm.save_match(found, "m", check=given)["ranges"]["p0"] == pytest.approx([-0.01, 1])


def test_a_curved_ridge_is_followed_to_its_ends_and_is_one_mode():
    def ring(x):
        return 1 + np.column_stack([((x - 0.5) ** 2).sum(axis=1), x[:, 1]])

    found = matched(exact(ring, 2, 1, 2), [1.09, 1.7], np.array([0.001, 0.1]))
    radius = np.sqrt(0.093)
    assert_allclose(ends(found.ranges), [[0.5 - radius, 0.5 + radius], [0.4, 0.5 + radius]], 1e-3)
    assert "in 1 mode" in str(found)


def test_a_mode_without_uniform_points_is_found_and_gets_runs():
    def roots(x):
        return 1 + np.column_stack([(x[:, 0] - 0.1) * (x[:, 0] - 0.7) ** 3, x[:, 1]])

    found = matched(exact(roots, 2, 1, 4), [1, 1.5], np.array([1e-7, 0.01]))
    large, small = prof_hm.save_match(found, "m")["modes"]
    assert (large["share"], small["share"], small["fits"]) == (1, 0, True)
    assert_allclose(np.array(small["ranges"]["p0"]) - 0.1, [-3e-7 / 0.216, 3e-7 / 0.216], rtol=0.05)
    assert_allclose(small["ranges"]["p1"], [0.47, 0.53], atol=1e-3)
    assert large["ranges"]["p0"][0] > 0.69
    assert prof_hm.read_parameters("m/tunes/tune_01.dat")["p0"] == pytest.approx(0.1, abs=1e-5)
    design = next_design(found, 20)
    assert found.region.contains(design).all()
    assert (design[:, 0] < 0.2).sum() == 4 <= len(np.unique(design, axis=0)) - 16


def test_a_rare_whole_value_is_within_the_range():
    points = np.random.default_rng(0).random((60, 4))
    points[:, 0], points[:2, 1:] = np.arange(60) % 3, [[0], [1]]

    def function(x):
        return 5 + x[:, 1:] + 0.299 * np.column_stack([x[:, 0]] * 3)

    # The value 2 needs all others below 0.002, which is 2e-8 of the volume.
    found = matched(exact(function, 4, 1, points=points), 5.3, 0.1)
    assert (found.sample[:, 0].max(), found.ranges["p0"]) == (1, [0, 2])


class Unsure(prof_hm.SimpleSurrogate):
    """1 + x, whose first bin is ever less known beyond 0.4."""

    def predict(self, points):
        error = np.zeros((len(points), 40))
        error[:, 0] = 10 * np.maximum(points[:, 0] - 0.4, 0) ** 2
        return prof_hm.Prediction(1 + np.tile(points, 20), error**2)


def test_what_only_the_emulators_error_allows_is_told_apart_and_gets_runs():
    model = replace(exact(lambda x: 1 + np.tile(x, 20), 2, 2), surrogate=Unsure())
    # Only the first two bins are measured well, so the emulator is subdominant in nearly all.
    errors = np.r_[0.01, 0.01, np.full(38, 10)]
    found = matched(model, np.tile([1.2, 1.5], 20), errors, particles=600, points=600)
    # 30 (x - 0.4)^2 is about x - 0.2 at 0.4995, and the part that fits is 3 errors about 0.2.
    assert_allclose(found.ranges["p0"], [0.17, 1], atol=1e-3)
    assert_allclose(found.fitting_ranges["p0"], [0.17, 0.23], atol=1e-3)
    assert found.fitting_share == pytest.approx(0.06 / 0.56, abs=0.06)
    told = stopping(found)
    assert told["criteria"]["emulators_subdominant"]["met"]
    assert told["advice"] == "another wave"
    design = next_design(found, 20)[:, 0]
    assert (design < 0.3).sum() >= 4
    assert (design > 0.49).sum() >= 4

    points = {"fit": {"p0": 0.2, "p1": 0.5}, "unknown": {"p0": 0.9, "p1": 0.5}}
    summary = prof_hm.save_match(found, "m", check=points)
    assert "widens the range of p0." in ignorance(summary)
    bars = [line.get_xdata()[:2] for line in ranges(summary).axes[0].lines[:2]]
    assert_allclose(bars, [(0.17, 1.0), (0.17, 0.23)], atol=2e-3)
    assert [(x["ruled_out"], x["fits"]) for x in load("m/check.json").values()] == [
        (False, True),
        (False, False),
    ]
    rows = list(csv.DictReader(Path("m/extent.csv").read_text().splitlines()))
    assert all((float(row["p0"]) < 0.3) == (row["fits"] == "1") for row in rows)
    for name, top in (("envelope", 2), ("envelope_fitting", 1.23)):
        h = prof_hm.read_histograms(f"m/{name}.yoda").histograms["/TOY/h000"]
        assert h.value[0] + h.up[0] == pytest.approx(top, abs=2e-3)
