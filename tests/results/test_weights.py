import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, contents, load, refusal, write
from numpy.testing import assert_allclose
from planes import Linear
from scipy.optimize import minimize

import prof_hm
from prof_hm.formats.weights import format_weights, parse_weights
from prof_hm.tuning.influence import histogram_influence
from prof_hm.tuning.tune import solution_of

HISTOGRAM = np.arange(30) // 5


@pytest.fixture(scope="module")
def line():
    return Linear.random(2, 6, 5)


def least_squares(line, shift, weight):
    """Return the best parameters, and each histogram's chi-square there."""
    move = np.linalg.lstsq(weight[:, None] * line.slopes, weight * shift, rcond=None)[0]
    return line.truth + move, np.bincount(HISTOGRAM, (line.slopes @ move - shift) ** 2)


def test_each_histograms_figures_are_those_of_least_squares(line):
    shift = np.random.default_rng(0).normal(size=30) + line.slopes[:, 0] * 0.025 * (HISTOGRAM == 2)
    weight = np.where(HISTOGRAM == 2, 2.0, 1.0)
    fit = line.tune(shift, {"/TOY": 1, "/TOY/h002": 2})
    found = pickle.loads(pickle.dumps(prof_hm.weigh(fit)))
    best, chi2 = least_squares(line, shift, weight)
    inverse = np.linalg.inv(line.slopes.T * weight**2 @ line.slopes)
    for k, h in enumerate(found.histograms.values()):
        own = k == HISTOGRAM
        without, then = least_squares(line, shift, weight * ~own)
        gains = (chi2 - then) * (np.arange(6) != k)
        assert h["chi2"] == pytest.approx(chi2[k], abs=0.01)
        assert h["alone"] == pytest.approx(least_squares(line, shift, 1.0 * own)[1][k], abs=0.01)
        assert h["tension"] == pytest.approx(
            gains @ weight[::5] ** 2 / weight[own][0] ** 2, abs=0.01
        )
        assert_allclose(
            [*h["shifts"].values()], (without - best) / [*fit.errors.values()], atol=0.01
        )
        assert set(h["against"]) == {f"/TOY/h00{i}" for i in np.flatnonzero(gains >= 4)}
        part = inverse @ line.slopes.T * (own * weight**2) @ line.slopes @ inverse
        assert_allclose(found.influence.drives[k], np.diag(part) / np.diag(inverse), atol=1e-3)
    assert "/TOY/h002" in {path for h in found.histograms.values() for path in h["against"]}


def test_a_prior_has_its_share_of_the_information_and_holds_when_a_histogram_goes(line):
    shift, sigma = np.random.default_rng(0).normal(0, 0.5, 30), 0.002
    fit = line.tune(shift, priors={"p0": (line.truth[0], sigma)})
    found = prof_hm.weigh(fit)
    slopes = np.vstack([line.slopes, [1 / sigma, 0]])
    inverse = np.linalg.inv(slopes.T @ slopes)
    assert_allclose(
        found.influence.drives.sum(axis=0),
        1 - (inverse[0] / sigma) ** 2 / np.diag(inverse),
        atol=1e-3,
    )
    without = line.truth + np.linalg.lstsq(slopes[5:], np.append(shift[5:], 0), rcond=None)[0]
    moved = (without - [*fit.parameters.values()]) / [*fit.errors.values()]
    assert_allclose([*found.histograms["/TOY/h000"]["shifts"].values()], moved, atol=0.01)
    assert all("p0" in x.tune.prior_pulls for x in found.proposals.values())


def test_a_stage_is_weighed_with_its_other_parameters_held(line):
    shift = np.random.default_rng(0).normal(0, 0.5, 30)
    fit = line.tune(
        shift, {"/TOY/h00[2-5]": 1}, earlier=line.tune(shift, {"/TOY/h00[01]": 1}), free="p1"
    )
    found, left = prof_hm.weigh(fit), (100 + shift - line.at(fit.parameters))[15:]
    move = left @ line.slopes[15:, 1] / (line.slopes[15:, 1] ** 2).sum()
    expected = {"p0": 0, "p1": move / fit.errors["p1"]}
    assert found.histograms["/TOY/h002"]["shifts"] == pytest.approx(expected, abs=0.01)
    assert all(x.tune.parameters["p0"] == fit.parameters["p0"] for x in found.proposals.values())


def test_the_portfolio_reaches_the_least_mean_plus_variance_that_any_point_has(line):
    rng = np.random.default_rng(1)
    shift = (line.slopes * rng.normal(0, 0.15, (6, 2))[HISTOGRAM] * line.width).sum(axis=1)
    shift += rng.normal(size=30)
    found = prof_hm.weigh(line.tune(shift))

    def objective(move):
        per_bin = np.bincount(HISTOGRAM, (line.slopes @ (move * line.width) - shift) ** 2) / 5
        return per_bin.mean() + per_bin.var()

    least, outcomes = minimize(objective, [0, 0], method="Nelder-Mead").fun, found.outcomes()
    weight = found.proposals["portfolio"].weights.apply(line.model.binning)[0]
    reached = objective((least_squares(line, shift, weight)[0] - line.truth) / line.width)
    assert not found.outliers
    assert outcomes["portfolio"]["objective"] == pytest.approx(reached, rel=0.01)
    assert least == pytest.approx(reached, rel=0.01)
    assert least < 0.9 * outcomes["histograms"]["objective"]


