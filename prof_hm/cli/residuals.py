"""``prof-hm residuals``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, theirs
from prof_hm.cli._console import say, tell
from prof_hm.cli._outputs import claim


@define("residuals", "scan ipol.dat")
@click.argument("runs")
@click.argument("ifile", default="ipol.dat")
@_options.pname
@theirs("--xrange", Number(0, min_open=True), "Largest relative residual shown.", default=0.5)
@theirs("--nbins", Count(1, 10_000), "Bins of each histogram.", default=30)
@theirs("--no-plots", bool, "Write res.yoda and res.log only.")
@theirs("--tot-only", bool, "Plot only the totals over all histograms.")
@theirs("--logx", bool, "Histogram the residuals' sizes on a log axis.")
@_options.outdir(".")
def command(runs: str, ifile: str, **o: Any) -> None:
    """Histogram (fit - MC) / MC of values and errors, and give pulls with each run left out."""
    root = claim(o["outdir"], "residuals", ["res.yoda", "res.log"]).root
    model = prof_hm.load_ipol(ifile)
    read = prof_hm.load_runs(runs, paths=model.binning.paths, pname=o["pname"])
    found = prof_hm.residuals(model, read)
    look = {"plots": not o["no_plots"], "totals_only": o["tot_only"], "log_x": o["logx"]}
    log = prof_hm.save_residuals(found, root, reach=o["xrange"], bins=o["nbins"], **look)
    tell(found.notes)
    totals = [line for line in log if line.startswith("Tot")]
    say("\n".join([*totals, f"Wrote res.yoda and res.log to {root}."]))
