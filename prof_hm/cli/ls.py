"""``prof-hm ls``."""

from __future__ import annotations

import re

import click

from prof_hm.cli._base import define, option
from prof_hm.cli._console import flag


@define("ls", "ipol.dat -w > weights.txt")
@click.argument("ifile", default="ipol.dat")
@option("-w", "as_weights", is_flag=True, help="Print the histograms as a weight file.")
@option("-p", "as_limits", is_flag=True, help="Print the ranges as a limits file.")
def command(ifile: str, as_weights: bool, as_limits: bool) -> None:
    """List an ipol file's histograms and parameter ranges; -v adds its header."""
    from prof_hm import api

    model = api.load_ipol(ifile)
    space, plain = model.space, not (as_weights or as_limits)
    lines = [f"# {key}: {value}" for key, value in model.origin["header"].items() if flag("debug")]
    width = max(map(len, model.binning.paths))
    for axis in model.binning.axes if plain or as_weights else ():
        # A path that is no regular expression for itself must be escaped; variations are literal.
        safe = axis.path.endswith("]") or not re.search(r"[+*?(){}|\\^$]", axis.path)
        pattern = axis.path if safe else re.escape(axis.path)
        span = f"{len(axis)} bins from {axis.low.min():g} to {axis.high.max():g}"
        lines.append(axis.path if plain else f"{pattern:<{width}}   1.0   # {span}")
    if plain or as_limits:
        ranges = zip(space.names, space.low.tolist(), space.high.tolist(), strict=True)
        lines += [""] * plain + [f"{name}\t{low!r}\t{high!r}" for name, low, high in ranges]
    click.echo("\n".join(lines))
