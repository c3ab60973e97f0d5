"""The ``prof-hm`` command. Each subcommand's module is imported only when it is needed."""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import re

import click

from prof_hm.core.version import VERSION

_OF_PROFESSOR = """sample runcombs ipol ls ncoeffs predict tune eigentunes envelopes residuals sens
plotspace bootstrap jackknife errors tune-nest"""
PROFESSOR_COMMANDS = tuple(_OF_PROFESSOR.split())
_MODULES = sorted(
    name[:-3] for name in os.listdir(__path__[0]) if re.fullmatch(r"[a-z]\w*\.py", name)
)
COMMANDS = (
    *dict.fromkeys(["demo", *PROFESSOR_COMMANDS, *(x.replace("_", "-") for x in _MODULES)]),
)
"""Each module here whose name has no leading underscore is a command."""


def _command(name: str) -> click.Command:
    found: click.Command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command
    return found


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="prof_hm")
def group() -> None:
    """Tune Monte Carlo event generators, by best fit and by history matching.

    Start with 'prof-hm demo'. Each command is also a script: prof-hm-tune, prof-hm-ipol, ...
    """


def main(name: str | None = None) -> None:
    """Run the group, or one command as a script of its own."""
    # Work is shared out by process or by batch, so BLAS's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # looking for cycles would take a tenth of a short command's time
    atexit.register(gc.freeze)
    (_command(name) if name else group)(prog_name=f"prof-hm-{name}" if name else "prof-hm")
