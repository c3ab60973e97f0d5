"""Batch systems: the real Slurm where it can be brought into a state, and stand-ins otherwise."""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from campaigns import config, slurm_jobs, starts
from helpers import ROOT, cli, load, refusal, write

import prof_hm

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("law"), reason="needs law")
DRIVE = "import prof_hm as p; p.run_campaign(p.plan_campaign(p.read_config('c.toml')), 'out')"


def batch_config(before="", more="", engine="slurm", runs=5):
    batch = f"[batch]\nengine = '{engine}'\npoll = 1\n{more}"
    return config(before, "retries = 0", f"runs = {runs}\nmost = 1", batch)


def drive(code=0):
    """Run the campaign in a process of its own, since law changes luigi and remembers tasks."""
    done = subprocess.run(
        [sys.executable, "-c", DRIVE], capture_output=True, text=True, check=False
    )
    assert done.returncode == code, done.stderr
    return done.stderr


def counts():
    return tuple(prof_hm.campaign_status("out")["waves"][0]["jobs"].values())


@pytest.fixture
def programs(monkeypatch):
    """Return a way to put shell scripts on the PATH."""
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:{os.environ['PATH']}")

    def add(**scripts):
        for name, text in scripts.items():
            write(f"bin/{name}", f"#!/bin/bash\nhome={Path.cwd()}\n{text}\n").chmod(0o755)

    return add


def test_slurm_time_limit_suspension_flags_and_environment(slurm, programs, monkeypatch):
    programs(python3="echo the generator\\'s")
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    pause = "echo $SLURM_JOB_ID > {here}/pause; until [ -e {here}/resumed ]; do sleep 0.2; done"
    expire = "scontrol update job=$SLURM_JOB_ID EndTime=now+1"  # a limit is a minute at least
    seen = 'echo "$(python3)|$PATH|$PYTHONPATH|$TMPDIR" > seen'
    batch_config(
        f"{seen}; case {{seed}} in 1) echo slow; {expire}; sleep 600;; 2) {pause};; esac;",
        "time = '00:05:00'\noptions = { no-requeue = true, hold = false }",
    )
    operator = (
        "until [ -s pause ]; do sleep 0.2; done; scontrol suspend $(cat pause); sleep 6; "
        "squeue -h -j $(cat pause) -o %T > state; scontrol resume $(cat pause); touch resumed"
    )
    with subprocess.Popen(["timeout", "200", "bash", "-c", operator]):
        drive()
    assert Path("state").read_text() == "SUSPENDED\n"
    assert sorted(slurm_jobs("%T")) == ["COMPLETED"] * 4 + ["TIMEOUT"]
    assert sorted(starts()) == list("12345")
    assert counts() == (4, 1, 0)
    said = cli("status", "out").output
    assert "TIMEOUT; raise batch.time" in said
    assert "slow" in said
    job = subprocess.check_output(["scontrol", "show", "job", slurm_jobs("%i")[0]], text=True)
    assert "Requeue=0" in job
    ours = [os.environ.get(name, "") for name in ("PATH", "PYTHONPATH", "TMPDIR")]
    theirs = Path("out/wave1/runs/0002/job0/output/seen").read_text().strip().split("|")
    assert theirs == ["the generator's", *ours]


def test_slurm_jobs_are_cancelled_at_a_stop_and_the_mended_campaign_goes_on(slurm):
    batch_config("test -e {here}/mended || {{ [ {seed} -gt 3 ] && sleep 600; exit 1; }};")
    assert "3 jobs failed and 0 succeeded" in drive(1)
    assert not {"PENDING", "RUNNING"} & set(slurm_jobs("%T"))
    assert len(slurm_jobs("%T")) == 5
    Path("mended").touch()
    drive()
    assert counts() == (5, 0, 0)


def test_slurm_has_forgotten_jobs_that_ended_while_the_driver_was_off(slurm):
    batch_config("[ {seed} = 1 ] && mkdir {here}/once && scancel $SLURM_JOB_ID && sleep 60;")
    Path("c.toml").write_text(Path("c.toml").read_text().replace("poll = 1", "poll = 600"))
    script = f"""
        "$0" -c "{DRIVE}" & driver=$!
        until grep -qs '"job_id": [0-9]' out/wave1/batch/slurm_jobs*.json; do sleep 0.2; done
        kill -9 $driver
        while [ -n "$(squeue -h --states=all)" ]; do sleep 1; done
        ! sacct && sed -i 's/poll = 600/poll = 1/' c.toml && "$0" -c "{DRIVE}"
    """
    own = {**os.environ, "PROF_HM_SLURM": "", "MIN_JOB_AGE": "2"}
    command = [ROOT / ".ci/with-slurm", "timeout", "300", "bash", "-c", script, sys.executable]
    subprocess.run(command, env=own, check=True)
    assert counts() == (5, 0, 0)
    assert sorted(starts()) == list("112345")


