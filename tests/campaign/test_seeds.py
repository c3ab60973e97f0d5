"""The seeds of a campaign that takes over a scan."""

import shutil
from pathlib import Path

import pytest
from campaigns import LOSSY, config, run, starts
from helpers import write

import prof_hm
from prof_hm.campaign import generation, wave
from prof_hm.campaign.merging import MERGED


def next_seeds(split):
    """Return the seeds of the next two runs after ``out/wave1/runs``."""
    own = prof_hm.read_config(config(job=f"split = {split}", waves="first = 'x'\nruns = 4"))
    design = wave.named(own, Path("out"), [{"a": 1.0}] * 2)
    return [generation.fields_of(own, 1, x, k)["seed"] for x in design for k in range(split)]


def scan(root, split):
    """Lay out five runs, whose jobs had the seeds from 1 to five times ``split``."""
    for number in range(5):
        for part in range(split):
            write(f"{root}/{number:04d}/job{part}/job.json", "{}")


@pytest.mark.parametrize(
    ("before", "now", "first"), [(4, 1, 21), (4, 3, 22), (12, 2, 61), (4, 4, 21), (1, 4, 21)]
)
def test_new_seeds_follow_the_scans_whatever_its_split(before, now, first):
    scan("out/wave1/runs", before)
    assert next_seeds(now) == list(range(first, first + 2 * now))


def test_runs_may_be_linked_under_other_names():
    scan("old", 3)
    Path("out/wave1/runs").mkdir(parents=True)
    for one in Path("old").iterdir():
        Path(f"out/wave1/runs/old-{one.name}").symlink_to(one.absolute())
    assert next_seeds(1) == [16, 17]


def test_merged_runs_without_their_jobs_may_have_had_the_largest_split():
    write(f"out/wave1/runs/0004/{MERGED}", "")
    assert next_seeds(1) == [5001, 5002]


def test_the_patch_of_a_sampled_run_is_part_of_its_seed():
    write("out/wave1/runs/0004.01/params.dat", "")
    assert min(next_seeds(1)) > 401


@pytest.mark.slow
def test_a_smaller_split_repeats_no_seed_and_runs_that_were_begun_keep_theirs(monkeypatch):
    config(job=f"split = 3\n{LOSSY}", waves="runs = 5\nmost = 1")
    run(directory="old")
    shutil.move("starts", "old-starts")
    waves = "first = 'old/wave1/runs'\nruns = 4\nleast = {0}\nmost = {0}"
    # As release 0.5.0 numbered them, and was stopped before the jobs began.
    with monkeypatch.context() as release:
        release.setattr(generation, "number_after_scan", lambda *_: 0)
        release.setattr(generation, "run_design", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(config(waves=waves.format(2)))
    run(config(waves=waves.format(3)))
    assert sorted(map(int, Path("old-starts").read_text().split())) == list(range(1, 16))
    assert sorted(map(int, starts())) == [6, 7, 8, 9, 16, 17, 18, 19]
