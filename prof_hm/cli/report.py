"""``prof-hm report``."""

from __future__ import annotations

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, extra
from prof_hm.cli._console import progress_bars, say


@define("report", "tunes --classic professor-tunes")
@click.argument("directory", metavar="DIR")
@extra("--classic", metavar="PATH", help="A tune or parameter file to mark in the region.")
@extra("--other", metavar="PATH", help="Another model's match, tune or YODA file, to overlay.")
@extra(
    "--ipol", "files", multiple=True, metavar="IFILE", help="The tune's ipol file, if it has moved."
)
@_options.data
@_options.jobs
def command(directory: str, **o: Any) -> None:
    """Write DIR/report.html, with sliders, and its figures as PDF and PNG in DIR/figures.

    DIR is a tune, a match, a campaign, or a directory that holds 'tunes' and 'match'.
    """
    from prof_hm.cli._inputs import data_source

    data, chosen = data_source(o, required=False), {k: o[k] for k in ("classic", "other", "files")}
    with progress_bars() as progress:
        path = prof_hm.write_report(directory, data=data, progress=progress, **chosen)
    say(f"Wrote {path}, and its figures to {path.parent / 'figures'}.")
