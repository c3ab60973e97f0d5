"""What the terminal shows of a campaign."""

from collections.abc import Mapping
from typing import Any

from prof_hm.campaign.wording import wave_table
from prof_hm.cli._console import heading, say, table, tell
from prof_hm.core.errors import Note, caution
from prof_hm.results.quality import figure, real_figure


def show_failures(wave: Mapping[str, Any]) -> None:
    """Print a wave's failed runs with the end of their logs, and what its merges lost."""
    for run, failure in wave.get("failed", {}).items():
        tail = "".join(f"\n    {line}" for line in failure["tail"].splitlines()[-3:])
        tell([Note("run", run, f"{failure['reason']}; see {failure['log']}{tail}")])
    tell(caution("wave", str(wave["wave"]), text) for text in wave.get("clusters", ()))
    tell(Note(**note) for note in wave.get("merges", ()))


def show_wave(wave: Mapping[str, Any]) -> None:
    """Print the record of a wave that has just ended."""
    show_failures(wave)
    if "volume" in wave:
        outcome = f"leaves {wave['volume']:.2g} of the box"
    else:
        outcome = f"fits with chi2 {wave['chi2']:.4g}, after {wave['events_spent']:,} events"
    say(f"Wave {wave['wave']} {outcome}. Advice: {wave['stopping']['advice']}.")


def show_status(status: Mapping[str, Any]) -> None:
    """Print a line for each wave of a campaign, and how its tune was verified."""
    heading(f"The campaign has {'' if status['finished'] else 'not '}finished.")
    header, *rows = wave_table(status)
    advice = (
        w["stopping"]["advice"] if "stopping" in w else "not ended yet" for w in status["waves"]
    )
    table([*header, "advice"], ([*row, last] for row, last in zip(rows, advice, strict=True)))
    if run := status.get("verification"):
        say(
            f"A run at the tune gives a real chi-square of {real_figure(run)} in {run['bins']} "
            f"bins, and the emulator predicts {figure(run['predicted_chi2'])}."
        )
        if not run["consistent"]:
            reason = (
                "is NOT CONSISTENT with the emulator, so neither the tune's errors nor the advice "
                "above hold; see verify/verify.json, and raise waves.budget and waves.least"
            )
            tell([caution("run", "at the tune", reason)])
