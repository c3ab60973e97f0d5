"""``prof-hm errors``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, stack, theirs
from prof_hm.cli._console import no_effect, say, show, tell

# Professor declares these and never reads them.
_VALUES = ("--ierr", "-n", "-j", "-s --strategy", "-o --outfile", "-p --prefix", "-S --subrun")
_FLAGS = ("--minos", "-g --gradient")
_idle = stack(
    *(
        click.option(*flags.split(), f"idle{i}", is_flag=flags in _FLAGS, hidden=True)
        for i, flags in enumerate(_VALUES + _FLAGS)
    )
)


@define("errors", "bootstrap ref ipol.dat -r tunes/results.txt")
@click.argument("directory", metavar="DIR")
@click.argument("refdir")
@click.argument("ifile", required=False)
@theirs("-r --result", "FILE", "The tune's results.txt.  [default: the one that was bootstrapped]")
@theirs("--cl --perc", Number(1, 100, max_open=True), "Confidence level, in percent.", default=95.0)
@theirs("-O --outdir", "OUTDIR", "Output directory.  [default: DIR]")
@_options.weights
@_options.zero_filter
@_options.limits
@_idle
def command(directory: str, refdir: str, ifile: str | None, **o: Any) -> None:
    """Make eigentunes and uncertainty bands from the replicas that bootstrap wrote to DIR."""
    from prof_hm.cli._inputs import stored_tune
    from prof_hm.results.replicas import bootstrapped_tune

    no_effect("Professor does not use it either", *(key for key in o if key.startswith("idle")))
    results, root = o["result"] or bootstrapped_tune(directory), o["outdir"] or directory
    tune = stored_tune([ifile] if ifile else [], results, {**o, "datadir": refdir})[1]
    found = prof_hm.replica_errors(tune, directory, o["cl"])
    prof_hm.save_replica_errors(found, root)
    tell(found.notes)
    show(found)
    say(f"Wrote eigentunes, bands and plots to {root}.")
