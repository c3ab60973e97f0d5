"""``prof-hm shims``."""

import shlex
import sys
from pathlib import Path

import click

from prof_hm.cli import PROFESSOR_COMMANDS
from prof_hm.cli._base import define
from prof_hm.cli._console import say
from prof_hm.cli._outputs import claim

_MARK = "# Written by prof-hm shims."


@define("shims", "~/prof-hm-shims")
@click.argument("directory")
def command(directory: str) -> None:
    """Write prof2-* commands that run ours into DIRECTORY, for scripts that must stay unchanged."""
    root = Path(directory)
    start = f"#!/bin/sh\n{_MARK}\nexec {shlex.quote(sys.executable)} -P -m prof_hm"
    files = {f"prof2-{name}": f'{start} {name} "$@"\n' for name in PROFESSOR_COMMANDS}
    claim(root, "shims", files).write(files, modes=dict.fromkeys(files, 0o755))
    say(f'Wrote the shims. To use them: export PATH={shlex.quote(str(root.resolve()))}:"$PATH"')
