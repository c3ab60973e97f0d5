import gzip
import shutil
from pathlib import Path

import pytest
from helpers import cli, write
from scans import line, write_scan

from prof_hm import InputError, load_runs


def run(a):
    return line("/A/h", a) + line("/B/h", a) + line("/RAW/A/h", a)


def reasons(runs):
    return {note.name: note.reason for note in runs.notes}


def test_whatever_is_skipped_is_listed():
    write_scan(run)
    for name in ("0001/out.yoda", "0002/params.dat"):
        Path("mc", name).unlink()
    for name in ("0001/out.yoda", "0002/params.dat", "0003/results", "0010"):
        Path("mc", name).symlink_to("gone")
    Path("mc/0011").symlink_to("0011")
    Path("mc/0004").rename("mc/.0004")
    write("mc/loose.yoda", run(0))
    runs = load_runs("mc")
    assert runs.names == ("0000", "0003", "0005", "0006", "0007", "0008", "0009")
    broken = {name for name, reason in reasons(runs).items() if "broken link" in reason}
    assert broken == {"mc/0001/out.yoda", "0002", "mc/0003/results", "0010", "0011"}
    assert set(reasons(runs)) - broken == {"0001", ".0004", "mc/loose.yoda"}
    assert "0002: params.dat: a broken link" in cli("runcombs", "mc", "0:1").output


def test_damage_stops_only_a_job_that_needs_what_was_lost():
    write_scan(run)
    write("mc/0001/out.yoda", run(1 / 9)[:-30])
    write("mc/0002/events.root", "cut")
    runs = load_runs("mc")
    assert (len(runs), set(reasons(runs))) == (10, {"mc/0001/out.yoda", "mc/0002/events.root"})
    for text in (
        line("/A/h", 0) + line("/RAW/A/h", 0)[:-30],
        line("/A/h", 0) + line("/B/h", 0).replace("10", "x"),
    ):
        write("mc/0000/out.yoda", text)
        with pytest.raises(InputError, match=r"0000/out\.yoda"):
            load_runs("mc")
        assert len(load_runs("mc", write("w", "/A"))) == 10


def test_a_file_damaged_in_every_run_must_be_known_to_be_unneeded():
    write_scan(run)
    for folder in Path("mc").iterdir():
        write(folder / "more.yoda.gz", "cut")
    for weights in (None, write("w", "/A\n/C")):
        with pytest.raises(InputError, match=r"more\.yoda\.gz"):
            load_runs("mc", weights)
    assert len(load_runs("mc", write("w", "/A"))) == len(load_runs("mc", paths=["/B/h"])) == 10


def test_a_packed_copy_counts_once():
    write_scan(run)
    write("mc/0000/out.yoda.gz", gzip.compress(run(0.0).encode()))
    assert "count once" in reasons(load_runs("mc"))["mc/0000/out.yoda.gz"]
    shutil.copy("mc/0000/out.yoda.gz", "mc/0001")
    with pytest.raises(InputError, match="rivet-merge"):
        load_runs("mc")


@pytest.mark.parametrize("text", ["", "# a comment\n"])
def test_an_empty_file_beside_a_sound_one_is_listed(text):
    write_scan(run)
    empty = [str(write(folder / "more.yoda", text)) for folder in sorted(Path("mc").glob("0*"))]
    write("mc/0001/out.yoda", text)
    expected = dict.fromkeys(empty[:1] + empty[2:], "empty (failed job?)")
    assert reasons(load_runs("mc")) == expected | {"0001": "no output (failed job?)"}
