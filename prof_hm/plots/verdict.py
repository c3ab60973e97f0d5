"""The first screen of a report: its answers, the parameters, and one next step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prof_hm.campaign.outdated import faults_of_match, faults_of_ranges, result_warnings
from prof_hm.core.errors import listing
from prof_hm.formats.tables import Measured
from prof_hm.likelihood.discrepancy import percent
from prof_hm.likelihood.measures import PLAIN
from prof_hm.matching.wording import discrepancy_in, ignorance, raised_level
from prof_hm.plots.companions import verified
from prof_hm.plots.subject import Subject
from prof_hm.results.next_steps import (
    Advice,
    Standing,
    Step,
    advise_match,
    advise_tune,
    go_on,
    make_again,
    one_step,
)
from prof_hm.results.quality import (
    Answer,
    error_quality,
    figure,
    fit_quality,
    real_figure,
    real_run_of,
    remarks_on,
    stage_of,
    with_error,
)

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Verdict:
    """``table`` has its header as the first row."""

    alerts: list[str]
    answers: list[Answer]
    table: list[list[str]]
    step: Step


def verdict(subject: Subject) -> Verdict:
    """Sum up the tune and the match."""
    r, s, status = subject.record, subject.match and subject.match.summary, subject.campaign
    model = subject.match.model if subject.match else subject.objective.whole
    outdated = result_warnings(s or None, model.origin.get("files", ()))
    alerts = [*filter(None, [subject.difference]), *warnings_of(subject)]
    answers, of_tune, of_match = list[Answer](), None, None
    if r:
        of_tune = advise_tune(r, standing := standing_of(subject))
        errors = error_quality(r, standing.verified)
        if result_warnings(None, subject.objective.whole.origin.get("files", ())):
            errors = Answer("Its errors cannot be used.", "Its runs were wrongly merged.", False)
        answers += [_fit(subject, r, standing), errors, _limit(of_tune), _verification(subject, r)]
    if subject.match and s:
        of_match = advise_match(s, subject.match.directory, campaign=bool(status))
        agreement, region = _agreement(subject, s), _region(s, of_match)
        if not r:
            answers += [agreement, *region, _limit(of_match)]
            answers += [] if s["empty"] else [_real_runs(s)]
        elif s["empty"]:
            answers += [agreement, *region]
        else:
            answers += [replace(x, detail=f"{x.detail} {agreement.detail}") for x in region]

    step = one_step(of_tune, of_match)
    if s and faults_of_match(s):
        step = make_again("match", s)
    elif outdated:
        step = go_on(r or {}, "Run the campaign again, to mend its runs and what was made of them.")
    elif r and subject.tune and subject.tune.outdated:
        step = make_again("tune", r)
    if status and not status["finished"]:
        alerts.append("The campaign has not finished, so these are not its final results.")
        step = go_on(r or s or {}, "Let the campaign finish. If it has stopped, this takes it up.")
    return Verdict(alerts, answers, _table(subject), step)


def warnings_of(subject: Subject) -> list[str]:
    """Return what the releases that stored the results got wrong, with the remedies."""
    match, tune, status = subject.match, subject.tune, subject.campaign
    files = (match.model if match else subject.objective.whole).origin.get("files", ())
    summary = match.summary if match else None
    found = status["outdated"] if status else result_warnings(summary, files)
    # A campaign has told of its own tunes, with its own remedy.
    own = (note.reason for note in (tune.outdated if tune else ()))
    return [*found, *(x for x in own if x.partition(". ")[0] not in " ".join(found))]


def standing_of(subject: Subject) -> Standing:
    """Gather what the files around a tune say of it."""
    return Standing(
        subject.tune_directory,
        subject.objective.whole.origin,
        verified(subject.companions),
        _proposed(subject),
        any(one.kind == "weights" for one in subject.companions),
        subject.campaign["goal"] if subject.campaign else "",
    )


def _proposed(subject: Subject) -> bool:
    """Tell whether the tune's directory holds runs that its emulator has not been given."""
    runs, model = subject.tune_directory / "next", subject.objective.whole
    given = [*(model.runs.names if model.runs else ()), *(note.name for note in model.notes)]
    known = {Path(name).name for name in given}
    return any(run.name not in known for run in runs.glob("[0-9]*/"))


def _fit(subject: Subject, r: Record, standing: Standing) -> Answer:
    found, more = fit_quality(r, standing.verified), [stage_of(r)] if r.get("stage") else []
    if len(subject.records) > 1:
        number = subject.records.index(r) + 1
        more.append(f"Each mode has a tune, and that of mode {number} is this one, the best.")
    return replace(found, detail=" ".join([found.detail, *more]))


def _limit(advice: Advice) -> Answer:
    return Answer(advice.limit, advice.detail, advice.final or None)


