"""``prof-hm residuals``."""

from __future__ import annotations

from typing import Any

import click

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
    from functools import partial
    from pathlib import Path

    import numpy as np

    from prof_hm import api
    from prof_hm.cli._outputs import claim
    from prof_hm.core.arrays import ratio
    from prof_hm.core.errors import caution
    from prof_hm.formats.yoda_text import format_counts
    from prof_hm.likelihood.validation import fair_pulls

    model, root = api.load_ipol(ifile), Path(o["outdir"])
    place = claim(root, "residuals", ["res.yoda", "res.log"])
    read = api.load_runs(runs, paths=model.binning.paths, pname=o["pname"]).on(model.binning)
    points = model.space.to_unit(read.points_in(model.space))
    errors = model.mc_error.mean(points) if model.mc_error else np.nan * read.errors
    found = {
        "val": ratio(model.surrogate.mean(points) - read.values, read.values, np.nan),
        "err": ratio(errors - read.errors, read.errors, np.nan),
        "pull": fair_pulls(api.with_runs(model), read),
    }
    groups = {axis.path: at for axis, at in model.binning} | {"/TOT": slice(None)}
    sets = {
        (path, kind): x[:, at][np.isfinite(x[:, at])]
        for path, at in groups.items()
        for kind, x in found.items()
    }
    reach, number = o["xrange"], o["nbins"] + 1
    edges = (
        np.geomspace(1e-4 * reach, reach, number)
        if o["logx"]
        else np.linspace(-reach, reach, number)
    )
    shown = {
        key: (x, np.linspace(-5, 5, number))
        if key[1] == "pull"
        else (np.abs(x) if o["logx"] else x, edges)
        for key, x in sets.items()
    }
    words = {"val": "value", "err": "error", "pull": "pull"}
    log = [
        (f"Tot {kind}" if path == "/TOT" else f"{path} {words[kind]}")
        + f": mean = {x.mean():g} stddev = {x.std():g}\n"
        for (path, kind), x in sets.items()
        if x.size
    ]
    counts = (format_counts(f"{path}/res{kind}", *both) for (path, kind), both in shown.items())
    files: dict[str, Any] = {"res.yoda": counts, "res.log": log}
    if not o["no_plots"]:
        from prof_hm.plots.canvas import Drawing, file_name, rendered
        from prof_hm.plots.runs import distribution

        plots: dict[str, Drawing] = {}
        for (path, kind), (x, bins) in shown.items():
            label = (
                "(MC - fit) / error, with the run left out"
                if kind == "pull"
                else f"(fit - MC) / MC of the {words[kind]}"
            )
            name = "tot" if path == "/TOT" else file_name(path.strip("/"))
            if path == "/TOT" or not (o["tot_only"] or kind == "pull"):
                plots[f"res_{kind}_{name}.pdf"] = partial(
                    distribution, x, label, bins, log_x=o["logx"] and kind != "pull"
                )
        place.check(plots)
        files |= rendered(plots)
    place.write(files)
    empty = int((~np.isfinite(found["val"])).sum())
    tell(
        [
            *read.notes,
            *[caution("values", str(empty), "are zero or missing, and have no relative residual")]
            * bool(empty),
        ]
    )
    say(
        "".join(line for line in log if line.startswith("Tot"))
        + f"Wrote res.yoda and res.log to {root}."
    )
