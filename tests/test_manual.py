import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import LEP, ROOT, cli


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def lep(demo):
    """The demo's inputs, with a short weight file to keep the manual's commands quick."""
    shutil.copytree(LEP, "lep")
    Path("lep/weights.txt").write_text(
        "/OPAL_2003 1\n/DELPHI_1996_I424112/d(02|07|11) 1\n/PDG.*/d(0[14]|39) 1\n"
    )
    shutil.copytree(demo / "tunes", "professor-tunes")


@pytest.mark.parametrize("page", ["README.md", "docs/first-match.md", "docs/from-professor.md"])
def test_the_manuals_commands_run(page, lep):
    commands = [
        line
        for block in blocks(page, "console")
        for line in block.replace("\\\n", " ").splitlines()
    ]
    assert commands
    for line in commands:
        program, *words = shlex.split(line.removeprefix("$ "), comments=True)
        if program == "cat":
            Path(words[-1]).write_text("".join(Path(name).read_text() for name in words[:-2]))
        else:
            cli(*filter(None, [program.removeprefix("prof-hm").lstrip("-")]), *words)


def test_the_manuals_python_runs(lep):
    names = {}
    for block in blocks("docs/python-api.md", "python"):
        exec(block, names)
    assert names["fit"].parameters["alphaS"] == pytest.approx(
        names["own_fit"].parameters["alphaS"], abs=0.005
    )


def test_the_manuals_campaign_files_are_sound():
    shutil.copytree(ROOT / "examples/toy", "toy")
    (text,) = blocks("docs/campaigns.md", "toml")[:1]
    Path("toy/c.toml").write_text(text)
    for file in ("toy/c.toml", ROOT / "examples/pythia-lep/campaign.toml"):
        assert "is sound" in cli("run", file, "--dry-run").output
