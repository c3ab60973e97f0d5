"""Other programs' tunes, as users edit and paste them."""

import pytest
from helpers import write

import prof_hm

PROFESSOR = (
    "# Fixed:\n#\tb\t2\n# Minimisation result:\n# GOF 10.5\n# NDOF 17.0\n{}\nb\t2\n"
    "# MIGRAD errors:\n# a\t0.25\n# b\t0.02\n"
)
APPRENTICE = (
    "# Objective value at best fit point: 10.5 (1 without weights)\n# Degrees of freedom: 17\n"
    "{}\nb 2 # FIX [ 0 ... 3 ]\n"
)


@pytest.mark.parametrize("layout", [PROFESSOR, APPRENTICE], ids=["Professor", "Apprentice"])
@pytest.mark.parametrize("blank", [" ", "\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize("line", ["a 0.5", "a = 0.5", "a 0.5  # was 0.7"])
def test_an_edited_tune_reads_as_the_clean_one(layout, blank, line):
    found = prof_hm.read_tune(write("tune.txt", layout.format(line).replace(" ", blank)))
    assert (found.parameters, found.gof, found.ndof) == ({"a": 0.5, "b": 2}, 10.5, 17)
    assert found.limits.fixed == {"b": 2}
    assert found.errors == ({"a": 0.25, "b": 0} if layout is PROFESSOR else {})


@pytest.mark.parametrize(
    ("line", "said"),
    [("a 0.5 0.1", ":6: expected a name and a value"), ("a 0.5\na 0.7", ":7: a is given twice")],
)
def test_an_edit_that_leaves_a_value_in_doubt_is_refused(line, said):
    with pytest.raises(prof_hm.InputError, match=said):
        prof_hm.load_priors(write("results.txt", PROFESSOR.format(line)))


@pytest.mark.parametrize("ends", [(0.1, float("inf")), (-float("inf"), 0.9)])
def test_a_tune_with_a_limit_on_one_side_is_saved_and_loaded(ends, toy):
    fit = prof_hm.Problem(toy / "ipol.dat", toy / "ref", limits={"p0": ends}).tune()
    prof_hm.save_tune(fit, "tunes")
    problem, again = prof_hm.load_tune("tunes")
    assert problem.limits.bounds["p0"] == ends
    assert again.parameters == pytest.approx(fit.parameters)