# Stand-ins that run nothing, and report every job as $home/state says.
SBATCH = 'echo "$PWD/$1" >> $home/submitted; echo "Submitted batch job $RANDOM$RANDOM"'
REPORT = 'for id in $(echo "${@: -1}" | tr , " "); do echo "$id $(cat $home/state)"; done'


def submissions():
    return len(Path("submitted").read_text().splitlines())


@pytest.mark.parametrize(
    ("state", "told", "submitted"),
    [
        ("OUT_OF_ME+ 0:125 None", "OUT_OF_ME+; raise batch.memory", 4),
        ("TIMEOUT 0:0 Priority", "TIMEOUT; raise batch.time", 4),
        ("NODE_FAIL 1:0 None", "have no result: Slurm ended job", 12),
    ],
)
@pytest.mark.slow
def test_endings_that_only_slurms_accounting_knows(programs, state, told, submitted):
    programs(sbatch=SBATCH, squeue="", sacct=REPORT, scancel="")
    write("state", state)
    batch_config(runs=4)
    said = drive(1)
    assert told in said
    assert state.split()[0] in said
    assert submissions() == submitted


@pytest.mark.slow
def test_a_time_limit_that_has_been_raised_since_does_not_fail_the_job(programs):
    programs(sbatch=SBATCH, squeue="echo no controller >&2; exit 1", scancel="")
    batch_config(more="time = '00:01:00'", runs=4)
    assert "no controller" in drive(1)
    programs(squeue=REPORT)
    write("state", "TIMEOUT")
    batch_config(more="time = '00:02:00'", runs=4)
    assert "raise batch.time" in drive(1)
    files = Path("submitted").read_text().splitlines()
    assert ["--time=00:02:00" in Path(file).read_text() for file in files] == [False] * 4 + [
        True
    ] * 4


@pytest.mark.slow
def test_htcondor_waits_for_suspended_jobs_and_names_a_time_limit(programs):
    programs(
        condor_version="echo '$CondorVersion: 23.9.6 2024-08-08 $'",
        condor_submit='cat "$1" >> $home/submitted; echo "4 job(s) submitted to cluster 7."',
        condor_q="""echo >> $home/polls; n=$(wc -l < $home/polls); [ $n -gt 2 ] || for p in 0 1 2 3
            do printf 'ClusterId = 7\\nProcId = %s\\nJobStatus = %s\\n\\n' $p $((5 + n)); done""",
        condor_history="""for p in 0 1 2 3; do printf 'ClusterId = 7\\nProcId = %s\\n' $p
            printf 'JobStatus = 3\\nRemoveReason = "wall time exceeded allowed max"\\n\\n'; done""",
    )
    batch_config(engine="htcondor", runs=4)
    assert "wall time exceeded allowed max; raise batch.time" in drive(1)
    lines = Path("submitted").read_text().splitlines()
    assert lines.count("log = condor-$(Cluster).log") == lines.count("getenv = True") == 1
    assert load("out/wave1/runs/0000/job0/failed.json")["reason"].startswith(
        "HTCondor ended job 7.0"
    )


@pytest.mark.parametrize(
    ("directory", "modules", "told"),
    [("/eos/user/a/out", "", "module load"), ("out", "lxbatch/eossubmit", "module unload")],
)
def test_cerns_schedds_and_eos(programs, monkeypatch, directory, modules, told):
    programs(condor_submit="exit 1")
    monkeypatch.setenv("LOADEDMODULES", modules)
    assert told in refusal("run", batch_config(engine="htcondor"), "-o", directory)
    assert not Path(directory).exists()


def test_too_old_a_law_is_refused(programs, monkeypatch):
    programs(sbatch="exit 1")
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.1.20")
    assert "pip install 'law>=0.1.21'" in refusal("run", batch_config(), "-o", "out")
