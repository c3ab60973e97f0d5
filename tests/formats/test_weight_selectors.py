import numpy as np
import pytest

from prof_hm import Axis, InputError
from prof_hm.core.binning import Binning
from prof_hm.formats.weights import parse_weights

EDGES = np.array([-2.0, -1, 0, 1, 2, 4, 8])
PATHS = ("/T/h1", "/T/h10", "/T/h1[MUR=2]")
BINNING = Binning(tuple(Axis(path, EDGES[:-1], EDGES[1:]) for path in PATHS))


def weighted(text, binning=BINNING):
    weight, norm, notes = parse_weights(text, "w").apply(binning)
    return (
        weight.reshape(len(binning.axes), -1),
        norm,
        " | ".join(f"{n.name} {n.reason}" for n in notes),
    )


@pytest.mark.parametrize(
    ("selector", "bins"),
    [
        ("#2", [2]),
        ("#1:3", [1, 2]),
        ("#4:", [4, 5]),
        ("#-1", [5]),
        ("#1:-3", [1, 2]),
        ("@1", [3]),
        ("@8", []),
        ("@0:2", [2, 3, 4]),
        ("@:-1.5", [0]),
        ("@-1:0.5", [1, 2]),
        ("@1e-3:1e-1", [2]),
        ("@3:1e1", [4, 5]),
    ],
)
def test_selectors_pick_their_bins(selector, bins):
    assert np.flatnonzero(weighted(f"/T/h1${selector} 1")[0][0]).tolist() == bins


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/T/h1#1,3 1", "bin selection"),
        ("/T/h1@1:-1 1", "backwards"),
        ("/T/h1 1,5", "decimal point"),
        ("/T/h1;2", "blank between"),
        ("/T/h1 #0:3 1", "makes a comment"),
        ("/T/h1 -1", "negative"),
        ("/T/h1 nan", "not a number"),
        ("/T/h1:0.1:0.5 2", "write /T/h1@0.1:0.5"),
        ("/T/h1 1 extraerr=5%", "Professor 1"),
        ("/T/h1 weight=2", "Professor 1"),
        ("/T/h1 1 normX", "normA"),
        ("/T/(h1 1", "regular expression"),
    ],
)
def test_bad_weight_lines_give_place_and_cause(line, cause):
    with pytest.raises(InputError, match=f"w:2: .*{cause}"):
        weighted(f"# first\n{line}")


def test_last_line_wins_and_comments_are_comments():
    weight, norm, _ = weighted("/T/.* 2 normA\n/T/h10\n/T/h1$#0 3\t#normalised later")
    assert weight[:2, :2].tolist() == [[3, 2], [1, 1]]
    assert norm[:2].tolist() == [0, 2]


def test_extra_matches_and_idle_lines_are_reported():
    weight, _, notes = weighted(
        "/T/h1 2\n/T/h1[MUR=2] 5\n/T/g1 1\nwarning: no cython\n/REF/T/h1 1\n/T/h10#9 1"
    )
    assert weight[:, 0].tolist() == [2, 2, 5]
    for told in (
        "also matches /T/h10",
        "w:3 /T/g1 matches no",
        "w:4 warning",
        "drop the /REF",
        "selects no bin",
    ):
        assert told in notes


def test_range_ends_are_shown_and_discrete_axes_work():
    assert "through bin 4 (2 to 4)" in weighted("/T/h10@0:2 1")[2]
    at = np.array([2.0, 4, 6, 8])
    for axis in (Axis("/T/n", at, at), Axis("/T/n", at / 2, at / 2, ("2", "4", "6", "8"))):
        assert weighted("/T/n@4:8 1", Binning((axis,)))[0].tolist() == [[0, 1, 1, 1]]
        assert weighted("/T/n@4 1", Binning((axis,)))[0].tolist() == [[0, 1, 0, 0]]


def test_old_analysis_names_get_the_new_one():
    binning = Binning((Axis("/OPAL_1994_I372772/d01", EDGES[:-1], EDGES[1:]),))
    assert "such as OPAL_1994_I372772" in weighted("/OPAL_1994_S2927284/d01 1", binning)[2]
