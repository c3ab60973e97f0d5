"""``prof-hm compare``."""

from collections.abc import Iterable
from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, ours
from prof_hm.cli._console import flag, heading, say, table, tell
from prof_hm.cli._labels import by_label, real_runs, tunes_of
from prof_hm.cli._outputs import typed_paths
from prof_hm.core.display import cells_of
from prof_hm.core.errors import FitError, InputError, listing
from prof_hm.formats.outputs import check_file, write_file

_MOST_HISTOGRAMS = 15


@define("compare", "tunes Professor=professor-tunes Monash=monash.dat --run tuned.yoda")
@click.argument("tunes", nargs=-1, required=True, metavar="[LABEL=]TUNE...")
@real_runs
@_options.pname
@ours(
    "--tolerance",
    Number(0),
    "Exit with 1 if a parameter shifts by more standard deviations.",
    default=3.0,
)
@ours(
    "--ipol ipol_files",
    "IFILE",
    "The surrogate for the chi-squares.  [default: the first that a tune names]",
    multiple=True,
)
@_options.comparison
@_options.method
@ours("--region", "MATCHDIR", "Also tell whether this match rules each tune out.")
@ours("-o --output", "FILE", "Where to write the JSON.", default="compare.json")
def command(tunes: tuple[str, ...], **o: Any) -> None:
    """Set tunes and real runs side by side. A TUNE is a tune directory or a parameter file, ours,
    Professor's or Apprentice's. Shifts are from the first."""
    from prof_hm.cli._inputs import data_source, settings_of
    from prof_hm.formats.records import format_json, notes_of
    from prof_hm.results.compare import compare

    if len(tunes) + len(o["runs"]) < 2:
        raise click.UsageError("give two tunes, or a tune and --run")
    check_file(o["output"], "compare", typed_paths())
    settings = settings_of({**o, "data": data_source(o, required=False)})
    settings |= {key: o[key] for key in ("tolerance", "region", "pname")}
    first, *others = tunes_of(tunes)
    record = compare(first, None, *others, runs=by_label(o["runs"]), **settings)
    write_file(o["output"], "compare", format_json(record), record["inputs"])
    tell(notes_of(record))
    _show(record)
    say(f"Wrote {o['output']}.")
    if beyond := listing(record["beyond_tolerance"]):
        if any(x["error"] for x in record["parameters"].values()):
            raise FitError(f"{beyond} shifted by more than {o['tolerance']:g} standard deviations")
        raise InputError(
            f"{beyond} differ, and neither side has errors to measure that by; give --ipol and -d"
        )


def _show(record: Any) -> None:
    keys = list(record["labels"])
    for key, label in record["labels"].items():
        heading(f"{key.upper()}: {label}" + f" ({record[key]})" * (label not in record[key]))
    head, *rows = record._rows()
    count = len(keys)
    table(head, ([name, *(f"{x:.6g}" for x in row[:count]), *row[count:]] for name, *row in rows))
    if "gof" in record:
        total = {"bins": sum(h["bins"] for h in record["histograms"].values()), **record["gof"]}
        each = {path: [h["bins"], *map(h.get, keys)] for path, h in record["histograms"].items()}
        if keys[1:]:
            _by_histogram("chi-square", map(str.upper, keys), list(total.values()), each)
            heading(_ranking(record))
    if runs := list(record["runs"].values()):
        each = {
            path: [h["bins"], *(_real(run["histograms"][path], h["bins"]) for run in runs)]
            for path, h in record["histograms"].items()
        }
        whole = [total["bins"], *(_real(run, total["bins"]) for run in runs)]
        _by_histogram("real chi-square", record["runs"], whole, each)
    for side, verdict in record.get("region", {}).items():
        bins = f", by {', '.join(list(verdict['bins'])[:6])}" if verdict["ruled_out"] else ""
        state = "ruled out" if verdict["ruled_out"] else "not ruled out"
        say(
            f"{side.upper()} is {state}: implausibility {verdict['implausibility']:.2f} "
            f"against {verdict['cutoff']:.2f}{bins}."
        )


def _real(figures: Any, bins: int) -> float | str:
    lacking = f"{figures['real_chi2']:.2f} in {figures['bins']} bins"
    return figures["real_chi2"] if figures["bins"] == bins else lacking


def _by_histogram(
    title: str, columns: Iterable[str], total: list[Any], each: dict[str, list[Any]]
) -> None:
    """Print rows of a number of bins and chi-squares: the total, then those that differ most."""

    def spread(path: str) -> float:
        known = [x for x in each[path][1:] if isinstance(x, float)] or [0.0]
        return max(known) - min(known) * (len(total) > 2)

    paths = sorted(each, key=spread, reverse=True)[: None if flag("debug") else _MOST_HISTOGRAMS]
    rows = [["(all)", *total], *([path, *each[path]] for path in paths)]
    order = "largest change first" if len(total) > 2 else "largest first"
    head, *body = cells_of([[f"{title}, {order}", "bins", *columns], *rows], ".2f")
    table(head, body)


def _ranking(record: Any) -> str:
    real = "run the generator at each, and give the runs to prof-hm verify"
    if "expected_gof" not in record:
        return f"This surrogate does not know its own error, so it cannot rank them; {real}."
    expected = record["expected_gof"]
    *some, last = (f"{x:.5g} for {key.upper()}" for key, x in expected.items())
    figures = (
        f"Runs without noise should give {', '.join(some)} and {last}. The emulator's error on the "
        f"{'least sure lead' if some[1:] else 'difference'} is {record['difference_error']:.3g}"
    )
    word = "best" if some[1:] else "better"
    if record["better"]:
        return f"{figures}, so {record['better'].upper()} fits {word}."
    differ = len(set(expected.values())) > 1
    return f"{figures}, so it cannot tell which fits {word}" + f"; {real}" * differ + "."
