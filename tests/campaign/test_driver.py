import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from campaigns import TOY, config, kill_driver_when, run, slurm_jobs, starts
from helpers import ROOT, cli, load, refusal, write

import prof_hm
from prof_hm.campaign.generation import failure_clusters


@pytest.mark.slow
def test_the_toy_example_finds_both_modes():
    cli("run", TOY / "campaign.toml", "-o", "out")
    fits = [load(f"out/mode{i}/results.json")["parameters"] for i in (1, 2)]
    assert sorted(fit["a"] for fit in fits) == pytest.approx([-1.1, 1.1], abs=0.01)
    assert load("out/summary.json")["volume"] < 1e-4
    assert Path("out/report.html").exists()
    assert "has finished" in cli("status", "out").output
    cli("ipol", "out/wave2/runs")


@pytest.mark.slow
def test_a_killed_driver_goes_on_to_the_undisturbed_result():
    config(waves="runs = 8\nleast = 2\nmost = 2")
    assert "another driver" in kill_driver_when(lambda: len(starts()) >= 3)
    assert "has not finished" in cli("status", "out").output
    kill_driver_when(Path("out/wave1/jobs.json").exists)
    kill_driver_when(lambda: len(starts()) >= 11)
    run()
    assert len(starts()) == len(set(starts())) == 16
    run(directory="calm")
    for name in ("points.dat", "mode1/tune.dat", "wave2/runs/points.dat"):
        assert Path("out", name).read_text() == Path("calm", name).read_text()
    config(waves="runs = 9\nleast = 2\nmost = 2")
    assert "waves.runs changed" in refusal("run", "c.toml", "-o", "out")


@pytest.mark.slow
def test_failures_are_retried_listed_and_passed_over():
    cases = (
        "1) echo boom; exit 3;; 2) sleep 60;; 3) echo 'BEGIN YODA_X /h' > toy.yoda; exit;; 4) "
        "mkdir {here}/once && exit 1;;"
    )
    config(f"case {{seed}} in {cases} esac;", "timeout = 4", "runs = 10\nmost = 1")
    run()
    failed = load("out/wave1/wave.json")["failed"]
    assert [one["reason"][:16] for one in failed.values()] == [
        "exit status 3",
        "timed out after ",
        "toy.yoda: trunca",
    ]
    assert "boom" in cli("status", "out").output
    assert len(prof_hm.load_ipol("out/wave1/ipol.dat").runs) == 7


@pytest.mark.slow
def test_a_campaign_stops_if_most_fail_and_can_be_mended():
    config("no-such-program;", "retries = 0")
    assert "no-such-program: command not found" in refusal("run", "c.toml", "-o", "out")
    config()
    assert prof_hm.campaign_status(run())["waves"][0]["jobs"] == {
        "done": 8,
        "failed": 0,
        "waiting": 0,
    }


@pytest.mark.slow
def test_a_continued_campaign_brings_its_waves_records_up_to_date():
    config()
    record = load(run() / "wave1/wave.json")
    write("out/wave1/wave.json", json.dumps(record | {"volume": 1e-30}))
    config(waves="runs = 8\nmost = 2")
    assert prof_hm.campaign_status(run())["waves"][0]["volume"] == record["volume"]


@pytest.mark.parametrize(
    ("text", "said"),
    [("\nseed =\xa01\n", "no-break space"), ("```toml\n", "'```toml'"), ("seed = [", "'seed = ['")],
)
def test_a_toml_fault_quotes_its_line(text, said):
    assert said in refusal("run", write("c.toml", text))


def test_failure_clusters():
    points = np.random.default_rng(0).random((100, 2))
    assert [text[:27] for text in failure_clusters("ab", points, points[:, 1] > 0.9)] == [
        "failures cluster at high b,"
    ]
    assert not failure_clusters("ab", points, np.arange(100) % 10 == 0)


