import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, write
from toys import grid, smooth, write_data, write_runs

import prof_hm

TRUTH = [0.4, 0.6, 0.5]


def tuned(toy, rng, runs, error, factor=1.0, **settings):
    model, data = prof_hm.train(toy.runs(rng, runs), jobs=1), toy.data(rng, TRUTH, error, factor)
    return prof_hm.tune(model, prof_hm.target(model, data), **settings)


def test_expected_chi2_is_what_real_runs_give_where_chi2_is_not():
    toy, rng, found = smooth(3, 3, 6, noise=0.03), np.random.default_rng(0), []
    for _ in range(8):
        fit = tuned(toy, rng, 40, 0.003, 1 + 0.04 * rng.standard_normal(18))
        best, large = np.array([*fit.parameters.values()]), replace(toy, noise=0.03 / 10**0.5)
        runs = large.runs(rng, np.tile(best, (20, 1)))
        terms = (runs.values - fit.target.value) ** 2 / (fit.target.error**2 + runs.errors**2)
        found.append([terms.sum(axis=1).mean(), fit.expected_chi2, fit.chi2])
    real, expected, chi2 = np.mean(found, axis=0)
    assert 0.7 < real / expected < 1.2
    assert real > 1.5 * chi2


def test_a_discrepancy_can_make_the_emulator_good_enough():
    toy = smooth(3, 3, 6)
    for settings, limited in (({}, True), ({"discrepancy": "5%"}, False)):
        fits = (tuned(toy, np.random.default_rng(seed), 40, 0.002, **settings) for seed in range(3))
        assert np.median([fit.emulator_limited for fit in fits]) == limited


def test_the_terminal_and_the_report_say_what_limits_a_tune(toy):
    assert "The data limit" in (
        said := cli("tune", toy / "ipol.dat", "-d", toy / "ref", "--discrepancy", "10%").output
    )
    assert "prof-hm verify tunes RUN" in said
    assert prof_hm.read_tune("tunes").emulator_limited is False
    generator, rng = smooth(3, 1, 6, noise=0.03), np.random.default_rng(0)
    write_data(generator.data(rng, TRUTH, 0.003), Path("ref"))
    cli("ipol", write_runs(generator.runs(rng, 15), Path("mc")))
    said = cli("tune", "-d", "ref", "-o", "few").output
    cli("report", "few")
    for text in (said, Path("few/report.html").read_text()):
        assert re.search("emulator.{,90} limits this fit", text)
        assert "--next 10" in text
        assert "--add few/next" in text
    record = load("few/results.json")
    assert record["expected_chi2"] == pytest.approx(prof_hm.load_tune("few")[1].expected_chi2)
    cli("tune", toy / "classic.dat", "-d", toy / "ref", "-o", "old")
    assert load("old/results.json")["emulator_limited"] is None


def test_compare_ranks_only_beyond_the_emulators_error_and_then_rightly():
    toy, rng, verdicts = smooth(3, 3, 6, noise=0.03), np.random.default_rng(1), []
    for _ in range(4):
        fit = tuned(toy, rng, 20, 0.003)
        best = np.array([*fit.parameters.values()])
        for step in (0.003, 0.003, 0.01, 0.01, 0.3):
            other = best + step * rng.choice([-1, 1], 3)
            file = write("b", "".join(f"p{i} {x}\n" for i, x in enumerate(other)))
            pulls = (toy.function(np.array([best, other])) - fit.target.value) / fit.target.error
            better = prof_hm.compare(fit, file)["better"]
            assert better in (None, "ab"[(pulls**2).sum(axis=1).argmin()])
            verdicts.append(better)
    assert verdicts[::5] == [None] * 4
    assert verdicts[4::5] == ["a"] * 4


def test_a_polynomial_on_a_grid_is_told_not_to_be_trusted():
    toy, rng = smooth(2, 1), np.random.default_rng(0)
    write_runs(toy.runs(rng, 0.05 + 0.9 * grid(3, 3)), Path("grid"))
    write_runs(toy.runs(rng, 12), Path("random"))
    write_data(toy.data(rng, TRUTH[:2], 0.02), Path("ref"))
    quadratic = ("--surrogate", "polynomial", "--order", 2, "--penalty", "ridge")
    for runs, options, trusted in [
        ("grid", quadratic, False),
        ("grid", (), True),
        ("random", quadratic, True),
    ]:
        cli("ipol", runs, "-j", 1, *options)
        said = " ".join(cli("tune", "-d", "ref", "--starts", 1).output.split())
        assert ("are 68% intervals" in said) == trusted
        for warning in ("errors: cannot be trusted", "cannot be used", "train the default"):
            assert (warning in said) != trusted


def test_a_fit_that_the_emulator_may_have_lured_is_told_the_remedy():
    for error, size, told in [(0.002, 0, True), (0.002, 10, False), (0.05, 0, False)]:
        fit = tuned(smooth(3, 3, 6), np.random.default_rng(2), 40, error, starts=1, run_size=size)
        assert ("--run-size 10" in str(fit.notes)) == told


def test_bins_without_any_error_are_named(toy):
    data = prof_hm.load_data(toy / "ref")
    h = data.histograms["/TOY/h000"]
    errors = np.r_[0, 0, h.error[2:]]
    exact = {**data.histograms, h.path: replace(h, down=errors, up=errors)}
    problem = prof_hm.Problem(toy / "ipol.dat", "ref").with_data(replace(data, histograms=exact))
    assert "/TOY/h000#1 have neither" in str(problem.tune(discrepancy="/TOY/h000#0=5%").notes)
    assert "have neither" not in str(problem.tune(discrepancy="/TOY/h000=5%").notes)
