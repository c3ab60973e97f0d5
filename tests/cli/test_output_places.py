"""No command destroys a file of others, and a result directory holds one result."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, contents, load, read_points, refusal, write
from toys import smooth, write_data, write_runs

import prof_hm
from prof_hm.plots.subject import subject_of

MATCH = "match ipol.dat --particles 200 -n 100 -j 1"
# A command, and one of the files that it writes.
WRITERS = {
    "ipol mc out/i.dat": "i.dat",
    "ipol mc out/i.dat.gz --surrogate classic": "i.dat.gz",
    "predict 0.5,0.5 -o out/p.yoda": "p.yoda",
    "compare fit fit -o out/c.json": "c.json",
    "runcombs mc 2:3 -o out/r.dat": "r.dat",
    "tune -d ref -o out --limits limits --profiles": "mnprofile_p0.pdf",
    "tune -d ref -o out": "tune.dat",
    "eigentunes -m fit -t card -o out": "runs_cl68/1+/params.dat",
    "variations -m fit --pairs 1 --no-plots -o out": "variations.json",
    "publish fit -t card --no-plots -o out": "cards/central/card",
    "bootstrap -m fit -n 4 -o out": "bootstrap_results_4.txt",
    f"{MATCH} -d ref -o out": "points.dat",
    f"{MATCH} -d ref --next 3 --next-dir out": "points.dat",
    "validate ipol.dat --no-plots -o out": "validation.json",
    "verify fit mc/0000 --no-plots -o out": "verify.json",
    "closure ipol.dat -n 2 --folds 2 --no-match -o out": "closure.json",
    "jackknife mc -n 1 -d 2 --no-plots -o out": "jackknife_I_0_O_1.dat",
    "residuals mc ipol.dat --no-plots -o out": "res.log",
    "sens ipol.dat -o out": "sensitivities.csv",
    "envelopes mc -o out": "index.html",
    "plotspace mc -o out": "dist_param_0_p0.pdf",
    "shims out": "prof2-tune",
}


def run(line):
    return cli(*line.split()).output


def refused(line):
    """Return the message of a refusal, which must have changed nothing."""
    before, said = contents(), refusal(*line.split())
    assert contents() == before
    return said


def names(root):
    return sorted(path.relative_to(root).as_posix() for path in Path(root).rglob("*"))


def forget(root):
    """Make results as release 0.2.0 left them, with no ledger or checksum."""
    for path in Path(root).rglob(".pro*"):
        path.unlink()
    for path in Path(root).glob("p.yoda"):
        path.write_text(path.read_text().partition("\n")[2])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root, rng, toy = tmp_path_factory.mktemp("made"), np.random.default_rng(0), smooth(2, 1)
    write_runs(toy.runs(rng, 20), root / "mc")
    write_data(toy.data(rng, [0.3, 0.6], 0.02), root / "ref")
    write_data(toy.data(rng, [0.7, 0.3], 0.02), root / "other")
    write(root / "card", "{p0} {p1}")
    write(root / "limits", "p1 0.3")
    write(root / "weights", "/TOY 1\n")
    cli("ipol", root / "mc", root / "ipol.dat")
    cli("tune", root / "ipol.dat", "-d", root / "ref", "-o", root / "fit")
    return root


@pytest.fixture(autouse=True)
def project(made, in_scratch, monkeypatch):
    shutil.copytree(made, "project")
    monkeypatch.chdir("project")


@pytest.mark.parametrize("line", WRITERS)
def test_a_users_file_is_refused_early_and_own_output_of_any_release_is_replaced(line):
    mine = write(f"out/{WRITERS[line]}", "/TOY 1\n")
    said = refused(line)
    assert f"{mine}: is not earlier" in said
    assert " ...\n" not in said  # no long step has begun
    mine.rename("out/notes.txt")
    run(line)
    first = names("out")
    run(line)
    forget("out")
    run(line)
    assert set(names("out")) == set(first)
    assert Path("out/notes.txt").read_text() == "/TOY 1\n"


@pytest.mark.parametrize(
    "line",
    [
        "ipol mc weights",
        "ipol mc link -w weights",
        "ipol mc mc/0003/params.dat",
        "ipol mc mc/0003/out.yoda",
        "predict 0.5,0.5 -o ipol.dat",
        "predict 0.5,0.5 -o ref/TOY.yoda",
        "predict 0.5,0.5 -o mc/0003/out.yoda",
        "predict 0.5,0.5 -o fit/ipolhistos.yoda",
        "compare fit fit -o fit/results.json",
        "runcombs mc 2:3 -o limits",
        "tune -d ref -o fit --limits fit/tune.dat",
        "tune -d fit/ipolhistos.yoda -o fit",
    ],
)
def test_inputs_and_other_commands_output_are_not_replaced(line):
    Path("link").symlink_to("weights")
    assert "would be lost" in refused(line)


def test_a_later_wave_does_not_replace_the_ipol_file_that_it_reuses():
    run(f"{MATCH} -d ref")
    assert "ipol.dat: is an input" in refused("ipol mc --reuse match")


def test_an_edited_file_is_kept():
    for text in ("mine", "mine again"):
        write("fit/tune.dat", text)
        assert "had been edited" in run("tune -d other -o fit")
    assert [Path(f"fit/tune.dat.edited{k}").read_text() for k in ("", 1)] == ["mine", "mine again"]
    assert prof_hm.read_parameters("fit/tune.dat") == load("fit/results.json")["parameters"]
    run("predict 0.5,0.5")
    write("pred.yoda", Path("pred.yoda").read_text().replace("/TOY", "/REF/TOY"))
    assert "has been edited" in refused("predict 0.5,0.5")


@pytest.mark.parametrize("old_release", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "tune -d ref -o X --profiles; bootstrap -m X -n 4 -o X; eigentunes -m X -o X",
            "tune -d other -o X",
        ),
        (
            "eigentunes -m fit -t card -o X; eigentunes -m fit --cl 95 -o X",
            "tune -d other --limits limits; eigentunes -m tunes -o X",
        ),
        ("bootstrap -m fit -n 6 -o X; errors X ref", "bootstrap -m fit -n 4 -o X"),
        (
            f"{MATCH} -d ref -o X --posterior 9 --check fit --next 4 -t card",
            f"{MATCH} -d other -o X --tunes 2",
        ),
        (f"{MATCH} -d ref -o X --next 5 -t card", f"{MATCH} -d other -o X --next 3"),
        ("sens ipol.dat --cmap -o X", "sens ipol.dat -o X"),
        ("validate ipol.dat -o X", "validate ipol.dat --no-plots -o X"),
        ("envelopes mc -o X", "envelopes mc --no-html -o X"),
    ],
)
def test_a_used_directory_ends_as_a_fresh_one(before, after, old_release, monkeypatch):
    for line in before.replace("X", "used").split(";"):
        monkeypatch.setattr("sys.argv", ["prof-hm", *line.split()])
        run(line)
    if old_release:
        forget("used")
    for place in ("used", "fresh"):
        for line in after.replace("X", place).split(";"):
            run(line)
    assert names("used") == names("fresh")
    cards = [
        {n: x for n, x in contents(p).items() if n.endswith(".dat")} for p in ("used", "fresh")
    ]
    assert cards[0] == cards[1]


def test_stored_results_of_the_first_release_are_replaced():
    for name in ("tunes", "match"):
        shutil.copytree(ROOT / "tests/data/format1" / name, name)
    run("tune -d ref")
    run(f"{MATCH} -d ref")
    assert load("tunes/results.json")["gof"] == load("fit/results.json")["gof"]
    assert not Path("match/check.json").exists()


def test_thresholds_of_one_tune_stand_side_by_side():
    run("eigentunes -m fit -o fit")
    run("eigentunes -m fit --cl 95 -o fit")
    run("tune -d ref -o fit")
    assert len(list(Path("fit").glob("Eigentunes_*.json"))) == 2
    assert "eigentunes cl95 in fit" in run("tune -d other -o fit")


def test_an_eigentune_that_has_been_run_is_never_changed():
    run("eigentunes -m fit -t card")
    write("valley/runs_cl68/2+/out.yoda", "events")
    run("eigentunes -m fit")
    assert [path.parent.name for path in Path("valley").glob("*/*/card")] == ["2+"]
    run("tune -d other --limits limits")
    for more in ("", "--cl 95"):
        assert "holds generator output" in refused(f"eigentunes -m tunes {more}")


def test_proposed_runs_stay_if_they_are_used_or_the_region_is_the_same():
    run(f"{MATCH} -d ref --next 5 -t card")
    write("match/next/0021/out.yoda", "events")
    write("match/next/0023/card", "edited")
    assert "already has" in run(f"{MATCH} -d ref --next 5 -t card")
    assert Path("match/next/0023/card").read_text() == "edited"
    proposed = contents("match/next")
    run(f"{MATCH} -d ref --check fit -n 150")
    assert contents("match/next") == proposed
    assert "0021, 0023: kept" in run(f"{MATCH} -d other --next 2")
    now, runs = contents("match/next"), ["0021", "0023", "0024", "0025"]
    assert [path.name for path in sorted(Path("match/next").glob("0*"))] == runs
    assert all(now[name] == x for name, x in proposed.items() if name[:4] in runs[:2])
    points = [[*prof_hm.read_parameters(f"match/next/{x}/params.dat").values()] for x in runs]
    assert read_points("match/next/points.dat")[1].tolist() == points
    run(f"{MATCH} -d ref")
    assert read_points("match/next/points.dat")[1].tolist() == points[:2]


def test_python_may_propose_runs_before_it_saves_the_match():
    model = prof_hm.load_ipol("ipol.dat")
    for data in ("ref", "other"):
        found = prof_hm.match(
            [(model, prof_hm.target(model, data))], prof_hm.Matching(particles=200)
        )
        assert prof_hm.save_next_wave(found, 2, "m/next") == ["0020", "0021"]
        prof_hm.save_match(found, "m")
        assert len(list(Path("m/next").glob("*/params.dat"))) == 2


def test_fits_share_a_directory_only_if_their_inputs_agree():
    assert "holds the tune result of other inputs" in refused(f"{MATCH} -d other -o fit")
    run("tune -d other")
    assert "holds the tune result of other inputs" in refused("eigentunes -m tunes -o fit")
    run(f"{MATCH} -d ref -o fit")
    assert "match in fit: is of other inputs" in run("tune -d other -o fit")
    assert "other inputs" not in run(f"{MATCH} -d other -o fit")


def test_errors_takes_no_replicas_of_another_tune():
    run("tune -d other")
    run("bootstrap -m tunes -n 5 -o theirs")
    run("bootstrap -m fit -n 4")
    assert "replicas of another tune" in refused("errors bootstrap other -r tunes")
    for path in Path("theirs").glob("*_5.txt"):
        shutil.copy(path, "bootstrap")
    assert "bootstrap_results_5.txt: holds the replicas of another" in refused(
        "errors bootstrap ref"
    )


def test_compare_says_that_tunes_are_of_different_data():
    run("tune -d other")
    assert "different inputs (other/TOY.yoda)" in run("compare fit tunes --tolerance 1000")
    assert "different inputs" not in run("compare fit fit")


@pytest.mark.parametrize("pseudo", ["", "--pseudo-data"])
def test_results_in_the_data_directory_are_not_data(pseudo):
    run(f"tune -d ref -o ref {pseudo}")
    first = load("ref/results.json")
    assert "is a result of prof_hm" in run(f"tune -d ref -o ref {pseudo}")
    assert load("ref/results.json")["parameters"] == first["parameters"]


def test_everything_can_be_written_to_the_current_directory():
    before = contents()
    for _ in range(2):
        run("tune -d ref -o .")
        run("eigentunes -m . -o .")
        run("tune -d ref")
        run(f"{MATCH} -d ref -o . --check tunes --next 2")
    assert before.items() <= contents().items()


def test_a_report_tells_a_tune_from_a_match_of_other_data_and_goes_with_its_tune():
    run(f"{MATCH} -d ref")
    run("tune -d other")
    assert "were made with different data" in run("report . -j 1")
    page = Path("report.html").read_text()
    assert ("different data" in page, "region not ruled out" in page) == (True, False)
    shutil.move("figures", "tunes")
    shutil.move("report.html", "tunes")
    write("tunes/figures/mine.png", "mine")
    run("tune -d ref")
    assert (names("tunes/figures"), Path("tunes/report.html").exists()) == (["mine.png"], False)


def test_a_tune_and_a_match_of_one_data_set_share_a_report_that_names_what_differs():
    run(f"{MATCH} -d ref")
    run("tune -d ref")
    assert not subject_of(".").difference
    run("ipol mc classic.dat --surrogate classic --order 2")
    write("some", "/TOY/h000#0:6 1")
    run("tune classic.dat -d ref -w some")
    subject = subject_of(".")
    assert subject.match
    assert "a different ipol file and different bins (10 and 6," in subject.difference


@pytest.mark.parametrize("data", ["ref", "."])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_uses_its_own_files(move, data, monkeypatch):
    shutil.copy("ref/TOY.yoda", ".")
    run("ipol mc classic.dat --surrogate classic --order 2")
    run(f"tune classic.dat -d {data} --limit-errs")
    run("bootstrap -m tunes -n 4")
    monkeypatch.chdir("..")
    move("project", "deeper/renamed")
    if move is shutil.copytree:  # work goes on in the original
        shutil.copy("project/other/TOY.yoda", Path("project", data))
        cli("tune", "project/ipol.dat", "-d", "project/other", "-o", "project/tunes")
        shutil.copy("project/ipol.dat", "project/classic.dat")
    run("eigentunes -m deeper/renamed/tunes")
    assert all("renamed" in name for name in load("valley/Eigentunes_2.json")["inputs"])
    run(f"errors deeper/renamed/bootstrap deeper/renamed/{data}")


def test_other_runs_of_the_same_name_are_not_taken_for_the_moved_ones():
    run("ipol mc classic.dat --surrogate classic --order 2")
    shutil.rmtree("mc")
    write_runs(smooth(2, 1).runs(np.random.default_rng(5), 20), Path("elsewhere/mc"))
    model = prof_hm.load_ipol(shutil.move("classic.dat", "elsewhere"))
    assert prof_hm.with_runs(model).runs is None
