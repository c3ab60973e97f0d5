"""``prof-hm jackknife``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import count, define, option
from prof_hm.cli._console import heading, no_effect, progress_bars, say, table, tell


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
    from dataclasses import replace
    from glob import escape
    from pathlib import Path

    import numpy as np

    from prof_hm import api
    from prof_hm.cli._outputs import claim
    from prof_hm.formats.parameters import read_limits
    from prof_hm.formats.records import Provenance, format_json
    from prof_hm.surrogates.cross_validation import EMULATOR, cross_validate
    from prof_hm.surrogates.storage import format_model

    start = Path(o["outdir"], f"{o['prefix']}.json")
    root, prefix, files = start.parent, start.stem, dict[str, Any]()
    there = [path.name for path in root.glob(f"{escape(prefix)}_I_*_O_*[0-9].dat")]
    place = claim(root, "jackknife", [start.name, *there], label=prefix)

    def keep(repeat: int, model: Any) -> None:
        origin = {"summary": o["summ"], "data_dir": str(Path(runs).resolve()), "pname": o["pname"]}
        text = format_model(replace(model, origin=origin))
        files[f"{prefix}_I_{repeat}_O_{model.recipe.order}.dat"] = "".join(text)

    with progress_bars() as progress:
        read = api.load_runs(runs, o["wfile"], pname=o["pname"], jobs=o["jobs"], progress=progress)
        read = read.within(read_limits(o["limits"])) if o["limits"] else read
        plots = _plot_names(read.binning, o)
        place.check(plots)
        orders = range(o["lowest"], o["highest"] + 1)
        found = cross_validate(
            read, orders, o["omit"], o["repeats"], np.random.default_rng(o["seed"]), keep, o["jobs"]
        )
    best = dict(zip(read.binning.names(), found.best_orders().tolist(), strict=True))
    record = {
        "error_ratio": found.error_ratios(),
        "best_order": best,
        **Provenance(o["seed"], read.inputs).record("jackknife", read.notes),
    }
    if o["no_plots"]:
        no_effect("nothing is plotted", "tot_only", "logx", "log")
    else:
        files |= _plots(found, plots, o)
    place.write(files | {start.name: format_json(record)})
    tell(read.notes)
    heading(f"Error ratio on {o['omit']} runs left out, {o['repeats']} time(s); 1 is the limit")
    wins = list(best.values())
    rows = (
        [name, x, "" if name == EMULATOR else wins.count(int(name))]
        for name, x in found.error_ratios().items()
    )
    table(["order", "error ratio", "bins where it is the best order"], rows)
    say(f"Wrote the ipol files, and each bin's best order in {start}.")


def _plot_names(binning: Any, o: dict[str, Any]) -> dict[str, slice]:
    if o["no_plots"]:
        return {}
    from prof_hm.plots.canvas import file_name

    groups = {} if o["tot_only"] else {file_name(axis.path.strip("/")): at for axis, at in binning}
    groups["tot"] = slice(None)
    return {f"{kind}_{stem}.pdf": at for stem, at in groups.items() for kind in ("pull", "ratio")}


def _plots(found: Any, names: dict[str, slice], o: dict[str, Any]) -> dict[str, bytes]:
    from functools import partial

    from prof_hm.plots.canvas import rendered
    from prof_hm.plots.runs import distributions

    kinds = {
        "pull": ("(fit - MC) / MC error", 5.0, found.pulls()),
        "ratio": ("(fit - MC) / fit", 0.5, found.ratios()),
    }

    def draw(name: str) -> Any:
        label, reach, values = kinds[name.partition("_")[0]]
        sets = {order: x[:, names[name]].ravel() for order, x in values.items()}
        return distributions(sets, label, reach, log_x=o["logx"], log_y=o["log"])

    return rendered({name: partial(draw, name) for name in names}, o["jobs"])
