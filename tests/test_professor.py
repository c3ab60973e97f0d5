"""Against the real Professor 2.5.1."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, LHC, cli, estimate, load, read_points, run_in, write
from numpy.testing import assert_allclose

import prof_hm
from prof_hm.formats.results import read_tune
from prof_hm.results.tune import load_tune
from prof_hm.tuning.tune import solution_of

DELPHI, ATLAS = "/DELPHI_1996_I424112", "/ATLAS_2016_I1419652"
LEP_WEIGHTS = (
    f"{DELPHI}/d0[17] 1\n{DELPHI}/d11 1\n/ALEPH_1991 1\n/OPAL_1994_I372772/d02 1\n/PDG.*/d0[1-5] "
    "1\n/PDG.*/d3[89] 1\n"
)
# Professor loses whole histograms after a bin that is NaN in every run, as ATLAS_2017 has.
LHC_WEIGHTS = (LHC / "weights.txt").read_text().partition("# Underlying")[0]
CAMPAIGNS = {"lep": (LEP, LEP_WEIGHTS), "lhc": (LHC, LHC_WEIGHTS)}


@pytest.fixture(scope="module")
def theirs(professor, tmp_path_factory):
    """Professor's ipol files, each with an error polynomial."""
    root = tmp_path_factory.mktemp("professor")
    for name, (data, weights) in CAMPAIGNS.items():
        options = (
            "--order",
            2,
            "--ierr",
            "symm",
            "--eorder",
            1,
            "-w",
            write(root / f"{name}.txt", weights),
        )
        run_in(professor, "prof2-ipol", data / "mc", root / f"{name}.dat", *options, "-j", 2, "-q")
        cli("ipol", data / "mc", root / f"{name}-ours.dat", *options, "--surrogate", "classic")
    return root


def same_predictions(a, b, tolerance):
    """Compare every bin. One that Professor leaves out may be in ours, without a value."""
    first, second = (prof_hm.read_histograms(file).histograms for file in (a, b))
    assert sorted(first) == sorted(second)
    for path, h in first.items():
        ours = second[path]
        known = np.isfinite(ours.value)
        edges = [ours.axis.low[known], ours.axis.high[known]]
        assert_allclose(edges, [h.axis.low, h.axis.high], 1e-4, 1e-5, err_msg=path)
        assert_allclose(
            [ours.value[known], ours.error[known]],
            [h.value, h.error],
            tolerance,
            tolerance * np.abs(h.value).max(),
            equal_nan=False,
            err_msg=path,
        )


def predictions_agree(professor, point, their_ipol, our_ipol):
    """Have both programs predict from both files."""
    for name, file in (("theirs", their_ipol), ("ours", our_ipol)):
        run_in(professor, "prof2-predict", point, file, "-o", f"{name}.p2.yoda")
        cli("predict", point, file, "-o", f"{name}.hm.yoda")
        same_predictions(f"{name}.p2.yoda", f"{name}.hm.yoda", 1e-6)
    same_predictions("theirs.p2.yoda", "ours.hm.yoda", 2e-5)


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_predictions_agree_both_ways(name, professor, theirs):
    point = CAMPAIGNS[name][0] / "mc/0003/params.dat"
    predictions_agree(professor, point, theirs / f"{name}.dat", theirs / f"{name}-ours.dat")


@pytest.mark.parametrize(
    ("missing", "runs", "masked", "left"),
    [
        (0, 20, "", 5),
        (2, 20, "", 5),
        (5, 20, "", 5),
        (2, 3, "", 6),
        (2, 20, "MaskedBins: [3]\n", 5),
    ],
    ids=["first", "middle", "last", "in a few runs", "masked"],
)
def test_predictions_agree_around_a_missing_bin(missing, runs, masked, left, professor):
    for i, (a, b) in enumerate(np.random.default_rng(0).random((20, 2))):
        errors = 0.1 + a * np.arange(6) / 50
        rows = [f"{1 + k + a * k + np.sin(3 * b)} {-e} {e}" for k, e in enumerate(errors)]
        if i < runs:
            rows[missing] = "nan --- ---"
        write(f"mc/{i:04d}/params.dat", f"a {a}\nb {b}\n")
        write(f"mc/{i:04d}/out.yoda", estimate("/A/h", list(range(7)), rows, extra=masked))
    options = ("--order", 2, "--ierr", "symm", "--eorder", 1)
    run_in(professor, "prof2-ipol", "mc", "theirs.dat", *options, "-q")
    cli("ipol", "mc", "ours.dat", *options, "--surrogate", "classic")
    predictions_agree(professor, "mc/0005/params.dat", "theirs.dat", "ours.dat")
    assert len(prof_hm.read_histograms("theirs.p2.yoda").histograms["/A/h"].value) == left


