import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refusal, write
from numpy.testing import assert_allclose, assert_equal
from toys import smooth

import prof_hm
from prof_hm.core.parallel import using
from prof_hm.formats.ipol_records import format_records


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("surrogate", ["bayes-linear", "polynomial", "classic"])
def test_a_saved_model_predicts_the_same(surrogate, rng):
    runs = smooth(2, 2).runs(rng, 30)
    runs.values[:12, 0], runs.values[3, 5] = np.nan, np.nan
    model, x = prof_hm.train(runs, prof_hm.Recipe(surrogate, ierr="symm")), rng.random((5, 2))
    prof_hm.save_model(model, "ipol.dat.GZ")
    a, b = model.predict(x), prof_hm.load_ipol("ipol.dat.GZ").predict(x)
    assert_allclose([a.mean, a.variance], [b.mean, b.variance], rtol=1e-7)


def test_jobs_do_not_change_the_file(toy):
    for jobs in (1, 2):
        cli("ipol", toy / "mc", f"{jobs}.dat", "-j", jobs)
    assert Path("1.dat").read_text().splitlines()[-1] == Path("2.dat").read_text().splitlines()[-1]


@pytest.mark.parametrize("name", ["ipol.dat", "classic.dat"])
def test_damaged_and_newer_files_are_refused(name, toy):
    text = (toy / name).read_text()
    for end in np.linspace(0, len(text) - 30, 25).astype(int):
        assert "cut.dat" in refusal("ls", write("cut.dat", text[:end]))
    assert "upgrade prof_hm" in refusal(
        "ls", write("new.dat", text.replace('"format_version":', '"format_version":9'))
    )


def test_an_edited_number_fails_the_checksum(toy):
    text = (toy / "ipol.dat").read_text().replace('"values":[[', '"values":[[1', 1)
    assert "checksum" in refusal("ls", write("edited.dat", text))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"logy":false', '"logy":true'),
        ("ParamNames: p0", "ParamNames: q0"),
        ("\nChecksum:", "\n# Checksum:"),
        ("DataFormat: prof_hm ", "DataFormat: prof_hm -"),
    ],
)
def test_an_edited_header_fails_its_checksum(old, new, toy):
    text = (toy / "ipol.dat").read_text()
    assert "header's checksum" in refusal("ls", write("edited.dat", text.replace(old, new, 1)))


def test_comments_line_ends_and_odd_names_pass_the_checksums(rng):
    runs = smooth(2, 1).runs(rng, 12)
    runs = replace(runs, names=("caf\udce9", "é\u2028", *runs.names[2:]))
    prof_hm.save_model(prof_hm.train(runs, jobs=1), "ipol.dat")
    write("dos.dat", b"# mine\r\n\r\n" + Path("ipol.dat").read_bytes().replace(b"\n", b"\r\n"))
    assert prof_hm.load_ipol("dos.dat").runs.names == runs.names


@pytest.mark.parametrize("ending", [b"\n", b" \r\n\r\n", b"\r"])
def test_workers_read_a_large_file_as_one_process_does(ending, toy, monkeypatch):
    text, x = (toy / "ipol.dat").read_bytes().replace(b"\n", ending), [0.3, 0.6, 0.5]
    alone = prof_hm.load_ipol(toy / "ipol.dat")
    monkeypatch.setattr("prof_hm.formats.ipol_records._WORTH_PROCESSES", 0)
    monkeypatch.setattr("prof_hm.formats.ipol_records._SEARCHED", 97)
    monkeypatch.setattr("prof_hm.core.parallel._WORTH_SHARING", 0)
    with using(2):
        shared = prof_hm.load_ipol(write("ends.dat", text))
        with pytest.raises(prof_hm.InputError, match="checksum does not match"):
            prof_hm.load_ipol(write("edited.dat", text.replace(b'"values":[[', b'"values":[[x')))
    assert_equal(vars(shared.predict(x)), vars(alone.predict(x)))
    assert_equal(shared.runs.errors, alone.runs.errors)


def test_an_ipol_file_without_a_surrogate_is_damaged(toy):
    head, fence, body = (toy / "ipol.dat").read_text().partition("\n---\n")
    records = [r for r in map(json.loads, body.splitlines()[:-1]) if r["record"] != "constant"]
    assert "no surrogate" in refusal(
        "ls", write("i", head + fence + "".join(format_records(records)))
    )


def test_a_classic_file_with_a_bin_twice_is_refused(toy):
    text = (toy / "classic.dat").read_text()
    doubled = write("twice.dat", text + text.partition("\n---\n")[2])
    assert "/TOY/h000#0 twice" in refusal("ls", doubled)
