"""Professor's other commands, and what all commands share."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, load, read_points, refusal, write
from numpy.testing import assert_allclose
from scipy.stats import chi2

import prof_hm
from prof_hm.cli import COMMANDS, group
from prof_hm.matching import implausibility
from prof_hm.surrogates import model, weighted_fit
from prof_hm.tuning import objective


def sampled(ranges, *options):
    cli("sample", write("ranges", ranges), *options)
    return read_points("scan/points.dat")[1]


def test_f32_latin_is_a_seeded_hypercube():
    points = sampled("a 0 1\nb 0 1", "--sampler", "latin", "-n", 10, "--seed", 3)
    assert (np.arange(10) == np.sort((10 * points).astype(int), axis=0).T).all()
    cli("sample", "ranges", "--sampler", "latin", "-n", 10, "--seed", 3, "-o", "again")
    assert Path("again/points.dat").read_text() == Path("scan/points.dat").read_text()


def test_f33_grid():
    assert sampled("a 0 1\nb 2 4", "--sampler", "grid", "-n", 2).tolist() == [
        [0, 2],
        [0, 4],
        [1, 2],
        [1, 4],
    ]


def test_f33_sobol():
    points = sampled("a 0 1\nb 0 1", "--sampler", "sobol", "-n", 13)
    assert (np.histogram2d(*points.T, 4, [[0, 1], [0, 1]])[0] == 1).all()


def test_f33_normal():
    spec = f"{write('mean', '1 2')},{write('cov', '1 0.5' + chr(10) + '0.5 1')},0.1"
    points = sampled("a -9 9\nb -9 9", "--sampler", "normal", "--normal-spec", spec, "-n", 500)
    assert_allclose(points.mean(axis=0), [1, 2], atol=0.02)
    assert_allclose(np.cov(points.T), [[0.01, 0.005], [0.005, 0.01]], atol=0.002)


def test_vetoes_and_dependent_ranges():
    veto = write("veto.py", "def prof_sample_veto(p): return p['a'] < 0.3")
    points = sampled('{"a": [0, 1], "b": ["a", 1]}', "--veto", veto, "--hsphere", "-n", 50)
    assert len(points) == 50
    assert (
        (points[:, 0] >= 0.3)
        & (points[:, 1] >= points[:, 0])
        & (np.hypot(*(points - 0.5).T) <= 0.5)
    ).all()
    assert "KeyError" in refusal("sample", write("r", "x 0 1"), "--veto", veto, "-o", "other")


def test_f34_f35_patches_appending_and_extending():
    points = sampled("a 0 1 2\nb 0 1", "-n", 30, "--overlap-fraction", 0.2)
    assert len(np.unique(points[:, 1])) == 60
    assert 1 < points[::2, 0].max() <= 1.2
    first = Path("scan/0000.01/params.dat").read_text()
    assert len(np.unique(sampled("a 0 1 2\nb 0 1", "-n", 30)[:, 1])) == 120
    assert Path("scan/0000.01/params.dat").read_text() == first
    Path("scan/0000.00").rename("gone")
    write("job.sh.tmpl", "{N} {a:e}").chmod(0o755)
    cli("sample", "--extend", "-t", "job.sh.tmpl")
    assert Path("scan/0000.01/job.sh").read_text() == f"000001 {first.split()[1]}"
    assert os.access("scan/0000.01/job.sh", os.X_OK)


def test_runcombs_feed_ipol(toy):
    cli("runcombs", toy / "mc", "0:1", "5:3")
    lines = [line.split() for line in Path("runcombs.dat").read_text().splitlines()]
    assert list(map(len, lines)) == [40, 35, 35, 35]
    cli("ipol", toy / "mc", "--rc", "runcombs.dat:2", "--summ", "third\nline")
    model = prof_hm.load_ipol("ipol.dat")
    assert (list(model.runs.names), model.origin["summary"]) == (lines[2], "third line")
    assert "at most 1" in refusal("runcombs", toy / "mc", "0:2")
    assert "Held-out error ratio" in cli("ipol", toy / "mc", "--split", 0.25).output


def test_ls_and_ncoeffs(toy):
    cli(
        "tune",
        toy / "ipol.dat",
        "-d",
        toy / "ref",
        "-w",
        write("w", cli("ls", toy / "ipol.dat", "-w").stdout),
        "--limits",
        write("l", cli("ls", toy / "ipol.dat", "-p", "-v").stdout),
    )
    assert load("tunes/results.json")["gof"] == pytest.approx(
        load(toy / "tunes/results.json")["gof"]
    )
    assert cli("ncoeffs", 6, "--order", 3).stdout.split()[-1] == "84"


def test_f36_inline_values_and_a_data_file(toy):
    cli(
        "predict",
        "0.4,0.6,0.5",
        toy / "ipol.dat",
        "-o",
        "a.yoda.gz",
        "--wfile",
        write("w", "/TOY/h001"),
    )
    found = prof_hm.read_histograms("a.yoda.gz").histograms
    assert_allclose(
        found["/TOY/h001"].value,
        prof_hm.load_ipol(toy / "ipol.dat").predict([0.4, 0.6, 0.5]).mean[0, 6:12],
    )
    cli("envelopes", toy / "mc", "-d", toy / "ref/TOY.yoda", "-w", "w")
    assert sorted(p.name for p in Path("envelopes").glob("[!.]*")) == [
        "TOY_h001.pdf",
        "TOY_h001.png",
        "index.html",
    ]


def test_f37_sensitivities_are_by_name_and_per_parameter(toy):
    cli(
        "sens",
        toy / "classic.dat",
        "--cmap",
        "-r",
        write("p", "p2 0.7\np0 0.2\np1 0.5"),
        "-w",
        write("w", "/TOY/h000"),
    )
    table = np.array(
        [
            row[1:]
            for row in csv.reader(Path("sensitivities/sensitivities.csv").read_text().splitlines())
        ][1:],
        float,
    )
    logs = np.log(
        prof_hm.load_ipol(toy / "classic.dat")
        .predict([0.2, 0.5, 0.7] + 1e-6 * np.eye(4, 3))
        .mean[:, :6]
    )
    assert_allclose(table.T, (logs[:3] - logs[3]) / 1e-6, atol=1e-4)
    assert Path("sensitivities/sens__TOY_h000_pp2.pdf").exists()


def test_f41_f42_bootstrap_gives_chi_square_thresholds_and_errors_gives_bands(toy):
    cli("tune", toy / "classic.dat", "-d", toy / "ref", "--method", "noerror")
    cli("bootstrap", toy / "classic.dat", "-d", toy / "ref", "-m", "tunes/results.txt", "-n", 200)
    # Keeping each histogram's sum takes away part of the three degrees of freedom.
    assert (
        chi2.ppf(0.688, 1)
        < load("bootstrap/bootstrap.json")["targets"]["68.8%"]
        < 1.2 * chi2.ppf(0.688, 3)
    )
    assert "--minos: has no effect" in cli("errors", "bootstrap", toy / "ref", "--minos").output
    narrow, wide = (
        prof_hm.read_histograms(f"bootstrap/ih_comberr_{k}_95.yoda").histograms["/TOY/h000"]
        for k in ("eigcov", "mincov")
    )
    assert (narrow.up > 0).all()
    assert (narrow.up < 1.2 * wide.up).all()
    assert Path("bootstrap/distr_p1.pdf").exists()


@pytest.mark.parametrize("file", ["classic.dat", "ipol.dat"])
def test_bootstrap_of_the_runs(file, toy):
    cli("tune", toy / file, "-d", toy / "ref")
    cli(
        "bootstrap",
        "-m",
        "tunes",
        "-n",
        4,
        "--smear-signal",
        "-r",
        toy / "mc",
        "--scan-n",
        2,
        "--order",
        3,
    )
    assert all(1e-5 < x < 0.02 for x in load("bootstrap/bootstrap.json")["spread"].values())


def test_f43_jackknife(toy):
    cli("jackknife", toy / "mc", "-d", 8, "-n", 2, "--tot-only", "--log")
    ratios = load("jackknife.json")["error_ratio"]
    assert list(ratios) == ["1", "2", "3", "emulator"]
    assert ratios["emulator"] < ratios["2"] < ratios["1"]
    assert len(prof_hm.load_ipol("jackknife_I_1_O_2.dat").origin["run_names"]) == 32
    assert Path("pull_tot.pdf").exists()


def test_f44_nested_sampling_agrees_with_minuit_and_resumes(toy):
    pytest.importorskip("dynesty")
    options = (
        "tune-nest",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--nest-points",
        150,
        "--limits",
        write("l", "p2 0.5"),
    )
    cli("tune", *options[1:4], "--limits", "l")
    cli(*options, "--nest-tol", 50)
    cli(*options, "--nest-resume")
    fit, stats = load("tunes/results.json"), load("tunes/PROFNESTstats.json")
    for name, marginal in zip(("p0", "p1"), stats["marginals"], strict=True):
        assert marginal["median"] == pytest.approx(
            fit["parameters"][name], abs=0.3 * fit["errors"][name]
        )
        assert marginal["sigma"] == pytest.approx(fit["errors"][name], rel=0.2)
    cli(*options, "-o", "fresh")
    assert Path("fresh/PROFNEST.txt").read_text() == Path("tunes/PROFNEST.txt").read_text()


def test_f45_residuals_and_plotspace(toy):
    cli("residuals", toy / "mc", toy / "ipol.dat", "--tot-only")
    log = {
        line.split(":")[0]: float(line.split()[-1])
        for line in Path("res.log").read_text().splitlines()
    }
    assert log["Tot val"] < 0.012
    assert 0.8 < log["Tot pull"] < 1.2
    h = prof_hm.read_histograms("res.yoda").histograms["/TOT/resval"]
    assert h.value @ (h.axis.high - h.axis.low) == pytest.approx(40 * 18, rel=1e-5)
    sampled("b 0 1\na/x 0 1", "-n", 4)
    cli("plotspace", "scan")
    assert Path("plotscan/scatter_param_0_1_a_x_b.pdf").exists()


def test_profiles_contours_and_scans(toy):
    cli(
        "tune",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--limits",
        write("l", "p2 0.5"),
        "--profiles",
        "--contours",
        "--scan-n",
        8,
        "--scan-sa",
        "sobol",
        "-s",
        2,
    )
    assert {p.name for p in Path("tunes").glob("mn*.pdf")} == {
        "mnprofile_p0.pdf",
        "mnprofile_p1.pdf",
        "mncontour_p1_p0.pdf",
    }


def test_compare(toy):
    best, error = (load(toy / "tunes/results.json")[key] for key in ("parameters", "errors"))
    write(
        "far",
        "".join(f"{name} {x + 40 * error[name] * (name == 'p1')}\n" for name, x in best.items()),
    )
    assert "p1 shifted by more than 3" in refusal(
        "compare", toy / "tunes", "far", "--region", toy / "match"
    )
    record = load("compare.json")
    assert record["parameters"]["p1"]["shift"] == pytest.approx(40)
    assert sum(h["b"] for h in record["histograms"].values()) == pytest.approx(record["gof"]["b"])
    assert [record["region"][side]["ruled_out"] for side in "ab"] == [False, True]
    assert record["region"]["b"]["bins"]
    cli("compare", toy / "tunes", "far", "--tolerance", 41)
    cli("compare", "far", "far")
    assert "neither side has errors" in refusal("compare", toy / "tunes/tune.dat", "far")
    assert "p1 shifted" in refusal(
        "compare", toy / "tunes/tune.dat", "far", "--ipol", toy / "ipol.dat", "-d", toy / "ref"
    )


def test_prefixes_belong_to_professors_flags(toy):
    cli(
        "tune",
        "--min",
        toy / "ipol.dat",
        f"--data={toy / 'ref'}",
        "--w",
        write("--w.txt", "/TOY 1"),
        "--st",
        1,
    )
    assert load("tunes/results.json")["minos"]
    assert "could be" in cli("tune", "--max", 1, code=2).output
    assert "--gof-name" in cli("tune", "--gof-name", "chi2", code=2).output


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_script_an_example_and_a_line_in_the_manual(name):
    assert f"prof-hm-{name} " in cli(name, "--help").output.rpartition("Example:")[2]
    assert f'main("{name}")' in (ROOT / f"bin/prof-hm-{name}").read_text()
    assert f"bin/prof-hm-{name}\n" in (ROOT / "setup.cfg").read_text()
    assert f"`{name}" in (ROOT / "docs/commands.md").read_text()


def test_help_loads_no_numerics():
    code = (
        "import sys; from prof_hm.cli import group; group(['--help'], standalone_mode=False); "
        "assert 'numpy' not in sys.modules"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode
        == 0
    )


def test_the_choices_of_options_are_the_librarys():
    known = {
        ("tune", "method"): objective.METHODS,
        ("tune", "variance"): objective.VARIANCES,
        ("tune", "function"): objective.GOF_FUNCTIONS,
        ("ipol", "surrogate"): model.SURROGATES,
        ("ipol", "ierr"): model.ERROR_MODELS,
        ("ipol", "penalty"): weighted_fit.PENALTIES,
        ("match", "measure"): implausibility.RULES,
        ("match", "outputs"): implausibility.OUTPUTS,
    }
    for (command, name), choices in known.items():
        (option,) = (p for p in group.get_command(None, command).params if p.name == name)
        assert set(option.type.choices) == set(choices)
