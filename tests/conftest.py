import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli
from threadpoolctl import threadpool_limits
from toys import smooth, write_data, write_runs

import prof_hm

# Where the checkout itself is imported, this makes data/ the package prof_hm.data.
prof_hm.__path__.append(str(ROOT))

TRUTH = np.array([0.4, 0.6, 0.5])


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests of several seconds")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("takes several seconds: add --slow")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with threadpool_limits(1):
        yield


def outside(variable, what):
    """Return a directory named by a variable. Users skip without it; CI must have it."""
    if os.environ.get(variable):
        return Path(os.environ[variable]).resolve()
    if os.environ.get("PROF_HM_REQUIRE_PROGRAMS") and variable != "PROF_HM_PUBLIC_FILES":
        pytest.fail(f"{variable} is not set")
    return pytest.skip(f"needs {what}: set {variable} (see docs/architecture.md)")


@pytest.fixture(scope="session")
def professor():
    return outside("PROF_HM_PROFESSOR", "Professor 2.5.1 and YODA 2 from conda-forge")


@pytest.fixture(scope="session")
def rivet():
    return outside("PROF_HM_RIVET", "Rivet 4 and Pythia 8 from conda-forge")


@pytest.fixture(scope="session")
def slurm():
    return outside("PROF_HM_SLURM", "a Slurm started by .ci/with-slurm")


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="session")
def chromium():
    return outside("PROF_HM_CHROMIUM", "the path of Chromium")


@pytest.fixture(scope="session")
def pdflatex():
    if not (found := shutil.which("pdflatex")):
        stop = pytest.fail if os.environ.get("PROF_HM_REQUIRE_PROGRAMS") else pytest.skip
        stop("needs pdflatex: install Debian's texlive-latex-base, or any other TeX")
    return found


@pytest.fixture(scope="session")
def public_files():
    return outside("PROF_HM_PUBLIC_FILES", "a collection of other people's YODA and weight files")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A three-parameter campaign on disk: mc, ref, ipol.dat, classic.dat, tunes and match."""
    root, rng, generator = tmp_path_factory.mktemp("toy"), np.random.default_rng(1), smooth(3, 3, 6)
    write_runs(generator.runs(rng, 40), root / "mc")
    write_data(generator.data(rng, TRUTH, 0.02), root / "ref")
    cli("ipol", root / "mc", root / "ipol.dat")
    cli("ipol", root / "mc", root / "classic.dat", "--surrogate", "classic")
    cli("tune", root / "ipol.dat", "-d", root / "ref", "-o", root / "tunes")
    cli("match", root / "ipol.dat", "-d", root / "ref", "-o", root / "match", "--particles", 500)
    return root


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The results of ``prof-hm demo``."""
    root = tmp_path_factory.mktemp("demo")
    (root / "printed.txt").write_text(cli("demo", "-o", root).output)
    return root
