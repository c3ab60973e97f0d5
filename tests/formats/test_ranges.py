import numpy as np
import pytest
from helpers import write

from prof_hm import InputError, Limits, read_limits
from prof_hm.core.space import Space
from prof_hm.formats.ranges import read_ranges


def test_limits_files():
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
