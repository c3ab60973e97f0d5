"""The layering of the package, stored formats, and the manual's commands."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import LEP, ROOT, cli, load, write
from numpy.testing import assert_allclose

import prof_hm

LAYERS = [
    "core",
    "formats",
    "surrogates",
    "likelihood sampling",
    "tuning matching",
    "design",
    "api",
    "results",
    "campaign",
    "plots",
    "cli",
]
STORED = ROOT / "tests/data/format1"


def test_imports_point_one_way():
    rank = {name: i for i, names in enumerate(LAYERS) for name in names.split()}
    for file in (ROOT / "prof_hm").rglob("*.py"):
        if file.parent.name == "prof_hm" and file.name.startswith("_"):
            continue
        own = file.relative_to(ROOT / "prof_hm").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [
                    f"{getattr(node, 'module', '')}.{a.name}".strip(".").split(".")
                    for a in node.names
                ]
                for top, *rest in names:
                    if top == "prof_hm":
                        assert rest[0] == own or rank[rest[0]] < rank[own], (
                            f"{file} imports {rest[0]}"
                        )
                    assert top not in ("click", "rich") or own == "cli", file
                    assert top != "matplotlib" or own == "plots", file


def test_every_public_name_exists():
    assert all(getattr(prof_hm, name) for name in prof_hm.__all__)


@pytest.mark.parametrize(
    "name", ["1/emulator", "1/polynomial", "1/classic", "1/many-runs", "2/many-runs"]
)
def test_ipol_files_of_each_format_predict_what_they_did(name):
    then = prof_hm.read_histograms(ROOT / f"tests/data/format{name}.yoda").histograms
    model = prof_hm.load_ipol(ROOT / f"tests/data/format{name}.dat.gz")
    now = prof_hm.predict(model, {"p0": 0.3, "p1": 0.6, "p2": 0.4, "p3": 0.2, "p4": 0.7})
    for path, h in then.items():
        assert_allclose([now[path].value, now[path].error], [h.value, h.error], rtol=1e-6)


def test_results_of_format_1_open():
    region, _ = prof_hm.load_region(STORED / "match")
    then = load(STORED / "match/check.json")["point.dat"]
    assert region.judge(region.space.vector({"p0": 0.3, "p1": 0.6}))[
        "implausibility"
    ] == pytest.approx(then["implausibility"], rel=1e-6)
    assert prof_hm.read_tune(STORED / "tunes").parameters == prof_hm.read_parameters(
        STORED / "tunes/tune.dat"
    )
    assert prof_hm.campaign_status(STORED / "campaign")["finished"]


def test_a_campaign_of_format_1_is_still_its_files():
    command = "{python} {here}/generator.py {a} 2.5 0.7 {events} {seed} toy.yoda"
    text = f"[parameters]\na = [0.8, 1.4]\n[data]\nreference = '{ROOT}/examples/toy/data.yoda'\n"
    text += f"[job]\ncommand = '{command}'\n[waves]\nruns = 4\nevents = 5000\n"
    plan = prof_hm.plan_campaign(prof_hm.read_config(write("c.toml", text)))
    assert (
        load(STORED / "campaign/campaign.json")["fingerprint"].items() <= plan.fingerprint.items()
    )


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
