"""Jobs that leave empty files, and the damaged files of jobs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from campaigns import config, run
from helpers import ROOT, write
from scans import line

from prof_hm import InputError
from prof_hm.campaign import generation
from prof_hm.campaign.job import check_output
from prof_hm.campaign.job_files import read_plan, read_spec

SPEC = {"command": "true", "files": {"a": ["1", 420]}, "setup": None, "timeout": 9, "retries": 0}


@pytest.mark.parametrize("text", ["", "# Rivet was here\n\n"])
def test_a_job_that_leaves_one_file_empty_has_failed(text):
    write("a.yoda", line("/A/h", 1))
    assert check_output(Path()) == ""
    write("b.yoda", text)
    assert check_output(Path()) == "left b.yoda empty"


@pytest.mark.parametrize("change", [{"retries": -1}, {"files": {"a": "1"}}, {"command": None}])
def test_a_damaged_spec_is_named_with_its_key(change):
    write("job.json", json.dumps(SPEC))
    assert read_spec(Path()) == SPEC
    write("job.json", json.dumps(SPEC | change))
    with pytest.raises(InputError, match=rf"job\.json: damaged.*{next(iter(change))}.*repeat"):
        read_spec(Path())


def test_a_worker_gives_a_damaged_spec_in_one_line():
    folder = write("job0/job.json", '{"command": "tr').parent.absolute()
    command = [sys.executable, "-m", "prof_hm.campaign.job", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "job.json: damaged or truncated" in done.stderr


def test_an_emptied_failure_file_is_named_with_its_remedy(monkeypatch):
    def crash(config, wave, folders, watch):
        for folder in folders:
            write(folder / "failed.json", "")
        watch()

    monkeypatch.setattr(generation, "run_jobs", crash)
    with pytest.raises(InputError, match=r"0000/job0/failed\.json: damaged.*delete it"):
        run(config())
    monkeypatch.setattr(generation, "run_jobs", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run()
    assert not list(Path("out").rglob("failed.json"))


def test_a_plan_keeps_options_of_any_type():
    plan = {"jobs": ["/a"], "options": [["exclusive"], ["getenv", True], ["+MaxRuntime", 60]]}
    write("plan.json", json.dumps(plan))
    assert read_plan(Path()) == plan
    write("plan.json", json.dumps(plan | {"options": [[]]}))
    with pytest.raises(InputError, match=r"options\[0\] cannot be"):
        read_plan(Path())
