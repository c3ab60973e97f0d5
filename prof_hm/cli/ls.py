"""``prof-hm ls``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, theirs
from prof_hm.cli._console import flag, no_effect, table, tell


@define("ls", "ipol.dat -w > weights.txt")
@click.argument("ifile", default="ipol.dat")
@theirs("-w as_weights", bool, "Print the histograms as a weight file.")
@theirs("-p as_limits", bool, "Print the ranges as a limits file.")
@_options.data
@_options.correlations
def command(ifile: str, as_weights: bool, as_limits: bool, **o: Any) -> None:
    """List an ipol file's histograms and parameter ranges; -v adds its header.

    With -d or -R, list the error sources of those histograms' data, and how each is treated.
    Give data in place of IFILE for all of theirs.
    """
    from prof_hm.cli._inputs import data_source
    from prof_hm.formats.weights import exact_patterns

    is_data = Path(ifile).is_dir() or ".yoda" in Path(ifile.lower()).suffixes
    if source := data_source(o, ifile if is_data else None, required=False):
        if as_weights or as_limits:
            raise click.UsageError("-w and -p list an ipol file; leave the data out")
        _sources(source, None if is_data else prof_hm.load_ipol(ifile), o)
        return
    no_effect("it needs the data, -d DIR", "correlate", "ignore_labels")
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


def _sources(source: str, model: prof_hm.Model | None, o: dict[str, Any]) -> None:
    from prof_hm.core.correlations import Correlation, Treatment
    from prof_hm.core.data_errors import list_sources

    data = prof_hm.load_data(source, model.binning.paths if model else None)
    found = map(data.find, model.binning.paths) if model else data.histograms.values()
    rules = list(map(Correlation.parse, o["correlate"]))
    treatment = Treatment(rules, o["ignore_labels"], classic=bool(model and not model.has_variance))
    rows = list_sources(set(filter(None, found)), treatment)
    tell(data.notes)
    table(["analysis", "source", "histograms", "size", "treated as"], rows)
