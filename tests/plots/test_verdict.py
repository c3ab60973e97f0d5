"""The first screen of a report, for each kind of result, without drawing anything."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, load, refusal, write
from scipy.stats import chi2
from toys import smooth, write_data, write_runs

import prof_hm
from prof_hm.campaign.advice import advise_campaign
from prof_hm.plots.labels import Label
from prof_hm.plots.prose import Prose
from prof_hm.plots.sections import findings, progress_of
from prof_hm.plots.subject import subject_of
from prof_hm.plots.verdict import verdict
from prof_hm.results.next_steps import one_step
from prof_hm.results.quality import grade

TOY, TRUTH = smooth(3, 3, 6), np.array([0.4, 0.6, 0.5])  # those of the fixture `toy`
LOOSE = "--discrepancy", "5%"  # with which the data limit its tune


def screen(directory="tunes", **options):
    """Return the short answers, all the words of the answers, and the next step's command."""
    found = verdict(subject_of(directory, **options))
    words = " ".join([*found.alerts, *map(str, found.answers)])
    return [x.answer for x in found.answers], words, found.step.command


def run_at(name, point):
    return write_runs(TOY.runs(np.random.default_rng(0), np.array([point])), Path(name)) / "0000"


def tuned(toy, *options, data=None):
    said = cli("tune", toy / "ipol.dat", "-d", data or toy / "ref", *options).output
    return said, [*load("tunes/results.json")["parameters"].values()]


def edit(file, change):
    change(record := load(file))
    write(file, json.dumps(record))


@pytest.mark.parametrize("ndof", [1, 5, 57, 763])
def test_a_fit_is_good_as_far_as_chance_explains_it(ndof):
    assert grade(chi2.isf(0.012, ndof), ndof) == "good"
    assert grade(chi2.isf(0.008, ndof), ndof) == "fair"
    assert grade(24 * ndof, ndof) == "very poor"


def test_a_good_tune_is_verified_only_by_a_run_at_it_and_is_then_published(toy):
    said, best = tuned(toy, *LOOSE)
    answers, _, command = screen()
    assert answers[0].startswith("The fit is good")
    assert answers[1:] == [
        "Its errors can be used.",
        "The data limit this fit.",
        "No real run has verified it.",
    ]
    assert command == "prof-hm verify tunes RUN"
    assert (answers[0] in said, said.split("\n")[-2].strip()) == (True, command)
    cli("verify", "tunes", run_at("elsewhere", TRUTH + 0.1), "--no-plots")
    assert screen()[0][3] == "No real run has verified it."
    cli("verify", "tunes", run_at("run", best), "--no-plots", "-o", "any name")
    answers, _, command = screen()
    assert (answers[3], command.split()[1]) == ("A real run has verified it.", "publish")
    tuned(toy, *LOOSE)  # the same tune again
    assert screen(".")[0] == answers


def test_a_failed_verification_overrules_all_that_the_emulator_says(toy):
    best = tuned(toy, *LOOSE)[1]
    cli("verify", "tunes", run_at("run", best), "--no-plots", "-o", "passed")
    cli("verify", "tunes", run_at("wrong", TRUTH + 0.2) / "out.yoda", "--no-plots", code=1)
    answers, words, command = screen()
    assert answers == [
        "The fit cannot be judged yet.",
        "Its errors cannot be used.",
        "The emulator limits this fit.",
        "The verification has failed.",
    ]
    assert ("hardly move" in words, "--next 10" in command) == (False, True)


