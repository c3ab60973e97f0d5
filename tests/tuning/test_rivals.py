"""Tunes and matches of switches, modes and counts, on generators that are linear in them."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write

import prof_hm
from prof_hm import Axis, InputError, Limits
from prof_hm.core.histogram import Histogram
from prof_hm.core.runs import declare
from prof_hm.core.target import Reference
from prof_hm.core.whole import allowed_values
from prof_hm.design.in_region import next_design
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.matching.match import match
from prof_hm.matching.settings import Matching, Rule
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.storage import save_model
from prof_hm.tuning.bootstrap import bootstrap
from prof_hm.tuning.eigentunes import eigentunes
from prof_hm.tuning.fit import tune
from prof_hm.tuning.profiles import rises, scan_values
from prof_hm.tuning.solution import Search

X = np.arange(12.0)
WAVES = np.array([np.sqrt(2 / 12) * np.cos(np.pi * k * (X + 0.5) / 12) for k in range(1, 12)])
"""Orthonormal rows. The data's errors are 1, so chi-square is a squared length in them."""


def histogram(values, error):
    return {"/T/h": Histogram(Axis("/T/h", X, X + 1), 100 + values, *[np.full(12, error)] * 2)}


def runs_of(effects, levels, count=36):
    """The parameters are ``levels`` and, if an effect is left for it, x from 0 to 1."""
    rng = np.random.default_rng(0)
    columns = {name: rng.permutation(np.resize(values, count)) for name, values in levels.items()}
    if len(effects) > len(levels):
        columns["x"] = rng.permutation(np.linspace(0, 1, count))
    return prof_hm.make_runs(
        {
            f"{i:04d}": (
                dict(zip(columns, row.tolist(), strict=True)),
                histogram(row @ effects + rng.normal(0, 1e-3, 12), 1e-3),
            )
            for i, row in enumerate(np.array(list(columns.values()), dtype=float).T)
        }
    )


def problem(effects, levels, truth, count=36, runs=None):
    runs = runs or runs_of(effects, levels, count)
    model = prof_hm.train(runs, Recipe("polynomial", 1), jobs=1)
    return model, prof_hm.target(model, Reference(histogram(np.array(truth) @ effects, 1.0)))


def reasons(result):
    return " | ".join(f"{note.name} {note.reason}" for note in result.notes)


@pytest.mark.parametrize(
    ("column", "declared", "levels"),
    [
        ([0, 1] * 9, None, (0, 1)),
        ([4, 0, 1], None, (0, 1, 4)),
        ([*range(3, 14), 20], None, tuple(range(3, 21))),
        ([0, 1, 0.5], None, ()),
        (np.arange(1, 30) * 123457, None, ()),
        ([170, 172, 174], "continuous", ()),
        ([*range(0, 110, 10)] * 2, None, tuple(range(0, 110, 10))),
        ([1, 4], "integer", (1, 2, 3, 4)),
        ([*range(3, 14), 20], "choice", (*range(3, 14), 20)),
    ],
)
def test_which_values_are_allowed(column, declared, levels):
    assert allowed_values(np.array(column, dtype=float), declared) == levels


def test_a_last_whole_value_is_no_bound_but_the_end_of_a_range_is():
    effects = np.array([30 * WAVES[0], 30 * WAVES[1]])
    found = tune(*problem(effects, {"n": [1, 2, 3]}, [3, 1.2]))
    assert (found.parameters["n"], found.on_bound) == (3, ("x",))


def test_the_tune_is_the_best_allowed_fit_and_no_rounded_one():
    # Two switches nearly cancel. The fractions (0.6, 0.4) would round to the worst choice.
    effects = np.array([30 * WAVES[0] + 6 * WAVES[1] + 2 * WAVES[2], -30 * WAVES[0], 20 * WAVES[2]])
    found = tune(*problem(effects, {"a": (0, 1), "b": (0, 1)}, [0.6, 0.55, 0.5]))
    assert found.parameters == {"a": 1, "b": 1, "x": pytest.approx(0.46, abs=1e-3)}
    assert found.gof == pytest.approx(1.5**2 + 2.4**2, abs=0.02)
    effects[0] += 3 * WAVES[1]
    found = tune(*problem(effects, {"a": (0, 1), "b": (0, 1)}, [0.6, 0.45, 0.5]))
    assert (found.parameters["a"], found.parameters["b"]) == (1, 1)


