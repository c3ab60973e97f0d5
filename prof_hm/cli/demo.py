"""``prof-hm demo``."""

import io
import shlex
import sys
import textwrap
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options, group
from prof_hm.cli._base import define
from prof_hm.cli._console import flag, heading, say, table
from prof_hm.core.display import WIDTH

_COMPARED = "ipol.dat -d lep/ref -w lep/weights.txt"
STEPS = (
    "ipol lep/mc ipol.dat -w lep/weights.txt",
    f"tune {_COMPARED} -t lep/pythia.cmnd -o tunes",
    f"eigentunes {_COMPARED} -m tunes/results.txt -t lep/pythia.cmnd -o valley",
    f"match {_COMPARED} -o match --check tunes/tune.dat",
    "predict tunes/tune.dat ipol.dat -o pred.yoda",
    "report .",
)


@define("demo", "-o demo")
@_options.outdir("demo")
def command(**o: Any) -> None:
    """Do the whole job on the bundled Pythia 8 runs and LEP data.

    What the steps print goes to demo.log, or with -v to the terminal.
    """
    from prof_hm.formats.files import write_files

    root, log = prof_hm.demo_inputs(o["outdir"]).parent, io.StringIO()
    say("Tuning six Pythia 8 parameters to measurements by ALEPH, DELPHI, OPAL and SLD, and to the")
    say(f"PDG's hadron yields; see {root / 'lep/CREDITS.md'}. You can repeat each step in {root}:")
    try:
        with chdir(root):
            for step in STEPS:
                say(f"  prof-hm {step}")
                _run(step, log)
    finally:
        if not flag("debug"):
            write_files({root / "demo.log": log.getvalue()})
    _show_result(root)


def _run(step: str, log: io.StringIO) -> None:
    """Run a step as if it had been typed, which is how its result then records it."""
    ctx, typed = click.get_current_context(), sys.argv
    (name, *arguments), flags = shlex.split(step), dict(ctx.meta)
    found = group.get_command(ctx, name)
    assert found
    with ExitStack() as stack:
        stack.callback(ctx.meta.update, flags)
        stack.callback(setattr, sys, "argv", typed)
        sys.argv = ["prof-hm", name, *arguments]
        if flag("debug"):
            arguments.append("--debug")
        else:
            log.write(f"$ prof-hm {step}\n")
            stack.enter_context(redirect_stdout(log))
            stack.enter_context(redirect_stderr(log))
        found.invoke(stack.enter_context(found.make_context(name, arguments, ctx)))


def _show_result(root: Path) -> None:
    from prof_hm.results.quality import error_quality, fit_quality, with_error

    r = prof_hm.read_tune(root / "tunes").record
    say()
    for answer in (fit_quality(r), error_quality(r)):
        say(textwrap.fill(str(answer), WIDTH))
    rows = ([name, with_error(r, name).replace("±", "+-")] for name in r["parameters"])
    table(["parameter", "tuned value"], rows)
    if not flag("debug"):
        say(f"\nAll that the steps said, with their warnings, is in {root / 'demo.log'}.")
    heading(f"Open {root / 'report.html'}. The tuned Pythia card is {root / 'tunes/pythia.cmnd'}.")
