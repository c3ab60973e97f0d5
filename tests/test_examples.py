"""The example in the docstring of each public name runs, and prints what it says.

An example has ``prof_hm`` and ``np`` imported, and runs in its own copy of a toy project. The
parameters are ``p0`` and ``p1``, each from 0 to 1, and the data were made at 0.4 and 0.6. The
histograms are ``/TOY/h000`` to ``/TOY/h002``, of six bins each.

==================  ===============================================================
``mc/``             40 runs, ``0000`` to ``0039``, with ``params.dat`` and ``out.yoda``
``more/``           20 other runs, to test on
``ref/``            the data, with errors of 2%
``weights.txt``     all three histograms, with weight 1
``ranges.dat``      the two ranges
``limits.dat``      ``p0`` from 0.1 to 0.9, and ``p1`` fixed at 0.6
``card.cmnd``       a template of both parameters
``ipol.dat``        the emulator of ``mc/``; ``classic.dat`` is Professor's cubic
``tunes/``          ``prof-hm tune ipol.dat -d ref``
``match/``          ``prof-hm match ipol.dat -d ref --particles 300``
``toy/``            ``examples/toy``, with its ``campaign.toml``
==================  ===============================================================

``...`` matches any text, and any white space matches any other.
"""

import contextlib
import doctest
import inspect
import re
import shutil

import numpy as np
import pytest
from helpers import ROOT, cli, run_in, write
from toys import smooth, write_data, write_runs

import prof_hm

NAMES = [name for name in prof_hm.__all__ if callable(getattr(prof_hm, name))]


def examples_of(name):
    """Return the docstrings of a name and of its methods that hold examples."""
    found = doctest.DocTestFinder().find(
        getattr(prof_hm, name), name, globs={"prof_hm": prof_hm, "np": np}
    )
    return [docstring for docstring in found if docstring.examples]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root, rng, toy = tmp_path_factory.mktemp("project"), np.random.default_rng(1), smooth(2, 3, 6)
    with contextlib.chdir(root):
        write_runs(toy.runs(rng, 40), root / "mc")
        write_data(toy.data(rng, np.array([0.4, 0.6]), 0.02), root / "ref")
        write_runs(toy.runs(rng, 20), root / "more")
        write("weights.txt", "/TOY/h000 1\n/TOY/h001 1\n/TOY/h002 1\n")
        write("ranges.dat", "p0 0 1\np1 0 1\n")
        write("limits.dat", "p0 0.1 0.9\np1 0.6\n")
        write("card.cmnd", "Toy:p0 = {p0}\nToy:p1 = {p1}\n")
        shutil.copytree(ROOT / "examples/toy", "toy")
        cli("ipol", "mc", "ipol.dat")
        cli("ipol", "mc", "classic.dat", "--surrogate", "classic")
        cli("tune", "ipol.dat", "-d", "ref", "-o", "tunes")
        cli("match", "ipol.dat", "-d", "ref", "-o", "match", "--particles", 300)
    return root


@pytest.mark.parametrize("name", NAMES)
def test_the_example_prints_what_it_says(name, project, request):
    if name == "to_yoda":
        code = "import doctest, prof_hm; doctest.run_docstring_examples(prof_hm.to_yoda, vars())"
        assert not run_in(request.getfixturevalue("professor"), "python", "-c", code, cwd=project)
        return
    shutil.copytree(project, ".", dirs_exist_ok=True)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    for docstring in examples_of(name):
        runner.run(docstring, out=report.append)
    assert not runner.failures, "".join(report)


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_is_in_numpy_style_and_has_an_example(name):
    found = getattr(prof_hm, name)
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(found.__doc__), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert ">>>" in sections.get("Examples", "")
    if inspect.isfunction(found):
        signature = inspect.signature(found)
        described = set(re.findall(r"\w+", re.sub(r"(?m)^ .*", "", sections["Parameters"])))
        required = {n for n, p in signature.parameters.items() if p.default is p.empty}
        assert required <= described <= set(signature.parameters)
        assert signature.return_annotation in (None, "None") or "Returns" in sections