def test_eight_switches_are_tuned_together():
    rng, levels = np.random.default_rng(1), dict.fromkeys("abcdefgh", (0, 1))
    effects = 5 * (rng.normal(size=(9, 11)) + rng.normal(size=11)) @ WAVES
    truth = np.append(rng.random(8), 0.5)
    every = np.array(list(product((0, 1), repeat=8)))
    left = truth @ effects - every @ effects[:8]
    x = np.clip(left @ effects[8] / (effects[8] @ effects[8]), 0, 1)
    chi2 = ((left - x[:, None] * effects[8]) ** 2).sum(axis=1)
    found = tune(*problem(effects, levels, truth))
    assert list(found.parameters.values())[:8] == every[chi2.argmin()].tolist()
    assert found.gof == pytest.approx(chi2.min(), rel=1e-2)


CLOSE = np.array([6 * WAVES[0] + 0.8 * WAVES[1], 20 * WAVES[0]])
"""Switching a off is nearly made up for by 0.3 more of x, at a cost of 0.8 sigma."""


def test_a_value_that_fits_about_as_well_is_told_and_in_the_errors():
    found = tune(*problem(CLOSE, {"a": (0, 1)}, [1, 0.4]))
    share = 1 / (1 + np.exp(0.8**2 / 2))
    assert found.errors["x"] == pytest.approx(np.sqrt(0.05**2 + share * 0.3**2), rel=0.01)
    assert "a fits about as well at 0 (0.8 sigma worse)" in reasons(found)
    assert "do not cover" not in reasons(found)
    other = {"a": 0, "x": pytest.approx(0.7, abs=1e-3)}
    assert found.minima[1].parameters == other
    assert [found.parameters_at(one.point) for one in eigentunes(found)] == [
        {"a": 1, "x": pytest.approx(0.45, abs=1e-3)},
        {"a": 1, "x": pytest.approx(0.35, abs=1e-3)},
        found.parameters,
        other,
    ]
    for i, grid, expected in ((0, scan_values(found, 0, 9), [0.64, 0]), (1, [0.7], [0.64])):
        assert rises(found, [i], [grid], profiled=True) == pytest.approx(expected, abs=0.02)
    replicas = bootstrap(found, 60, jobs=1).points[:, 0]
    assert set(replicas) == {0, 1}
    assert (replicas == 0).mean() == pytest.approx(0.345, abs=0.18)  # Phi(-0.4), 3 deviations


def test_a_settled_mode_leaves_the_other_errors_alone_and_obeys_limits():
    effects = np.array([WAVES[0] + 10 * WAVES[1], 20 * WAVES[0]])
    model, target = problem(effects, {"m": (0, 1, 4)}, [1, 0.5])
    found = tune(model, target, search=Search(extrapolate=True), minos=True)
    assert found.errors == pytest.approx({"m": 0.1, "x": 0.05}, rel=0.01)
    assert "fits" not in reasons(found)
    bounded = tune(model, target, search=Search(Limits({"m": (1.5, 9)})))
    assert bounded.parameters == {"m": 4, "x": pytest.approx(0.35, abs=1e-3)}
    for limits in (Limits(fixed={"m": 0.5}), Limits(fixed={"m": 2}), Limits({"m": (2, 3)})):
        with pytest.raises(InputError, match="takes only 0, 1, 4"):
            tune(model, target, search=Search(limits))


def test_a_mass_on_whole_numbers_is_pointed_out_and_can_be_declared_continuous():
    effects, levels = np.array([0.1 + 8 * WAVES[0], 20 * WAVES[1]]), {"m": (-2, 0, 2)}
    model, target = problem(effects, levels, [0.7, 0.5])
    assert "m fits much better at 0.7" in reasons(tune(model, target)).replace("0.69999", "0.7")
    runs = declare(model.runs, {"m": "continuous"})
    save_model(problem(effects, levels, [0.7, 0.5], runs=runs)[0], "ipol.dat")
    found = tune(prof_hm.load_ipol("ipol.dat"), target)
    assert found.parameters["m"] == pytest.approx(0.7, abs=1e-3)
    for wrong in ({"x": "integer"}, {"M": "continuous"}, {"m": "real"}):
        with pytest.raises(InputError):
            declare(runs, wrong)


def test_a_classic_file_takes_whole_values_only_if_they_are_declared():
    runs, truth = runs_of(CLOSE, {"a": (0, 1)}), [0.8, 0.4]
    for given, value in ((runs, pytest.approx(0.8, abs=0.01)), (declare(runs, {"a": "choice"}), 1)):
        save_model(prof_hm.train(given, Recipe("classic", 1)), "classic.dat")
        found = tune(prof_hm.load_ipol("classic.dat"), problem(CLOSE, {"a": (0, 1)}, truth)[1])
        assert found.parameters["a"] == value
        assert ("--choice a" in reasons(found)) == (given is runs)


FIXED = Matching(Rule(cutoff=3.0, outputs="all"), points=600, particles=1500)