@pytest.mark.slow
def test_an_existing_scan_is_wave_one_and_odd_paths_stay_text():
    config()
    run()
    home = Path("it's $(touch hacked) here")
    home.mkdir()
    text = config(waves="first = '../out/wave1/runs'\nruns = 5\nleast = 2\nmost = 2").read_text()
    run(write(home / "c.toml", text), home / "out")
    assert (home / "starts").read_text().split() != []
    assert not set((home / "starts").read_text().split()) & set(starts())
    assert not list(Path().rglob("hacked"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("most", "mots", "did you mean waves.most"),
        ("[match]", "[match]\ntimeout = 3", "did you mean job.timeout"),
        ("runs = 8", 'runs = "8"', "should be a whole number"),
        ("runs = 8", "", "waves.runs is missing"),
        ("{a}", "{alpha}", "alpha is not a parameter"),
        ("{seed}", "1", "same random numbers"),
        ("{seed}", "${{seed}}", "same random numbers"),
        ("[0.8, 1.4]", "[1.4, 0.8]", "must rise"),
        ("data.yoda", "none.yoda", "no such file"),
        ("[match]", "[batch]\nengine = 'slrum'\n[match]", "did you mean slurm"),
        ("[match]", "[match", "c.toml"),
    ],
)
def test_the_file_is_checked_before_anything_starts(old, new, cause):
    write("c.toml", config().read_text().replace(old, new))
    assert cause in refusal("run", "c.toml", "-o", "out")
    assert not Path("out").exists()


def test_dry_run_writes_nothing():
    assert cli("run", config(job="split = 2"), "--dry-run").output.count("2.5 0.7 10000 ") == 16
    assert os.listdir() == ["c.toml"]


def test_slurm_with_the_driver_killed(slurm):
    write("setup.sh", "export FROM_SETUP=yes")
    config(
        "sleep 2; test $FROM_SETUP = yes; test -n $SLURM_JOB_ID;",
        waves="runs = 6\nmost = 1",
        more=(
            "[batch]\nengine = 'slurm'\nqueue = 'test'\ntime = '00:05:00'\nsetup = "
            "'setup.sh'\npoll = 1"
        ),
    )
    kill_driver_when(lambda: len(starts()) >= 2)
    done = subprocess.run(
        [sys.executable, "-m", "prof_hm", "run", "c.toml", "-o", "out"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert len(starts()) == len(set(starts())) == 6
    assert load("out/mode1/results.json")["parameters"]["a"] == pytest.approx(1.1, abs=0.01)
    assert slurm_jobs("%P %l") == ["test 5:00"] * 6


def test_real_pythia_and_rivet_with_merging(rivet, monkeypatch):
    shutil.copytree(
        ROOT / "examples/pythia-lep", "example", ignore=shutil.ignore_patterns("generate", "scan23")
    )
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{rivet}/bin")
    monkeypatch.setenv("CONDA_PREFIX", str(rivet))
    monkeypatch.setenv("PYTHIA8DATA", f"{rivet}/share/Pythia8/xmldoc")
    subprocess.run(["bash", "example/build.sh"], check=True)
    write("example/one.txt", "/DELPHI_1996_I424112/d1[12] 1")
    card = Path("example/pythia6.cmnd").read_text().split("StringZ")[0]
    write("example/card", card)
    write(
        "example/tiny.toml",
        f"[parameters]\nalphaS = [0.11, 0.16]\n[data]\nreference = '{ROOT}/data/lep/ref'\n"
        "weights = 'one.txt'\n"
        "[job]\ntemplates = ['card']\ncommand = '{here}/generate card out.yoda "
        "DELPHI_1996_I424112'\nsplit = 2\n"
        f"merge = '{rivet}/bin/python {rivet}/bin/rivet-merge -e -o {{output}} {{inputs}}'\n"
        "[waves]\nruns = 6\nevents = 1000\nmost = 1\n[match]\nparticles = 200\ndiscrepancy = '5%'",
    )
    run("example/tiny.toml")
    assert load("out/mode1/results.json")["parameters"]["alphaS"] == pytest.approx(0.138, abs=0.01)
    whole, half = (
        prof_hm.read_histograms(f"out/wave1/runs/0000/{f}").histograms[
            "/DELPHI_1996_I424112/d11-x01-y01"
        ]
        for f in ("merged.yoda.gz", "job0/output/out.yoda")
    )
    assert whole.error[1] / half.error[1] == pytest.approx(0.5**0.5, rel=0.1)


@pytest.mark.slow
def test_the_sizes_of_waves_that_have_not_begun_may_change():
    text = config(waves="runs = 4\nmost = 1").read_text()
    run()
    more = text.replace("most = 1", "least = 2\nmost = 2").replace("runs = 4", "runs = [4, 5]")
    write("c.toml", more.replace("20000", "80000"))
    assert ": waves.events changed" in refusal("run", "c.toml", "-o", "out")
    write("c.toml", more.replace("20000", "[20000, 80000]"))
    assert [wave["runs"] for wave in prof_hm.campaign_status(run())["waves"]] == [4, 5]
    assert " 80000 " in load("out/wave2/runs/0008/job0/job.json")["command"]
    assert len(starts()) == 9
