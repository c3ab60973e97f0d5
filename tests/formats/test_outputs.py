"""The guard on lone files, and the ledger of a result."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, write

import prof_hm
from prof_hm.formats.outputs import Result, check_file

NAMES = ("a", "b.txt", "c.gz", "sub/d", "sub/deeper/e f", "ü")


def visible(root):
    return {name: x for name, x in contents(root).items() if not name.startswith(".")}


@pytest.mark.parametrize("seed", range(20))
def test_no_sequence_of_writes_loses_a_users_text_or_keeps_a_stale_file(seed):
    rng, place, typed = np.random.default_rng(seed), Result(Path("out"), "any"), {}
    for step in range(15):
        if rng.random() < 0.3:
            name, text = str(rng.choice(NAMES)), f"typed {step}".encode()
            if typed and (Path("out", name)).is_file():
                typed.pop(Path("out", name).read_bytes(), None)  # the user's own doing
            typed[write(f"out/{name}", text).read_bytes()] = name
            continue
        files = {name: f"made {step}" for name in NAMES if rng.random() < 0.5}
        before = contents("out")
        try:
            place.write(files)
        except prof_hm.InputError:
            assert contents("out") == before
            assert files.keys() & typed.values()
            continue
        now = visible("out")
        assert typed.keys() <= set(now.values())
        made = {
            n: gzip.decompress(x) if n == "c.gz" else x for n, x in now.items() if x not in typed
        }
        assert made == {name: text.encode() for name, text in files.items()}


@pytest.mark.parametrize("moves", range(5))
def test_a_kill_while_files_are_moved_in_disowns_none(moves, monkeypatch):
    place, real, left = Result(Path("out"), "any"), os.replace, iter(range(moves))
    place.write(dict.fromkeys("abc", "old"))

    def dying(self, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            place.write(dict.fromkeys("bcd", "new"))
    place.write({"b": "last"})
    assert visible("out") == {"b": b"last"}


def test_a_link_is_replaced_and_what_it_points_to_is_not():
    Result(Path("first"), "any").write({"a": "one", "b": "two"})
    place = Result(Path("second"), "any")
    place.write({"a": "one", "b": "two"})
    for name in "ab":
        Path("second", name).unlink()
        Path("second", name).symlink_to(f"../first/{name}")
    place.write({"a": "three"})
    assert (visible("first"), visible("second")) == ({"a": b"one", "b": b"two"}, {"a": b"three"})


def test_places_that_cannot_serve_are_named():
    Path("broken").symlink_to("nowhere")
    Path("folder").mkdir()
    write("file", "text")
    causes = {"broken": "broken link", "folder": "not earlier", "file/x": "not a directory"}
    for place, cause in causes.items():
        with pytest.raises(prof_hm.InputError, match=cause):
            check_file(place, "ipol")


def test_python_calls_replace_their_own_kind_alone(toy):
    model = prof_hm.load_ipol(toy / "classic.dat")
    histograms = prof_hm.predict(model, {"p0": 0.5, "p1": 0.5, "p2": 0.5})
    data = write("data.yoda", (toy / "ref/TOY.yoda").read_bytes())
    trained = prof_hm.load_ipol(toy / "ipol.dat")
    fit = prof_hm.tune(model, prof_hm.target(model, data))
    for _ in range(2):
        prof_hm.write_yoda(histograms, write("own.yoda.gz", "") if _ == 0 else "own.yoda.gz")
        prof_hm.save_model(trained, "own.dat")
        prof_hm.save_tune(fit, "own")
    write("mine/tune.dat", "p0 1\n")
    before = contents()
    for call in (
        lambda: prof_hm.write_yoda(histograms, data),
        lambda: prof_hm.write_yoda(histograms, "own.dat"),
        lambda: prof_hm.write_yoda(histograms, "own/ipolhistos.yoda"),
        lambda: prof_hm.save_model(trained, "own.yoda.gz"),
        lambda: prof_hm.save_tune(fit, "mine"),
    ):
        with pytest.raises(prof_hm.InputError, match="would be lost"):
            call()
    assert contents() == before
