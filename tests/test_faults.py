"""Faults of the machine, damaged results, and input past the limits."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, cli, estimate, load, refusal, write
from toys import smooth

import prof_hm
from prof_hm.core.parallel import default_jobs, parallel_map, thread_map, using
from prof_hm.formats.ipol import format_records


@pytest.mark.parametrize(
    "fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_full_disk_or_ctrl_c_leaves_earlier_results_whole(fault, toy, monkeypatch):
    cli("tune", toy / "ipol.dat", "-d", toy / "ref")
    before = {path: path.read_bytes() for path in Path("tunes").iterdir()}

    def failing(raw, path):
        if path.name == "results.json":
            raise fault
        return raw

    monkeypatch.setattr("prof_hm.formats.files._packed", failing)
    printed = cli(
        "tune",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        code=1 if isinstance(fault, OSError) else 130,
    ).output
    assert re.search("No space left|Interrupted", printed)
    assert {path: path.read_bytes() for path in Path("tunes").iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="workers are threads elsewhere")
def test_a_killed_worker_is_an_error():
    with pytest.raises(prof_hm.ProfHMError, match="worker process was killed"):
        list(parallel_map(lambda _: os.kill(os.getpid(), 9), [1, 2], 2))


def test_cores_follow_the_batch_systems_grant(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", {})
    assert default_jobs() == 4
    os.environ["SLURM_CPUS_PER_TASK"] = "16"
    assert default_jobs() == 16


def test_inputs_past_the_limits_are_refused(monkeypatch):
    assert "limit of 200 parameters" in refusal(
        "sample", write("r", "".join(f"p{i} 0 1\n" for i in range(201)))
    )
    assert "limit of 100,000" in refusal(
        "sample", write("r", "a 0 1\nb 0 1\nc 0 1"), "--sampler", "grid"
    )
    monkeypatch.setattr("prof_hm.core.limits.YODA_OBJECT_CHARACTERS", 1000)
    with pytest.raises(prof_hm.InputError, match="characters in one object"):
        prof_hm.read_histograms(write("a.yoda", "#" * 2000))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("YODA_OBJECTS", "objects"),
        ("UNPACKED_CHARACTERS", "characters"),
        ("VALUES", "runs x bins"),
        ("EMULATED_RUNS", "runs"),
        ("TYPED_FILE_LINES", "lines"),
    ],
)
def test_each_limit_is_named(limit, cause, toy, monkeypatch):
    monkeypatch.setattr(f"prof_hm.core.limits.{limit}", 2)
    assert f"limit of 2 {cause};" in refusal("ipol", toy / "mc")


def test_too_many_bins_are_refused_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr("prof_hm.core.limits.BINS", 1000)
    with pytest.raises(prof_hm.InputError, match="limit of 1,000 bins"):
        prof_hm.read_histograms(write("a.yoda", estimate("/h", [0, 1], ["no number"] * 3000)))


def test_one_job_means_one_thread(monkeypatch):
    monkeypatch.setattr("prof_hm.core.parallel.ThreadPoolExecutor", None)
    runs = smooth(2, 2).runs(np.random.default_rng(0), 210)
    with using(1):
        model = prof_hm.train(runs)
        assert model.predict(runs.points).mean.shape == runs.values.shape


def test_threads_start_none_of_their_own():
    assert thread_map(lambda _: default_jobs(), [0, 1], 2) == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="signals a process group")
def test_a_real_ctrl_c_stops_the_workers_and_keeps_the_old_file(toy):
    earlier = write("ipol.dat", (toy / "classic.dat").read_text()).read_text()
    command = [sys.executable, "-m", "prof_hm", "ipol", LEP / "mc", "-j", "2"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "Reading runs" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()  # ends only when every worker has
    assert (process.returncode, "Traceback" in said, "Interrupted" in said) == (130, False, True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("ipol.dat", earlier)]


@pytest.mark.parametrize(
    ("file", "keys", "command"),
    [
        ("tunes/results.json", ["settings"], ["eigentunes", "-m", "tunes/results.json"]),
        ("tunes/results.json", ["parameters", "p0"], ["predict", "tunes/results.json"]),
        ("match/region.json", ["waves", 0, "cutoff"], ["report", "match"]),
        ("match/region.json", ["waves", 0, "target", "value"], ["report", "match"]),
        ("match/summary.json", ["modes"], ["tune", "-d", "ref", "--region", "match"]),
    ],
)
def test_a_damaged_result_is_named(file, keys, command, toy):
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    record = inner = load(file)
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = "lost"
    assert write(file, json.dumps(record)).name + ": damaged" in refusal(*command)


def test_an_ipol_file_without_a_surrogate_is_damaged(toy):
    head, fence, body = (toy / "ipol.dat").read_text().partition("\n---\n")
    records = [r for r in map(json.loads, body.splitlines()[:-1]) if r["record"] != "constant"]
    assert "no surrogate" in refusal(
        "ls", write("i", head + fence + "".join(format_records(records)))
    )


def test_an_impossible_path_in_a_region_is_a_missing_file(toy):
    record = load(toy / "match/region.json")
    record["waves"][0]["files"][0] |= {"path": "x" * 5000, "was": "x" * 5000}
    with pytest.raises(prof_hm.InputError, match="missing or has changed"):
        prof_hm.load_region(write("match/region.json", json.dumps(record)).parent)
