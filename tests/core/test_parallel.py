import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, write
from toys import smooth

import prof_hm
from prof_hm.core import parallel
from prof_hm.core.parallel import default_jobs, parallel_map, thread_map, using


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


def test_one_job_means_one_thread(monkeypatch):
    monkeypatch.setattr("prof_hm.core.parallel.ThreadPoolExecutor", None)
    runs = smooth(2, 2).runs(np.random.default_rng(0), 210)
    with using(1):
        model = prof_hm.train(runs)
        assert model.predict(runs.points).mean.shape == runs.values.shape


def test_all_but_the_longest_job_counts_as_spared(monkeypatch):
    monkeypatch.setattr(parallel, "_timed", lambda function, item: (function(item), item, 0))
    monkeypatch.setattr(parallel, "spared", 0.0)
    monkeypatch.setattr(parallel, "shared", 0.0)
    assert thread_map(str, [2, 7, 3], 2) == ["2", "7", "3"]
    thread_map(str, [2, 7, 3], 1)
    assert (parallel.shared, parallel.spared) == (12, 5)


def test_jobs_within_jobs_are_spared_once(monkeypatch):
    clock = threading.local()
    monkeypatch.setattr(parallel.time, "thread_time", lambda: getattr(clock, "now", 0))
    monkeypatch.setattr(parallel, "spared", 0.0)
    monkeypatch.setattr(parallel, "shared", 0.0)

    def spend(seconds):
        clock.now = getattr(clock, "now", 0) + seconds

    thread_map(lambda x: (spend(x[0]), thread_map(spend, x[1:])), [(4, 1, 2), (1, 7, 3)], 4)
    assert (parallel.shared, parallel.shared - parallel.spared) == (18, 1 + 7)


def test_the_first_failure_is_raised_and_ends_the_work():
    begun, later = [], threading.Event()

    def work(item):
        begun.append(item)
        if item == 0:
            later.wait()
        later.set()
        raise IndexError(item)

    with pytest.raises(IndexError, match="0"):
        thread_map(work, range(100), 2)
    assert sorted(begun) == [0, 1]


def test_batches_come_back_in_order():
    points = np.random.default_rng(0).random((3001, 2))
    with using(2):
        found = parallel.in_batches(lambda x: np.repeat(x, 200, axis=1), points, 400)
    assert np.array_equal(found, np.repeat(points, 200, axis=1))


def test_slices_do_not_change_a_model(monkeypatch):
    runs, x = smooth(3).runs(np.random.default_rng(0), 30), np.full((1, 3), 0.3)
    runs.values[3, 25], runs.values[4, 33] = np.nan, 9.0
    runs.errors[5, 18] *= 20
    runs.errors[:, 30:] /= 4
    whole = prof_hm.train(runs, jobs=1)
    monkeypatch.setattr(parallel, "_NUMBERS_IN_CACHE", 1)
    sliced = prof_hm.train(runs, jobs=2)
    assert sliced.notes == whole.notes != ()
    a, b = (
        [*vars(m.predict(x)).values(), m.scatter.vectors, m.noise.size] for m in (whole, sliced)
    )
    np.testing.assert_allclose(np.vstack(a), np.vstack(b), rtol=1e-6, atol=1e-9)


def test_workers_fill_a_shared_array():
    table = parallel.shared_empty(2, 3)
    list(parallel_map(lambda i: table[i].fill(i + 1), [0, 1], 2))
    assert table.tolist() == [[1] * 3, [2] * 3]


@pytest.mark.parametrize("room", [0, 2**19, 2**24])
def test_arrays_come_back_whole_whatever_room_they_are_given(room):
    def arrays(seed):
        table = np.random.default_rng(seed).random((300, 200))
        return [np.arange(3, dtype=np.int8), table, table.T, table[::2, ::3], table[:0], "text"]

    for seed, found in enumerate(parallel_map(arrays, range(3), 2, lambda _: room)):
        np.testing.assert_equal(found, arrays(seed))
        assert found[1].flags.behaved  # aligned and writeable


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
