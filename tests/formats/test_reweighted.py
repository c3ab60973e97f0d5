"""Reading and writing the points to which runs are reweighted."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, contents, refusal, write
from reweighting import NAMES, write_run, write_scan

import prof_hm
from prof_hm.formats.reweighted import format_reweighted, read_reweighted

RUN = {"a": 1.0, "b": 2.0, "c": 3.0}
REWEIGHT = "--reweight", "a,b", "--entry", "{weight} x:a={a} x:b={b}"


def test_any_table_reads_back_exactly_however_it_is_spaced():
    rng = np.random.default_rng(0)
    for _ in range(50):
        names = rng.permutation(list(RUN))[: rng.integers(1, 4)].tolist()
        values = rng.standard_normal((5, 3)) * 10.0 ** rng.integers(-12, 12, (5, 3))
        points = {
            f"Soft.v{k}": dict(zip(names, x, strict=False)) for k, x in enumerate(values.tolist())
        }
        text = format_reweighted(points).replace(" ", rng.choice([" ", "\t", "  \t"]))
        text = "\ufeff# a comment\n" + text.replace("\n", rng.choice(["\r\n", " # x\n\n", " \n"]))
        assert read_reweighted(write("t", text), RUN) == points


def test_a_damaged_table_is_refused_or_has_finite_values_of_the_runs_parameters():
    rng, read = np.random.default_rng(1), 0
    for _ in range(300):
        text = bytearray(b"weight a b\nw1 0.5 1e-3\nw2 -2 4\n")
        text[rng.integers(len(text))] = rng.choice(list(b"\0\n #,.-e9nw\xff"))
        with contextlib.suppress(prof_hm.InputError):
            for values in read_reweighted(write("t", bytes(text)), RUN).values():
                read += 1
                assert values.keys() <= RUN.keys()
                assert np.isfinite(list(values.values())).all()
    assert 0 < read < 400


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "expected the word 'weight'"),
        ("# weight a\nw1 1", "t:2: expected the word 'weight'"),
        ("weight A\nw1 1", "did you mean a?"),
        ("weight a a\nw1 1 1", "a is given twice"),
        ("weight a b\nw1 1", "t:2: expected a weight's name and a value for each of a, b"),
        ("weight a\nw1 1\nw1 2", "t:3: the weight w1 is given twice"),
        ("weight a\nw1 0,5", "a decimal point"),
        ("weight a\nw1 nan", "not a number"),
        ("weight a\n" + "".join(f"w{k} 1\n" for k in range(1001)), "limit of 1,000 weights"),
    ],
    ids=range(9),
)
def test_a_faulty_table_is_refused_with_its_cause(text, said):
    with pytest.raises(prof_hm.InputError, match=re.escape(said)):
        read_reweighted(write("t", text), RUN)


@pytest.mark.parametrize("prefix", ["", "AUX_"])
def test_each_row_is_a_point_with_its_runs_other_parameters(prefix):
    run, point = np.array([0.1, 0.0, -0.1]), np.array([0.4, -0.4, -0.1])
    write_run("mc/0000", np.random.default_rng(0), run, {"up": point}, prefix)
    write_run("mc/0001", np.random.default_rng(1), -run, {})
    runs = prof_hm.load_runs("mc", {"/T/h1": 1})
    assert (runs.names, runs.samples) == (("0000", "0000[up]", "0001"), ("0000", "0000", "0001"))
    assert runs.points.tolist() == [run.tolist(), point.tolist(), (-run).tolist()]
    there = prof_hm.read_histograms("mc/0000/out.yoda").histograms
    assert runs.values[1].tolist() == there[f"/T/h1[{prefix}up]"].value.tolist()
    assert runs.reweighting.worth == pytest.approx([1, np.exp(-0.25), 1], rel=0.03)
    assert (runs.binning.paths, runs.notes) == (("/T/h1",), ())
    assert prof_hm.load_runs("mc").binning.paths == tuple(f"/T/h{k}" for k in range(4))
    write("mc/0000/reweighted.dat", "weight a\nup 0.3")
    assert prof_hm.load_runs("mc", {"/T/h1": 1}).inputs != runs.inputs


@pytest.mark.parametrize("counted", [True, False])
def test_a_point_with_few_effective_events_is_down_weighted_and_listed(counted):
    points = {"near": np.array([0.8, 0, 0]), "far": np.array([2.2, 2.0, 0])}
    write_run("mc/0000", np.random.default_rng(0), np.zeros(3), points)
    file = Path("mc/0000/out.yoda")
    write(file, file.read_text().replace("_EVTCOUNT", "_EVTCOUNT" if counted else "_OTHER"))
    runs = prof_hm.load_runs("mc")
    assert [(n.name, n.left_out) for n in runs.notes if n.kind == "run"] == [("0000[far]", False)]
    stated = prof_hm.read_histograms(file).histograms
    assert runs.errors[1, :8].tolist() == stated["/T/h0[near]"].error.tolist()
    assert (runs.errors[2, :8] > 1.2 * stated["/T/h0[far]"].error).all()


def test_points_that_the_generator_did_not_make_are_listed_or_refused():
    write_scan("mc", count=2)
    write("mc/0000/reweighted.dat", Path("mc/0000/reweighted.dat").read_text() + "w3 0 0\n")
    write_run("mc/0002", np.random.default_rng(0), np.zeros(3), {"w1": np.zeros(3)})
    write("mc/0002/reweighted.dat", "weight a\nw1 0.1\n")
    told = {note.name: note.reason for note in prof_hm.load_runs("mc").notes}
    assert "no output" in told["0000[w3]"]
    assert "the very values of its run" in told["0002[w1]"]
    write_scan("other", count=2, prefix="frag_")
    assert "other weights: frag_w1, frag_w2" in refusal("ipol", "other")


def test_runs_keep_their_points_when_added_split_or_chosen():
    write_scan("mc", count=6)
    write_scan("more", seed=1, count=2, each=0)
    runs = prof_hm.load_runs("more", add=["mc"])
    assert runs.samples[1:6] == ("0001", "mc/0000", "mc/0000", "mc/0000", "mc/0001")
    assert runs.points[2:5] - runs.reweighting.offsets[2:5] == pytest.approx(runs.points[[2] * 3])
    kept, held = runs.split(0.5)
    assert (len(set(held.sample_numbers())), len(kept) + len(held)) == (4, 20)
    assert not set(kept.samples) & set(held.samples)
    assert prof_hm.load_runs("mc", only=["0003"]).names == ("0003", "0003[w1]", "0003[w2]")


def test_a_weight_that_is_no_point_can_still_be_a_systematic_error():
    write_scan("mc", count=6)
    for table in Path("mc").glob("*/reweighted.dat"):
        write(table, "".join(table.read_text().splitlines(keepends=True)[:2]))
    runs = prof_hm.load_runs("mc", variations=["other:envelope:w*"])
    assert [(x.name, len(x.points)) for x in runs.variations] == [("w2", 6)]
    assert prof_hm.train(runs).shifts.names == ("other",)


def points_of(directory):
    """Yield each run's folder, its parameters and its points, as an array of a and b."""
    for table in sorted(Path(directory).glob("*/reweighted.dat")):
        run = prof_hm.read_parameters(table.with_name("params.dat"))
        yield table.parent, run, np.loadtxt(table, skiprows=1, usecols=(1, 2), ndmin=2)