@pytest.mark.parametrize(
    ("name", "weights", "options"),
    [
        ("lep", "", ""),
        ("lep", f"{DELPHI}/d01#2:12 3\n{DELPHI}/d07@0.02:0.33 0.5\n/PDG.* 4", "--theory-error 5"),
        (
            "lep",
            f"{DELPHI}/d01 2 normA\n{DELPHI}/d07 1 norm1\n{DELPHI}/d11#1:15 1 normS",
            "--limits limits",
        ),
        ("lep", "/PDG.* 3", "--gof-function chi2xsec"),
        ("lep", "/PDG.* 2", "--gof-function chiRegularized"),
        ("lep", "", "--gof-function tanhChi2 --theory-error 10"),
        ("lep", "", "--gof-function sigmoidChi2 --theory-error 10"),
        ("lhc", "", ""),
        ("lhc", f"{ATLAS}/d03 2 normS\n/CMS.* 3", "-x"),
    ],
)
def test_tunes_agree(name, weights, options, professor, theirs):
    data, base = CAMPAIGNS[name]
    write("limits", "aLund 0.68\nsigma 0.25 0.4\n")
    common = ("-d", data / "ref", "-w", write("w", base + weights), "--filter", *options.split())
    run_in(professor, "prof2-tune", theirs / f"{name}.dat", *common, "-o", "p2", "-q")
    reference = read_tune("p2")
    for file, tolerance in ((f"{name}.dat", 1e-4), (f"{name}-ours.dat", 5e-4)):
        cli("tune", theirs / file, *common)
        ours = load_tune("tunes")[1]
        there = (
            solution_of(ours)
            .objective(ours.space.to_unit(ours.space.vector(reference.parameters)))
            .value
        )
        assert there == pytest.approx(reference.gof, rel=tolerance)
        assert f"# NDOF {ours.ndof}.0" in Path("p2/results.txt").read_text()
        if ours.gof < reference.gof * (1 - 1e-3):
            # Professor's one start finds a worse minimum of a robust function.
            assert re.search("sigmoid|tanh|Regularized", options)
            continue
        for i, parameter in enumerate(ours.space.names):
            allowed = max(
                0.1 * reference.errors[parameter],
                1e-3 * ours.space.width[i] * (ours.space.names[i] in ours.on_bound),
                1e-6,
            )
            assert abs(ours.parameters[parameter] - reference.parameters[parameter]) <= allowed


def test_professors_results_feed_our_commands(professor, theirs):
    run_in(
        professor,
        "prof2-tune",
        theirs / "lep.dat",
        "-d",
        LEP / "ref",
        "-w",
        theirs / "lep.txt",
        "--filter",
        "-o",
        "p2",
        "-q",
    )
    cli("eigentunes", theirs / "lep.dat", "-d", LEP / "ref", "-m", "p2/results.txt")
    found = load("valley/Eigentunes_2.json")
    assert found["central"] == pytest.approx(read_tune("p2").parameters)
    free = [one["rise"] for one in found["eigentunes"].values() if not one["on_bound"]]
    assert len(free) >= 6
    assert free == pytest.approx([2] * len(free), rel=1e-3)
    cli("predict", "p2/results.txt", theirs / "lep.dat")
    same_predictions("p2/ipolhistos.yoda", "pred.yoda", 1e-4)
    cli("tune", theirs / "lep.dat", "-d", LEP / "ref", "-w", theirs / "lep.txt")
    assert load("tunes/results.json")["errors"] == pytest.approx(read_tune("p2").errors, rel=0.02)
    cli("compare", "p2", "tunes", "--tolerance", 0.1)
    assert load("compare.json")["gof"]["a"] == pytest.approx(read_tune("p2").gof, rel=1e-4)


