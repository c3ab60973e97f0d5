import errno
import io
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import cli

from prof_hm.formats.files import unpacked_arrays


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


def test_no_changed_byte_of_packed_arrays_passes_or_escapes():
    np.savez_compressed(stream := io.BytesIO(), x=np.arange(3))
    data, refused = stream.getvalue(), 0
    for i in range(len(data)):
        try:
            found = unpacked_arrays(data[:i] + bytes([data[i] ^ 0x61]) + data[i + 1 :])
        except ValueError:
            refused += 1
        else:
            assert all(x.tolist() == [0, 1, 2] for x in found.values())
    assert refused > len(data) / 3
