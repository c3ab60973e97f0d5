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
    from itertools import combinations
    from pathlib import Path

    import numpy as np

    from prof_hm.cli._inputs import points_of_runs
    from prof_hm.core.parallel import parallel_map
    from prof_hm.plots.canvas import file_name, save
    from prof_hm.plots.runs import distribution, scatter

    points = points_of_runs(runs, o["pfile"]).values()
    names = sorted({name for values in points for name in values})
    table = np.array([[values.get(name, np.nan) for values in points] for name in names])

    def draw(chosen: tuple[int, ...]) -> None:
        labels = [names[i] for i in chosen]
        stem = "_".join([*map(str, chosen), *map(file_name, labels)])
        if len(chosen) == 1:
            save(
                distribution(table[chosen[0]], labels[0], 20),
                Path(o["outdir"], f"dist_param_{stem}.pdf"),
            )
        else:
            save(
                scatter(table[chosen[0]], table[chosen[1]], labels),
                Path(o["outdir"], f"scatter_param_{stem}.pdf"),
            )

    plots = [chosen for size in (1, 2) for chosen in combinations(range(len(names)), size)]
    list(parallel_map(draw, plots))
    say(f"Wrote {len(plots)} plots of {len(points)} runs to {o['outdir']}.")
