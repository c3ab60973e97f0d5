"""``prof-hm run``."""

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
    """Run a whole campaign: sample, generate, emulate, match, and repeat.

    After an interruption, the same command goes on where it stopped.
    """
    from prof_hm.campaign.config import read_config
    from prof_hm.campaign.driver import plan_campaign, run_campaign
    from prof_hm.campaign.status import campaign_status
    from prof_hm.cli import _summaries
    from prof_hm.formats.records import notes_of, read_record
    from prof_hm.plots.report import write_report

    plan = plan_campaign(read_config(config))
    tell(plan.notes)
    if o["dry_run"]:
        _show_plan(plan)
        return

    def after_wave(record: dict[str, Any]) -> None:
        _summaries.show_failures(record)
        advice = record["stopping"]["advice"]
        say(f"Wave {record['wave']} leaves {record['volume']:.2g} of the box. Advice: {advice}.")

    def on_outdated(faults: list[str]) -> None:
        told = (f"{fault} These results are being made again." for fault in faults)
        _summaries.show_outdated(told, o["outdir"])

    with progress_bars() as progress:
        root = run_campaign(
            plan, o["outdir"], progress=progress, after_wave=after_wave, on_outdated=on_outdated
        )
        report = write_report(root, progress=progress)
    summary = read_record(root / "summary.json", "match")
    _summaries.show_match(summary)
    tell(notes_of(summary), "summary.json")
    _summaries.show_status(campaign_status(root))
    for i in range(1, len(summary["modes"]) + 1):
        heading(f"\nMode {i}, in {root / f'mode{i}'}")
        _summaries.show_tune(tuned := read_record(root / f"mode{i}" / "results.json", "tune"))
        tell(note for note in notes_of(tuned) if note.kind == "fit")
    say(f"\nOpen {report}.")


def _show_plan(plan: Any) -> None:
    config = plan.config
    waves = f"{config['waves.least']} to {config['waves.most']} waves"
    heading(f"{config.file} is sound: {len(config.ranges)} parameters, {waves}")
    for wave in range(1, config["waves.most"] + 1):
        runs, events = (config.for_wave(f"waves.{key}", wave) for key in ("runs", "events"))
        jobs = f"{runs * config['job.split']} {config['batch.engine']} jobs"
        work = f"{runs} runs{f' of {events} events' if events else ''}, as {jobs}"
        work = work if wave > 1 or plan.jobs else f"the runs in {config['waves.first']}"
        say(f"  wave {wave}: {work}")
    site = {key: x for key, x in config.values.items() if key.startswith("batch.") and x}
    say("  " + ", ".join(f"{key} = {x}" for key, x in site.items()))
    for one in plan.jobs:
        say(f"wave1/runs/{one.run}/job{one.part}: {one.spec['command']}")
    if not plan.jobs:
        say(f"Each later job: {config['job.command']}")
