"""``prof-hm runcombs``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, theirs
from prof_hm.cli._console import say


@define("runcombs", "scan 0:1 10:20 -o runcombs.dat")
@click.argument("runs")
@click.argument("specs", nargs=-1, required=True, metavar="M:N...")
@_options.pname
@theirs("-o --output", "FILE", "Output file.", default="runcombs.dat")
@_options.seed
def command(runs: str, specs: tuple[str, ...], **o: Any) -> None:
    """For each M:N, write N different lists of runs that omit M of them, for ipol's --rc."""
    number = prof_hm.save_run_lists(runs, specs, o["output"], pname=o["pname"], seed=o["seed"])
    say(f"Wrote {number} lists of runs to {o['output']}.")
