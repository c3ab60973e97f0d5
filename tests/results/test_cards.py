import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, run_in, write
from planes import Linear

import prof_hm
from prof_hm.formats.records import Provenance
from prof_hm.results.cards import last_number, rounded


def card(toy, name, text):
    cli("tune", toy / "ipol.dat", "-d", toy / "ref", "--starts", 1, "-t", write(name, text))
    return Path("tunes", name).read_bytes()


def commented(name, text, line="by hand"):
    return prof_hm.Template.read(write(name, text)).commented([line]).fill({})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.cmnd.tmpl", "A:b = 1\r\n", "! by hand\r\nA:b = 1\r\n"),
        ("Sherpa.yaml", "\ufeffA: 1", "\ufeff# by hand\nA: 1"),
        ("LEP.in", "set A:b 1\n", "# by hand\nset A:b 1\n"),
        ("job", "#!/bin/sh\nrun\n", "#!/bin/sh\n# by hand\nrun\n"),
        ("card.dat", "A:b = 1\n! mine\n", "! by hand\nA:b = 1\n! mine\n"),
        ("list.json", "[1]\n", "[1]\n"),
    ],
)
def test_a_comment_has_the_cards_own_syntax(name, text, expected):
    assert commented(name, text) == expected


def test_a_name_cannot_leave_its_comment():
    assert commented("a.in", "x\n", "a\nset {b}\u2028 \\") == "# a?set ?b?? ?\nx\n"


def test_sherpas_card_stays_yaml(toy):
    yaml = pytest.importorskip("yaml")
    text = card(toy, "Sherpa.yaml", "RANDOM_SEED: 1{N}\nAHADIC:\n  A: {p0}\n  B: {p1}\n  C: {p2}")
    found, best = yaml.safe_load(text), load("tunes/results.json")
    assert found["RANDOM_SEED"] == 19999
    assert list(found["AHADIC"].values()) == [round(x, 4) for x in best["parameters"].values()]
    assert f"chi2 {best['chi2']:.1f} for 15 degrees".encode() in text
    assert "Sherpa.yaml:2: cannot fill" in refusal(
        "eigentunes", "-m", "tunes", "-t", write("Sherpa.yaml", "\n{typo}")
    )


def test_pythia_reads_the_card(toy, rivet):
    card(toy, "p.cmnd", "StringZ:aLund = {p0}\nStringZ:bLund = {p1}\nStringPT:sigma = {p2}\n")
    code = (
        f"import pythia8; p = pythia8.Pythia('{rivet}/share/Pythia8/xmldoc', False); "
        "print(p.readFile('tunes/p.cmnd'), p.settings.parm('StringZ:aLund'))"
    )
    best = load("tunes/results.json")["parameters"]["p0"]
    assert run_in(rivet, "python", "-c", code).split()[-2:] == ["True", str(round(best, 4))]


def test_rounding_keeps_the_fit_of_parameters_that_are_nearly_tied():
    line = Linear(np.array([[1e5, 1e5 + 9], [2e5, 2e5 - 9], [-1e5, -1e5]]) / 3, 3)
    fit = line.tune(np.array([0.3, -0.2, 0.1]))
    assert fit.errors["p1"] > 0.1
    moved = line.at(rounded(fit, fit.parameters)) - line.at(fit.parameters)
    assert 0 < np.linalg.norm(moved) < 0.1


def test_no_card_has_a_training_runs_number(toy):
    cli("eigentunes", "-m", toy / "tunes", "-t", write("n", "{N}"))
    numbers = {int(path.read_text()) for path in Path("valley").glob("runs_*/*/n")}
    assert numbers == set(range(8993, 9000))
    line = Linear.random(1, 1, 3)
    for last, expected in (("4999", 9999), ("more/9999", 99999), ("0199.01", 99999)):
        line.model = prof_hm.train(
            replace(line.runs, names=(*line.runs.names[1:], last)), "polynomial"
        )
        assert last_number(line.tune()) == expected


@pytest.mark.parametrize("inside", ["ipol file", "runs"])
def test_no_card_has_the_number_of_a_campaigns_job(toy, inside):
    """Forty runs of 250 jobs had the numbers up to 9999, and the seeds up to 10000."""
    state = {"fingerprint": {"job.split": 250}} | Provenance().record("campaign")
    write("out/campaign.json", json.dumps(state))
    shutil.copytree(toy / "mc", "out/wave1/runs")
    runs, ipol = (
        ("out/wave1/runs", "a.dat") if inside == "runs" else (toy / "mc", "out/wave1/a.dat")
    )
    cli("ipol", runs, ipol, "--surrogate", "polynomial", "--order", 2)
    template = "-t", write("n", "{N}")
    cli("tune", ipol, "-d", toy / "ref", "--starts", 1, "--next", 2, *template)
    cli("variations", "-m", "tunes", "--pairs", 1, "--no-plots", *template)
    numbers = sorted(int(path.read_text()) for path in Path().glob("*/**/n"))
    assert numbers == [10251, 10252, 99997, 99998, 99999]
