"""Whole projects that releases stored open, in another place, and give the numbers they gave.

``make_stored.py`` made them. Only commands and names that those releases documented are used.
"""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, contents, load, read_points
from numpy.testing import assert_allclose

import prof_hm

ARCHIVES = sorted(ROOT.glob("tests/data/format*/project.tar.xz"))
TUNES = ["tunes", "tune-limits", "tune-classic", "tune-polynomial"]
SINCE_4 = ("tune-rational", "tune-priors", "tune-staged", "budget/tunes")
MATCHES = ["match1", "match", "match-multivariate", "campaign"]


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda file: file.parent.name)
def release(request, tmp_path):
    """Unpack a project into the working directory, and return the version that made it."""
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    return load(tmp_path / "tunes/results.json")["version"]


def assert_holds(now, then, rel=1e-6, where=""):
    """Assert that all of a stored record is in today's, which may have more keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, rel, f"{where}/{key}")
    else:
        assert now == (pytest.approx(then, rel, 1e-9) if isinstance(then, float) else then), where


def assert_same_histograms(now, then, rel):
    then = prof_hm.read_histograms(then).histograms
    assert sorted(now) == sorted(then) == ["/TOY/peak", "/TOY/slope", "/TOY/tail"]
    for path, h in then.items():
        assert_allclose(now[path].value, h.value, rel, err_msg=path)
        assert_allclose(now[path].error, h.error, 10 * rel, err_msg=path)


def test_the_archive_is_of_its_format(request):
    folder = request.node.callspec.params["release"].parent.name
    assert folder == f"format{load('tunes/results.json')['format_version']}"


@pytest.mark.parametrize("name", [*TUNES, "campaign/mode1", "campaign/mode2", *SINCE_4])
def test_a_tune_loads_with_its_numbers(name):
    if name in SINCE_4 and load("tunes/results.json")["format_version"] < 4:
        assert not Path(name).exists()
        return
    then, before = load(f"{name}/results.json"), contents()
    _, fit = prof_hm.load_tune(name)
    assert prof_hm.read_tune(name).parameters == then["parameters"]
    assert fit.parameters == pytest.approx(then["parameters"], rel=1e-12)
    assert (fit.gof, fit.ndof) == (pytest.approx(then["gof"], rel=1e-6), then["ndof"])
    assert fit.errors == pytest.approx(then["errors"], rel=1e-3)
    assert contents() == before


@pytest.mark.parametrize(("name", "ipol"), [("tunes", "wave1"), ("tune-polynomial", "polynomial")])
def test_a_tunes_point_predicts_its_histograms(name, ipol):
    cli("predict", f"{name}/results.txt", f"{ipol}.dat")
    now = prof_hm.read_histograms("pred.yoda").histograms
    assert_same_histograms(now, f"{name}/ipolhistos.yoda", 1e-6)


@pytest.mark.parametrize("name", TUNES)
def test_eigentunes_come_out_as_they_did(name):
    """They are made into the directory of the stored ones, which has to be known as theirs."""
    shutil.copytree(f"valley/{name}", "old")
    cli("eigentunes", "-m", f"{name}/results.txt", "-o", f"valley/{name}", "-t", "card.cmnd")
    assert contents("old").keys() <= contents(f"valley/{name}").keys()
    (file,) = Path("old").glob("Eigentunes_*.json")
    then, now = load(file), load(f"valley/{name}/{file.name}")
    assert now["eigentunes"].keys() == then["eigentunes"].keys()
    assert_holds(now, {key: then[key] for key in ("central", "gof", "eigentunes")}, 1e-3)
    (file,) = Path("old").glob("Quadvelopes_*.yoda")
    # Before format 3, the parameters' part was the whole band.
    parts = [*Path(f"valley/{name}").glob("Band_*_parameters.yoda")] * (then["format_version"] < 3)
    band = prof_hm.read_histograms([*parts, f"valley/{name}/{file.name}"][0]).histograms
    assert_same_histograms(band, file, 1e-3)


def test_python_finds_the_stored_eigentunes():
    _, fit = prof_hm.load_tune("tunes")
    then = load("valley/tunes/Eigentunes_cl68.json")["eigentunes"].values()
    now = [fit.parameters_at(one.point) for one in prof_hm.eigentunes(fit)]
    assert now == [pytest.approx(one["parameters"], rel=1e-4) for one in then]


def test_stored_replicas_give_the_eigentunes_they_gave():
    (file,) = Path("bootstrap").glob("Eigentunes_*.json")
    then = load(file)
    cli("errors", "bootstrap", "ref", "classic.dat")
    assert load(file)["command"] != then["command"]
    assert_holds(load(file), {key: then[key] for key in ("central", "gof", "eigentunes")}, 1e-3)


@pytest.mark.parametrize(
    ("name", "a", "b", "region"),
    [
        ("compare", "tunes", "tune-limits", "match"),
        ("compare-campaign", "campaign/mode1", "tunes", "campaign"),
    ],
)
def test_comparisons_come_out_as_they_did(name, a, b, region):
    cli("compare", a, b, "--tolerance", 1000, "--region", region)
    then = load(f"then/{name}.json")
    keys = ("parameters", "gof", "histograms", "region")
    assert_holds(load("compare.json"), {key: then[key] for key in keys})


@pytest.mark.parametrize("name", MATCHES)
def test_a_region_gives_the_verdicts_it_gave(name):
    region, _ = prof_hm.load_region(name)
    then = load("then/campaign-check.json" if name == "campaign" else f"{name}/check.json")
    assert {verdict["ruled_out"] for verdict in then.values()} == {True, False}
    for probe, verdict in then.items():
        now = region.judge(
            region.space.vector(prof_hm.read_parameters(f"probes/{probe}/params.dat"))
        )
        assert now["bins"].keys() == verdict["bins"].keys()
        verdict.pop("fits", None)  # the match says that, from its best fit
        assert_holds(now, verdict, where=probe)
    names, points = read_points(f"{name}/points.dat")
    assert len(points) >= 50
    for point in points:
        values = dict(zip(names, point, strict=True))
        assert not region.judge(region.space.vector(values))["ruled_out"]


@pytest.mark.slow
def test_matching_the_stored_waves_again_finds_the_stored_region():
    """Other points are drawn, so the cutoffs and the volume agree only within their noise."""
    then, verdicts = load("match/summary.json"), load("match/check.json")
    options = "--discrepancy 3%,1% --correlate all:lumi --particles 300 -n 50 --check probes"
    options += " --outputs principal" * (then["format_version"] < 4)
    cli("match", "wave1.dat", "wave2.dat", "-d", "ref", "-w", "weights.txt", *options.split())
    now = load("match/summary.json")
    assert now["format_version"] >= then["format_version"]
    assert len(now["modes"]) == len(then["modes"]) == 2
    assert abs(now["volume"] - then["volume"]) < 3 * np.hypot(
        now["volume_error"], then["volume_error"]
    )
    clear = {k: v for k, v in verdicts.items() if not 0.5 < v["implausibility"] / v["cutoff"] < 1.5}
    assert {k: load("match/check.json")[k]["ruled_out"] for k in clear} == {
        k: v["ruled_out"] for k, v in clear.items()
    }


def test_a_stored_region_starts_a_tune_and_lends_its_runs():
    options = ("-d", "ref", "-w", "weights.txt", "--correlate", "all:lumi", "--region", "match")
    if load("tunes/results.json")["format_version"] < 3:
        options += ("--fit-envelopes", "--average-errors")
    cli("tune", "wave1.dat", *options, "-o", "again")
    assert load("again/results.json")["gof"] == pytest.approx(
        load("tunes/results.json")["gof"], abs=0.01
    )
    cli(
        "ipol",
        "match1/next",
        "new.dat",
        "--variation",
        "scale:envelope:UP|DOWN",
        "--reuse",
        "match1",
    )
    point = prof_hm.read_parameters("probes/04/params.dat")
    now, then = (prof_hm.predict(prof_hm.load_ipol(f), point) for f in ("new.dat", "wave2.dat"))
    for path, h in then.items():
        assert (np.abs(now[path].value - h.value) < 2 * h.error).all()


@pytest.mark.parametrize("name", [".", "campaign"])
@pytest.mark.slow
def test_the_report_shows_the_stored_numbers(name, release):
    cli("report", name)
    page, campaign = Path(name, "report.html").read_text(), name == "campaign"
    summary = load("campaign/summary.json" if campaign else "match/summary.json")
    tune = load("campaign/mode2/results.json" if campaign else "tunes/results.json")
    volume = re.search(r"not ruled out is (\S+) ± (\S+) of", page).groups()
    assert [*map(float, volume)] == pytest.approx(
        [summary["volume"], summary["volume_error"]], 0.05
    )
    assert f"{tune['parameters']['b']:.3f} ± {tune['errors']['b']:.3f}" in page
    assert ("volumes were made by prof_hm 0.1.0" in page) == (release == "0.1.0")
    assert ("from a selection of the bins" in page) == (summary["format_version"] < 4)
    figures = contents(Path(name, "figures"))
    assert "region.pdf" in figures
    # None of the stored ones is left. They were emptied, which counts as an edit from format 3 on.
    assert all(x for file, x in figures.items() if not file.endswith(".edited"))
    assert "different ipol file" not in page


def test_the_status_is_what_it_was():
    then = load("then/status.json")
    assert [wave["runs"] for wave in then["waves"]] == [24, 12]
    for now in json.loads(cli("status", "--json").stdout), prof_hm.campaign_status("campaign"):
        assert now["finished"]
        for ours, theirs in zip(now["waves"], then["waves"], strict=True):
            keys = ("wave", "runs", "jobs", "volume", "volume_error", "modes", "stopping")
            assert_holds(ours, {key: theirs[key] for key in keys})


@pytest.mark.slow
def test_a_finished_campaign_goes_on_by_a_wave():
    kept = {k: contents(f"campaign/wave{k}/runs") for k in (1, 2)}
    emulators = {k: Path(f"campaign/wave{k}/ipol.dat").read_bytes() for k in (1, 2)}
    then, old_region = load("campaign/summary.json"), prof_hm.load_region("campaign")[0]
    file = Path("campaign.toml")
    file.write_text(file.read_text().replace("least = 2\nmost = 2", "least = 3\nmost = 3"))
    cli("run", file)
    status = prof_hm.campaign_status("campaign")
    assert status["finished"]
    assert [wave["jobs"]["done"] for wave in status["waves"]] == [24, 12, 12]
    assert {k: contents(f"campaign/wave{k}/runs") for k in kept} == kept
    assert {k: Path(f"campaign/wave{k}/ipol.dat").read_bytes() for k in kept} == emulators

    jobs = [
        load(file)["command"].split() for file in Path("campaign").glob("wave*/runs/*/*/job.json")
    ]
    assert len({words[-2] for words in jobs}) == 48  # no seed is used twice
    names, points = read_points("campaign/wave3/runs/points.dat")
    assert len(points) == 12
    for point in points:
        verdict = old_region.judge(old_region.space.vector(dict(zip(names, point, strict=True))))
        assert verdict["implausibility"] < 2 * verdict["cutoff"]
    region, now = prof_hm.load_region("campaign")[0], load("campaign/summary.json")
    assert (len(now["waves"]), len(now["modes"])) == (3, 2)
    assert now["volume"] < then["volume"] + 3 * np.hypot(now["volume_error"], then["volume_error"])
    truth = region.space.vector(prof_hm.read_parameters("probes/04/params.dat"))
    assert not region.judge(truth)["ruled_out"]
