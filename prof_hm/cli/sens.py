"""``prof-hm sens``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, option
from prof_hm.cli._console import say, tell


@define("sens", "ipol.dat --grad -r tunes/tune.dat")
@click.argument("ifile", default="ipol.dat")
@option(
    "--grad",
    is_flag=True,
    help="Plot every parameter's sensitivity at one point. This is the default.",
)
@option("--cmap", is_flag=True, help="Map each parameter's sensitivity as it is scanned.")
@_options.weights
@option("-o", "--output", default="sensitivities", metavar="DIR", help="Output directory.")
@option("-r", "point", metavar="PARAMFILE", help="The point.  [default: the centre of the box]")
def command(ifile: str, **o: Any) -> None:
    """Plot and tabulate the sensitivity (df/dp) / f of each bin to each parameter."""
    from functools import partial
    from pathlib import Path

    import numpy as np

    from prof_hm import api
    from prof_hm.cli._inputs import point_of, selected
    from prof_hm.cli._outputs import claim
    from prof_hm.formats.records import format_csv
    from prof_hm.plots.canvas import Drawing, file_name, rendered
    from prof_hm.plots.runs import lines_over_bins, map_over_bins

    model, notes = selected(api.load_ipol(ifile), o["wfile"])
    space, root, label = model.space, Path(o["output"]), "(df/dp) / f"
    point, remarks = (
        point_of(o["point"], space) if o["point"] else (space.low + space.width / 2, [])
    )
    here = model.sensitivity(point)
    rows = ([name, *row] for name, row in zip(model.binning.names(), here.tolist(), strict=True))
    table = {"sensitivities.csv": format_csv([["bin", *space.names], *rows])}
    scans = {}
    for i, name in enumerate(space.names if o["cmap"] else ()):
        values = np.linspace(space.low[i], space.high[i], 21)
        moved = np.where(np.arange(len(space)) == i, values[:, None], point)
        scans[name] = values, np.array([model.sensitivity(x)[:, i] for x in moved])

    plots: dict[str, Drawing] = {}
    for axis, at in model.binning:
        stem = f"sens_{file_name(axis.path)}"
        lines = dict(zip(space.names, here[at].T, strict=True))
        if o["grad"] or not o["cmap"]:
            plots[f"{stem}.pdf"] = partial(lines_over_bins, axis, lines, label)
        for name, (values, found) in scans.items():
            draw = partial(map_over_bins, axis, name, values, found[:, at], label)
            plots[f"{stem}_p{file_name(name)}.pdf"] = draw
    claim(root, "sens", [*table, *plots]).write({**table, **rendered(plots)})
    tell(notes + remarks)
    say(f"Wrote plots of {len(model.binning.axes)} histograms, and sensitivities.csv, to {root}.")
