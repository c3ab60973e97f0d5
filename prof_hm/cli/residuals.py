"""``prof-hm residuals``."""

from __future__ import annotations

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Number, count, define, option
from prof_hm.cli._console import say, tell


@define("residuals", "scan ipol.dat")
@click.argument("runs")
@click.argument("ifile", default="ipol.dat")
@_options.pname
@option(
    "--xrange", type=Number(0, min_open=True), default=0.5, help="Largest relative residual shown."
)
@option("--nbins", type=count(1, 10_000), default=30, help="Bins of each histogram.")
@option("--no-plots", is_flag=True, help="Write res.yoda and res.log only.")
@option("--tot-only", is_flag=True, help="Plot only the totals over all histograms.")
@option("--logx", is_flag=True, help="Histogram the residuals' sizes on a log axis.")
@_options.outdir(".")
def command(runs: str, ifile: str, **o: Any) -> None:
    """Histogram (fit - MC) / MC of values and errors, and give pulls with each run left out."""
    from prof_hm.cli._outputs import claim

    root, model = (
        claim(o["outdir"], "residuals", ["res.yoda", "res.log"]).root,
        prof_hm.load_ipol(ifile),
    )
    read = prof_hm.load_runs(runs, paths=model.binning.paths, pname=o["pname"])
    found = prof_hm.residuals(model, read)
    look = {"plots": not o["no_plots"], "totals_only": o["tot_only"], "log_x": o["logx"]}
    log = prof_hm.save_residuals(found, root, reach=o["xrange"], bins=o["nbins"], **look)
    tell(found.notes)
    say(
        "\n".join(
            [*(x for x in log if x.startswith("Tot")), f"Wrote res.yoda and res.log to {root}."]
        )
    )
