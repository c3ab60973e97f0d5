"""``prof-hm predict``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, option
from prof_hm.cli._console import say, tell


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
    from prof_hm import api
    from prof_hm.cli._inputs import hashes, point_of, selected
    from prof_hm.cli._outputs import typed
    from prof_hm.core.errors import Note
    from prof_hm.formats.outputs import check_file, sealed, write_file
    from prof_hm.formats.records import Provenance
    from prof_hm.formats.yoda_text import format_yoda

    check_file(o["output"], "predict", typed())
    model, notes = selected(api.load_ipol(*ifiles or ["ipol.dat"]), o["wfile"])
    point, remarks = point_of(paramfile, model.space)
    notes += remarks + [
        Note("bin", name, "has no surrogate, and is written as nan")
        for name, usable in zip(model.binning.names(), model.usable, strict=True)
        if not usable
    ]
    histograms = model.histograms(model.space.mapping(point))
    inputs = model.origin["files"] | hashes({**o, "point": paramfile}, "point", "wfile")
    comments = Provenance(inputs=inputs).comments(notes)
    text = sealed(format_yoda(histograms.values(), comments), "predict")
    write_file(o["output"], "predict", text, inputs)
    tell(notes)
    say(f"Wrote {len(histograms)} histograms to {o['output']}.")
