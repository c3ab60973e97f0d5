"""``prof-hm envelopes``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, option
from prof_hm.cli._console import progress_bars, say, tell


@define("envelopes", "scan -d ref -w weights.txt")
@click.argument("runs")
@click.argument("refdir", required=False)
@_options.data
@_options.weights
@_options.pname
@_options.outdir("envelopes")
@option("-H", "--no-html", is_flag=True, help="Write the PDF files only.")
@_options.jobs
def command(runs: str, refdir: str | None, **o: Any) -> None:
    """Plot the spread of the runs against the data, to see whether the ranges cover them."""
    from pathlib import Path

    import numpy as np

    from prof_hm import api
    from prof_hm.cli._inputs import data_source
    from prof_hm.core.errors import Note, caution
    from prof_hm.core.parallel import parallel_map
    from prof_hm.formats.files import write_files
    from prof_hm.formats.plot_files import read_plot_styles
    from prof_hm.plots.canvas import file_name, save
    from prof_hm.plots.histograms import overlay
    from prof_hm.plots.pages import gallery
    from prof_hm.plots.runs import spread_layers

    source, root = data_source(o, refdir, required=False), Path(o["outdir"])
    with progress_bars() as progress:
        read = api.load_runs(runs, o["wfile"], pname=o["pname"], jobs=o["jobs"], progress=progress)
        reference = api.load_data(source, read.binning.paths) if source else None
        data = reference.on(read.binning) if reference else None
        styles = read_plot_styles(read.binning.paths, [source] if source else [])

        def draw(item: Any) -> str:
            axis, at = item
            stem = file_name(axis.path.strip("/"))
            figure = overlay(
                axis,
                spread_layers(read.values[:, at]),
                data and (data[0][at], data[1][at]),
                styles[axis.path],
            )
            save(figure, *(root / f"{stem}.{kind}" for kind in ("pdf", "png")[: 2 - o["no_html"]]))
            return stem

        stems: list[str] = []
        for stem in parallel_map(draw, list(read.binning), o["jobs"]):
            stems.append(stem)
            progress("Plotting", len(stems), len(read.binning.axes))
    if not o["no_html"]:
        write_files({root / "index.html": gallery("Envelopes of the runs", stems)})
    notes = [*read.notes, *(reference.notes if reference else ())]
    if data:
        value, error = data
        missed = (value - error > np.fmax.reduce(read.values)) | (
            value + error < np.fmin.reduce(read.values)
        )
        notes += [
            Note("data", a.path, "none with these bins")
            for a, at in read.binning
            if np.isnan(value[at]).all()
        ]
        notes += [
            caution("bin", name, "the data lie outside all runs")
            for name in read.binning.names(np.flatnonzero(missed))
        ]
    tell(notes)
    say(f"Wrote {len(stems)} plots to {root}.")
