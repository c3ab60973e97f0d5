"""Stages proposed from the sensitivities, and the commands that are written for them."""

import contextlib
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from linear import DATA, PATHS, TRUTH, write_data
from toys import Toy

import prof_hm


def test_groups_of_parameters_get_the_histograms_that_they_move():
    rng, groups = np.random.default_rng(0), np.array([0, 1, 2, 0, 1, 2])
    slopes = rng.normal(size=(6, 36)) * np.where(groups[:, None] == np.arange(36) // 12, 1, 0.03)
    toy = Toy(lambda x: 10 + x @ slopes, 6, 4, noise=1e-5)
    model = prof_hm.train(toy.runs(rng, 20), prof_hm.Recipe("polynomial", order=1))
    weights = ["/TOY 2", "/TOY/h000#1 0", "/TOY/h004#2:4 3", "/TOY/h008 1.5 normS"]
    target = prof_hm.target(model, toy.data(rng, np.full(6, 0.5), 0.002), weights)
    plan = prof_hm.propose_stages(fit := prof_hm.tune(model, target), 3)
    assert sorted(zip(plan.free, plan.histograms, strict=True)) == [
        ([f"p{k}", f"p{k + 3}"], [f"/TOY/h{h:03d}" for h in range(3 * k, 3 * k + 3)])
        for k in range(3)
    ]
    assert (plan.rounds, plan.notes) == (2, ())
    again = prof_hm.target(model, target.lineup.reference, [x for one in plan.weights for x in one])
    for name in ("bins", "weight", "norm"):
        np.testing.assert_array_equal(getattr(again, name), getattr(target, name))
    assert len(prof_hm.propose_stages(fit).free) == 2


def test_the_script_gives_the_errors_that_the_proposal_promises(linear):
    write("my priors.txt", f"a {TRUTH[0]} 2\n")
    write("limits.txt", "c 0.1 0.9\n")
    options = ["--priors", "my priors.txt", "--limits", "limits.txt", "--discrepancy", "0.001%"]
    printed = cli("tune", "-d", "ref", "-o", "a tune", "--stages", 2, *options).output
    assert "sh 'a tune/stages.sh'" in " ".join(printed.split())
    record, joint = load("a tune/stages.json"), prof_hm.read_tune("a tune")
    assert sorted(tuple(x.values()) for x in record["stages"]) == [
        (["a"], PATHS[:3]),
        (["b", "c"], PATHS[3:]),
    ]
    with contextlib.chdir("a tune"):
        for line in Path("stages.sh").read_text().splitlines()[3:]:
            cli(*shlex.split(line)[1:])
    last = prof_hm.read_tune(Path("a tune", record["result"]))
    for name, error in joint.errors.items():
        assert last.errors[name] / error == pytest.approx(record["error_growth"][name], rel=0.01)
    for name in ("limits", "discrepancy"):
        assert last.record["settings"][name] == joint.record["settings"][name]
    assert last.record["settings"]["priors"]["covariance"] == [[4.0]]
    cli("tune", "-d", "ref", "-o", "a tune")
    assert not Path("a tune/stages.sh").exists()


def test_stages_that_make_up_for_each_other_are_warned_of(linear):
    plan = prof_hm.propose_stages(linear.tune(weights={"/K/h[013]": 1}, limits={"a": 18.0}))
    assert plan.left_per_round > 0.3
    assert bool(plan.notes) == (plan.left_per_round > 0.5 or max(plan.error_growth.values()) > 1.5)
    assert "cannot make 4 stage" in refusal("tune", "-d", "ref", "--stages", 4)
    assert not Path("tunes").exists()


def test_each_stage_gets_the_rules_of_its_own_histograms(linear):
    write_data("shared", DATA, shared=0.002)
    own, shared = (Path(x, "A.yoda").read_text().split("\n\n") for x in ("ref", "shared"))
    write("ref/A.yoda", "\n\n".join(own[:3] + shared[3:]))
    rules = {"discrepancy": ["/F/=0.01%", "/K/h0#0=0.02%"], "correlate": "all:scale"}
    prof_hm.save_tune(fit := linear.tune(**rules), "tunes")
    record, used = prof_hm.save_stages(prof_hm.propose_stages(fit, 2), "tunes"), {}
    with contextlib.chdir("tunes"):
        for k, stage in enumerate(record["stages"]):
            cli(*shlex.split(record["commands"][k])[1:])
            settings = load(f"round1-stage{k + 1}/results.json")["settings"]
            used[stage["free"][0]] = settings["discrepancy"] + settings["correlate"]
    assert used == {"a": ["/F/=0.01%"], "b": ["/K/h0#0=0.02%", "all:scale"]}
