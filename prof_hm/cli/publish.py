"""``prof-hm publish``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import say, show, tell
from prof_hm.cli._labels import by_label, real_runs, tunes_of
from prof_hm.cli._outputs import claim


@define("publish", "Ours=tunes Monash=monash.dat --run Ours=tuned.yoda -t pythia.cmnd")
@click.argument("tunes", nargs=-1, required=True, metavar="[LABEL=]TUNE...")
@real_runs
@ours("--variations", "DIR", "The first tune's variations, for a table, cards and the band.")
@ours(
    "-w --wfile histograms",
    "FILE",
    "The histograms and bins to show, fitted or not. A weight only selects.  "
    "[default: the first tune's]",
)
@_options.templates
@_options.pname
@ours("--ipol ipol_files", "IFILE", "The first tune's ipol file, if it has moved.", multiple=True)
@_options.data
@_options.outdir("paper")
@ours("--no-plots", bool, "Draw no figures.")
@_options.jobs
def command(tunes: tuple[str, ...], **o: Any) -> None:
    """Write the first tune's tables as LaTeX, Markdown and CSV, its cards, and its figures.

    Further tunes, which may be bare parameter files, and real runs are shown beside it.
    """
    from prof_hm.cli._inputs import data_source, layout_of, settings_of
    from prof_hm.plots.labels import labels_of, unlabelled

    layout = layout_of(o)
    claim(o["outdir"], "publication", ["publication.json", "tables.tex"])
    settings = settings_of({**o, "data": data_source(o, required=False)})
    beside = {key: o[key] for key in ("variations", "histograms", "pname")}
    first, *others = tunes_of(tunes)
    found = prof_hm.publish(first, *others, runs=by_label(o["runs"]), **beside, **settings)
    prof_hm.save_publication(found, o["outdir"], layout, plots=not o["no_plots"])
    tell(found.notes, "publication.json")
    show(found)
    say(found.tables["parameters"].legend())
    shown, problem = found.contenders.objective, found.tune.problem
    paths = shown.target.binning.paths if shown and not o["no_plots"] else ()
    if advice := unlabelled(labels_of(paths, problem.data if problem else None)):
        say(advice)
    more = "cards/" if o["no_plots"] else "cards/ and figures/"
    say(f"Wrote {', '.join(found.tables)} (.tex, .md and .csv), {more} to {o['outdir']}.")
