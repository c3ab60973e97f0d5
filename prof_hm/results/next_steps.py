"""What limits a result, and the one thing to do next, in the terminal's and the report's words.

Both follow from the first obstacle that is found, so they cannot contradict each other.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prof_hm.core.errors import listing
from prof_hm.formats.files import PathLike
from prof_hm.results.quality import VERY_POOR, grade_of, unsettled_stage, untested_form

Record = Mapping[str, Any]

_FEWEST_RUNS, _MOST_RUNS = 10, 20  # in a round; between the two, one for each parameter
_RUNS_PER_PARAMETER = 10  # in a wave of a match


@dataclass(frozen=True)
class Step:
    """One thing to do, and its command. ``then`` is what the command leaves to be done."""

    text: str
    command: str
    then: "Step | None" = None

    def chain(self) -> "list[Step]":
        return [self, *(self.then.chain() if self.then else ())]


_TO_THE_EMULATOR = Step(
    "For errors that can be used, train the default emulator and tune again.",
    "prof-hm ipol RUNS -w WEIGHTS",
)


@dataclass(frozen=True)
class Advice:
    """``limit`` names in a sentence what limits a result, and ``detail`` goes on from there.

    A result is ``final`` if no more work on it would change it.
    """

    limit: str
    detail: str
    step: Step
    final: bool = False


@dataclass(frozen=True)
class Standing:
    """What is known of a stored tune beside its own record.

    ``origin`` is its model's. ``verified`` is True once a run at the tune has passed, and False if
    any run has failed. ``proposed`` says that its next runs have been written, and ``weighed`` that
    its histograms' influence is known. ``campaign`` is the goal of the campaign that made it.
    """

    directory: PathLike
    origin: Record = field(default_factory=dict)
    verified: bool | None = None
    proposed: bool = False
    weighed: bool = False
    campaign: str = ""


def advise_tune(r: Record, standing: Standing) -> Advice:
    """Say what limits the tune of a ``results.json``, and what to do next."""
    here, share = shlex.quote(str(standing.directory)), r.get("emulator_share")
    part = f"The emulator accounts for {share or 0:.0%} of the error."
    if standing.verified is False:
        check = (
            "Check that the run had the training runs' card, and the parameters that it names. If "
            "so, the emulator needs runs near the tune. "
        )
        more = _more_runs(r, standing, "waves.budget and waves.least")
        return Advice(
            "The emulator limits this fit.",
            "A real run differs from its prediction by more than its errors allow.",
            Step(check + more.text, more.command, more.then),
        )
    if untested_form(r):
        detail = "They cannot test the polynomial's form, so its errors cannot be trusted."
        return Advice("The places of the runs limit this fit.", detail, _TO_THE_EMULATOR)
    ended = next((x["name"] for x in r["warnings"] if x["name"].startswith("waves.")), "")
    if r.get("emulator_limited"):
        step = _more_runs(r, standing, ended or "waves.budget")
        return Advice("The emulator limits this fit.", f"More runs would move it. {part}", step)
    if ended:
        detail = f"{ended} ended the campaign while the tune was still moving. {part}"
        return Advice(
            "The campaign's size limits this fit.", detail, _more_runs(r, standing, ended)
        )
    if unsettled_stage(r) and r["held"]:
        step = Step(
            "Go round the stages again, with the weights of each, until none moves.",
            f"prof-hm tune IFILE -d DATA -w WEIGHTS --from {here} --free "
            f"{shlex.quote(','.join(r['held']))} -o NEW",
        )
        return Advice("The stages limit this fit.", "They have not settled yet.", step)
    known = {*r["unconstrained"], *r["settings"].get("limits", ())}
    edge = [name for name in r["on_bound"] if name not in known]
    if edge and share is not None and not standing.campaign:
        text = (
            f"Add runs beyond the present range of {listing(edge)}, within the physical ranges "
            "in a file RANGES. If the bound is physical, set it with --limits instead."
        )
        more = _more_runs(r, standing, options=" --next-ranges RANGES")
        detail = f"The fit ends where the runs do in {listing(edge)}, and may be better beyond."
        step = more if standing.proposed else Step(text, more.command, more.then)
        return Advice("The range of the runs limits this fit.", detail, step)
    if grade_of(r) == VERY_POOR:
        unknown = "Only a real run can tell whether the surrogate is to blame."
        detail = unknown if share is None else f"More runs would hardly move it. {part}"
        return Advice("The misfit to the data limits this fit.", detail, _in_tension(r, standing))
    step = _to_use(r, standing)
    if standing.proposed and share is not None:
        optional = _more_runs(r, standing)
        then = Step(
            f"The proposed runs are not needed. To use them anyway: {optional.text}",
            optional.command,
        )
        step = Step(step.text, step.command, then)
    if share is None:
        detail = "Only a real run can tell how far this surrogate's own error has moved the tune."
        return Advice("What limits this fit is not known.", detail, step)
    return Advice("The data limit this fit.", f"More runs would hardly move it. {part}", step, True)


def _more_runs(r: Record, standing: Standing, key: str = "", options: str = "") -> Step:
    if standing.campaign:
        key = key if standing.campaign == "tune" else "waves.least and waves.most"
        return go_on(r, f"To add runs, raise {key} in the campaign's file and run it again.")
    runs = shlex.quote(str(Path(standing.directory, "next")))
    tune, ipol = _typed("tune", r), _typed("ipol", standing.origin, "RUNS")
    ipol += f" --add {runs}" * (f" --add {runs} " not in f"{ipol} ")
    train = f"the generator in each folder of {runs}, train on those runs too, and tune again."
    if standing.proposed:
        return Step(f"Run {train}", ipol)
    count = min(max(len(r["limits"]), _FEWEST_RUNS), _MOST_RUNS)
    text = "Choose the runs that would improve the tune most."
    return Step(text, _asking_for(count, tune, options), Step(f"Then run {train}", ipol))


def _asking_for(count: int, command: str, options: str = "") -> str:
    """Add to a command the options that write runs, unless it has them."""
    wanted = {" --next[ =]": f" --next {count}", " --next-ranges": options}
    wanted[" (-t|--template)"] = " -t TEMPLATE"
    return command + "".join(x for has, x in wanted.items() if not re.search(has, command))


def _in_tension(r: Record, standing: Standing) -> Step:
    settings = r["settings"]
    plain = settings["function"] == "chi2" and not settings["norm_weights"]
    if plain and len(r["histograms"]) > 1 and not standing.weighed:
        text = "Find out which histograms the generator misses, and which pull against each other."
        return Step(text, f"prof-hm weights -m {shlex.quote(str(standing.directory))}")
    text = (
        "Check the units and normalisation of the histograms in tension. Give those that the "
        "generator cannot describe a weight of 0 or a --discrepancy, and tune again."
    )
    return Step(text, _typed("tune", r))


def _to_use(r: Record, standing: Standing) -> Step:
    here = shlex.quote(str(standing.directory))
    if not standing.verified:
        text = "Run the generator at the tune, and check that run; RUN is its folder or YODA file."
        return Step(text, f"prof-hm verify {here} RUN")
    if r.get("emulator_share") is None:
        return _TO_THE_EMULATOR
    if r["error_kind"] != "calibrated":
        command = re.sub(r" --plain\S*", "", _typed("tune", r))
        return Step("For errors that can be used, tune again without --plain-errors.", command)
    text = "Write the tables, cards and figures for a paper."
    return Step(text, f"prof-hm publish {here} -t TEMPLATE")


def advise_match(s: Record, directory: PathLike, *, campaign: bool = False) -> Advice:
    """Say what limits the region of a ``summary.json``, and what to do next."""
    here, advice, match = shlex.quote(str(directory)), s["stopping"]["advice"], _typed("match", s)
    reason = s["stopping"]["reason"].replace("subdominant", "below the other errors")
    detail = f"{reason[0].upper()}{reason[1:].replace('outputs', 'bins')}."
    if s["empty"]:
        text = "Let the discrepancy be learnt, or leave out the bins in conflict, and match again."
        again = re.sub(r" --(discrepancy|theory-error)[ =]('[^']*'|\S+)", "", match)
        if s["settings"].get("pseudo_data"):  # for which none is learnt
            text = "Allow a discrepancy, or leave out the bins in conflict, and match again."
            again += " --discrepancy X%"
        if campaign:
            text = "Start a new campaign that takes over these runs as waves.first, without "
            text += "match.discrepancy or without the bins in conflict."
            again = "prof-hm run CAMPAIGN.toml -o NEW"
        detail = "More runs would not bring a point back."
        return Advice("The discrepancy limits this match.", detail, Step(text, again))
    if advice == "stop":
        text = "Fit from each mode of the region, with the inputs of the match."
        step = Step(text, f"prof-hm tune IFILE -d DATA -w WEIGHTS --region {here}")
        return Advice("No further wave is needed.", detail, step, True)
    events = advice != "another wave"
    if campaign:
        key = "waves.most" + " and the next wave's waves.events" * events
        step = go_on(s, f"To narrow the region, raise {key} in the campaign's file, and run again.")
    else:
        runs, number = shlex.quote(str(Path(directory, "next"))), len(s["waves"]) + 1
        train = Step(
            f"Then run the generator in each of their folders{', with more events' * events}, "
            "train on them, and match with every wave's ipol file.",
            f"prof-hm ipol {runs} wave{number}.dat -w WEIGHTS --reuse {here}",
        )
        command = _asking_for(_RUNS_PER_PARAMETER * len(s["box"]), match)
        step = Step("To narrow the region, choose the runs of another wave.", command, train)
    cause = "The runs' noise" if events else "The emulator"
    return Advice(f"{cause} limits the region.", detail, step)


def one_step(tune: Advice | None, match: Advice | None) -> Step:
    """Choose the next step for a tune, a match or both. What the tune still lacks comes first."""
    if not (tune and match):
        return next(x for x in (tune, match) if x).step
    if not match.final:
        return match.step if tune.final else tune.step
    lead = "The region is done, but the tune is not. " * (not tune.final)
    return Step(lead + tune.step.text, tune.step.command, tune.step.then)


def go_on(record: Record, text: str) -> Step:
    """Return the step of running a campaign again, given any record that it wrote."""
    return Step(text, _typed("run", record, "CAMPAIGN.toml -o DIR"))


def make_again(kind: str, record: Record) -> Step:
    """Return the step of making a tune or match again that a fault of its release has spoilt."""
    text = "Make these results again with this release; every run is kept."
    campaign = re.match(r"\S+[- ]run ", record.get("command", ""))
    return go_on(record, text) if campaign else Step(text, _typed(kind, record))


def _typed(name: str, record: Record, arguments: str = "IFILE -d DATA -w WEIGHTS") -> str:
    """Return the command that made a result, so that its options carry over, or else a pattern."""
    command = re.sub(r"^__main__\.py", "prof-hm", record.get("command", ""))
    return command if re.match(rf"prof-hm[- ]{name} ", command) else f"prof-hm {name} {arguments}"
