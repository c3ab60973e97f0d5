import errno
import re
from pathlib import Path

import pytest
from helpers import cli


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
