"""``prof-hm plotspace``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, theirs
from prof_hm.cli._console import say


@define("plotspace", "scan")
@click.argument("runs")
@_options.outdir("plotscan")
@theirs("-p --pfile", "NAME", "Each run's parameter file.", default="params.dat")
def command(runs: str, **o: Any) -> None:
    """Plot where the runs lie: each parameter, and each pair."""
    plots, count = prof_hm.plot_space(runs, o["outdir"], o["pfile"])
    say(f"Wrote {plots} plots of {count} runs to {o['outdir']}.")