def test_sample_writes_points_near_each_run_and_the_same_ones_in_the_card():
    write("ranges", "a 0 1\nb 10 30\nc 0 1\n")
    write("card", "{a} {b} {c}\nList = {{{reweighted}}}\n")
    write("veto.py", "def prof_sample_veto(x):\n    return x['a'] > x['c']\n")
    options = "ranges", "-n", 20, "-t", "card", "--veto", "veto.py"
    cli("sample", *options, *REWEIGHT, "--points-per-run", 5, "--weight-name", "S.v{K}")
    cli("sample", *options, "-o", "plain")
    assert contents("scan")["points.dat"] == contents("plain")["points.dat"]
    assert "List = {}" in Path("plain/0000/card").read_text()
    for folder, run, points in (found := list(points_of("scan"))):
        card = re.findall(r"S\.v(\d) x:a=(\S+) x:b=([^,}]+)", (folder / "card").read_text())
        assert np.array(card, float).tolist() == [[k, *x] for k, x in enumerate(points.tolist(), 1)]
        steps = (points - [run["a"], run["b"]]) / [1, 20]
        assert (np.linalg.norm(steps, axis=1) <= 0.2001).all()
        assert np.linalg.matrix_rank(steps, 1e-3) == 2
        assert ((points >= [0, 10]) & (points <= [run["c"], 30])).all()
    assert len(found) == 20

    shutil.copy("card", "second")
    assert "needs --reweight and --entry" in refusal("sample", "--extend", "-t", "second")
    cli("sample", "--extend", "-t", "second", *REWEIGHT)
    assert Path("scan/0003/second").read_text() == Path("scan/0003/card").read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--reweight", "a"], "needs --entry"),
        (["--reweight", "a,b", "--entry", "{a}"], "no field for b"),
        (["--reweight", "A", "--entry", "{A}"], "did you mean a?"),
        (["--reweight", "n", "--entry", "{n}"], "takes whole numbers"),
        (["--reweight", "a", "--entry", "{a} {x}"], "cannot fill {x}"),
        ([*REWEIGHT, "--weight-name", "w"], "give a name with {K}"),
        ([*REWEIGHT, "-t", "card"], "no template has the field {reweighted}"),
    ],
)
def test_reweighting_that_could_not_work_is_refused_before_anything_is_written(options, said):
    write("ranges", "a 0 1\nb 0 1\nn 1 3 integer\n")
    write("card", "{a} {b} {n}")
    assert said in refusal("sample", "ranges", *options)
    assert not Path("scan").exists()


