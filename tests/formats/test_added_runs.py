import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import SCALE, cli, refusal, write
from toys import smooth, write_runs

import prof_hm

TOY = smooth(3, 3, 6)


@pytest.fixture
def more(toy):
    """Link ``mc``, and return larger runs of the same names, with their parameters reversed."""
    shutil.copytree(toy / "mc", "mc")
    runs = replace(TOY, noise=0.002).runs(np.random.default_rng(3), 12)
    return replace(runs, parameters=runs.parameters[::-1], points=runs.points[:, ::-1])


def test_added_runs_keep_their_names_parameters_and_errors(more):
    write_runs(more, Path("t/next"))
    write("t/next/0012/params.dat", "p0 0\np1 0\np2 0\n")
    assert "run t/next/0012: no output" in cli("ipol", "mc", "--add", "t/next").output
    runs = prof_hm.load_ipol("ipol.dat").runs
    assert runs.names[39:41] == ("0039", "t/next/0000")
    assert len(runs) == 52
    assert runs.point(45) == more.point(5)
    assert runs.errors[40:] == pytest.approx(more.errors, rel=1e-5)
    before = prof_hm.load_runs("mc", add="t/next").inputs
    assert all(f'"{name}":"{sha}"' in Path("ipol.dat").read_text() for name, sha in before.items())
    shutil.rmtree("t/next/0003")
    after = prof_hm.load_runs("mc", add="t/next").inputs
    assert [before[name] == after[name] for name in ("mc", "t/next")] == [True, False]


def test_a_histogram_that_one_directory_lacks_is_trained_on_the_other(more):
    write_runs(more.on(more.binning.take(np.arange(12))), Path("next"))
    assert "/TOY/h002: is trained without next" in cli("ipol", "mc", "--add", "next").output
    points = np.random.default_rng(0).random((50, 3))
    alone, both = (
        np.std(model.predict(points).mean / TOY.function(points), axis=0)
        for model in (prof_hm.train("mc"), prof_hm.load_ipol("ipol.dat"))
    )
    assert both[:12].mean() < 0.9 * alone[:12].mean()
    assert both[12:].mean() < 1.2 * alone[12:].mean()
    used = [
        np.count_nonzero(b.precision) for b in prof_hm.load_ipol("ipol.dat").training.fit.beliefs
    ]
    assert used == [52, 52, 40]
    told = prof_hm.load_runs("next", add="mc").notes
    assert [(note.name, note.left_out) for note in told] == [("/TOY/h002", True)]


def test_runs_that_do_not_belong_together_are_refused(more):
    write_runs(replace(more, parameters=("p2", "p1", "q")), Path("names"))
    axes = tuple(replace(x, low=1.5 * x.low, high=1.5 * x.high) for x in more.binning.axes)
    write_runs(replace(more, binning=replace(more.binning, axes=axes)), Path("bins"))
    write("waiting/0000/params.dat", "p0 0\np1 0\np2 0\n")
    Path("link").symlink_to("mc")
    for added, words in {
        "names": "do not both set p0, q",
        "bins": "other bins in /TOY/h000",
        "waiting": "no output",
        "link": "given twice",
    }.items():
        assert words in refusal("ipol", "mc", "--add", added)


def test_the_wariest_declaration_holds(more):
    for name, kind in (("a", "integer"), ("b", "choice")):
        values = "0 3 integer" if kind == "integer" else "0 1 3 choice"
        cli("sample", write("ranges", f"n {values}\n"), "-n", 4, "-o", name)
        for folder in Path(name).glob("0*"):
            shutil.copy("mc/0000/out.yoda", folder)
    assert prof_hm.load_runs("a").declared == {"n": "integer"}
    assert prof_hm.load_runs("a", add="b").declared == {"n": "choice"}


def test_a_classic_file_finds_its_added_runs_again(more):
    write_runs(more, Path("my next"))
    cli("ipol", "mc", "--add", "my next", "--surrogate", "classic", "--split", 0.2)
    model = prof_hm.load_ipol("ipol.dat")
    assert prof_hm.with_runs(model).runs.names == model.origin["run_names"]


def test_variations_are_those_of_one_directory():
    folders = sorted((SCALE / "mc").glob("0*"))
    for i, folder in enumerate(folders):
        shutil.copytree(folder, Path("ab"[i > 3], folder.name))
    given = {"weights": SCALE / "weights.txt", "variations": "scale:envelope:mur*"}
    whole, parts = (
        prof_hm.load_runs(SCALE / "mc", **given),
        prof_hm.load_runs("a", add="b", **given),
    )
    assert len(whole.variations) == 2
    for one, other in zip(whole.variations, parts.variations, strict=True):
        np.testing.assert_array_equal(one.values, other.values)
        np.testing.assert_array_equal(one.points, other.points)
    write_runs(replace(whole, variations=()), Path("plain"))
    with pytest.raises(prof_hm.InputError, match="plain"):
        prof_hm.load_runs("a", add="plain", **given)
