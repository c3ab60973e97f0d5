"""Whether a stored tune fits its data and whether its errors can be used, in plain sentences."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from prof_hm.core.arrays import sigmas_above
from prof_hm.core.binning import analysis_of
from prof_hm.core.errors import listing
from prof_hm.formats.tables import Measured
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.likelihood.measures import CORRELATED
from prof_hm.surrogates.blind_spots import UNCOVERED
from prof_hm.tuning.stage import SETTLED

Record = Mapping[str, Any]

UNKNOWN, GOOD, FAIR, POOR, VERY_POOR = "unknown", "good", "fair", "poor", "very poor"
_UNLIKELY, _EXCLUDED = 2.33, 3.09  # standard deviations, for chances of 1% and 0.1%
_POOR, _VERY_POOR = 2.0, 10.0  # chi-square per degree of freedom
_TENSE = 3.0  # chi-square per bin of one histogram
_SEVERAL = 3  # analyses, from which their disagreement can be measured


@dataclass(frozen=True)
class Answer:
    """A short ``answer`` and its ``detail``. ``sound`` is None where it is neither yes nor no."""

    answer: str
    detail: str
    sound: bool | None = None

    def __str__(self) -> str:
        return f"{self.answer} {self.detail}".strip()


def figure(chi2: float) -> str:
    """Write a goodness of fit as the explorer does."""
    return f"{chi2:,.1f}" if chi2 < 1e9 else f"{chi2:.2e}"


def real_figure(run: Record, sign: str = "+-") -> str:
    """Write a run's real chi-square, with its scatter between seeds if that is known."""
    error = run.get("real_chi2_error")
    return figure(run["real_chi2"]) + (f" {sign} {figure(error)}" if error else "")


def with_error(r: Record, name: str) -> str:
    """Write a parameter to the second digit of its error. A whole number stays as it is."""
    value, error = r["parameters"][name], r["errors"][name]
    return str(value if isinstance(value, int) else Measured(value, error or 0.0))


def remarks_on(r: Record, name: str) -> list[str]:
    """List what sets a parameter apart."""
    marks = {"fixed": "fixed", "on_bound": "on a bound", "unconstrained": "not constrained"}
    marks["held"] = "from earlier stages"
    pull = r.get("prior_pulls", {}).get(name)
    prior = [] if pull is None else [f"{pull:+.1f} sigma from its prior"]
    return [*prior, *(text for key, text in marks.items() if name in r.get(key, ()))]


def goodness_of(r: Record) -> Mapping[str, float]:
    """Return each goodness of fit by its name. Formats 1 to 4 do not tell them apart."""
    return r.get("goodness") or {"chi2": r.get("chi2", r["unit_gof"])}


def _judged(r: Record) -> float:
    """Return the chi-square whose distribution is known. No weight or robust function is in it."""
    values = goodness_of(r)
    return values.get(CORRELATED, next(iter(values.values())))


def grade(chi2: float, ndof: int) -> str:
    """Grade a chi-square. It has to be both unlikely and large to be poor."""
    if ndof <= 0:
        return UNKNOWN
    if (excess := sigmas_above(chi2, ndof)) < _UNLIKELY:
        return GOOD
    if excess < _EXCLUDED or chi2 < _POOR * ndof:
        return FAIR
    return POOR if chi2 < _VERY_POOR * ndof else VERY_POOR


def grade_of(r: Record) -> str:
    return grade(_judged(r), r["ndof"])


def tense(chi2: float, bins: int) -> bool:
    """Tell whether a histogram's plain chi-square is both large and beyond chance."""
    return chi2 > _TENSE * bins and bool(sigmas_above(chi2, bins) > _UNLIKELY)


def fit_quality(r: Record, verified: bool | None = None) -> Answer:
    """Say whether the tune of a ``results.json`` describes its data."""
    values, ndof, mark, judged = goodness_of(r), r["ndof"], grade_of(r), _judged(r)
    (name, plain), *others = values.items()
    said = [f"The {name} is {figure(plain)} for {ndof:,} degree{'s' * (ndof != 1)} of freedom."]
    if r["settings"].get("run_size"):
        said.append("It counts the noise of the final run among the errors.")
    if CORRELATED in values:
        said.append(
            f"The {CORRELATED}, which lets shared errors shift bins together, is {figure(judged)}, "
            "and it decides."
        )
        if mark in (GOOD, FAIR) and grade(plain, ndof) in (POOR, VERY_POOR):
            said.append("Without those shifts the data are in tension with the tune.")
    if mark == UNKNOWN:
        said.append("There are no more bins than free parameters.")
    elif mark != GOOD:
        miss = f"The RMS miss of a bin is {math.sqrt(judged / ndof):.1f} times its error"
        usual = not (r["settings"]["pseudo_data"] or r.get("emulator_limited"))
        ending = ", as is common for a generator against precise data" * usual
        said.append(
            f"{miss}{', so the tune is in tension with the data' if mark == VERY_POOR else ending}."
        )
    elif sigmas_above(judged, ndof) < -_EXCLUDED and not r.get("emulator_limited"):
        said.append("That is lower than chance gives, so the errors are generous or correlated.")
    if others and (own := others[-1])[0] != CORRELATED:
        said.append(f"The fit minimised the {own[0]}, which is {figure(own[1])}.")
    if mark in (GOOD, FAIR) and (verified is False or r.get("emulator_limited")):
        excuse = (
            "a real run contradicts the emulator"
            if verified is False
            else "it allows for the emulator's large error"
        )
        said.append(f"That looks {mark}, but {excuse}.")
        mark = UNKNOWN
    answer = (
        "The fit cannot be judged yet." if mark == UNKNOWN else f"The fit is {mark}{_given(r)}."
    )
    return Answer(answer, " ".join(said), {GOOD: True, POOR: False, VERY_POOR: False}.get(mark))


