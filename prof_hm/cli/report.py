"""``prof-hm report``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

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
    from prof_hm.campaign.outdated import campaign_warnings
    from prof_hm.cli._inputs import data_source
    from prof_hm.cli._summaries import show_outdated
    from prof_hm.plots.report import write_report

    chosen = {key: o[key] for key in ("classic", "other", "files", "jobs")}
    with progress_bars() as progress:
        path = write_report(
            directory, data=data_source(o, required=False), progress=progress, **chosen
        )
    show_outdated(campaign_warnings(Path(directory)), directory)
    say(f"Wrote {path}, and its figures to {path.parent / 'figures'}.")
