"""Run directories and data, through ``ipol`` and ``tune``."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, cli, estimate, load, refusal, write
from numpy.testing import assert_allclose

import prof_hm
from prof_hm.core.target import make_target


def scan(
    count=12,
    row=lambda i, a: [f"{1 + a} -0.01 0.01", f"{2 - a} -0.01 0.01"],
    path="/A/h",
    params="a {a}",
):
    for i in range(count):
        a = i / (count - 1)
        write(f"mc/{i:04d}/params.dat", params.format(a=a))
        write(f"mc/{i:04d}/out.yoda", estimate(path, [0, 1, 2], row(i, a)))
    write("ref/A.yoda", estimate("/REF/A/h", [0, 1, 2], ["1.3 -0.02 0.02", "1.7 -0.02 0.02"]))


def tuned(*options):
    cli("tune", "-d", "ref", *options)
    return load("tunes/results.json")


def test_failed_runs_are_listed_and_stray_files_ignored():
    scan()
    Path("mc/0003/out.yoda").unlink()
    write("mc/0004/out.yoda", "")
    write("mc/0005/params.dat.bak", "a 99")
    write("mc/0005/._out.yoda", b"\0\5")
    write("mc/logs/job.txt", "")
    printed = cli("ipol", "mc/").output
    assert "0003, 0004: no output" in printed
    assert "logs: not a run" in printed
    result = tuned()
    assert result["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)
    assert {note["name"] for note in result["left_out"]} == {"0003", "0004", "logs"}
    for command in (["envelopes", "mc", "-H"], ["residuals", "mc", "--no-plots"]):
        assert "0003" in cli(*command).output


def test_unmerged_seeds_stop_and_different_histograms_join():
    scan()
    for run in Path("mc").iterdir():
        write(run / "more.yoda", estimate("/B/h", [0, 1], ["1 -1 1"]))
    assert prof_hm.load_runs("mc").binning.paths == ("/A/h", "/B/h")
    shutil.copy("mc/0002/out.yoda", "mc/0002/seed2.yoda")
    assert "rivet-merge" in refusal("ipol", "mc")


def test_corrupt_run_is_named_and_the_old_file_stays():
    scan()
    cli("ipol", "mc")
    before = Path("ipol.dat").read_bytes()
    Path("mc/0002/out.yoda").unlink()
    write("mc/0002/out.yoda.gz", gzip.compress(b"# text" * 100)[:20])
    assert "mc/0002/out.yoda.gz: truncated" in refusal("ipol", "mc")
    assert Path("ipol.dat").read_bytes() == before


def test_a_run_with_other_bins_or_parameters_is_named():
    scan()
    write("mc/0007/params.dat", "b 1")
    assert "0007" in refusal("ipol", "mc")
    write("mc/0000/out.yoda", estimate("/A/h", [0, 1], ["1 -1 1"]))
    assert "/A/h has other bins in run 0000" in refusal("ipol", "mc")


@pytest.mark.parametrize("surrogate", ["bayes-linear", "polynomial", "classic"])
@pytest.mark.parametrize("finite", [0, 2])
def test_unusable_bins_keep_the_binning_and_are_listed(surrogate, finite):
    scan(
        row=lambda i, a: [
            "1 -1 1" if i < finite else "nan --- ---",
            f"{'inf' if i == 5 else 2 - a} -0.01 0.01",
        ]
    )
    assert f"bin /A/h#0: only {finite} runs" in cli("ipol", "mc", "--surrogate", surrogate).output
    cli("predict", "0.25")
    assert_allclose(
        prof_hm.read_histograms("pred.yoda").histograms["/A/h"].value, [np.nan, 1.75], rtol=1e-3
    )
    assert tuned()["parameters"]["a"] == pytest.approx(0.3, abs=2e-3)


def test_too_few_runs_fail_and_constants_are_set_aside():
    scan(3)
    assert "needs 4 runs" in refusal("ipol", "mc", "-q")
    assert "needs 4 runs" in refusal("ipol", "mc", "-q", "--surrogate", "classic")
    assert not Path("ipol.dat").exists()
    scan(params="c 5\na {a}")
    assert "c: is 5 in every run" in cli("ipol", "mc").output
    assert tuned()["parameters"] == {"a": pytest.approx(0.3, abs=1e-3), "c": 5}
    assert "it was 5 in every run" in refusal("predict", write("p", "a 0.5\nc 6"))


def test_degenerate_bins_and_duplicate_runs():
    scan(row=lambda i, a: [f"{1 + a} --- ---", "7 -0.1 0.1"])
    shutil.copytree("mc/0004", "mc/copy")
    cli("ipol", "mc")
    assert_allclose(prof_hm.load_ipol("ipol.dat").predict([0.33]).mean, [[1.33, 7]], rtol=1e-4)
    scan(row=lambda i, a: ["0 --- ---"] * 2)
    shutil.rmtree("mc/copy")
    assert "zero in every run" in cli("ipol", "mc").output
    assert tuned()["unconstrained"] == ["a"]


def test_data_with_more_bins_pair_by_edges():
    scan()
    write(
        "ref/A.yoda",
        estimate("/REF/A/h", [-1, 0, 1, 2], ["9 -0.02 0.02", "1.3 -0.02 0.02", "1.7 -0.02 0.02"]),
    )
    cli("ipol", "mc")
    assert tuned()["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)
    write("ref/A.yoda", estimate("/REF/A/h", [0, 1.5, 2], ["1.3 -0.02 0.02", "1.7 -0.02 0.02"]))
    assert "but the data have" in refusal("tune", "-d", "ref")


@pytest.mark.parametrize(
    ("row", "extra", "reason"),
    [
        ("nan -1 1", "", "not finite"),
        ("9 nan nan", "", "not finite"),
        ("9 --- ---", "", "no error"),
        ("9 -1 1", "MaskedBins: [1]\n", "masked"),
    ],
)
def test_bad_data_bins_are_listed(row, extra, reason):
    scan()
    write("ref/A.yoda", estimate("/REF/A/h", [0, 1, 2], [row, "1.7 -0.02 0.02"], extra=extra))
    cli("ipol", "mc")
    result = tuned()
    assert result["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)
    assert [(n["name"], reason in n["reason"]) for n in result["left_out"]] == [("/A/h#0", True)]


def test_options_are_stripped_and_missing_data_listed():
    scan(path="/A:ENERGY=900/h")
    for run in Path("mc").iterdir():
        write(
            run / "more.yoda",
            estimate("/B/h", [0, 1], ["1 -1 1"]) + estimate("/C/h[v]", [0, 1], ["1 -1 1"]),
        )
    assert "/C/h: has only weight variations" in cli("ipol", "mc").output
    result = tuned()
    assert list(result["histograms"]) == ["/A:ENERGY=900/h"]
    assert {"kind": "histogram", "name": "/B/h", "reason": "no data"} in result["left_out"]


def test_doubtful_data_errors_are_warned_of():
    write(
        "r.yoda",
        estimate("/REF/A/h", [0, 1], ["1 -1 1 -2 2"], ("stat", "Total"))
        + estimate("/REF/A/g", [0, 1], ["1 1 2"]),
    )
    data = prof_hm.load_data("r.yoda")
    binning = prof_hm.make_runs({"0": ({"a": 1}, data.histograms)}).binning
    one_sided, total = make_target(binning, np.ones(2, bool), data).notes
    assert "one side" in one_sided.reason
    assert "'Total' is added" in total.reason


@pytest.mark.parametrize("way", ["variable", "program", "module"])
def test_rivets_data_are_found(way, monkeypatch, tmp_path):
    for name in ("RIVET_REF_PATH", "RIVET_DATA_PATH", "RIVET_ANALYSIS_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    path = "/OPAL_2000_I529898/d03-x01-y01"
    if way == "variable":
        monkeypatch.setenv("RIVET_DATA_PATH", f"/nowhere:{LEP / 'ref'}::")
    elif way == "program":
        write("rivet-config", f"#!/bin/sh\necho '{LEP / 'ref'}'").chmod(0o755)
    else:
        write("rivet.py", f"def getAnalysisRefPaths(): return [{str(LEP / 'ref')!r}]")
        monkeypatch.syspath_prepend(tmp_path)
    assert len(prof_hm.load_data(prof_hm.RIVET, [path]).histograms[path].value) == 20


def test_real_rivet_config_leads_to_the_same_data(rivet, monkeypatch):
    monkeypatch.setenv("PATH", f"{rivet}/bin", prepend=":")
    path = "/OPAL_2000_I529898/d03-x01-y01"
    theirs, bundled = (
        prof_hm.load_data(x, [path]).histograms[path] for x in (prof_hm.RIVET, LEP / "ref")
    )
    assert_allclose(theirs.value, bundled.value)


def test_hdf5_yaml_and_root_give_the_same_runs(toy):
    h5py, yaml, uproot = map(pytest.importorskip, ("h5py", "yaml", "uproot"))
    runs = prof_hm.load_runs(toy / "mc")
    with h5py.File("runs.h5", "w") as file:
        file["index"] = np.array(runs.binning.names(), dtype="S")[::-1]
        file["values"], file["errors"], file["params"] = (
            runs.values.T[::-1],
            runs.errors.T[::-1],
            runs.points,
        )
        file["xmin"], file["xmax"] = (
            np.concatenate([getattr(a, e) for a in runs.binning.axes])[::-1]
            for e in ("low", "high")
        )
        file["params"].attrs["names"] = np.array(runs.parameters, dtype="S")
    entries = [
        {"Params": runs.point(i), "YodaFiles": [str(toy / "mc" / n / "out.yoda")]}
        for i, n in enumerate(runs.names)
    ]
    write("runs.yaml", yaml.safe_dump(entries))
    for i, name in enumerate(runs.names):
        write(f"root/{name}/params.dat", (toy / "mc" / name / "params.dat").read_text())
        with uproot.recreate(f"root/{name}/out.root") as file:
            for axis, at in runs.binning:
                edges = np.append(axis.low, axis.high[-1])
                file[axis.path[1:]] = runs.values[i, at] * np.diff(edges), edges
    Path("root/0003/out.root").rename("root/0003/OUT.ROOT")
    capitals = shutil.copy("runs.h5", "RUNS.HDF5"), shutil.copy("runs.yaml", "RUNS.YML")
    for source in ("runs.h5", "runs.yaml", "root", *capitals):
        other = prof_hm.load_runs(source)
        assert other.binning.names() == runs.binning.names()
        assert_allclose(other.points, runs.points)
        assert_allclose(other.values, runs.values)
    assert "not a ROOT file" in refusal("ipol", write("root/0000/out.root", "text").parents[1])


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.setitem(sys.modules, "yoda", None)
    assert "pip install h5py" in refusal("ipol", write("runs.h5", ""))
    with pytest.raises(prof_hm.ProfHMError, match="conda install -c conda-forge yoda"):
        prof_hm.to_yoda({})


@pytest.mark.parametrize(
    ("key", "value"), [("index", [b"/A/h#0"] * 2), ("xmin", [0, 1, 2]), ("names", [b"a", b"a"])]
)
def test_hdf5_runs_whose_arrays_contradict_each_other_are_refused(key, value):
    sound = {"index": [b"/A/h#0", b"/A/h#1"], "xmin": [0, 1], "xmax": [1, 2], "names": [b"a", b"b"]}
    arrays = dict.fromkeys(["values", "errors", "params"], np.eye(2)) | sound | {key: value}
    with pytest.importorskip("h5py").File("runs.h5", "w") as file:
        file.update(arrays)
        file["params"].attrs["names"] = arrays["names"]
    with pytest.raises(prof_hm.InputError, match=r"given twice|do not fit"):
        prof_hm.load_runs("runs.h5")


def test_an_empty_list_of_runs_is_refused():
    pytest.importorskip("yaml")
    with pytest.raises(prof_hm.InputError, match="holds no runs"):
        prof_hm.load_runs(write("runs.yaml", "[]"))
