import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, LHC, SCALE, cli, estimate, load, refusal, write
from numpy.testing import assert_allclose
from scans import multiweight
from toys import shifted_trial, smooth, with_variation, write_runs

import prof_hm
from prof_hm.core.target import Reference
from prof_hm.formats.weights import parse_weights
from prof_hm.likelihood.objective import Objective

FITTED = prof_hm.Goodness(fit_envelopes=True)
PDFS = {"PDF2": 1.02, "PDF3": 0.96, "PDF9": 1.05, "PDF10": 0.97}


@pytest.mark.parametrize(
    ("how", "share"),
    [
        ("envelope", 0.05),
        ("replicas", np.std(list(PDFS.values()), ddof=1)),
        ("hessian", np.hypot(0.03, 0.04)),
        ("symmetric", np.linalg.norm([0.02, 0.04, 0.05, 0.03])),
    ],
)
def test_each_combination_has_its_closed_form(how, share):
    multiweight({**PDFS, "MUR2": 3.0})
    assert "variation MUR2: not used" in cli("ipol", "mc", "--variation", f"pdf:{how}:PDF*").output
    model = prof_hm.load_ipol("ipol.dat")
    assert np.linalg.norm(model.shifts.at(np.array([0.5]), np.array([15.0]))) == pytest.approx(
        15 * share, rel=1e-3
    )


def test_separate_directories_serve_as_variations():
    rng, toy = np.random.default_rng(0), smooth(2, 1, noise=0.002)
    write_runs(toy.runs(rng, 40), Path("mc"))
    other = toy.runs(rng, 30)
    write_runs(
        replace(other, values=other.values * (1.05 + 0.05 * other.points[:, :1])), Path("ct")
    )
    cli("ipol", "mc", "--variation-runs", "pdf:envelope:ct")
    model = prof_hm.load_ipol("ipol.dat")
    assert_allclose(
        model.shifts.at(model.space.to_unit(np.array([0.8, 0.5])), np.ones(10)), 0.09, atol=0.005
    )


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        ("pdf", "write it like"),
        ("pdf:hesian:PDF*", "did you mean hessian"),
        ("pdf:envelope:CT*", "the runs have PDF2, PDF3, PDF9, PDF10"),
        ("pdf:hessian:PDF.", "even number"),
        ("pdf:replicas:PDF2", "two members"),
    ],
)
def test_bad_groups(group, cause):
    multiweight(PDFS)
    assert cause in refusal("ipol", "mc", "--variation", group)


def test_a_variation_missing_from_one_run_is_named():
    multiweight(PDFS)
    write("mc/0005/o.yoda", estimate("/A/h", [0, 1], ["14.5 -0.01 0.01"]))
    assert "missing from run 0005" in refusal("ipol", "mc", "--variation", "pdf:envelope:PDF*")


