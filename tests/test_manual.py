import contextlib
import glob
import os
import re
import runpy
import shlex
import shutil
from pathlib import Path
from unittest import mock

import pytest
from helpers import LEP, ROOT, cli, contents, load

import prof_hm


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


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{x}.md" for x in ("first-tune", "first-match", "posterior", "from-professor")),
    ],
)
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


def test_the_page_on_priors_and_stages_runs(lep):
    page = "docs/priors-and-stages.md"
    Path("priors.txt").write_text(blocks(page, "text")[0])
    test_the_manuals_commands_run(page, lep)
    assert prof_hm.read_tune("kinematics").record["held"] == ["probStoUD", "probQQtoQ"]
    exec(blocks(page, "python")[0], {})
    assert all(prof_hm.read_tune("staged").errors.values())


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


def run_toy(folder, events):
    """Do what ``sh run.sh EVENTS`` does in a folder, without starting another Python."""
    line = Path(folder, "run.sh").read_text().replace("$1", events)
    python, *words = shlex.split(os.path.expandvars(line), comments=True)
    assert python == "python3"
    with contextlib.chdir(folder), mock.patch("sys.argv", words):
        runpy.run_path(words[0], run_name="__main__")


def test_the_guide_goes_from_runs_to_a_card_that_holds_the_truth(monkeypatch):
    monkeypatch.setenv("TOY", str(ROOT / "examples/toy"))
    lines = iter("".join(blocks("docs/publishing.md", "sh")).splitlines(keepends=True))
    for line in lines:
        if file := re.match(r"cat > (\S+) <<'END'", line):
            Path(file[1]).write_text("".join(iter(lines.__next__, "END\n")))
        elif run := re.match(r"(?:for run in (\S+); do )?\(cd (\S+) && sh run.sh (\d+)\)", line):
            for folder in glob.glob(run[1] or run[2]):
                run_toy(folder, run[3])
        else:
            program, *words = shlex.split(os.path.expandvars(line))
            {"prof-hm": cli, "cp": shutil.copy}[program](*words)
    exec(*blocks("docs/publishing.md", "python"), {})
    card = shlex.split(Path("paper/cards/central/run.sh").read_text(), comments=True)
    first, final = (load(f"{name}/results.json") for name in ("first", "tunes"))
    for value, truth, error in zip(
        card[2:5], [1.1, 2.5, 0.7], final["errors"].values(), strict=True
    ):
        assert abs(float(value) - truth) < 3 * error
    assert final["emulator_share"] < first["emulator_share"]
    assert [x["at_tune"] for x in load("verify/verify.json")["runs"].values()] == [
        True,
        *[False] * 4,
    ]
    assert contents("paper/cards") == contents("paper-from-python/cards")