def test_the_same_seed_gives_the_same_runs(professor):
    common = (
        write("r", "a 0 1\nb 1 100 log(x)\nc -5 5\n"),
        "-n",
        5,
        "--seed",
        7,
        "-t",
        write("card.tmpl", "{a:.5f} {c:.4f} 1{N}"),
    )
    run_in(professor, "prof2-sample", *common, "-o", "p2")
    cli("sample", *common, "-o", "hm")
    assert_allclose(read_points("hm/points.dat")[1], read_points("p2/points.dat")[1])
    for name in ("params.dat", "card"):
        assert (
            Path("hm/0004", name).read_text().strip() == Path("p2/0004", name).read_text().strip()
        )


def test_the_api_takes_and_gives_yoda_objects(professor, toy):
    code = f"""
import pathlib, yoda, prof_hm
folders = sorted(pathlib.Path({str(toy)!r}, "mc").iterdir())
read = lambda f: (prof_hm.read_parameters(f / "params.dat"), yoda.read(str(f / "out.yoda")))
runs = prof_hm.make_runs({{f.name: read(f) for f in folders}})
model = prof_hm.train(runs)
fit = prof_hm.tune(model, prof_hm.target(model, yoda.read({str(toy / "ref/TOY.yoda")!r})))
scatter = prof_hm.to_yoda(prof_hm.predict(model, fit.parameters))["/TOY/h000"]
print(fit.gof, scatter.type(), scatter.numPoints())
"""
    gof, kind, count = run_in(professor, "python", "-c", code).split()
    assert (float(gof), kind, count) == (
        pytest.approx(load(toy / "tunes/results.json")["gof"], rel=1e-2),
        "Scatter2D",
        "6",
    )


SCRIPT = """
set -e
prof2-sample ranges.txt -n 60 -o new -t card.in -t job.sh --seed 7
prof2-envelopes scan ref -o env --pname=used_params --wfile=w.txt
prof2-runcombs scan --pname=used_params 0:1 -o combs.dat
prof2-ipol scan --rc=combs.dat:0 --pname=used_params --order=2
prof2-ipol scan/ z/cubic.dat --order 3 -w w.txt --ierr none -j 8 --pn used_params
prof2-ipol scan jets/cubic.dat --order 3 -w jets.txt --pfile used_params
prof2-sens ipol.dat --grad -o sens --wfile=w.txt
prof2-tune -d ref -r scan -s 1 --filter --wfile=w.txt ipol.dat
prof2-tune z/cubic.dat jets/cubic.dat -w both.txt -R -o both
prof2-tune ref ipol.dat --scan 5 --theory-err 1 -o old
"""


@pytest.mark.slow
def test_users_scripts_run_through_the_shims(toy):
    for run in (toy / "mc").iterdir():
        write(f"scan/{run.name}/used_params", (run / "params.dat").read_text())
        write(f"scan/{run.name}/out.yoda", (run / "out.yoda").read_text())
    Path("ref").symlink_to(toy / "ref")
    files = {
        "ranges.txt": "a 0 1",
        "card.in": "{a}",
        "job.sh": "echo {N}",
        "w.txt": "/TOY/h000 1",
        "jets.txt": "/TOY/h001 1",
        "both.txt": "/TOY 1",
    }
    for name, text in files.items():
        write(name, text)
    cli("shims", "shims")
    env = {
        **os.environ,
        "PATH": f"{Path('shims').resolve()}:{os.environ['PATH']}",
        "RIVET_DATA_PATH": "ref",
    }
    done = subprocess.run(
        ["sh", "-c", SCRIPT], env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert list(load("both/results.json")["histograms"]) == ["/TOY/h000", "/TOY/h001"]
    assert re.search(r"^# GOF [\d.]+$", Path("tunes/results.txt").read_text(), re.MULTILINE)
    assert Path("new/0059/card.in").read_text() == str(read_points("new/points.dat")[1][59, 0])
    both = load("both/results.json")["parameters"]
    assert list(both.values()) == pytest.approx(
        [0.4, 0.6, 0.5], abs=0.1
    )  # where the data were made
    assert Path("env/TOY_h000.pdf").exists()
    assert Path("sens/sens__TOY_h000.pdf").exists()
    assert "--runsdir: has no effect" in done.stderr
    write("real/prof2-tune", "#!/usr/bin/python")
    assert "not earlier shims output" in cli("shims", "real", code=1).output