def test_unwanted_weights_are_streamed_past():
    body = estimate(
        "/A/h[{}]", list(range(2001)), ["1.234567e+00 -1.234567e-01 1.234567e-01"] * 2000
    )
    write("mc/0/params.dat", "a 1")
    size = (
        write(
            "mc/0/o.yoda",
            body.replace("[{}]", "") + "".join(body.replace("{}", f"w{i}") for i in range(400)),
        )
        .stat()
        .st_size
    )
    tracemalloc.start()
    prof_hm.load_runs("mc", jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4


def test_correlated_chi_square_equals_the_dense_one():
    rng, toy = np.random.default_rng(0), smooth(2, 3, 5)
    model = prof_hm.train(with_variation(toy.runs(rng, 30), np.linspace(0.01, 0.05, 15)))
    sizes = {
        name: rng.normal(size=15) / 30
        for name in ("stat", "lumi", "theory", *(f"det{k}" for k in range(7)))
    }
    total, data = np.sqrt(sum(x**2 for x in sizes.values())), toy.data(rng, [0.5, 0.5], 0.02)
    histograms = {
        a.path: replace(
            data.histograms[a.path],
            down=total[at],
            up=total[at],
            sources={k: np.outer(x[at], [-1, 1]) for k, x in sizes.items()},
        )
        for a, at in model.binning
    }
    rules = ["histogram:det*", "analysis:lumi", "variation=scale:theory"]
    target = prof_hm.target(
        model, Reference(histograms), parse_weights("/TOY 2\n/TOY/h001 3"), correlations=rules
    )
    objective, x = Objective.of(model, target, FITTED), np.array([0.4, 0.7])
    found, w = model.surrogate.predict(x[None]), target.weight
    columns = [sizes["lumi"], model.shifts.at(x, found.mean[0])[:, 0] - sizes["theory"]]
    columns += [
        sizes[f"det{k}"] * (model.binning.histogram == h) for k in range(7) for h in range(3)
    ]
    dense = np.diag((sizes["stat"] ** 2 + found.variance[0]) / w**2) + sum(
        np.outer(a, a) / np.mean(w[a != 0] ** 2) for a in columns
    )
    residual = found.mean[0] - target.value
    assert objective(x).value == pytest.approx(
        residual @ np.linalg.solve(dense, residual), rel=1e-9
    )
    assert_allclose(
        objective(x).gradient,
        [(objective(x + h).value - objective(x - h).value) / 2e-5 for h in 1e-5 * np.eye(2)],
        rtol=1e-5,
    )


@pytest.mark.slow
def test_a_coherent_shift_is_covered_and_does_not_shrink_with_runs():
    pulls, ignored, shares = map(
        np.array, zip(*(shifted_trial(seed, 30) for seed in range(60)), strict=True)
    )
    assert 0.6 <= (np.abs(pulls) < 1).mean() <= 0.8
    assert np.std(ignored) > 1.3 * np.std(pulls)
    assert (
        np.mean([shifted_trial(seed, 300)[2] for seed in range(2)])
        >= 0.95 * shares[:2].mean()
        > 0.2
    )


def test_the_pull_and_the_match_follow_a_known_shift():
    rng, toy, share = (
        np.random.default_rng(0),
        smooth(2, 2, noise=0.002),
        0.1 * np.cos(np.arange(20)),
    )
    model, truth = prof_hm.train(with_variation(toy.runs(rng, 50), share)), np.array([0.5, 0.5])
    target = prof_hm.target(model, toy.data(rng, truth, 0.005, 1 + 1.5 * share))
    assert abs(prof_hm.tune(model, target, FITTED).nuisance_pulls["scale"]) == pytest.approx(
        1.5, abs=0.1
    )
    for rule in ("max", "multivariate"):
        settings = prof_hm.Matching(prof_hm.Rule(rule), "2%", particles=300, points=50)
        assert prof_hm.match([(model, target)], settings).region.contains(truth)[0]
    assert prof_hm.match(model.without_variations(["scale"]), target, settings).empty


def test_an_envelope_adds_the_shift_of_a_tune_to_the_varied_generator():
    rng, toy = np.random.default_rng(0), smooth(2, 2, bend=0.0, noise=0.002)
    share = 0.01 + 0.01 * np.cos(np.arange(20))
    model = prof_hm.train(with_variation(toy.runs(rng, 40), share))
    data = toy.data(rng, [0.5, 0.5], 0.005, 1 + 0.015 * np.sin(2 * np.arange(20)))
    nominal = model.without_variations(["all"])

    def moved(sources):
        return Reference(
            {a.path: sources(data.histograms[a.path], share[at]) for a, at in model.binning}
        )

    fit, plain = (prof_hm.tune(m, prof_hm.target(m, data)) for m in (model, nominal))
    lowered = moved(lambda h, x: replace(h, value=h.value / (1 + x)))
    other = prof_hm.tune(nominal, prof_hm.target(nominal, lowered))
    assert fit.error_scale > 1.5  # which must not multiply the shift
    for name, x in plain.parameters.items():
        added = np.sqrt(fit.errors[name] ** 2 - plain.errors[name] ** 2)
        assert added == pytest.approx(abs(other.parameters[name] - x), rel=0.1)
    assert "--fit-envelopes" in str(prof_hm.tune(model, fit.target, plain_errors=True).notes)

    # Data that were corrected with the same generator move with it, and nothing is left.
    def tied(h, x):
        total = np.hypot(h.error, x * h.value)
        return replace(h, down=total, up=total, sources={"model": np.outer(x * h.value, [-1, 1])})

    both = prof_hm.target(model, moved(tied), correlations=["variation=scale:model"])
    cancelled = prof_hm.tune(model, both)
    assert cancelled.parameters == pytest.approx(plain.parameters, abs=1e-4)
    assert cancelled.errors == pytest.approx(plain.errors, rel=0.02)


def test_real_shower_scale_weights():
    assert "--variation" in cli("ipol", SCALE / "mc", "-w", SCALE / "weights.txt").output
    cli("ipol", SCALE / "mc", "-w", SCALE / "weights.txt", "--variation", "scale:envelope:mur*")
    cli("tune", "-d", LEP / "ref", "-o", "with")
    cli("tune", "-d", LEP / "ref", "-o", "without", "--without-variation", "scale")
    varied, nominal = load("with/results.json"), load("without/results.json")
    # Tunes to the two variations themselves lie 0.010 to either side.
    assert 0.007 < varied["errors"]["alphaS"] < 0.016
    assert varied["parameters"] == pytest.approx(nominal["parameters"], rel=1e-6)
    assert varied["error_scale"] == pytest.approx(nominal["error_scale"], rel=1e-6)
    assert not varied["unconstrained"]
    parts = [part["alphaS"] for part in varied["error_budget"].values()]
    assert np.linalg.norm(parts) * varied["error_scale"] == pytest.approx(
        varied["errors"]["alphaS"]
    )
    cli("eigentunes", "-m", "without")
    cli("eigentunes", "-m", "with")
    shifts = [
        x["parameters"]["alphaS"] - varied["parameters"]["alphaS"]
        for x in load("valley/Eigentunes_cl68.json")["eigentunes"].values()
    ]
    assert np.linalg.norm(shifts) / np.sqrt(2) == pytest.approx(varied["errors"]["alphaS"], rel=0.2)


def test_real_correlated_lhc_data():
    shutil.copy(LHC / "weights.txt", "w")
    cli("ipol", LHC / "mc", "-w", "w")
    cli("tune", "-d", LHC / "ref", "-w", "w", "-o", "plain")
    cli("tune", "-d", LHC / "ref", "-w", "w", "--correlate", "histogram:sys*")
    plain, correlated = load("plain/results.json"), load("tunes/results.json")
    assert list(plain["goodness"]) == ["plain chi2"]
    assert correlated["gof"] == pytest.approx(correlated["goodness"]["correlated chi2"])
    assert correlated["gof"] != pytest.approx(correlated["goodness"]["plain chi2"], rel=0.001)
    assert "data histogram:sys*" in correlated["error_budget"]
    assert correlated["nuisance_pulls"]
    assert "the sources are" in refusal("tune", "-d", LHC / "ref", "--correlate", "all:lumi")
    assert "train with --variation" in refusal(
        "tune", "-d", LHC / "ref", "--correlate", "variation=pdf:sys*"
    )
    assert "write histogram:PATTERN" in refusal("tune", "-d", LHC / "ref", "--correlate", "sys")


def test_chi2_has_the_envelopes_that_were_fitted():
    rng, toy = np.random.default_rng(0), smooth(2, 2, bend=0.0, noise=1e-4)
    share = 0.05 * np.cos(np.arange(20))
    model = prof_hm.train(with_variation(toy.runs(rng, 12), share), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.5, 0.5], 0.005, 1 + share))
    fit = prof_hm.tune(model, target, FITTED, starts=1)
    value, error = fit.predict()
    covariance = np.diag(target.error**2 + error**2) + np.outer(share * value, share * value)
    right = (value - target.value) @ np.linalg.solve(covariance, value - target.value)
    assert fit.chi2 == pytest.approx(right, rel=0.01)
    assert prof_hm.publish(fit).tables["chi2"].rows[-1][2].value == pytest.approx(right, rel=0.01)