def test_volume_counts_the_values_of_a_mode_alike_over_two_waves():
    effects = np.array([8 * WAVES[0], 100 * WAVES[0]])
    first = problem(effects, {"m": (0, 1, 4)}, [1, 0.14])
    found = match([first], FIXED, jobs=1)
    grid = np.array(list(product((0, 1, 4), np.linspace(0, 1, 4000))))
    # The default discrepancy is 2% of the data.
    data = first[1].value
    passes = (np.abs(100 + grid @ effects - data) / np.hypot(1, 0.02 * data)).max(axis=1) <= 3
    assert found.volume == pytest.approx(passes.mean(), abs=3 * found.volume_error)
    for value in (0, 1, 4):
        share = (grid[passes, 0] == value).mean()
        assert (found.sample[:, 0] == value).mean() == pytest.approx(share, abs=0.07)
    drawn = found.posterior(500).points
    for points in (
        found.sample,
        found.waves[0].near_best_fit,
        next_design(found, 20),
        drawn,
    ):
        assert set(points[:, 0]) <= {0, 1, 4}
        assert not any(found.region.judge(x)["ruled_out"] for x in points)
    assert found.region.judge(np.array([0.5, 0.18]))["not_whole"] == ["m"]

    # Runs at one value of the mode, against data that nothing else would pass, judge only it.
    second = problem(np.array([8 * WAVES[0], 300 * WAVES[0]]), {"m": (1,)}, [1, 0.14])
    both = match([first, second], FIXED, jobs=1)
    assert both.region.contains(np.array([[0, 0.3], [1, 0.14], [1, 0.25]])).tolist() == [1, 1, 0]
    assert found.region.contains(np.array([1, 0.25]))


def test_a_later_wave_rules_nothing_out_at_a_mode_that_it_did_not_run():
    first = problem(np.array([0.5 * WAVES[0], 20 * WAVES[1]]), {"m": (0, 1, 4)}, [1, 0.5])
    # A straight line through modes 0 and 4 would have mode 1 miss these data.
    second = problem(np.array([80 * WAVES[0], 20 * WAVES[1]]), {"m": (0, 4)}, [4, 0.5])
    save_model(first[0], "1.dat"), save_model(second[0], "2.dat")
    waves = [(prof_hm.load_ipol("1.dat"), first[1]), (prof_hm.load_ipol("2.dat"), second[1])]
    found = match(waves, FIXED, jobs=1)
    assert "cover only part of the region in m" in reasons(found)
    prof_hm.save_match(found, "match")
    for region in (found.region, prof_hm.load_region("match")[0]):
        points = np.array([[0, 0.5], [1, 0.5], [2, 0.5], [4, 0.5]])
        assert region.contains(points).tolist() == [0, 1, 0, 1]
        assert region.judge(points[2])["outside_box"] == ["m"]
    assert "at 2 is a guess" in found.space.extrapolation_notes(points[2])[0].reason


@pytest.mark.parametrize("effects", [CLOSE, 0.8 * WAVES[:1]])
def test_nested_sampling_weighs_the_values_of_a_switch(effects):
    fit = tune(*problem(effects, {"a": (0, 1)}, [1, 0.4][: len(effects)]))
    found = prof_hm.nested_sampling(fit, prof_hm.Nesting(points=300, tolerance=0.5))
    off = np.exp(-(0.8**2) / 2)
    assert set(found.points[:, 0]) == set(found.quantiles([0.1, 0.9])[0]) == {0, 1}
    assert found.weights @ found.points[:, 0] == pytest.approx(1 / (1 + off), abs=0.1)
    evidence = (1 + off) / 2 * (np.sqrt(2 * np.pi) / 20) ** (len(effects) - 1)
    assert found.log_evidence == pytest.approx(np.log(evidence), abs=0.25)


def test_a_match_of_switches_alone_and_an_empty_one():
    effects, levels = 40 * WAVES[:3], dict.fromkeys("abc", (0, 1))
    model, target = problem(effects, levels, [1, 0, 1])
    assert tune(model, target).parameters == {"a": 1, "b": 0, "c": 1}
    found = match([(model, target)], FIXED, jobs=1)
    assert np.unique(found.sample, axis=0).tolist() == [[1, 0, 1]]
    assert found.volume == pytest.approx(1 / 8, abs=3 * found.volume_error)
    summary = prof_hm.save_match(found, "match")
    assert summary["bounding_box_volume"] == 1 / 8
    assert summary["value_shares"] == {"a": {1: 1}, "b": {0: 1}, "c": {1: 1}}
    assert Path("match/points.csv").read_text().splitlines()[1].startswith("1,0,1,")
    assert next_design(found, 3).tolist() == [[1, 0, 1]] * 3
    between = replace(target, value=100 + np.array([0.6, 0, 1]) @ effects)
    assert match([(model, between)], FIXED, discrepancy="2%", jobs=1).empty


