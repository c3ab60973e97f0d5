import csv
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, contents, load, refusal, write
from numpy.testing import assert_allclose
from planes import Linear
from toys import write_data, write_runs

import prof_hm
from prof_hm.plots.publication import figures

NAMES = ("P_QQ1_by_P_QQ0", "ALPHAS(MZ)", "StringZ:aLund")


def table(name):
    with open(f"paper/{name}.csv") as file:
        return {row[0]: row[1:] for row in csv.reader(file)}


@pytest.fixture(scope="module")
def line():
    return Linear.random(3, 2, 4, NAMES)


def test_the_tables_hold_least_squares_and_each_runs_chi_square(line):
    shift = np.random.default_rng(0).normal(0, 0.5, 8)
    fit, held = line.tune(shift), line.tune(shift, limits={NAMES[2]: 24.25})
    runs = write_runs(line.runs, Path("mc"))
    found = prof_hm.publish({"A": fit, "B": held}, {"C": "mc/0001"}, runs={"C": runs / "0001"})
    prof_hm.save_publication(pickle.loads(pickle.dumps(found)), "paper", plots=False)
    covariance = np.linalg.inv(line.slopes.T @ line.slopes)
    best, errors = line.truth + covariance @ line.slopes.T @ shift, np.diag(covariance) ** 0.5
    rows = table("parameters")
    assert rows["Parameter"] == ["A", "A error", "B", "B error", "B remark", "C"]
    assert (
        abs(np.array([rows[n][:2] for n in NAMES], float).T - [best, errors]) < errors / 19
    ).all()
    assert rows[NAMES[2]][2:5] == ["24.25", "", "fixed"]
    matrix = np.array([table("correlations")[name] for name in NAMES], float)
    assert_allclose(matrix, covariance / np.outer(errors, errors), atol=0.0051)
    assert table("correlations-2")["Parameter"] == list(NAMES[:2])
    points = best, held.space.vector(held.parameters), *[line.runs.points[1]] * 2
    chi2 = ((line(np.array(points)) - 100 - shift) ** 2).reshape(4, 2, 4).sum(axis=2).T
    head, *cells = table("chi2").values()
    assert head == ["Bins", "A", "B", "C", "C (run)"]
    assert_allclose(np.array(cells, float)[:, 1:], [*chi2, chi2.sum(axis=0)], atol=0.06)


def test_histograms_that_were_not_fitted_can_be_shown_and_priors_have_their_line(line):
    shift, prior = np.array([0, 0, 0, 0, 1, 2, 3, 4.0]), {NAMES[0]: (line.truth[0] + 0.01, 0.01)}
    fit = line.tune(shift, {"/TOY/h000": 1}, priors=prior, discrepancy="/TOY/h000=1%")
    found = prof_hm.publish(fit, histograms={"/TOY/h001": 5})
    own, _, priors = found.tables["chi2"].texts()[1:]
    chi2 = ((line.at(fit.parameters) - 100 - shift)[4:] ** 2).sum()
    assert own == ["/TOY/h001", "4", f"{chi2:.1f}"]
    assert priors == ["Priors", "1", f"{fit.prior_pulls[NAMES[0]] ** 2:.1f}"]
    assert "(a) With a prior" in found.tables["parameters"].legend()
    assert "000_TOY_h001" in figures(found)


def test_the_figures_show_every_tune_and_run_by_its_label(line):
    fit, labels = line.tune(), ["_first", "$x$ & y", *"abcdefg"]
    runs = {"run": write_runs(line.runs, Path("mc")) / "0000"}
    pairs = prof_hm.variations(fit, 2)
    drawings = figures(prof_hm.publish(dict.fromkeys(labels, fit), runs=runs, variations=pairs))
    sheet = drawings["000_TOY_h000"]()
    top, texts = sheet.axes[0], [text.strip() for text in sheet.key()][:11]
    assert texts == ["_first, with its variations", "$x$ & y", *"abcdefg", "run (run)", "Data"]
    assert len({(x.get_color(), x.get_linestyle()) for x in top.lines[:10]}) == 10
    ends = np.concatenate([path.vertices[:, 1] for path in top.collections[0].get_paths()])
    assert ends.max() == pytest.approx((pairs.value + pairs.sides()[1])[:4].max())
    assert len(drawings["parameters"]().key()) == 9


def test_the_command_writes_cards_and_latex_that_compiles(line, pdflatex):
    prof_hm.save_tune(line.tune(), "a=b")
    write("card.cmnd", "".join(f"{name} = {{{name}}}\n" for name in NAMES))
    cli("variations", "-m", "a=b", "--pairs", 2, "-t", "card.cmnd", "--no-plots")
    cli("publish", "a=b", "K_1=2%=a=b", "--variations", "variations", "-t", "card.cmnd", "-j", 1)
    assert load("paper/publication.json")["tunes"] == ["a=b", "K_1=2%"]
    assert Path("paper/figures/chi2.pdf").read_bytes().startswith(b"%PDF")
    cards = contents("paper/cards")
    assert {x: y for x, y in cards.items() if x[0] != "c"}.items() < contents("variations").items()
    columns = np.array([table("variations")[name] for name in NAMES], float).T
    for run, values in zip(
        ["central", *load("paper/publication.json")["variations"]], columns, strict=True
    ):
        assert np.loadtxt(f"paper/cards/{run}/card.cmnd", comments="!", usecols=2).tolist() == [
            *values
        ]
    done = subprocess.run(
        [pdflatex, "-halt-on-error", "tables"], cwd="paper", capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-2000:]
    write("paper/cards/central/out.yoda", "the generator's output")
    prof_hm.save_tune(line.tune(1.0), "other")
    assert "variations of another tune" in refusal("publish", "other", "--variations", "variations")
    assert "holds generator output" in refusal("publish", "other", "--no-plots")
    assert "give the results.txt of a tune" in refusal("publish", "other/tune.dat")


def test_printed_tables_fit_100_columns_with_23_long_names():
    line = Linear.random(23, 8, 5, tuple(f"MultipartonInteractions:pT0R{i:02}" for i in range(23)))
    prof_hm.save_model(line.model, "ipol.dat")
    write_data(line.data(np.random.default_rng(0).normal(0, 2, 40)), Path("ref"))
    commands = [
        "tune -d ref --starts 1",
        "eigentunes -m tunes",
        "variations -m tunes --pairs 5 --no-plots",
        f"compare {'tunes ' * 7}",
        f"publish {'tunes ' * 5} --no-plots",
    ]
    for command in commands:
        rows = [x for x in cli(*command.split()).stdout.splitlines() if x.startswith("  ")]
        assert len(rows) > 23
        assert max(map(len, rows)) <= 100