def test_a_tune_proposes_reweighted_runs_that_can_be_added():
    write_scan("mc")
    rng = np.random.default_rng(5)
    write_run("data", rng, np.zeros(3), {})
    write("ref/data.yoda", Path("data/out.yoda").read_text().replace(" /T/", " /REF/T/"))
    write("card", "{a} {b} {c} [{reweighted}]")
    cli("ipol", "mc")
    cli("tune", "ipol.dat", "-d", "ref", "--next", 3, "-t", "card", *REWEIGHT)
    assert Path("tunes/card").read_text().endswith("[]")
    space = prof_hm.load_ipol("ipol.dat").space
    for folder, run, points in points_of("tunes/next"):
        assert ((space.low[:2] <= points) & (points <= space.high[:2])).all()
        near = {f"w{k}": np.r_[x, run["c"]] for k, x in enumerate(points, 1)}
        write_run(folder, rng, np.array([run[name] for name in NAMES]), near)
    assert "39 points in 13 runs" in cli("ipol", "mc", "two.dat", "--add", "tunes/next").output


def test_a_match_proposes_reweighted_runs_that_make_the_next_wave():
    write_scan("mc")
    rng = np.random.default_rng(5)
    write_run("data", rng, np.zeros(3), {})
    write("card", "{a} {b} {c} [{reweighted}]")
    cli("ipol", "mc", "-j", 1)
    small = "-d", "data", "--pseudo-data", "--particles", 200, "-n", 30, "-j", 1
    cli("match", "ipol.dat", *small, "--next", 5, "-t", "card", *REWEIGHT)
    space = prof_hm.load_ipol("ipol.dat").space
    for folder, run, points in points_of("match/next"):
        assert ((space.low[:2] <= points) & (points <= space.high[:2])).all()
        assert all(repr(x) in Path(folder, "card").read_text() for x in points.ravel().tolist())
        near = {f"w{k}": np.r_[x, run["c"]] for k, x in enumerate(points, 1)}
        write_run(folder, rng, np.array([run[name] for name in NAMES]), near)
    made = cli("ipol", "match/next", "two.dat", "--reuse", "match", "-j", 1)
    assert "45 points in 15 runs" in made.output
