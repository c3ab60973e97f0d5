import gzip
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import estimate, write
from numpy.testing import assert_allclose, assert_array_equal

from prof_hm import InputError, load_runs, read_histograms
from prof_hm.formats import hdf5

h5py = pytest.importorskip("h5py")

# Each has a path, a type, its numbers, its part of sizeinfo, and the length of its source record.
OBJECTS = [
    ("/A/map", "HISTO2D", [0] * 72, [2, 2, 0], None),
    ("/A/h", "HISTO1D", [0] * 5 + [8, 1, 16, 1, 4] + [0] * 5, [2, 0], None),
    ("/A/p", "PROFILE1D", [0] * 8 + [3, 0, 9, 3, 0, 41, 0, 3] + [0] * 8, [2, 0], None),
    ("/A/s", "SCATTER2D", [1, 7, 0.5, 0.5, 2, 0], [], None),
    ("/A/n", "COUNTER", [6, 4, 9], [], None),
    ("/A/x", "ESTIMATE0D", [5, 1, -1, 1], [1, 1], 2),
    (
        "/A/e",
        "BINNEDESTIMATE<S>",
        [np.nan, 0, 1, 2, -3, 3, -4, 4, 9, 0],
        [2, 1, 2, 0, 2, 0, 1, 0],
        5,
    ),
]


def pack(objects):
    records = [n for *_, n in objects if n is not None]
    sizes = [0] * len(objects) + [len(o[2]) for o in objects] + [len(records), *records]
    with h5py.File("a.yoda.h5", "w") as file:
        file["aoinfo"] = [word for o in objects for word in o[:2]]
        file["aoinfo"].attrs["meta"] = [1, len(objects)]
        file["content"] = [np.pad(np.array(o[2], float), (0, 72 - len(o[2]))) for o in objects]
        file["sizeinfo"] = sizes + [n for o in objects for n in o[3]]
        file["edges_d"] = [0.0, 1, 0, 1, 0, 2, 3, 4]
        file["edges_s"], file["labels"] = ['π "a"', "K"], ["stat", "sys"]
    return "a.yoda.h5"


def test_every_kind_of_object_is_read():
    contents = read_histograms(pack(OBJECTS))
    expected = {
        "/A/h": [[4], [2]],
        "/A/p": [[3], [np.std([1, 2, 6], ddof=1) / 3**0.5]],
        "/A/s": [[7], [1]],
        "/A/n": [[6], [2]],
        "/A/x": [[5], [1]],
        "/A/e": [[1, np.nan], [5, 0]],
    }
    assert list(contents.histograms) == list(expected)
    for path, h in contents.histograms.items():
        assert_allclose([h.value, h.error], expected[path], err_msg=path)
    assert contents.histograms["/A/e"].axis.labels == ('π "a"', "K")
    assert [note.name for note in contents.notes] == ["/A/map"]
    assert read_histograms("a.yoda.h5", "/A/p".__eq__).histograms["/A/p"].axis.low == [3]


def test_sizes_that_do_not_fit_are_refused():
    for file in (pack(OBJECTS[1:]), write("b.yoda.h5", "text")):
        with pytest.raises(InputError, match=r"yoda\.h5: truncated, or not YODA's HDF5"):
            read_histograms(file)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the file read by a child")
def test_a_file_on_which_the_library_loops_is_refused(monkeypatch):
    monkeypatch.setattr(hdf5, "_STUCK_SECONDS", 0.2)
    data = Path(pack(OBJECTS)).read_bytes()
    heap = data.index(b"GCOL") + 16  # of strings; its first entry becomes free space of no size
    write("a.yoda.h5", data[:heap] + bytes(16) + data[heap + 16 :])
    with pytest.raises(InputError, match=r"a\.yoda\.h5: truncated, or not YODA's HDF5"):
        read_histograms("a.yoda.h5")


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the file read by a child")
def test_a_long_reading_goes_on_but_a_stuck_or_crashed_one_ends(monkeypatch):
    monkeypatch.setattr(hdf5, "_STUCK_SECONDS", 0.1)

    def busy():
        while time.process_time() < 0.25:
            sum(range(10_000))
        return "read"

    file = write("a.h5", "")
    assert hdf5.isolated(busy, file) == "read"
    for read in (lambda: sum(range(10**15)), lambda: os.kill(os.getpid(), signal.SIGKILL)):
        with pytest.raises(OSError, match="hangs or crashes"):
            hdf5.isolated(read, file)


def test_suffixes_in_capitals_are_read_as_any_others():
    text = estimate("/A/h", [0, 2], ["4 -2 2"])
    files = {".YODA": text, ".Yoda.GZ": gzip.compress(text.encode())}
    files[".YODA.H5"] = Path(pack(OBJECTS)).read_bytes()
    for i, suffixes in enumerate([*([x] for x in files), files]):
        write(f"mc/{i}/params.dat", f"a {i}")
        for suffix in suffixes:
            write(f"mc/{i}/out{suffix}", files[suffix])
    runs = load_runs("mc", ["/A/h"])
    assert (runs.values.tolist(), runs.errors.tolist()) == ([[4]] * 4, [[2]] * 4)
    assert not any(note.left_out for note in runs.notes)


def test_hepdatas_file_equals_its_text_twin(public_files):
    (h,) = read_histograms(public_files / "hepdata/yoda2_full.yoda.h5").histograms.values()
    twin = read_histograms(public_files / "hepdata/yoda2_full.yoda").histograms[h.path]
    assert_array_equal(h.axis.low, twin.axis.low)
    assert_allclose([h.value, h.down, h.up], [twin.value, twin.down, twin.up], rtol=1e-6)
    assert list(h.sources) == list(twin.sources)
