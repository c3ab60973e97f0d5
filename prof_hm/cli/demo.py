"""``prof-hm demo``."""

from __future__ import annotations

import shlex
import shutil
from importlib import resources
from pathlib import Path
from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define
from prof_hm.cli._console import flag, heading, say

_COMPARED = "ipol.dat -d lep/ref -w lep/weights.txt"
_WRITTEN = ("lep", "ipol.dat", "tunes", "valley", "match", "pred.yoda", "figures", "report.html")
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
    from contextlib import chdir

    from prof_hm.cli import group
    from prof_hm.core.errors import InputError

    root, ctx = Path(o["outdir"]), click.get_current_context()
    if root.exists() and any(root.iterdir()) and not (root / "lep" / "CREDITS.md").is_file():
        for name in _WRITTEN:
            if (root / name).exists():
                raise InputError(
                    f"{root / name} is not the demo's; choose another directory with -o"
                )
    if not (root / "lep" / "CREDITS.md").is_file():
        with resources.as_file(resources.files("prof_hm.data") / "lep") as bundled:
            shutil.copytree(bundled, root / "lep", copy_function=shutil.copyfile)
    say(
        "Tuning six Pythia 8 parameters to LEP and SLC measurements by ALEPH, DELPHI, OPAL and SLD,"
    )
    say(f"and the PDG's hadron yields. The inputs are in {root / 'lep'}, with their credits.")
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