def test_an_outlier_is_found_though_it_drags_the_fit_and_goes_only_if_asked():
    line = Linear.random(2, 6, 5)
    line = Linear(line.slopes * line.width * np.where(HISTOGRAM == 4, 3, 1)[:, None], 5)
    shift = np.random.default_rng(0).normal(size=30) + line.slopes[:, 1] * 0.25 * (HISTOGRAM == 4)
    fit = line.tune(shift, discrepancy="/TOY/h004=0.0001%")  # a rule that goes with its histogram
    kept, dropped = (prof_hm.weigh(fit, drop_outliers=x) for x in (False, True))
    assert kept.outliers == dropped.outliers == ("/TOY/h004",)
    assert [x.notes[-1].left_out for x in (kept, dropped)] == [False, True]
    for name, proposal in dropped.proposals.items():
        assert "an outlier, with a z-score of" in kept.proposals[name].text
        assert "/TOY/h004" in kept.proposals[name].tune.fitted_histograms
        assert "/TOY/h004 0\n" in proposal.text
        assert abs(proposal.tune.parameters["p1"] - line.truth[1]) < 3 * proposal.tune.errors["p1"]


def test_chance_makes_few_outliers(line):
    fits = (line.tune(np.random.default_rng(seed).normal(size=30)) for seed in range(12))
    scores = np.array(
        [histogram_influence(solution_of(fit), lambda *_: None).z_scores for fit in fits]
    )
    assert (scores >= 3).sum() <= 1
    assert 0.5 < scores.std() < 1.3


def test_a_written_weight_file_reads_back_bin_by_bin(line):
    rng, paths = (
        np.random.default_rng(0),
        ["/A/h", "/A/h2", "/A/h[x 1]", "/B:M=1/a#b", "/B/(", "/C/h"],
    )
    axes = zip(line.model.binning.axes, paths, strict=True)
    whole = type(line.model.binning)(tuple(replace(axis, path=path) for axis, path in axes))
    target = replace(line.tune().target, binning=whole)
    for _ in range(20):
        some = np.flatnonzero(rng.random(30) < 0.8)
        drawn = {"weight": rng.choice([0.5, 0.5, 2], 30), "norm": rng.choice([0, 0, 3], 30)}
        text = format_weights(replace(target, **drawn).take(some), whole, {"/A/h": "mine"})
        weight, norm, notes = parse_weights(text).apply(whole)
        assert (np.flatnonzero(weight).tolist(), notes) == (some.tolist(), [])
        assert_allclose([weight[some], norm[some]], [x[some] for x in drawn.values()])


def test_proposals_balance_histograms_or_analyses_and_tune_takes_them():
    line = Linear.random(2, 4, 5)
    axes = [
        replace(x, path=f"/{a}/h{i}")
        for i, (a, x) in enumerate(zip("AAAB", line.runs.binning.axes, strict=True))
    ]
    line.model = prof_hm.train(
        replace(line.runs, binning=type(line.runs.binning)(tuple(axes))), "polynomial"
    )
    given = ["/ 1", "/A/h0#0:3 0", "/A/h1 2 normS", "/A/h2#4 3"]
    prof_hm.save_tune(line.tune(np.random.default_rng(0).normal(size=20), given), "tunes")
    cli("weights", "-m", "tunes")
    assert Path("weights/influence.pdf").read_bytes().startswith(b"%PDF")
    squares = {}
    for name in ("histograms", "analyses", "portfolio"):
        fit = prof_hm.load_tune("tunes")[0].tune(weights=f"weights/{name}.txt")
        assert fit.parameters == pytest.approx(
            load("weights/weights.json")["tunes"][name]["parameters"], rel=1e-4
        )
        weight, histogram = fit.target.weight, fit.target.binning.histogram
        assert (len(weight), fit.target.norm[histogram == 1].all()) == (17, True)
        assert weight[11] / weight[10] == pytest.approx(3, rel=1e-3)
        squares[name] = np.bincount(histogram, weight**2)
    assert_allclose(squares["histograms"], 17 / 4, rtol=1e-3)
    assert_allclose(squares["analyses"], [*(8.5 * np.array([2, 20, 13]) / 35), 8.5], rtol=1e-3)


def test_the_command_keeps_its_input_and_names_what_it_cannot_weigh(toy):
    line = "weights", toy / "ipol.dat", "-d", toy / "ref", "--no-plots"
    assert "0 outliers" in cli(*line).output
    before = contents()
    assert "is an input" in refusal(*line, "-w", "weights/portfolio.txt")
    assert contents() == before
    assert "nothing to weigh" in refusal(*line, "-w", write("w", "/TOY/h001 1"))
    with pytest.raises(prof_hm.InputError, match="proposed for chi2"):
        prof_hm.weigh(prof_hm.tune(toy / "ipol.dat", toy / "ref", function="tanhChi2", starts=1))
