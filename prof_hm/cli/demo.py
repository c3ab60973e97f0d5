"""``prof-hm demo``."""

import shlex
from contextlib import chdir
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options, group
from prof_hm.cli._base import define
from prof_hm.cli._console import flag, heading, say

_COMPARED = "ipol.dat -d lep/ref -w lep/weights.txt"
STEPS = (
    "ipol lep/mc ipol.dat -w lep/weights.txt",
    f"tune {_COMPARED} -o tunes",
    f"eigentunes {_COMPARED} -m tunes/results.txt -t lep/pythia.cmnd -o valley",
    f"match {_COMPARED} -o match --check tunes/tune.dat",
    "predict tunes/tune.dat ipol.dat -o pred.yoda",
    "report .",
)


@define("demo", "-o demo")
@_options.outdir("demo")
def command(**o: Any) -> None:
    """Do the whole job on the bundled Pythia 8 runs and LEP data."""
    root, ctx = prof_hm.demo_inputs(o["outdir"]).parent, click.get_current_context()
    say("Tuning six Pythia 8 parameters to LEP and SLC measurements by ALEPH, DELPHI, OPAL and")
    say(f"SLD, and the PDG's hadron yields. The inputs are in {root / 'lep'}, with their credits.")
    shared = [f"--{name}" for name in ("quiet", "debug") if flag(name)]
    with chdir(root):
        for step in STEPS:
            name, *arguments = shlex.split(step)
            heading(f"\n$ prof-hm-{step}")
            found = group.get_command(ctx, name)
            assert found
            with found.make_context(name, [*arguments, *shared], ctx) as inner:
                found.invoke(inner)
    say(f"\nOpen {root / 'report.html'}. Each command above can be run again from {root}.")
