"""``prof-hm jackknife``."""

from __future__ import annotations

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import count, define, option
from prof_hm.cli._console import no_effect, progress_bars, say, show, tell


@define("jackknife", "scan -d 10 -n 3 -M 3 --wfile weights.txt")
@click.argument("runs")
@option("-d", "omit", type=count(), default=10, help="Runs left out each time.")
@option(
    "-n",
    "repeats",
    type=count(1, 1000),
    default=1,
    help="Times to repeat, with other runs left out.",
)
@option("-m", "lowest", type=count(0, 100), default=1, help="Lowest polynomial order.")
@option(
    "-M",
    "highest",
    type=count(0, 100),
    default=100,
    help="Highest order, as far as the runs allow.",
)
@option(
    "-p", "prefix", default="jackknife", metavar="PREFIX", help="Start of the names of the files."
)
@option("-o", "outdir", default=".", metavar="DIR", help="Output directory.")
@_options.weights
@option("--limits", metavar="FILE", help="Drop the runs on or outside these bounds.")
@_options.pname
@option("--summ", default="", metavar="TEXT", help="Text for the files' Summary line.")
@option("--no-plots", is_flag=True, help="Draw nothing.")
@option("--tot-only", is_flag=True, help="Plot only the totals over all histograms.")
@option("--logx", is_flag=True, help="Plot the residuals' sizes on a log axis.")
@option("--log", is_flag=True, help="Plot counts on a log axis.")
@_options.jobs
@_options.seed
def command(runs: str, **o: Any) -> None:
    """Cross-validate Professor's polynomials of each order, beside the emulator."""
    from pathlib import Path

    from numpy.random import default_rng

    from prof_hm.cli._outputs import typed
    from prof_hm.plots.checks import jackknife_place, jackknife_plots

    file, jobs = Path(o["outdir"], f"{o['prefix']}.json"), o["jobs"]
    place, names = jackknife_place(file)
    place.check(names, inputs=typed())
    with progress_bars() as progress:
        read = prof_hm.load_runs(runs, o["wfile"], pname=o["pname"], jobs=jobs, progress=progress)
    read = read.within(prof_hm.read_limits(o["limits"])) if o["limits"] else read
    if o["no_plots"]:
        no_effect("nothing is plotted", "tot_only", "logx", "log")
    else:
        place.check(jackknife_plots(read.binning, o["tot_only"]))
    orders = range(o["lowest"], o["highest"] + 1)
    found = prof_hm.cross_validate(read, orders, o["omit"], o["repeats"], default_rng(o["seed"]))
    told = {"prefix": o["prefix"], "summary": o["summ"], "seed": o["seed"]}
    look = {"totals_only": o["tot_only"], "log_x": o["logx"], "log_y": o["log"]}
    prof_hm.save_cross_validation(found, o["outdir"], plots=not o["no_plots"], **told, **look)
    tell(found.notes)
    show(found)
    say(f"Wrote the ipol files, and each bin's best order in {file}.")
