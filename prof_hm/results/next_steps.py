"""What limits a tune, and the commands to go on with, in the terminal's and the report's words."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prof_hm.core.errors import listing
from prof_hm.formats.files import PathLike
from prof_hm.tuning.stage import SETTLED

_FEWEST_RUNS, _MOST_RUNS = 10, 20  # in a round; between the two, one for each parameter


def what_limits(record: Mapping[str, Any]) -> str:
    """Say whether the emulator or the data limit the tune of a ``results.json``."""
    if record.get("emulator_limited") is None:
        return "Only a real run can tell how far this surrogate's own error has moved the tune."
    limit = (
        "The emulator limits this fit, so more runs would change the answer"
        if record["emulator_limited"]
        else "The data limit this fit, so more runs would change little"
    )
    return (
        f"{limit}: the emulator's share of the error is {record['emulator_share']:.0%}. A real run "
        f"at the tune, with {record['expected_chi2_run_size']} times the events of a training run, "
        f"should give a chi-square of about {record['expected_chi2']:.4g}."
    )


def stage_of(record: Mapping[str, Any]) -> str:
    """Say what the stage of a ``results.json`` holds, and whether it has settled."""
    stage, moved = record["stage"], record["stage"]["moved"] or {"nothing": 0.0}
    most = max(moved, key=lambda name: abs(moved[name]))
    verdict = (
        f"so the held parameters may now be out of date; go round until no stage moves by {SETTLED}"
        if abs(moved[most]) > SETTLED
        else "so it has settled"
    )
    return (
        f"This stage holds {listing(record['held']) or 'no parameter'} as in "
        f"{stage['from']}. The errors are those of all stages, and chi-square is this one's. It "
        f"moved {most} furthest, by {abs(moved[most]):.2f} errors, {verdict}."
    )


def next_steps(
    record: Mapping[str, Any],
    origin: Mapping[str, Any],
    directory: PathLike,
    *,
    proposed: bool = False,
) -> list[str]:
    """List what to do after the tune in a directory, whose model has this ``origin``.

    ``proposed`` says that its next runs have been written.
    """
    if not (proposed or record.get("emulator_limited")):
        return [
            "Run the generator at the tune, and check that run: "
            f"prof-hm verify {shlex.quote(str(directory))} RUN"
        ]
    runs, free = shlex.quote(str(Path(directory, "next"))), len(record["limits"])
    tune, ipol = _typed("tune", record, "IFILE -d DATA"), _typed("ipol", origin, "RUNS")
    ipol += f" --add {runs}" * (f" --add {runs} " not in f"{ipol} ")
    choose = f"Choose more runs: {tune} --next {min(max(free, _FEWEST_RUNS), _MOST_RUNS)}"
    choose += " -t TEMPLATE" * (not re.search(" (-t|--template)", tune))
    return [
        *[choose] * (not (proposed or re.search(" --next[ =]", tune))),
        f"Run the generator in each folder of {runs}, and train on those runs too: {ipol}",
        "Tune again.",
    ]


def _typed(name: str, record: Mapping[str, Any], otherwise: str) -> str:
    """Return the command that made a result, so that its options carry over."""
    command = record.get("command", "")
    return command if re.match(rf"prof-hm[- ]{name} ", command) else f"prof-hm {name} {otherwise}"
