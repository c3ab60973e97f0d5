"""Campaigns of earlier releases go on, and what those got wrong is told and made again."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from campaigns import FOUR, LOSSY, TOY, config, histograms, run, starts
from helpers import ROOT, cli, load, refusal, write

import prof_hm
from prof_hm.formats.histograms import histogram_files

STORED = ROOT / "tests/data/format1/campaign"


def test_a_stored_fingerprint_stays_valid():
    old = load(STORED / "campaign.json")["fingerprint"]
    shutil.copy(TOY / "data.yoda", ".")
    text = "parameters.a = [0.8, 1.4]\ndata.reference = 'data.yoda'\nwaves.runs = 4\n"
    write("c.toml", f"{text}waves.events = 5000\njob.command = '{old['job.command']}'")
    assert prof_hm.plan_campaign(prof_hm.read_config("c.toml")).fingerprint.items() >= old.items()


def as_release_0_2_left_it(fault):
    """Turn a campaign's merges into those of a release that did not check them."""
    for folder in Path("out").glob("wave*/runs/0*"):
        for name in ("merge.json", "merged-rest.yoda.gz"):
            (folder / name).unlink()
        for file in folder.glob("job*/output/toy.yoda") if fault == "two files" else ():
            for path, one in histograms(file).items():
                prof_hm.write_yoda({path: one}, file.with_name(f"{path[5:]}.yoda"))
            file.unlink()
    for file in Path("out").glob("wave*/jobs.json"):
        file.write_text(json.dumps({k: x for k, x in load(file).items() if k != "merges"}))


@pytest.mark.parametrize(
    ("fault", "told"), [("lost", "the merge lost /TOY"), ("two files", "merged as equivalent runs")]
)
@pytest.mark.slow
def test_wrong_merges_of_an_earlier_release_are_told_and_made_again(fault, told):
    text = config(job=f"split = 2\n{LOSSY}", waves=FOUR).read_text()
    run()
    right = Path("out/points.dat").read_text()
    as_release_0_2_left_it(fault)
    assert told in cli("status", "out").output
    if fault == "lost":
        assert told in prof_hm.write_report("out").read_text()
    write("next.toml", text.replace("[waves]", "[waves]\nfirst = 'out/wave1/runs'"))
    assert told in refusal("run", "next.toml", "-o", "next")
    run()
    assert len(starts()) == 8
    assert prof_hm.campaign_status("out")["outdated"] == []
    assert len(list(Path("out").glob("superseded-*/wave1/ipol.dat"))) == 1
    assert len(histograms(*histogram_files(Path("out/wave1/runs/0003")))) == 2
    assert Path("out/points.dat").read_text() == right


@pytest.mark.slow
def test_the_volumes_of_release_0_1_are_told_and_made_again():
    stored = cli("status", STORED).output
    assert "made by prof_hm 0.1.0" in stored
    assert "repeat the campaign's prof-hm run" in stored
    run(config(waves=FOUR))
    assert "0.1.0" not in cli("status", "out").output
    for file in (Path("out/summary.json"), Path("out/wave1/wave.json")):
        file.write_text(json.dumps(load(file) | {"version": "0.1.0"}))
    assert "made by prof_hm 0.1.0" in cli("report", "out").output
    assert "made by prof_hm 0.1.0" in Path("out/report.html").read_text()
    run()
    assert prof_hm.campaign_status("out")["outdated"] == []
    assert len(starts()) == 4


@pytest.fixture
def budget():
    """A finished campaign for a tune, as release 0.5.0 stored it."""
    with tarfile.open(ROOT / "tests/data/format5/project.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall()
    return Path("budget")


def test_a_tune_campaign_of_release_0_5_is_told_and_tuned_again(budget):
    (told,) = prof_hm.campaign_status(budget)["outdated"]
    assert "too narrow a band" in told
    jobs = sorted(budget.glob("*/runs/*/job*"))
    run("tune.toml", budget)
    assert prof_hm.campaign_status(budget)["outdated"] == []
    assert sorted(budget.glob("*/runs/*/job*")) == jobs


def test_failed_runs_and_repeated_numbers_of_release_0_5_are_told(budget):
    def told():
        return prof_hm.campaign_status(budget)["outdated"][1:]

    last, failed = budget / "wave2/wave.json", {"0030": {"reason": "", "log": "", "tail": ""}}
    last.write_text(json.dumps(load(last) | {"failed": failed}))
    assert ["stopped early" in x for x in told()] == [True]
    (budget / "wave1/runs").rename("scan")
    (budget / "wave1/runs").symlink_to(Path("scan").absolute())
    assert len(told()) == 1
    Path("scan/0012/job1").mkdir()  # the numbers 24 and 25, with which wave 2 starts
    assert "Jobs of wave 2 have the numbers" in told()[1]
