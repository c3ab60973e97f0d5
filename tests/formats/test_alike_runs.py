"""A run that was read before is not parsed again, unless anything about it has changed."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, write
from numpy.testing import assert_array_equal

import prof_hm
from prof_hm.formats import run_directories


@pytest.fixture
def known():
    for folder in sorted((LEP / "mc").glob("000[0-5]")):
        shutil.copytree(folder, Path("mc", folder.name))
    prof_hm.save_model(prof_hm.train("mc", prof_hm.Recipe("polynomial", 0)), "ipol.dat")
    return prof_hm.load_ipol("ipol.dat").runs


@pytest.fixture
def parsed_again(monkeypatch):
    """Read with and without the known runs, which must be the same; name the folders parsed."""
    folders, scan = [], run_directories.scan_histograms
    monkeypatch.setattr(
        run_directories, "scan_histograms", lambda f, w: folders.append(f.parent.name) or scan(f, w)
    )

    def read(known, weights=None):
        expected = prof_hm.load_runs("mc", weights, jobs=1)
        folders.clear()
        found = prof_hm.load_runs("mc", weights, known=known, jobs=1)
        for name in "points", "values", "errors":
            assert_array_equal(getattr(found, name), getattr(expected, name))
        for name in "names", "notes", "inputs", "fingerprints":
            assert getattr(found, name) == getattr(expected, name)
        return folders[1:]  # the first shows what the others are like

    return read


def test_only_new_runs_are_parsed(known, parsed_again):
    shutil.copytree(LEP / "mc/0006", "mc/0006")
    assert parsed_again(known) == ["0006"]


def test_a_changed_file_is_parsed_whatever_its_date(known, parsed_again):
    file = Path("mc/0002/rivet.yoda.gz")
    before = file.stat()
    file.write_bytes((LEP / "mc/0007/rivet.yoda.gz").read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.copy(LEP / "mc/0008/params.dat", "mc/0003")
    write("mc/0004/rivet.yoda", gzip.decompress(Path("mc/0004/rivet.yoda.gz").read_bytes()))
    Path("mc/0005/link").symlink_to("nowhere")
    assert set(parsed_again(known)) == {"0002", "0003", "0004", "0005"}


def test_changed_numbers_and_other_histograms_are_not_taken(known, parsed_again):
    known.values[1, 0] *= 2
    known.errors[4, 7] = np.nan
    assert parsed_again(known) == ["0001", "0004"]
    assert len(parsed_again(known, {known.binning.paths[0]: 1})) == 5
