"""``prof-hm predict``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours, theirs
from prof_hm.cli._console import say
from prof_hm.cli._outputs import typed_paths
from prof_hm.core.errors import require_choice
from prof_hm.formats.outputs import check_file


@define("predict", "tunes/tune.dat ipol.dat -o pred.yoda")
@click.argument("paramfile")
@_options.ipol_files
@theirs("-o --output", "FILE", "Output file; .gz works.", default="pred.yoda")
@_options.weights
@ours(
    "--band",
    "TUNE",
    "Give the 68% band of this tune for a measurement of each bin, less its own error.",
)
@ours(
    "--part",
    "NAME",
    "Give one part of the band: parameters, emulator, discrepancy or 'variation GROUP'.",
)
def command(paramfile: str, ifiles: tuple[str, ...], **o: Any) -> None:
    """Predict the histograms at a point.

    PARAMFILE is a parameter file, a results.txt, or values such as 0.7,2.1 in the ipol file's
    order. The y error is the surrogate's standard deviation (classic: the MC error model),
    or with --band the whole band.
    """
    if o["part"] and not o["band"]:
        raise click.UsageError("--part is a part of the band; give --band TUNE too")
    check_file(o["output"], "predict", typed_paths())
    histograms = prof_hm.predict(
        prof_hm.load_ipol(*ifiles or ["ipol.dat"]), paramfile, o["wfile"], band=o["band"]
    )
    if o["part"]:
        require_choice("--part", o["part"], histograms.parts)
        histograms.update(histograms.parts[o["part"]])
    prof_hm.save_prediction(histograms, o["output"])
    say(f"Wrote {len(histograms)} histograms to {o['output']}.")
