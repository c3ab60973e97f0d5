"""The words and the table that a report opens with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prof_hm.campaign.outdated import result_warnings
from prof_hm.core.errors import listing
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.wording import ignorance, neediest, raised_level
from prof_hm.plots.subject import Subject
from prof_hm.results.next_steps import next_steps, stage_of, what_limits
from prof_hm.results.tune import forecast_of

_TENSE = 3.0  # chi-square per bin


@dataclass(frozen=True)
class Verdict:
    """``table`` has its header as the first row; ``lists`` go under headings."""

    alerts: list[str]
    summary: list[str]
    table: list[list[str]]
    lists: dict[str, list[str]]


def verdict(subject: Subject, emulator_advice: str) -> Verdict:
    """Sum up the tune and the match."""
    records, s = subject.records, subject.match.summary if subject.match else None
    model = subject.match.model if subject.match else subject.objective.whole
    alerts = result_warnings(s, model.origin.get("files", ()))
    summary, tension, advice = [], [], []
    columns: dict[str, Mapping[str, str]] = {}
    for i, r in enumerate(records, 1):
        name = f"Tune of mode {i}" if len(records) > 1 else "Tune"
        errors = (
            f"68% intervals, widened by {r['error_scale']:.2f} for the fit's quality"
            + " and then for the disagreement between the observables"
            * any("disagreement" in name for name in r["error_budget"])
            if r["error_kind"] == "calibrated"
            else "for a rise of 1 only, and likely too small"
        )
        summary.append(
            f"{name}: χ² is {r.get('chi2', r['unit_gof']):.1f} for {r['ndof']} degrees of freedom. "
            f"Errors are {errors}."
        )
        summary += [stage_of(r)] if r.get("stage") else []
        columns[name] = {n: _value(n, r) for n in r["parameters"]}
    if records:
        assert subject.tune
        r = forecast_of(subject.tune) | dict(min(records, key=lambda r: r["gof"]))
        (alerts if r["emulator_limited"] else summary).append(what_limits(r))
        per_bin = {path: h["unit_gof"] / h["bins"] for path, h in r["histograms"].items()}
        tension += [
            f"{path}: χ² per bin is {per_bin[path]:.1f}"
            for path in sorted(per_bin, key=lambda p: -per_bin[p])
            if per_bin[path] > _TENSE
        ]
        if r["unconstrained"]:
            advice.append(
                f"Fix {listing(r['unconstrained'], 10)}, or add data that constrain them."
            )
        if edge := [name for name in r["on_bound"] if name not in r["unconstrained"]]:
            advice.append(f"Widen the range of {listing(edge, 10)}, as far as that is physical.")
        advice += next_steps(r, subject.tune.model.origin, subject.tune_directory)
    if s:
        told = s.get("discrepancy", {})
        if told.get("statement"):
            (alerts if told["learnt_from_the_same_data"] else summary).append(told["statement"])
        if s["modes"]:
            summary.append(
                f"The region not ruled out{raised_level(s)} is {s['volume']:.2g} ± "
                f"{s['volume_error']:.1g} of the box, in {len(s['modes'])} mode(s), after "
                f"{len(s['waves'])} wave(s)."
            )
            summary += filter(None, [ignorance(s)])
        for name, key in (("Region", "ranges"), ("Box", "box")):
            if s[key]:
                columns[name] = {n: f"{a:.4g} to {b:.4g}" for n, (a, b) in s[key].items()}
        advice.insert(0, f"History matching: {s['stopping']['advice']}; {s['stopping']['reason']}.")
    if s and s["empty"]:
        alerts.append(
            "The region is empty. No parameters match all of the data at the discrepancy asked "
            f"for. The least flat one that leaves a point is {percent(s['smallest_discrepancy'])}."
            + " The region shown is at a higher one, and its worst bins shape it."
            * bool(s["modes"])
        )
        conflict = s["conflict"]
        tension[:0] = [
            *(f"{name}: no parameters match this bin" for name in conflict["bins"]),
            *(f"{name}: its bins cannot be matched together" for name in conflict["histograms"]),
            *(f"{a} cannot be matched together with {b}" for a, b in conflict["pairs"]),
        ]
        tension += [
            f"{name}: implausibility {x:.1f} at the best fit"
            for name, x in conflict["worst"].items()
        ]
    for label in subject.rivals:
        title = label.replace("classic tune", "Classic tune") + " (given)" * (label in columns)
        columns[title] = {n: f"{x:.5g}" for n, x in subject.marks[label].items()}
    advice += [f"Emulator: {emulator_advice}."] * bool(emulator_advice)
    names = next(iter(columns.values()))
    table = [
        ["Parameter", *columns],
        *([n, *(column.get(n, "") for column in columns.values())] for n in names),
    ]
    results = [*records, *([s] if s else [])]
    lists = {
        "Where the model needs more discrepancy": [
            f"{path}: up to {most}, in {count} bins" for path, count, most in neediest(s or {})
        ],
        "What to do next": advice,
        "In tension": tension,
        "Left out": _notes(results, "left_out"),
        "Warnings": _notes(results, "warnings"),
    }
    return Verdict(alerts, summary, table, lists)


def _value(name: str, record: Mapping[str, Any]) -> str:
    value = f"{record['parameters'][name]:.5g}"
    if name in record["fixed"] or name in record["unconstrained"]:
        return f"{value} ({'fixed' if name in record['fixed'] else 'not constrained'})"
    marks = {"on_bound": " (on a bound)", "held": " (from earlier stages)"}
    told = "".join(text for key, text in marks.items() if name in record.get(key, ()))
    return f"{value} ± {record['errors'][name]:.2g}{told}"


def _notes(records: Sequence[Mapping[str, Any]], key: str) -> list[str]:
    notes = [note for record in records for note in record[key]]
    notes.sort(key=lambda note: note["kind"] in ("bin", "emulator"))
    return list(dict.fromkeys(f"{note['kind']} {note['name']}: {note['reason']}" for note in notes))
