"""``prof-hm envelopes``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, theirs
from prof_hm.cli._console import progress_bars, say, tell
from prof_hm.cli._outputs import claim


@define("envelopes", "scan -d ref -w weights.txt")
@click.argument("runs")
@click.argument("refdir", required=False)
@_options.data
@_options.weights
@_options.pname
@_options.outdir("envelopes")
@theirs("-H --no-html", bool, "Write the PDF files only.")
@_options.jobs
def command(runs: str, refdir: str | None, **o: Any) -> None:
    """Plot the spread of the runs against the data, to see whether the ranges cover them."""
    from prof_hm.cli._inputs import data_source

    source, root, jobs = data_source(o, refdir, required=False), o["outdir"], o["jobs"]
    claim(root, "envelopes", [] if o["no_html"] else ["index.html"])
    with progress_bars() as progress:
        read = prof_hm.load_runs(runs, o["wfile"], pname=o["pname"], jobs=jobs, progress=progress)
        found = prof_hm.envelopes(read, source)
        prof_hm.save_envelopes(found, root, html=not o["no_html"], jobs=jobs, progress=progress)
    tell(found.notes)
    say(f"Wrote {len(found.binning.axes)} plots to {root}.")