def test_every_card_of_every_command_has_whole_values_and_the_template_s_bytes():
    runs = runs_of(CLOSE, {"a": (0, 1)})
    for i, name in enumerate(runs.names):
        write(f"mc/{name}/params.dat", "a {a}\nx {x}\n".format(**runs.point(i)))
        write(f"mc/{name}/out.yoda", format_yoda(histogram(runs.values[i] - 100, 1e-3).values()))
    write(
        "ref/d.yoda",
        format_yoda(histogram([1, 0.4] @ CLOSE, 1.0).values()).replace("/T/", "/REF/T/"),
    )
    card, common = write("card", b"\xfc {a} {a:d}\r\n{x}"), ["ipol.dat", "-d", "ref"]
    assert "a: is a whole number in every run" in cli("ipol", "mc", "-j1").output
    cli("tune", *common, "--profiles", "--contours")
    cli("eigentunes", *common, "-m", "tunes/results.txt", "-t", card)
    cli("match", *common, "-j1", "--next", 8, "-t", card, "--particles", 300, "--posterior", 50)
    cards = {path.read_bytes().partition(b"\n")[0] for path in Path().glob("*/*/*/card")}
    assert cards == {b"\xfc 0 0\r", b"\xfc 1 1\r"}
    files = [*Path().glob("[mv]*/*/*/params.dat"), *Path().rglob("tune*.dat")]
    assert {path.read_text().split()[1] for path in files} == {"0", "1"}
    cli("match", *common, "-j1", "-o", "again", "--particles", 300, "--check", "match/next")
    assert load("again/summary.json")["checked"] == {"points": 8, "ruled_out": []}
    assert "takes only 0, 1" in refusal("tune", *common, "--limits", write("limits", "a 0.5"))


def run_generator(scan):
    for folder in Path(scan).glob("*/"):
        point = np.array(list(prof_hm.read_parameters(folder / "params.dat").values()))
        write(folder / "out.yoda", format_yoda(histogram(point @ CLOSE, 1e-3).values()))


@pytest.mark.parametrize(
    ("line", "options", "levels", "told"),
    [
        ("m 2 6 integer", [], (2, 3, 4, 5, 6), ""),
        ("m 2 6 integer", ["--surrogate", "classic"], (2, 3, 4, 5, 6), ""),
        ("m 2 6 integer", ["--continuous", "m"], None, ""),
        ("m 2 4 6 choice", [], (2, 4, 6), ""),
        ("m 2 6 continuous", [], None, ""),
        ("m 2 6", [], None, "ipol --choice m"),
        ("m 2 6", ["--choice", "m"], (2, 4, 6), ""),
        ("m 2 6", ["--integer", "m"], (2, 3, 4, 5, 6), ""),
    ],
)
def test_training_follows_the_ranges_unless_told_otherwise(line, options, levels, told):
    cli("sample", write("r", f"{line}\nx 0 1"), "--sampler", "grid", "-n", 3)
    run_generator("scan")
    cli("ipol", "scan", "-j1", "--surrogate", "polynomial", "--order", 1, *options)
    model = prof_hm.load_ipol("ipol.dat")
    assert model.space.levels.get("m") == levels
    said = [note.reason for note in model.notes if note.kind == "parameter"]
    assert [told in reason for reason in said] == [True] * bool(told)


def test_values_rounded_after_sampling_are_recognised():
    cli("sample", write("r", "m 0 1\nx 0 1"), "-n", 8)
    for file in Path("scan").glob("*/params.dat"):
        m, x = prof_hm.read_parameters(file).values()
        write(file, f"m {round(m)}\nx {x}")
    run_generator("scan")
    assert prof_hm.load_runs("scan").space().levels == {"m": (0, 1)}
    assert "give that run the value" in refusal("ipol", "scan", "--choice", "x")
    assert "two kinds" in cli("ipol", "scan", "--choice", "m", "--integer", "m", code=2).output


def test_replicas_count_the_other_whole_values_once():
    fit = tune(*problem(CLOSE, {"a": (0, 1)}, [1, 0.4]), starts=1)
    a, x = bootstrap(fit, 30, jobs=1).points.T
    # With the switch's part taken out, the data's errors alone are left.
    assert (x + 0.3 * a).std() == pytest.approx(0.05, rel=0.35)


def test_stored_replicas_that_counted_the_other_whole_values_twice_say_so():
    fit = tune(*problem(CLOSE, {"a": (0, 1)}, [1, 0.4]), starts=1)
    prof_hm.save_bootstrap(bootstrap(fit, 10, jobs=1), "replicas")
    for version, count in (("0.6.0", 0), ("0.5.0", 1)):
        file = "replicas/bootstrap.json"
        write(file, json.dumps(load(file) | {"version": version}))
        notes = prof_hm.replica_errors(fit, "replicas").notes
        assert sum("whole values twice" in note.reason for note in notes) == count
