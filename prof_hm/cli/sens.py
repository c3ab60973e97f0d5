"""``prof-hm sens``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, theirs
from prof_hm.cli._console import say, tell


@define("sens", "ipol.dat --grad -r tunes/tune.dat")
@click.argument("ifile", default="ipol.dat")
@theirs("--grad", bool, "Plot every parameter's sensitivity at one point. This is the default.")
@theirs("--cmap", bool, "Map each parameter's sensitivity as it is scanned.")
@_options.weights
@theirs("-o --output", "DIR", "Output directory.", default="sensitivities")
@theirs("-r point", "PARAMFILE", "The point.  [default: the centre of the box]")
def command(ifile: str, **o: Any) -> None:
    """Plot and tabulate the sensitivity (df/dp) / f of each bin to each parameter."""
    found = prof_hm.sensitivities(prof_hm.load_ipol(ifile), o["point"], o["wfile"])
    prof_hm.save_sensitivities(found, o["output"], lines=o["grad"] or not o["cmap"], maps=o["cmap"])
    tell(found.notes)
    count = len(found.model.binning.axes)
    say(f"Wrote plots of {count} histograms, and sensitivities.csv, to {o['output']}.")