def _given(r: Record) -> str:
    """Name a discrepancy among the errors. One that is set bin by bin has been made to fit."""
    rules = Discrepancy.rules(r["settings"].get("discrepancy", ()))
    if any("#" in rule.pattern for rule in rules):
        return ", with a discrepancy that is set bin by bin"
    some = r["settings"]["theory_error"] or any(any(rule.shares) for rule in rules)
    return ", with the discrepancy that was allowed" * bool(some)


def error_quality(r: Record, verified: bool | None = None) -> Answer:
    """Say whether the errors of a ``results.json`` can be used."""
    no, mark = "Its errors cannot be used.", grade_of(r)
    if verified is False:
        return Answer(
            no, "They rest on the emulator's errors, and those have failed a test.", False
        )
    if r["error_kind"] != "calibrated":
        why = "They are for a rise of 1, without the surrogate's error, and likely far too small."
        return Answer(no, why, False)
    if r["format_version"] < 3:
        why = "They are from a release that left out the disagreement between histograms."
        return Answer(no, why, False)
    if untested_form(r):
        why = "They assume the polynomial's form, which these runs cannot test; see the warnings."
        return Answer(no, why, False)
    causes = ["for the misfit"] * (r["error_scale"] >= 1.05)
    causes += ["for the histograms' disagreement"] * any(
        "disagreement" in name for name in r["error_budget"]
    )
    said = ["They are 68% intervals" + f", widened {' and '.join(causes)}" * bool(causes) + "."]
    if mark not in (GOOD, UNKNOWN):
        said.append("They say how far the tune could move, not where true values lie.")
    few = len(set(map(analysis_of, r["histograms"]))) < _SEVERAL
    doubts = {
        "Much of them is the emulator's, and uncertain.": r.get("emulator_limited"),
        "The stages have not settled.": unsettled_stage(r) and r["held"],
        "With so large a misfit they are rough.": mark == VERY_POOR,
        "They may be too small: measuring the misfit's effect takes several analyses.": (
            mark in (POOR, VERY_POOR) and few
        ),
        "They leave out the histograms' disagreement, as was asked.": (
            mark != GOOD and r["settings"].get("without_disagreement")
        ),
        "They also span other minima that fit about as well.": any(
            note["name"] == "minima" for note in r["warnings"]
        ),
        "The runs' design hides some effects; see the warnings.": any(
            note["kind"] == "design" for note in r["warnings"]
        ),
    }
    said += [text for text, holds in doubts.items() if holds]
    free = [name for name, error in r["errors"].items() if error]
    odd = [n for n in free if n in (*r["unconstrained"], *r["on_bound"])]
    odd = [name for name in odd if not isinstance(r["parameters"][name], int)]
    if odd:
        said.append(f"The data set no two-sided error on {listing(odd, 3)}.")
    if len(odd) == len(free):
        return Answer("It has no errors to use.", "No parameter is both free and constrained.")
    if any(doubts.values()):
        return Answer("Use its errors with care.", " ".join(said))
    return Answer(f"{'Most of its' if odd else 'Its'} errors can be used.", " ".join(said), True)


def untested_form(r: Record) -> bool:
    """Tell whether calibrated errors rest on a polynomial whose runs have blind spots."""
    return r["error_kind"] == "calibrated" and any(UNCOVERED in x["reason"] for x in r["warnings"])


def real_run_of(r: Record) -> str:
    """Say what a real run at a tune should give, if its surrogate can tell."""
    if r.get("expected_chi2") is None:
        return ""
    return (
        f"A run at the tune with {r['expected_chi2_run_size']} times the events of a training run "
        f"should give a real chi2 of about {r['expected_chi2']:,.0f}."
    )


def unsettled_stage(r: Record) -> bool:
    return any(abs(x) > SETTLED for x in r.get("stage", {}).get("moved", {}).values())


def stage_of(record: Record) -> str:
    """Say what the stage of a ``results.json`` holds, and whether it has settled."""
    stage, moved = record["stage"], record["stage"]["moved"] or {"nothing": 0.0}
    most = max(moved, key=lambda name: abs(moved[name]))
    verdict = (
        f"so the held parameters may now be out of date; go round until no stage moves by {SETTLED}"
        if unsettled_stage(record)
        else "so it has settled"
    )
    return (
        f"This stage holds {listing(record['held']) or 'no parameter'} as in "
        f"{stage['from']}. The errors are those of all stages, and chi-square is this one's. It "
        f"moved {most} furthest, by {abs(moved[most]):.2f} errors, {verdict}."
    )
