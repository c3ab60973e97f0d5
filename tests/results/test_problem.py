"""One problem, whoever poses it, and wherever the project lies."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from campaigns import config, run
from helpers import cli, load, refusal, write
from toys import write_data

import prof_hm
from prof_hm import Goodness, Problem, api


@pytest.fixture
def project(toy):
    shutil.copy(toy / "ipol.dat", ".")
    shutil.copytree(toy / "ref", "ref")
    write("weights", "/TOY/h000#1:5 2 # why\n/TOY/h001\n")
    write("limits", "p0 0.1 0.9\np2 0.5\n")


def test_the_command_and_python_pose_the_same_problem(project):
    cli("tune", "-d", "ref", "-w", "weights", "--limits", "limits", "--discrepancy", "4%")
    model = prof_hm.load_ipol("ipol.dat")
    limits = {"p0": (0.1, 0.9), "p2": 0.5}
    fits = {
        "posed": Problem("ipol.dat", "ref", weights="weights").tune(
            limits=limits, discrepancy=0.04
        ),
        "objects": prof_hm.tune(
            model, prof_hm.target(model, "ref", "weights"), limits="limits", discrepancy="4%"
        ),
    }
    typed = prof_hm.load_tune("tunes")[0]
    for name, fit in fits.items():
        assert (
            prof_hm.save_tune(fit, name)["parameters"] == load("tunes/results.json")["parameters"]
        )
        assert prof_hm.load_tune(name)[0].changed(keep_exact=None) == typed
    assert load("posed/results.json")["settings"] == load("tunes/results.json")["settings"]


def test_every_setting_survives_its_record_and_a_pickle(project):
    problem = Problem(
        [Path("a.dat"), "b.dat"],
        prof_hm.RIVET,
        weights="weights",
        limits="limits",
        extrapolate=True,
        goodness=Goodness("error", "chi2xsec", 0, True, "held", ["1%", "/TOY/h0=2%"]),
        pseudo_data=True,
        correlate="all:lumi",
        without_variation=["scale"],
        keep_exact=False,
        limit_errs=True,
        runsdir="mc",
    )
    again = Problem.from_record(problem.record())
    assert again == problem == pickle.loads(pickle.dumps(problem))
    assert (again.goodness, again.correlate) == (problem.goodness, ("all:lumi",))
    assert again.limits.bounds == {"p0": (0.1, 0.9)}
    assert again != problem.changed(discrepancy="2%")
    with pytest.raises(prof_hm.ProfHMError, match="did you mean discrepancy"):
        problem.changed(discrepency="2%")


@pytest.mark.parametrize(
    ("options", "bins"),
    [
        ("", 16),
        ("--theory-error 5", 18),
        ("--discrepancy 5%", 18),
        ("--discrepancy 5% --filter", 16),
        ("--discrepancy 0", 16),
        ("--discrepancy /TOY/h000=5%", 17),
        ("--discrepancy /TOY/h000=0 --discrepancy 5%", 17),
    ],
)
def test_a_bin_without_error_is_fitted_if_it_has_a_discrepancy(project, options, bins):
    data = prof_hm.load_data("ref")
    exact = {
        path: replace(h, down=h.down * (np.arange(6) > 0), up=h.up * (np.arange(6) > 0))
        for path, h in list(data.histograms.items())[:2]
    }
    write_data(replace(data, histograms={**data.histograms, **exact}), Path("exact"))
    cli("tune", "-d", "exact", "--starts", 1, *options.split())
    assert load("tunes/results.json")["ndof"] == prof_hm.load_tune("tunes")[1].ndof == bins - 3


def test_a_discrepancy_carries_over_to_the_later_commands(project):
    cli("tune", "-d", "ref", "-o", "theory", "--theory-error", 10)
    cli("tune", "-d", "ref", "--discrepancy", "10%")
    tune = load("tunes/results.json")
    assert tune["errors"] == pytest.approx(load("theory/results.json")["errors"])
    cli("eigentunes", "-m", "tunes")
    ends = [one["parameters"] for one in load("valley/Eigentunes_cl68.json")["eigentunes"].values()]
    shifts = np.array([list(x.values()) for x in ends]) - list(tune["parameters"].values())
    # Eigentunes lie on the true contour, which is not quite an ellipse.
    spread = np.sqrt((shifts**2).sum(axis=0) / 2)
    assert spread == pytest.approx(list(tune["errors"].values()), rel=0.1)
    cli("bootstrap", "-m", "tunes", "-n", 2)
    cli("compare", "tunes", "theory")
    assert load("bootstrap/bootstrap.json")["gof"] == pytest.approx(tune["gof"])
    assert load("compare.json")["gof"] == pytest.approx({"a": tune["gof"], "b": tune["gof"]})
    assert "one value" in refusal("tune", "-d", "ref", "--discrepancy", "5%,3%")


@pytest.mark.slow
def test_a_campaign_tunes_with_the_discrepancy_of_its_last_wave():
    config(waves="runs = 8\nleast = 2\nmost = 2", more="discrepancy = '30%,20%,10%'")
    run()
    problem, fit = prof_hm.load_tune("out/mode1")
    assert problem.goodness.discrepancy == (prof_hm.Discrepancy.parse("20%"),)
    assert fit.errors["a"] > 2 * problem.tune(discrepancy=()).errors["a"]


@pytest.mark.parametrize("relative", [True, False])
def test_a_copy_uses_its_own_inputs_and_a_moved_project_finds_them(toy, relative, monkeypatch):
    shutil.copytree(toy / "ref", "first/inputs/ref")
    shutil.copy(toy / "ipol.dat", "first/inputs")
    cli("tune", "first/inputs/ipol.dat", "-d", "first/inputs/ref", "-o", "first/a/b")
    if not relative:  # as in formats 1 and 2
        file = Path("first/a/b/results.json")
        write(file, file.read_text().replace('"relative"', '"unknown"'))
    shutil.copytree("first", "copy")
    assert prof_hm.load_tune("copy/a/b")[0].data == str(Path("copy/inputs/ref").resolve())
    shutil.move("first/a/b", "alone")
    assert prof_hm.load_tune("alone")[0].data == str(Path("first/inputs/ref").resolve())
    shutil.rmtree("first")
    with pytest.raises(prof_hm.ProfHMError, match=r"cannot find.*ipol\.dat"):
        prof_hm.load_tune("alone")
    monkeypatch.chdir(shutil.move("copy", "moved"))
    assert prof_hm.load_tune("a/b")[1].valid


def test_a_linked_input_is_found_where_the_link_now_leads(toy):
    shutil.copy(toy / "ipol.dat", "v1.dat")
    Path("project").mkdir()
    Path("project/ipol.dat").symlink_to(Path("v1.dat").resolve())
    cli("tune", "project/ipol.dat", "-d", toy / "ref", "-o", "project/tunes")
    shutil.copytree("project", "copy")  # which follows the link
    Path("v1.dat").unlink()
    assert prof_hm.load_tune("copy/tunes")[0].ipol_files == (str(Path("copy/ipol.dat").resolve()),)


def test_a_changed_problem_reads_again_only_what_the_change_touches(toy):
    problem = prof_hm.Problem(toy / "ipol.dat", toy / "ref")
    model, data, bins = problem.model, problem.reference, len(problem.target.bins)
    other = problem.changed(weights={"/TOY/h000": 2}, discrepancy="5%")
    assert (other.model is model, other.reference is data) == (True, True)
    assert len(other.target.bins) < bins
    assert not problem.changed(ipol_files=toy / "classic.dat").model.has_variance
    assert problem.changed(pseudo_data=True).reference is not data


def test_a_later_stage_reads_its_ipol_file_once(toy, monkeypatch):
    read, load_ipol = [], api.load_ipol
    monkeypatch.setattr(api, "load_ipol", lambda *files: read.append(files) or load_ipol(*files))
    later = prof_hm.Problem(toy / "ipol.dat", toy / "ref").tune(earlier=toy / "tunes", free="p0")
    assert (len(read), later.held) == (1, ("p1", "p2"))
