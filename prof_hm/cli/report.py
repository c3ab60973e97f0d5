"""``prof-hm report``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import progress_bars, say
from prof_hm.cli._labels import by_label, split


@define("report", "tunes --classic professor-tunes")
@click.argument("directory", metavar="DIR")
@ours(
    "--classic",
    "[LABEL=]PATH",
    "A tune or parameter file to list, and to mark in the region.",
    multiple=True,
)
@ours(
    "--other",
    "[LABEL=]PATH",
    "Another model's match or tune, or a real run, to overlay.",
    multiple=True,
)
@ours(
    "--include",
    "DIR",
    "The tune's verify, weights, variations or posterior, if it is not in or beside the tune's "
    "directory.",
    multiple=True,
)
@ours("--ipol files", "IFILE", "The tune's ipol file, if it has moved.", multiple=True)
@_options.data
@_options.jobs
def command(directory: str, **o: Any) -> None:
    """Write DIR/report.html, with sliders, and its figures as PDF and PNG in DIR/figures.

    DIR is a tune, a match, a campaign, or a directory that holds 'tunes' and 'match'.
    """
    from prof_hm.cli._inputs import data_source

    data, chosen = data_source(o, required=False), {key: o[key] for key in ("files", "include")}
    for key in ("classic", "other"):
        labelled = by_label(o[key])
        lone = len(o[key]) == 1 and not split(o[key][0])[0]  # the report then names it
        chosen[key] = next(iter(labelled.values())) if lone else labelled
    with progress_bars() as progress:
        path = prof_hm.write_report(directory, data=data, progress=progress, **chosen)
    say(f"Wrote {path}, and its figures to {path.parent / 'figures'}.")
