"""``prof-hm ls``."""

from __future__ import annotations

import click

import prof_hm
from prof_hm.cli._base import define, option
from prof_hm.cli._console import flag


@define("ls", "ipol.dat -w > weights.txt")
@click.argument("ifile", default="ipol.dat")
@option("-w", "as_weights", is_flag=True, help="Print the histograms as a weight file.")
@option("-p", "as_limits", is_flag=True, help="Print the ranges as a limits file.")
def command(ifile: str, as_weights: bool, as_limits: bool) -> None:
    """List an ipol file's histograms and parameter ranges; -v adds its header."""
    from prof_hm.formats.weights import exact_patterns

    model = prof_hm.load_ipol(ifile)
    space, plain = model.space, not (as_weights or as_limits)
    lines = [f"# {key}: {value}" for key, value in model.origin["header"].items() if flag("debug")]
    patterns = exact_patterns(model.binning.paths)
    width = max(map(len, patterns.values()))
    for axis in model.binning.axes if plain or as_weights else ():
        weight_line = f"{patterns[axis.path]:<{width}}   1.0   # {axis.span()}"
        lines.append(axis.path if plain else weight_line)
    if plain or as_limits:
        ranges = zip(space.names, space.low.tolist(), space.high.tolist(), strict=True)
        lines += [""] * plain + [f"{name}\t{low!r}\t{high!r}" for name, low, high in ranges]
    click.echo("\n".join(lines))
