"""``prof-hm plotspace``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, option
from prof_hm.cli._console import say


@define("plotspace", "scan")
@click.argument("runs")
@_options.outdir("plotscan")
@option("-p", "--pfile", default="params.dat", metavar="NAME", help="Each run's parameter file.")
def command(runs: str, **o: Any) -> None:
    """Plot where the runs lie: each parameter, and each pair."""
    from functools import partial
    from itertools import combinations

    import numpy as np

    from prof_hm.cli._inputs import points_of_runs
    from prof_hm.cli._outputs import claim
    from prof_hm.plots.canvas import Drawing, file_name, rendered
    from prof_hm.plots.runs import distribution, scatter

    points = points_of_runs(runs, o["pfile"]).values()
    names = sorted({name for values in points for name in values})
    table = np.array([[values.get(name, np.nan) for values in points] for name in names])

    plots: dict[str, Drawing] = {}
    for i, name in enumerate(names):
        plots[f"dist_param_{i}_{file_name(name)}.pdf"] = partial(distribution, table[i], name, 20)
    for (i, a), (j, b) in combinations(enumerate(names), 2):
        stem = f"scatter_param_{i}_{j}_{file_name(a)}_{file_name(b)}"
        plots[f"{stem}.pdf"] = partial(scatter, table[i], table[j], [a, b])
    claim(o["outdir"], "plotspace", plots).write(rendered(plots))
    say(f"Wrote {len(plots)} plots of {len(points)} runs to {o['outdir']}.")
