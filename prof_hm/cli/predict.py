"""``prof-hm predict``."""

from __future__ import annotations

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, option
from prof_hm.cli._console import say


@define("predict", "tunes/tune.dat ipol.dat -o pred.yoda")
@click.argument("paramfile")
@_options.ipol_files
@option("-o", "--output", default="pred.yoda", metavar="FILE", help="Output file; .gz works.")
@_options.weights
def command(paramfile: str, ifiles: tuple[str, ...], **o: Any) -> None:
    """Predict the histograms at a point.

    PARAMFILE is a parameter file, a results.txt, or values such as 0.7,2.1 in the ipol file's
    order. The y error is the surrogate's standard deviation (classic: the MC error model).
    """
    from prof_hm.cli._outputs import typed
    from prof_hm.formats.outputs import check_file

    check_file(o["output"], "predict", typed())
    histograms = prof_hm.predict(prof_hm.load_ipol(*ifiles or ["ipol.dat"]), paramfile, o["wfile"])
    prof_hm.save_prediction(histograms, o["output"])
    say(f"Wrote {len(histograms)} histograms to {o['output']}.")