def test_results_of_another_tune_are_named_and_never_shown(toy):
    best = tuned(toy, *LOOSE)[1]
    cli("verify", "tunes", run_at("run", best), "--no-plots", "-o", "far/away")
    cli("variations", "-m", "tunes", "--no-plots")
    assert screen()[0][3].startswith("No real run")
    assert screen(include=["far/away"])[0][3].startswith("A real run")
    assert "holds no result" in refusal("report", "tunes", "--include", "run")
    shutil.copytree("far/away", "verify")

    def strangers():
        return {Path(note.name).name: note.reason for note in subject_of("tunes").strangers}

    tuned(toy, *LOOSE, "--plain-errors")
    assert strangers() == {"variations.json": "is of a tune with other errors"}
    edit("verify/verify.json", lambda x: x["inputs"].update({str(toy / "ipol.dat"): "0" * 64}))
    assert "another ipol file" in strangers()["verify.json"]
    write("verify/verify.json", "{")
    assert "damaged" in strangers()["verify.json"]
    shutil.copy("far/away/verify.json", "verify")
    tuned(toy, "--discrepancy", "1%")
    assert set(strangers().values()) == {"is of another tune"}
    assert (subject_of("tunes").companions, screen()[0][3]) == ([], "No real run has verified it.")
    assert "is of another tune" in refusal("report", "tunes", "--include", "far/away")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ((), "plain chi2"),
        (("-w", "small"), "weighted chi2"),
        (("--gof-function", "tanhChi2"), "robust goodness of fit (tanhChi2)"),
    ],
)
def test_no_weight_or_robust_function_hides_a_tension(toy, options, name):
    factor = np.where(np.arange(18) < 6, 1 + 0.5 * (-1) ** np.arange(18), 1)
    data = TOY.data(np.random.default_rng(0), TRUTH, 0.05, factor)
    write("small", "/TOY 0.01")
    best = tuned(toy, *options, data=write_data(data, Path("ref")))[1]
    answers, words, command = screen()
    found = prof_hm.load_ipol(toy / "ipol.dat").predict(best)
    value, error = np.hstack([[h.value, h.error] for h in data.histograms.values()])
    plain = ((found.mean - value) ** 2 / (error**2 + found.variance)).sum()
    assert answers[:2] == ["The fit is very poor.", "Use its errors with care."]
    assert f"plain chi2 is {plain:,.1f} for 15 degrees" in words
    stored = load("tunes/results.json")
    assert (name in words, stored["goodness"][name]) == (True, pytest.approx(stored["gof"]))
    assert command.split()[1] == ("tune" if "robust" in name else "weights")
    assert list(findings(subject_of("tunes")))[1].rows[0][0] == "/TOY/h000"


def test_large_weights_make_no_tension(toy):
    tuned(toy, *LOOSE, "-w", write("w", "/TOY 30"))
    assert screen()[0][0].startswith("The fit is good")
    assert not any(isinstance(block, str) for block in findings(subject_of("tunes")))


def test_a_fit_that_ends_where_the_runs_do_asks_for_runs_beyond_unless_that_is_a_limit(toy):
    ref = write_data(TOY.data(np.random.default_rng(0), [0.4, 1.1, 0.5], 0.15), Path("ref"))
    said = tuned(toy, data=ref)[0]
    answers, _, command = screen()
    assert answers[2] == "The range of the runs limits this fit."
    assert ("--next-ranges RANGES" in command, "hardly move" in said) == (True, False)
    tuned(toy, "--limits", write("limits", "p1 0 0.9"), data=ref)
    assert screen()[2] == "prof-hm verify tunes RUN"


def test_a_classic_tune_has_no_errors_to_use(toy):
    cli("tune", toy / "classic.dat", "-d", toy / "ref")
    assert screen()[0][1:3] == ["Its errors cannot be used.", "What limits this fit is not known."]


def test_a_tune_that_needs_runs_has_that_as_its_only_step_whatever_its_match_says(toy):
    for name in ("tunes", "match"):
        shutil.copytree(toy / name, name)
    typed = "prof-hm-tune -d ref -w w"
    edit("tunes/results.json", lambda x: x.update(emulator_limited=True, command=typed))
    stop = {"advice": "stop", "reason": "more runs would change little"}
    edit("match/summary.json", lambda x: x.update(stopping=stop))
    answers, words, command = screen(".")
    assert answers[0] == "The fit cannot be judged yet."
    assert command == f"{typed} --next 10 -t TEMPLATE"
    assert "change little" not in words
    write("tunes/next/0040/params.dat", "p0 0.5")
    assert screen(".")[2].endswith("--add tunes/next")