def _verification(subject: Subject, r: Record) -> Answer:
    done = [one for one in subject.companions if one.kind == "verify"]
    runs = [run for one in done for run in one.record["runs"].values()]
    tested = [run for run in runs if run["consistent"] is not None]
    if (outcome := verified(done)) is False:
        failed = sum(not run["consistent"] for run in tested)
        where = listing([f"{one.directory}/" for one in done if one.record["consistent"] is False])
        detail = f"In {where}, {failed} of {len(tested)} tested runs did not come out as predicted."
        return Answer("The verification has failed.", detail, False)
    if outcome:
        run = max((x for x in tested if x["at_tune"]), key=lambda x: x["run_size"] or 0)
        detail = (
            f"A run at the tune came out as predicted. Its real chi2, with the errors of the data "
            f"and the run alone, is {real_figure(run, '±')} in {run['bins']:,} bins, where "
            f"{figure(run['predicted_chi2'])} was expected."
        )
        return Answer("A real run has verified it.", detail, True)
    said = [f"Runs elsewhere came out as predicted ({len(tested)} tested)."] * bool(tested)
    if others := [n.name for n in subject.strangers if n.name.endswith("verify.json")]:
        said.append(f"{listing(others, 2)} cannot be used for this tune.")
    return Answer("No real run has verified it.", " ".join([*said, real_run_of(r)]))


def _agreement(subject: Subject, s: Record) -> Answer:
    """Say whether a match finds that the generator describes the data."""
    told, last = s.get("discrepancy", {}), s["waves"][-1]
    if s["empty"]:
        answer, sound = "The region is empty.", False
        detail = (
            "No parameters match all of the data at the discrepancy asked for. With the same in "
            f"every bin, it takes {percent(s['smallest_discrepancy'])} to leave a point."
            + " The region shown is at a higher one, and its worst bins shape it."
            * bool(s["modes"])
        )
    elif any(wave.get("raised_bins") for wave in s["waves"]):
        answer, sound, count = "The generator misses some of the data.", None, last["raised_bins"]
        where = f"{len(count)} of {last['bins']} bins" if count else "an earlier wave"
        detail = (
            f"The model needs more than {percent(told['floor'])} discrepancy in {where}. That is "
            "learnt from the same data, so the region is no test of the model."
        )
    elif told.get("learnt_from_the_same_data"):
        answer, sound = "The emulator is too rough to judge the generator.", None
        detail = told["statement"]
    else:
        answer, sound = "The generator can match the data.", True
        detail = f"Bins match within their errors and a discrepancy of {discrepancy_in(last)}."
    if not subject.tune:
        chi2, bins = subject.measures[PLAIN].value, len(subject.measures[PLAIN].terms)
        detail += f" At the best point, the plain chi2 is {figure(chi2)} in {bins:,} bins."
    return Answer(answer, detail, sound)


def _region(s: Record, advice: Advice) -> list[Answer]:
    if not s["modes"]:
        return []
    modes, waves = (f"{len(s[k])} {k[:-1]}{'s' * (len(s[k]) > 1)}" for k in ("modes", "waves"))
    size = (
        f"The region not ruled out{raised_level(s)} is {Measured(s['volume'], s['volume_error'])} "
        f"of the box, in {modes}, after {waves}."
    )
    if s["empty"] or faults_of_ranges(s):
        return [Answer("The region's ranges cannot be used.", size, False)]
    if unsure := ignorance(s) or ("" if advice.final else "Another wave would narrow them."):
        return [Answer("The region's ranges are safe, but too wide.", f"{size} {unsure}")]
    return [Answer("The region's ranges can be used.", size, True)]


def _real_runs(s: Record) -> Answer:
    runs = s["waves"][-1].get("runs_reduced_chi2")
    if not (runs and s["waves"][1:]):
        return Answer("No real runs have tested the region.", "Those of a further wave would.")
    detail = (
        f"Those of the last wave have a median chi2 per bin of {runs['median']:.3g} against the "
        "data, with their own errors, the data's and the discrepancy."
    )
    return Answer("Real runs have narrowed the region.", detail, True)


def span(ends: Sequence[float], whole: bool = False) -> str:
    """Write a range to a hundredth of its width, or so."""
    low, high = ends
    if whole or low == high:
        return f"{low:g}" + f" to {high:g}" * bool(low != high)
    places = 2 - math.floor(math.log10(high - low))
    return " to ".join(str(Measured(x, places=places)) for x in ends)


def _columns(subject: Subject) -> Iterator[tuple[str, Mapping[str, str]]]:
    several, levels = len(subject.records) > 1, subject.objective.space.levels
    for i, r in enumerate(subject.records, 1):
        remarks = {n: ", ".join(remarks_on(r, n)) for n in r["parameters"]}
        cells = {n: with_error(r, n) + f" ({x})" * bool(x) for n, x in remarks.items()}
        if several and all("goodness" in one for one in subject.records):
            cells["(plain χ²)"] = figure(r["goodness"][PLAIN])
        yield f"Tune of mode {i}" if several else "Tune", cells
    s = subject.match.summary if subject.match else {}
    for name, key in (("Region", "ranges"), ("Range of the runs", "box")):
        if s.get(key):
            yield name, {n: span(ends, n in levels) for n, ends in s[key].items()}
    for label in subject.rivals:
        title = label.replace("classic tune", "Classic tune")
        title += " (given)" * (title in ("Tune", "Region"))
        yield title, {n: f"{x:.5g}" for n, x in subject.marks[label].items()}


def _table(subject: Subject) -> list[list[str]]:
    titles, columns = zip(*_columns(subject), strict=True)
    names = dict.fromkeys(n for column in columns[: len(subject.records) or 1] for n in column)
    return [["Parameter", *titles], *([n, *(x.get(n, "") for x in columns)] for n in names)]
