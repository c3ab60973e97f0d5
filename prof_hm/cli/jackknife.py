"""``prof-hm jackknife``."""

from pathlib import Path
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, define, theirs
from prof_hm.cli._console import no_effect, progress_bars, say, show, tell
from prof_hm.cli._outputs import typed_paths


@define("jackknife", "scan -d 10 -n 3 -M 3 --wfile weights.txt")
@click.argument("runs")
@theirs("-d omit", Count(), "Runs left out each time.", default=10)
@theirs("-n repeats", Count(1, 1000), "Times to repeat, with other runs left out.", default=1)
@theirs("-m lowest", Count(0, 100), "Lowest polynomial order.", default=1)
@theirs("-M highest", Count(0, 100), "Highest order, as far as the runs allow.", default=100)
@theirs("-p prefix", "PREFIX", "Start of the names of the files.", default="jackknife")
@theirs("-o outdir", "DIR", "Output directory.", default=".")
@_options.weights
@theirs("--limits", "FILE", "Drop the runs on or outside these bounds.")
@_options.pname
@theirs("--summ", "TEXT", "Text for the files' Summary line.", default="")
@theirs("--no-plots", bool, "Draw nothing.")
@theirs("--tot-only", bool, "Plot only the totals over all histograms.")
@theirs("--logx", bool, "Plot the residuals' sizes on a log axis.")
@theirs("--log", bool, "Plot counts on a log axis.")
@_options.jobs
@_options.seed
def command(runs: str, **o: Any) -> None:
    """Cross-validate Professor's polynomials of each order, beside the emulator."""
    from numpy.random import default_rng

    from prof_hm.plots.checks import jackknife_place, jackknife_plots

    file, jobs = Path(o["outdir"], f"{o['prefix']}.json"), o["jobs"]
    place, names = jackknife_place(file)
    place.check(names, inputs=typed_paths())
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
