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
    from prof_hm.cli._outputs import claim
    from prof_hm.core.errors import Note, caution
    from prof_hm.core.parallel import parallel_map
    from prof_hm.formats.plot_files import read_plot_styles
    from prof_hm.plots.canvas import file_name, render
    from prof_hm.plots.histograms import overlay
    from prof_hm.plots.pages import gallery
    from prof_hm.plots.runs import spread_layers

    source, root = data_source(o, refdir, required=False), Path(o["outdir"])
    pages, endings = ([], ["pdf"]) if o["no_html"] else (["index.html"], ["pdf", "png"])
    place = claim(root, "envelopes", pages)
    with progress_bars() as progress:
        read = api.load_runs(runs, o["wfile"], pname=o["pname"], jobs=o["jobs"], progress=progress)
        reference = api.load_data(source, read.binning.paths) if source else None
        data = reference.on(read.binning) if reference else None
        styles = read_plot_styles(read.binning.paths, [source] if source else [])
        stems = {path: file_name(path.strip("/")) for path in read.binning.paths}
        place.check(f"{stem}.{ending}" for stem in stems.values() for ending in endings)

        def draw(item: Any) -> dict[str, bytes]:
            axis, at = item
            figure = overlay(
                axis,
                spread_layers(read.values[:, at]),
                data and (data[0][at], data[1][at]),
                styles[axis.path],
            )
            return {f"{stems[axis.path]}.{ending}": render(figure, ending) for ending in endings}

        files: dict[str, Any] = {}
        for done, drawn in enumerate(parallel_map(draw, list(read.binning), o["jobs"]), 1):
            files |= drawn
            progress("Plotting", done, len(stems))
    place.write(files | dict.fromkeys(pages, gallery("Envelopes of the runs", [*stems.values()])))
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
