import re

import numpy as np
import pytest
from helpers import cli, refusal, write
from scans import line, write_scan

from prof_hm import InputError
from prof_hm.core.patterns import Pattern, name_matches
from prof_hm.likelihood.discrepancy import Discrepancy

ENDLESS, NAME = r"/(\w|\w\w|\w\w\w)+\d/x", "/" + "A" * 90 + "/x"


@pytest.mark.parametrize("seed", range(3))
def test_patterns_match_as_re_does(seed):
    rng = np.random.default_rng(seed)
    parts = ["a", "a", "b", "/", ".", "*", "+", "?", "|", "(a|b)", "[ab]", "$", "{2}", r"\[", "("]
    names = ["".join(rng.choice(list("ab/["), rng.integers(6))) for _ in range(40)]
    for _ in range(200):
        pattern = Pattern("".join(rng.choice(parts, rng.integers(1, 6))))
        try:
            theirs = re.compile(pattern.text)
        except re.error:
            assert pattern.fault
            continue
        for name in names:
            assert pattern.reach(name) == ((m := theirs.match(name)) and m.end())
            assert (pattern.reach(name, whole=True) is None) == (not theirs.fullmatch(name))


def test_endless_patterns_of_options_are_refused():
    with pytest.raises(InputError, match="takes too long"):
        name_matches(ENDLESS, NAME)
    with pytest.raises(InputError, match="takes too long"):
        Discrepancy((0.1,), ENDLESS).applies(NAME)
    assert "repeats" in Pattern("((a{999}){999}){999}").fault


def test_an_endless_weight_line_is_named():
    write_scan(lambda a: line(NAME, a))
    assert "w:2: the pattern" in refusal("ipol", "mc", "-w", write("w", f"/B\n{ENDLESS}\n/A"))
    cli("ipol", "mc", "-w", write("w", "/(A)+/x"))