@pytest.mark.parametrize(
    ("before", "more"),
    [("", True), (" --add tunes/next", False), (" --add tunes/next2", True)],
)
def test_the_next_step_repeats_the_training_and_adds_the_proposed_runs_only_once(before, more, toy):
    shutil.copytree(toy / "tunes", "tunes")
    edit("tunes/results.json", lambda x: x.update(emulator_limited=True))
    write("tunes/next/0040/params.dat", "p0 0.5")
    subject, typed = subject_of("tunes"), f"prof-hm ipol mc{before} -w w"
    subject.objective.whole.origin["command"] = typed
    assert verdict(subject).step.command == typed + " --add tunes/next" * more


def test_an_empty_match_says_so_and_what_to_do(toy):
    data = TOY.data(np.random.default_rng(0), TRUTH, 0.02, 1 + 0.5 * (np.arange(18) == 3))
    options = "--discrepancy", "1%", "--particles", 200, "-j1"
    cli("match", toy / "ipol.dat", "-d", write_data(data, Path("ref")), *options)
    typed = "prof-hm match i.dat --discrepancy '/TOY/h 0=1%' -d ref"
    edit("match/summary.json", lambda x: x.update(command=typed))
    answers, words, command = screen("match")
    assert "wave" not in words
    assert (answers[0], command) == ("The region is empty.", "prof-hm match i.dat -d ref")


def stored(number):
    with tarfile.open(ROOT / f"tests/data/format{number}/project.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall()


def test_what_an_old_release_got_wrong_is_to_be_made_again():
    stored(2)
    answers, _, command = screen("tunes")
    assert (answers[1], command.split()[:2]) == ("Its errors cannot be used.", ["prof-hm", "tune"])
    answers, _, command = screen("campaign")
    assert (answers[-1], command.split()[1]) == ("The region's ranges cannot be used.", "run")


def test_a_campaign_that_ran_out_of_events_is_not_said_to_be_limited_by_the_data():
    stored(4)
    assert screen("budget")[0][2:] == ["The data limit this fit.", "A real run has verified it."]
    note = {"kind": "fit", "name": "waves.budget", "reason": "ended the campaign"}
    edit("budget/tunes/results.json", lambda x: x["warnings"].append(note))
    answers, _, command = screen("budget")
    assert (answers[2], command.split()[1]) == ("The campaign's size limits this fit.", "run")
    status = prof_hm.campaign_status("budget")
    tune, _ = advise_campaign(Path("budget"), status)
    assert (tune.limit, one_step(tune, None).command) == (answers[2], command)
    assert [*progress_of(status)][1].rows[-1][5] == f"{status['waves'][-1]['events_spent']:,}"


def test_a_campaign_under_way_shows_its_last_wave():
    stored(4)
    for name in ("mode1", "mode2"):
        shutil.rmtree(f"campaign/{name}")
    Path("campaign/region.json").unlink()
    edit("campaign/campaign.json", lambda x: x.update(finished=None))
    _, words, command = screen("campaign")
    assert ("has not finished" in words, "after 2 waves" in words) == (True, True)
    assert command.startswith("prof-hm run campaign.toml")


def test_a_term_is_explained_once_and_never_inside_a_name():
    plotted, other = ({x: Label(x, "<Mass>", source="A")} for x in ("/A/h", "/B/h"))
    prose = Prose(plotted, ["Tune:mode", "my box"], other)
    assert prose.linked("/B/h") == "&lt;Mass&gt; (A) <code>/B/h</code>"
    scripted = Prose({"/C/h": Label("/C/h", "$p_{<T}$", source="C")}, [], {})
    assert scripted.name("/C/h") == "p<sub>&lt;T</sub> (C)"
    text = "Tune:mode, my box, waves.most, --discrepancy, /A/h2 & /A/box"
    assert prose.sentence(text) == text.replace("&", "&amp;")
    assert prose.sentence("2 modes, 1 mode").count("<dfn>") == 1
    link = '<a href="#h0">&lt;Mass&gt; (A) <code>/A/h#2, #3</code></a>: odd'
    assert prose.linked("/A/h#2, #3: odd") == link
