"""Parameter, limits, range, weight and template files, as users type them."""

import numpy as np
import pytest
from helpers import write

from prof_hm import Axis, InputError, Limits, Template, read_limits, read_parameters
from prof_hm.core.binning import Binning
from prof_hm.core.space import Space
from prof_hm.formats.parameters import format_parameters
from prof_hm.formats.ranges import read_ranges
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
def test_f1_selectors(selector, bins):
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
def test_f25_bad_weight_lines_give_place_and_cause(line, cause):
    with pytest.raises(InputError, match=f"w:2: .*{cause}"):
        weighted(f"# first\n{line}")


def test_f25_last_line_wins_and_comments_are_comments():
    weight, norm, _ = weighted("/T/.* 2 normA\n/T/h10\n/T/h1$#0 3\t#normalised later")
    assert weight[:2, :2].tolist() == [[3, 2], [1, 1]]
    assert norm[:2].tolist() == [0, 2]


def test_f2_f3_extra_matches_and_idle_lines_are_reported():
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


def test_f4_range_ends_are_shown_and_discrete_axes_work():
    assert "through bin 4 (2 to 4)" in weighted("/T/h10@0:2 1")[2]
    at = np.array([2.0, 4, 6, 8])
    for axis in (Axis("/T/n", at, at), Axis("/T/n", at / 2, at / 2, ("2", "4", "6", "8"))):
        assert weighted("/T/n@4:8 1", Binning((axis,)))[0].tolist() == [[0, 1, 1, 1]]
        assert weighted("/T/n@4 1", Binning((axis,)))[0].tolist() == [[0, 1, 0, 0]]


def test_old_analysis_names_get_the_new_one():
    binning = Binning((Axis("/OPAL_1994_I372772/d01", EDGES[:-1], EDGES[1:]),))
    assert "such as OPAL_1994_I372772" in weighted("/OPAL_1994_S2927284/d01 1", binning)[2]


def test_f28_parameter_files():
    text = "\ufeff# scan\r\nStringZ:aLund\t6.8e-1  # note\r\n\r\n  b = -2\r\n"
    assert read_parameters(write("p", text)) == {"StringZ:aLund": 0.68, "b": -2}
    assert read_parameters(write("p", "1\n2.5")) == {"PARAM0": 1, "PARAM1": 2.5}
    assert read_parameters(write("p", "A:b = on\nc False")) == {"A:b": 1, "c": 0}
    assert read_limits(write("l", "a off\nb off on")).fixed == {"a": 0}


@pytest.mark.parametrize(
    "text", ["a 1\na 2", "a 1,5", "a,1", "a 1 2", "a nan", "a 1_0", "", "a 1".encode("utf-16")]
)
def test_bad_parameter_files_are_named(text):
    with pytest.raises(InputError, match=r"^p\.dat"):
        read_parameters(write("p.dat", text))


@pytest.mark.parametrize("seed", range(5))
def test_f16_parameters_read_back_exactly(seed):
    rng = np.random.default_rng(seed)
    values = {f"A:b.{i}": float(rng.normal() * 10.0 ** rng.integers(-30, 30)) for i in range(20)}
    assert read_parameters(write("p", format_parameters(values))) == values


def test_f13_f14_limits():
    limits = read_limits(write("l", "a 0.5 0.9 # note\nb 2 #held\n"))
    space = Space(("a", "b", "alphaS"), np.zeros(3), np.ones(3))
    assert np.array(limits.box(space)).tolist() == [[0.5, 2, 0], [0.9, 2, 1]]
    with pytest.raises(InputError, match="did you mean alphaS"):
        Limits(fixed={"alphas": 1}).box(space)
    with pytest.raises(InputError, match=r"l:1: .*swap"):
        read_limits(write("l", "a 2 1"))


def test_ranges():
    a, b = read_ranges(write("r", "a 1 10 100 log(x) # note\n\nb -1 1"))
    assert (a.edges, a.bias, b.edges) == ((1, 10, 100), "log(x)", (-1, 1))
    assert a.values(np.array([0.5]), 1, 100) == pytest.approx(10)
    _, b = read_ranges(write("r", '{"a": [1, 2], "b": ["a", 3]}'))
    assert (b.edges, b.above) == ((1, 3), "a")


@pytest.mark.parametrize(
    "text",
    [
        "a 1",
        "a 2 1",
        "a 0,5 1",
        "a 0 1 log(x)",
        "a -1 1 x**2",
        "a 0 1 GeV",
        '{"a": ["c", 1]}',
        '{"a": [0, 1], "a": [0, 2]}',
        "{",
    ],
)
def test_bad_ranges_are_named(text):
    with pytest.raises(InputError, match=r"^r\.dat"):
        read_ranges(write("r.dat", text))


def filled(text):
    return Template("card", "card", text, 0).fill(
        {"StringZ:aLund": 0.417, "a": 1.5, "a2b": 2.0, "N": "0007"}
    )


def test_f31_templates_change_only_what_is_in_braces():
    text = (
        "StringZ:aLund = {StringZ:aLund} Beams:idA {2*a} {StringZ:aLund:.1f} 1{N} {{a: 1}} "
        "{a/StringZ:aLund:.2f} {a2b**2} {N+1}"
    )
    assert filled(text) == "StringZ:aLund = 0.417 Beams:idA 3.0 0.4 10007 {a: 1} 3.60 4.0 8"


@pytest.mark.parametrize(
    "field", ["{typo}", "{}", "{", "{a.__class__}", "{open('x','w')}", "{9**9**9}", "{a:s}"]
)
def test_f31_other_fields_are_refused_and_never_run(field):
    with pytest.raises(InputError, match="card:2: cannot fill"):
        filled(f"\n{field}")
