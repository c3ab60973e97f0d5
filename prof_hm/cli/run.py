"""``prof-hm run``."""

from pathlib import Path
from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import heading, progress_bars, say, tell


@define("run", "campaign.toml -o campaign")
@click.argument("config")
@_options.outdir("campaign")
@ours("--dry-run", bool, "Check the file and show what would be submitted; write nothing.")
def command(config: str, **o: Any) -> None:
    """Run a whole campaign: sample, generate, emulate, match or tune, and repeat.

    After an interruption, the same command goes on where it stopped.
    """
    from prof_hm.campaign.advice import advise_campaign
    from prof_hm.campaign.config import read_config
    from prof_hm.campaign.directory import TUNES, mode_directories
    from prof_hm.campaign.driver import run_campaign
    from prof_hm.campaign.plan import plan_campaign
    from prof_hm.campaign.status import campaign_status
    from prof_hm.cli import _campaigns, _summaries
    from prof_hm.formats.records import notes_of, read_record
    from prof_hm.plots.report import write_report

    plan = plan_campaign(read_config(config))
    tell(plan.notes)
    if o["dry_run"]:
        _show_plan(plan)
        return

    def on_outdated(faults: list[str]) -> None:
        told = (f"{fault} These results are being made again." for fault in faults)
        _summaries.show_outdated(told, o["outdir"])

    with progress_bars() as progress:
        root = run_campaign(
            plan,
            o["outdir"],
            progress=progress,
            after_wave=_campaigns.show_wave,
            on_outdated=on_outdated,
        )
        report = write_report(root, progress=progress)
    tunes, status = {"The tune": root / TUNES}, campaign_status(root)
    verified = status.get("verification", {}).get("consistent")
    if not plan.config.tunes:
        summary = read_record(root / "summary.json", "match")
        _summaries.show_match(summary)
        tell(notes_of(summary), "summary.json")
        places = mode_directories(root, len(summary["modes"]))
        tunes = {f"Mode {number}": place for number, place in enumerate(places, 1)}
    for name, directory in tunes.items():
        heading(f"\n{name}, in {directory}")
        _summaries.show_tune(tuned := read_record(directory / "results.json", "tune"), verified)
        tell(note for note in notes_of(tuned) if note.kind in ("fit", "parameter"))
    _campaigns.show_status(status)
    _summaries.show_advice(*advise_campaign(Path(o["outdir"]), status))
    say(f"\nOpen {report}.")


def _show_plan(plan: Any) -> None:
    config = plan.config
    sizes = (
        config.budget.foreseen()
        if config.tunes
        else [
            (config.for_wave("waves.runs", k + 1), config.for_wave("waves.events", k + 1))
            for k in range(config["waves.most"])
        ]
    )
    waves = f"{min(config['waves.least'], len(sizes))} to {len(sizes)} waves"
    heading(f"{config.file} is sound: {len(config.ranges)} parameters, {waves}")
    for wave, (runs, events) in enumerate(sizes, 1):
        jobs = f"{runs * config['job.split']} {config['batch.engine']} jobs"
        work = f"{runs} runs{f' of {events} events' if events else ''}, as {jobs}"
        work = work if wave > 1 or plan.jobs else f"the runs in {config['waves.first']}"
        say(f"  wave {wave}: {work}")
    if config.tunes:
        say(f"  then a run of {config.budget.verification} events at the tune, beyond the budget")
    site = {key: x for key, x in config.values.items() if key.startswith("batch.") and x}
    say("  " + ", ".join(f"{key} = {x}" for key, x in site.items()))
    for one in plan.jobs:
        say(f"wave1/runs/{one.run}/job{one.part}: {one.spec['command']}")
    if not plan.jobs:
        say(f"Each later job: {config['job.command']}")
