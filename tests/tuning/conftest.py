import contextlib
import shutil

import pytest
from linear import write_project

import prof_hm


@pytest.fixture(scope="module")
def model(toy):
    return prof_hm.load_ipol(toy / "ipol.dat")


@pytest.fixture(scope="session")
def linear_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("linear")
    with contextlib.chdir(root):
        write_project()
    return root


@pytest.fixture
def linear(linear_project, tmp_path):
    """The linear generator's files in the working directory, and their problem."""
    shutil.copytree(linear_project, tmp_path, dirs_exist_ok=True)
    return prof_hm.Problem("ipol.dat", "ref")
