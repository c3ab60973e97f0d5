"""Campaigns with the goal "tune"."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from campaigns import GENERATE, TOY, kill_driver_when, run, starts
from helpers import cli, load, refusal, write
from toys import smooth

import prof_hm
from prof_hm.campaign.for_tune import _before_over_last
from prof_hm.formats.records import Provenance, format_json


def config(waves, ranges="[0.6, 1.6]", more=""):
    write("card", "a = {a}\nseed = {seed}\nevents = {events}\n")
    return write(
        "c.toml",
        f"goal = 'tune'\n[parameters]\na = {ranges}\n[data]\nreference = '{TOY}/data.yoda'\n"
        "[job]\ntemplates = ['card']\n"
        f"command = '''echo {{seed}}:{{events}} >> {{here}}/starts; {GENERATE}'''\n"
        f"[waves]\n{waves}\n{more}",
    )


def jobs():
    """Return the seed and the events of every job that was started."""
    return [tuple(map(int, start.split(":"))) for start in starts()]


@pytest.mark.slow
def test_the_toy_example_finds_the_truth_and_verifies_it():
    said = cli("run", TOY / "tune.toml", "-o", "out").output
    tune, truth = load("out/tunes/results.json"), {"a": 1.1, "b": 2.5, "width": 0.7}
    for name, value in truth.items():
        assert abs(tune["parameters"][name] - value) < 3 * tune["errors"][name] < 0.01 * value
    verified = load("out/verify/verify.json")
    [real] = verified["runs"].values()
    assert (verified["consistent"], real["at_tune"]) == (True, True)
    assert f"real chi-square of {real['real_chi2']:,.1f} +- " in said
    assert "has finished" in cli("status", "out").output
    assert Path("out/report.html").exists()


@pytest.mark.slow
def test_it_resumes_exactly_keeps_its_budget_and_goes_on_with_a_larger_one():
    config("budget = 60000\nruns = [6, 4]\nmost = 3\nverify = 7000")
    kill_driver_when(lambda: len(starts()) >= 8)
    kill_driver_when(Path("out/verification1/runs").exists)
    run()
    *spent, last = jobs()
    assert (len(spent), last[1]) == (14, 7000)
    assert 59_900 < sum(events for _, events in spent) <= 60_000
    assert f"seed = {last[0]}\n" in Path("out/tunes/card").read_text()
    assert "waves.most" in {note["name"] for note in load("out/tunes/results.json")["warnings"]}
    first = Path("out/tunes/tune.dat").read_text()
    run()
    assert len(jobs()) == 15

    config("budget = 90000\nruns = [6, 4]\nmost = 4\nverify = 7000")
    status = prof_hm.campaign_status(run())
    assert len(jobs()) == len(dict(jobs())) == 20
    assert status["waves"][-1]["events_spent"] == sum(n for _, n in jobs()) - 2 * 7000 <= 90_000
    assert next(iter(load("out/verify/verify.json")["runs"])).endswith("verification2/runs/0019")

    config("budget = 60000\nruns = [6, 4]\nmost = 3\nverify = 7000")
    assert (run(directory="calm") / "tunes/tune.dat").read_text() == first


@pytest.mark.slow
def test_it_stops_once_the_data_limit_the_tune():
    config("budget = 20000000\nruns = [8, 4]", more="[match]\ndiscrepancy = '3%'")
    last = prof_hm.campaign_status(run())["waves"][-1]
    assert "would change nothing" in last["stopping"]["advice"]
    assert last["events_spent"] < 12_000_000


def test_a_key_that_an_older_release_lacked_cannot_be_added_unnoticed():
    config("budget = 20000\nruns = 6\nmost = 1")
    file = run() / "campaign.json"
    state = load(file)
    del state["fingerprint"]["priors"], state["fingerprint"]["data.ignore_labels"]
    file.write_text(json.dumps(state))
    run()
    write("priors", "a 1 0.1\n")
    write("c.toml", "priors = 'priors'\n" + Path("c.toml").read_text())
    assert "priors changed since" in refusal("run", "c.toml", "-o", "out")


@pytest.mark.slow
def test_runs_go_beyond_an_existing_scan_but_not_beyond_the_ranges():
    config("budget = 100000\nruns = 6\nmost = 1", "[0.7, 1.05]")
    run(directory="scan")
    scan = "first = 'scan/wave1/runs'\nbudget = 200000\nruns = 4\n"
    config(scan, "[0.7, 1.3]")
    assert load(run() / "tunes/results.json")["parameters"]["a"] == pytest.approx(1.1, abs=0.01)
    config(scan + "most = 2", "[0.7, 0.9]")
    assert load(run(directory="less") / "tunes/results.json")["parameters"]["a"] == pytest.approx(
        0.9
    )
    assert prof_hm.load_runs("less/wave2/runs").points.max() <= 0.9


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("'tune'", "'tuen'", "did you mean tune"),
        ("goal = 'tune'", "", 'need goal = "tune"'),
        ("budget = 1e5", "", "needs waves.budget"),
        ("1e5", "500", "too small for a first wave of 16 runs"),
        ("{events}", "1000", "uses {events}"),
        ("1e5", "1e5\n[match]\ndiscrepancy = '5%,3%'", "one value"),
    ],
)
def test_the_file_is_checked_before_anything_starts(old, new, cause):
    text = config("budget = 1e5").read_text().replace("templates = ['card']", "")
    assert cause in refusal("run", write("c.toml", text.replace(old, new)), "-o", "out")
    assert not Path("out").exists()


def test_a_dry_run_shows_the_waves_and_the_keys_without_effect():
    said = cli("run", config("budget = 1e5", more="[match]\nnth = 2"), "--dry-run")
    assert "wave 1: 16 runs of 937 events" in said.output
    assert "12500 events at the tune" in said.output
    assert "match.nth" in said.output


def test_on_slurm(slurm):
    config("budget = 200000\nruns = [6, 4]\nmost = 2", more="[batch]\nengine = 'slurm'\npoll = 1")
    command = [sys.executable, "-m", "prof_hm", "run", "c.toml", "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert len(starts()) == 11
    assert load("out/verify/verify.json")["consistent"]
    assert list(Path("out/verification1/batch").iterdir())


@pytest.mark.slow
def test_a_mended_card_is_verified_anew_and_the_users_own_verification_is_read():
    config("budget = 100000\nruns = 6\nmost = 1")
    for folder in (run(directory="scan") / "wave1/runs").glob("0*"):
        write(f"mc/{folder.name}/params.dat", (folder / "params.dat").read_bytes())
        write(f"mc/{folder.name}/toy.yoda", (folder / "toy.yoda").read_bytes())
    right = config("first = 'mc'\nbudget = 100000\nmost = 1").read_text()
    write("c.toml", right.replace(" 2.5 ", " 3.5 "))
    assert prof_hm.campaign_status(run())["verification"]["consistent"] is False
    write("c.toml", right)
    assert prof_hm.campaign_status(run())["verification"]["consistent"] is True
    [wrong] = Path("out/abandoned").glob("verification1-*/runs/0*")
    cli("verify", "out/tunes", "mc/0000", "mc/0001", "-o", "out/verify", "--no-plots")
    assert "verification" not in prof_hm.campaign_status("out")
    runs = "out/verification1/runs", wrong
    cli("verify", "out/tunes", *runs, "-o", "out/verify", "--no-plots", code=1)
    assert prof_hm.campaign_status("out")["verification"]["consistent"] is False


def test_failed_runs_do_not_count_as_events_of_their_wave():
    rng, toy = np.random.default_rng(0), smooth(2, bend=0.0)
    runs = toy.runs(rng, 26)
    runs.errors[20:] /= 2  # the six runs of the last wave have four times the events
    write("w/size.json", format_json({"runs": 10, "events": 1} | Provenance().record("size")))
    failed = {"failed": {key: {"reason": "exit code 1", "log": "", "tail": ""} for key in "abcd"}}
    write("w/jobs.json", format_json(failed | Provenance().record("jobs")))
    found = _before_over_last(prof_hm.train(runs, jobs=1), Path("w"))
    assert found == pytest.approx(20 / (6 * 4), rel=0.1)
