"""Apprentice's files in each command. The reference is its chi-square, written out here."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from approximations import entry, save, value
from helpers import ROOT, cli, load, read_points, refusal, write
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from toys import Toy, grid, write_runs

import prof_hm
from prof_hm.formats.kinds import agree

TRUTH = {"a": 0.4, "b": 22.0}
KEYS = [f"/A/{h}#{k}" for h in "gh" for k in range(4)]
VALUES = {
    key: entry([10 + i, 3 * np.cos(i), 3 * np.sin(i)], [1, 0.3, -0.05 * i], vmin=1, vmax=50)
    for i, key in enumerate(KEYS)
}
VALUES["/A/h#3"]["vmax"] = 2
# Apprentice squares its error, so a negative one counts.
ERRORS = {k: entry([0.3 * (-1) ** i, 0.1, 0], vmin=0, vmax=0.5) for i, k in enumerate(KEYS)}
DATA = {k: [value(VALUES[k], TRUTH) + 0.1 * np.sin(3 * i), 0.2] for i, k in enumerate(KEYS)}
FIT = "approx.json", "-e", "errs.json", "-d", "data.json"


def chi2(point, keys=KEYS, weights=(1, 1)):
    return sum(
        (weights["/h" in k] * (value(VALUES[k], point) - DATA[k][0])) ** 2
        / (DATA[k][1] ** 2 + value(ERRORS[k], point) ** 2)
        for k in keys
    )


def best(*arguments):
    at = lambda x: dict(zip("ab", x, strict=True))  # noqa: E731
    found = minimize(lambda x: chi2(at(x), *arguments), [0.5, 20], method="Nelder-Mead", tol=1e-9)
    return at(found.x.tolist()), found.fun


@pytest.fixture(autouse=True)
def files(in_scratch):
    save("approx.json", VALUES)
    save("errs.json", dict(reversed(ERRORS.items())))
    write("data.json", json.dumps(DATA))


@pytest.mark.parametrize("drop", [False, True])
def test_a_tune_minimises_apprentices_chi_square(drop):
    weights = write("w.txt", "/A/g 1\n/A/h 2\n")
    printed = cli("tune", *FIT, "-w", weights, *["--apprentice-bins"] * drop).output
    result, (point, least) = load("tunes/results.json"), best(KEYS[: 8 - drop], (1, 2))
    assert result["parameters"] == pytest.approx(point, rel=2e-3)
    assert result["gof"] == pytest.approx(least, abs=1e-3)
    assert f"{'Left out' if drop else 'Warning'}: bin /A/h#3: the data lie outside" in printed
    assert {"approx.json", "errs.json"} <= set(result["inputs"])


def test_a_tune_from_python_is_stored_and_goes_on_after_a_move():
    model = prof_hm.load_ipol("approx.json", "errs.json")
    fit = prof_hm.tune(model, prof_hm.target(model, "data.json", apprentice_bins=True))
    prof_hm.save_tune(fit, "tunes")
    Path("moved").mkdir()
    for name in ("approx.json", "errs.json", "data.json", "tunes"):
        shutil.move(name, "moved")
    cli("eigentunes", "-m", "moved/tunes", "-o", "eigen")
    moved = [prof_hm.read_parameters(x) for x in Path("eigen").glob("runs_2/*/params.dat")]
    rises = [chi2(x, KEYS[:7]) - fit.gof for x in moved]
    assert rises.count(pytest.approx(2, abs=0.02)) == 4


def test_predict_and_ls():
    cli("predict", "0.4,22", "approx.json", "-e", "errs.json")
    found = prof_hm.read_histograms("pred.yoda").histograms["/A/g"]
    assert_allclose(found.value, [value(VALUES[k], TRUTH) for k in KEYS[:4]])
    assert_allclose(found.error, [abs(value(ERRORS[k], TRUTH)) for k in KEYS[:4]])
    assert_allclose(found.axis.high, [1, 2, 3, 4])
    listed = cli("ls", "approx.json").output.split()
    assert listed == ["/A/g", "/A/h", "a", "0.0", "1.0", "b", "10.0", "30.0"]


def test_a_match_takes_values_and_errors_as_one_wave():
    printed = cli("match", *FIT, "--particles", 300, "--discrepancy", "0%", "--points", 200).output
    assert "does not know its own error" in printed
    assert len(load("match/summary.json")["waves"]) == 1
    points = read_points("match/points.dat")[1]
    assert (points.min(axis=0) < [0.4, 22]).all()
    assert (points.max(axis=0) > [0.4, 22]).all()
    region, (model,) = prof_hm.load_region("match")
    assert model.mc_error
    assert not region.judge(TRUTH)["ruled_out"]
    assert region.judge({"a": 0.9, "b": 22})["ruled_out"]


def test_the_explorer_predicts_the_same(browser):
    cli("tune", *FIT)
    page = browser.new_page(offline=True)
    page.goto(prof_hm.write_report("tunes").resolve().as_uri())
    point = load("tunes/results.json")["parameters"]
    assert_allclose(page.evaluate("explorer.prediction"), [value(VALUES[k], point) for k in KEYS])


def test_files_of_other_histograms_join_each_with_its_errors():
    for h, keys in (("g", KEYS[:4]), ("h", KEYS[4:])):
        save(f"{h}.json", {k: VALUES[k] for k in keys})
        save(f"e{h}.json", {k: ERRORS[k] for k in keys})
    files = "g.json", "h.json", "-e", "eh.json", "-e", "eg.json"
    cli("tune", *files, "-d", "data.json", "--apprentice-bins")
    assert load("tunes/results.json")["gof"] == pytest.approx(best(KEYS[:7])[1], abs=1e-3)
    assert "goes with no IFILE" in cli("tune", "g.json", "-e", "eh.json", code=2).output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("errs.json approx.json", "too large to be its errors"),
        ("approx.json -e approx.json", "too large to be its errors"),
        ("approx.json errs.json errs.json", "one file of values"),
        ("approx.json -e few.json", "no errors for /A/g#0"),
        ("approx.json -e nothing.json", "cannot be read"),
        ("approx.json --method conv", "no surrogate variance"),
        ("approx.json errs.json --limit-errs", "Apprentice's files do not hold"),
        ("approx.json -d errs.json", "it holds approximations"),
    ],
)
def test_what_cannot_work_is_refused(words, cause):
    save("few.json", {k: ERRORS[k] for k in KEYS[1:]})
    assert cause in refusal("tune", "-d", "data.json", *words.split())


def test_polynomials_are_trained_again_with_their_errors_and_ratios_are_not():
    toy = Toy(lambda x: 5 + x[:, :1] - x[:, 1:], 2, 1, 0.01)
    write_runs(runs := toy.runs(np.random.default_rng(0), grid(3, 3)), Path("mc"))
    box = {"names": toy.names, "low": (0, 0), "high": (1, 1)}
    save("p.json", {"/TOY/h000#0": entry([5, -0.5, 0.5], **box)})
    save("e.json", {"/TOY/h000#0": entry([0.05, -0.005, 0.005], **box)})
    save("q.json", {"/TOY/h000#0": entry([5, -0.5, 0.5], [1, 0, 0], **box)})
    model = prof_hm.load_ipol("p.json", "e.json")
    again = prof_hm.train(runs, model.recipe)
    assert_allclose(again.predict([0.2, 0.9]).variance, model.predict([0.2, 0.9]).variance)
    assert len(prof_hm.with_runs(model, "mc").runs) == 9
    with pytest.raises(prof_hm.ProfHMError, match="cannot be fitted again"):
        prof_hm.with_runs(prof_hm.load_ipol("q.json"), "mc")


def test_poles_lost_bins_and_other_boxes_are_told():
    odd = {
        "/A/g#0": entry([1, 0, 0], [1, -0.6, 0.41]),  # zero in one corner only
        "/A/g#1": entry([1, 0, 0], [-0.1, 0, 0, 1, 0, 1], n=2),  # zero on a small circle
        "/A/g#2": entry([np.nan, 0, 0]),
        "/A/g#3": entry([12, 1, 0], low=(0.1, 10)),
    }
    model = prof_hm.load_ipol(save("approx.json", VALUES | odd))
    assert model.trusted.tolist() == [False] * 3 + [True] * 5
    target = prof_hm.target(model, "data.json", apprentice_bins=True)
    assert target.bins.tolist() == [0, 1, 4, 5, 6]
    assert "another box" in {note.name: note.reason for note in target.notes}["/A/g#3"]
    write("w.txt", "/A/h\n")
    assert "/A/g#0, /A/g#1: has a pole" in cli("tune", *FIT, "-w", "w.txt").output


def test_a_tune_and_a_match_of_other_json_data_are_told_apart():
    tune = {"format": "prof_hm tune", "inputs": {"approx.json": "1", "data.json": "2"}}
    assert agree(tune, tune | {"format": "prof_hm match"})
    assert not agree(
        tune, {"format": "prof_hm match", "inputs": {"approx.json": "1", "d.json": "3"}}
    )


MINIMUM = """# Objective value at best fit point: {gof:.2f} (1.00 without weights)
# Degrees of freedom: 5
# phi2/ndf: 0.200
# Minimisation took 0.01 seconds
# Command line: /usr/bin/app-tune2 {words}
# Best fit point:#
# PNAME\t PVALUE #    COMMENT    [  PLOW  ...   PHIGH ]
#
a     \t {a!r} # {remark}    [  0.0   ...   1.0  ]
b     \t{b!r} #               [ 10.0   ...  30.0  ]
"""


def test_compare_takes_apprentices_tune_with_its_inputs(monkeypatch):
    point, least = best(KEYS[:7], (1, 2))
    words = "-s 10 gone.txt data.json approx.json -e errs.json -o out/first"
    write(
        "out/first/minimum_tnc_10_1.txt", MINIMUM.format(gof=least, words=words, remark="", **point)
    )
    weights = write("out/first/weights_tnc_10_1.txt", "/A/g 1\n/A/h 2\n")
    cli("tune", *FIT, "-w", weights, "--apprentice-bins")
    monkeypatch.chdir("out")
    for other in ("first", "../tunes"):
        assert "different inputs" not in cli("compare", "first", other, "--tolerance", 0.1).output
        assert load("compare.json")["gof"] == pytest.approx({"a": least, "b": least}, abs=1e-3)
    write("first/minimum_ncg_1_1.txt", "")
    assert "several of Apprentice's tunes" in refusal("compare", "first", "../tunes")


def test_the_migration_pages_examples_run():
    point, least = best(KEYS[:7])
    words = "weights.txt data.json approx.json -e errs.json"
    write("tune/minimum_tnc_1_1.txt", MINIMUM.format(gof=least, words=words, remark="", **point))
    write("weights.txt", "/A/g 1\n/A/h 1\n")
    page, names = (ROOT / "docs/from-apprentice.md").read_text(), {"prof_hm": prof_hm}
    for line in re.findall(r"^\$ prof-hm-(.*)", page, re.MULTILINE):
        cli(*line.split())
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert load("tunes/results.json")["gof"] == pytest.approx(least, abs=1e-3)
    assert names["shifts"]["beyond_tolerance"] == []


@pytest.mark.parametrize("seed", range(8))
def test_its_command_line_is_read_in_any_spelling(seed):
    rng = np.random.default_rng(seed)
    errors = rng.choice(
        ["-e errs.json", "-eerrs.json", "--errorapprox=errs.json", "--err errs.json"]
    )
    limits = rng.choice(["-l lim.txt", "--limits=lim.txt"])
    words = ["w.txt", "data.json", "approx.json"]
    for option in (errors, limits, "-v", "--no-check", "--msp -1,2", "-a lbfgsb", "-f"):
        words.insert(rng.integers(len(words) + 1), option)
    write("lim.txt", "a 0.4\nb 15 25\n")
    text = MINIMUM.format(gof=3, words=" ".join(words), remark="FIX & ONBOUND", **TRUTH)
    found = prof_hm.read_tune(write("tune/minimum_tnc_1_1.txt", text).parent)
    assert (found.ipol_files, found.data) == (("approx.json", "errs.json"), "data.json")
    assert (found.parameters, found.gof, found.ndof) == (TRUTH, 3, 5)
    assert (found.limits.fixed, found.limits.bounds) == ({"a": 0.4}, {"b": (15, 25)})
