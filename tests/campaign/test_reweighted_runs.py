"""Campaigns whose runs are reweighted."""

from pathlib import Path

import numpy as np
import pytest
from campaigns import LOSSY, run
from helpers import load, refusal, write
from reweighting import truth, yoda

import prof_hm
from prof_hm.campaign import job

CARD = "{a} {b} {c} {events} {seed};{reweighted}"
REWEIGHT = "parameters = ['a', 'b']\nentry = '{weight} {a} {b}'\nseparator = ';'"


def config(goal, waves, card=CARD, reweight=REWEIGHT, job=""):
    write("card", card)
    data = yoda(np.random.default_rng(0), np.zeros(3), {}, 20000)
    write("data.yoda", data.replace(" /T/", " /REF/T/"))
    return write(
        "c.toml",
        f"goal = '{goal}'\n[parameters]\na = [-0.3, 0.3]\nb = [-0.3, 0.3]\nc = [-0.3, 0.3]\n"
        "[data]\nreference = 'data.yoda'\n[job]\ntemplates = ['card']\ncommand = 'generate'\n"
        f"{job}\n[reweight]\n{reweight}\n[waves]\n{waves}\n",
    )


@pytest.fixture
def events(monkeypatch):
    """Run the jobs in this process, from their cards alone; return each one's events."""
    made, shell = [], job.run_command

    def generate(command, setup, folder, timeout):
        if command != "generate":
            return shell(command, setup, folder, timeout)
        first, *entries = (part.split() for part in (folder / "card").read_text().split(";"))
        point, (count, seed) = np.array(first[:3], float), map(int, first[3:])
        points = {w: np.array([a, b, point[2]], float) for w, a, b in filter(None, entries)}
        write(folder / "out.yoda", yoda(np.random.default_rng(seed), point, points, count))
        made.append(count)
        return ""

    def run_jobs(config, directory, folders, watch):
        for folder in folders:
            job.run_job(folder)

    monkeypatch.setattr(job, "run_command", generate)
    monkeypatch.setattr("prof_hm.campaign.generation.run_jobs", run_jobs)
    return made


def test_a_tunes_budget_counts_each_runs_events_once(events):
    run(config("tune", "budget = 100000\nruns = [10, 4]\nleast = 2\nmost = 2"))
    assert 99000 < sum(events[:-1]) == load("out/wave2/wave.json")["events_spent"] <= 100000
    assert prof_hm.load_ipol("out/wave2/ipol.dat").runs.counted == "42 points in 14 runs"
    tune = load("out/tunes/results.json")
    assert all(abs(x) < 3.5 * tune["errors"][name] < 0.07 for name, x in tune["parameters"].items())
    assert load("out/verify/verify.json")["consistent"]
    assert not list(Path("out").glob("verification*/runs/*/reweighted.dat"))


def test_a_matchs_waves_reuse_points_with_their_runs(events):
    waves = (
        "runs = [10, 6]\nevents = 3000\nleast = 2\nmost = 2\n[match]\nparticles = 200\npoints = 50"
    )
    run(config("match", waves))
    runs = prof_hm.load_ipol("out/wave2/ipol.dat").runs
    assert (len(events), runs.names[17], runs.names[18][:6]) == (16, "0015[w2]", "wave1/")
    for sample, source in zip(runs.samples, runs.points - runs.reweighting.offsets, strict=True):
        wave, _, name = sample.rpartition("/")
        own = prof_hm.read_parameters(f"out/{wave or 'wave2'}/runs/{name}/params.dat")
        assert source == pytest.approx(list(own.values()))
    assert all(low < 0 < high for low, high in load("out/summary.json")["ranges"].values())


def test_the_jobs_of_a_split_run_share_its_points_and_are_merged(events):
    """The merge keeps none of the histograms, so each weight's are averaged over the jobs."""
    lossy = "split = 2\n" + LOSSY.replace("peak", "_EVTCOUNT")
    run(config("tune", "budget = 60000\nruns = 10\nmost = 1", job=lossy))
    runs = prof_hm.load_ipol("out/wave1/ipol.dat").runs
    assert (runs.counted, events[:20]) == ("30 points in 10 runs", [3000] * 20)
    assert np.std((runs.values - truth(runs.points)) / runs.errors) == pytest.approx(1, abs=0.15)
    assert np.median(runs.errors**2 / runs.values) == pytest.approx(1 / 6000, rel=0.1)
    assert load("out/verify/verify.json")["consistent"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"card": CARD.replace("{reweighted}", "")}, "no template has the field {reweighted}"),
        ({"reweight": "count = 3"}, "needs both parameters and entry"),
        ({"reweight": f"{REWEIGHT}\ncount = 500"}, "limit of 10,000 points"),
    ],
)
def test_faulty_reweighting_is_refused_before_any_job(change, said):
    assert said in refusal("run", config("tune", "budget = 100000", **change), "--dry-run")
