"""``prof-hm compare``."""

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, ours
from prof_hm.cli._console import flag, heading, say, table, tell
from prof_hm.cli._outputs import typed
from prof_hm.core.errors import FitError, InputError, listing
from prof_hm.formats.outputs import check_file, write_file


@define("compare", "tunes professor-tunes --tolerance 2 -o compare.json")
@click.argument("a")
@click.argument("b")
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
def command(a: str, b: str, **o: Any) -> None:
    """Set two tunes side by side. Each is a tune directory or a parameter file, ours or
    Professor's."""
    from prof_hm.cli._inputs import data_source, settings_of
    from prof_hm.formats.records import format_json, notes_of
    from prof_hm.results.compare import compare

    check_file(o["output"], "compare", typed())
    settings = settings_of({**o, "data": data_source(o, required=False)})
    record = compare(a, b, tolerance=o["tolerance"], region=o["region"], **settings)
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
    heading(f"A: {record['a']}\nB: {record['b']}")
    head, *rows = record._rows()
    table(head, ([name, f"{x:.6g}", f"{y:.6g}", *rest] for name, x, y, *rest in rows))
    if "gof" in record:
        ranked = sorted(record["histograms"].items(), key=lambda x: -abs(x[1]["a"] - x[1]["b"]))
        total = "(all)", {"bins": sum(h["bins"] for _, h in ranked), **record["gof"]}
        shown = [total, *ranked[: None if flag("debug") else 15]]
        rows = [[path, h["bins"], f"{h['a']:.2f}", f"{h['b']:.2f}"] for path, h in shown]
        table(["chi-square, largest change first", "bins", "A", "B"], rows)
        heading(_ranking(record))
    for side, verdict in record.get("region", {}).items():
        bins = f", by {', '.join(list(verdict['bins'])[:6])}" if verdict["ruled_out"] else ""
        state = "ruled out" if verdict["ruled_out"] else "not ruled out"
        say(
            f"{side.upper()} is {state}: implausibility {verdict['implausibility']:.2f} "
            f"against {verdict['cutoff']:.2f}{bins}."
        )


def _ranking(record: Any) -> str:
    real = "run the generator at both, and give the runs to prof-hm verify"
    if "expected_gof" not in record:
        return f"This surrogate does not know its own error, so it cannot rank the two; {real}."
    a, b = record["expected_gof"].values()
    figures = (
        f"Runs without noise should give {a:.5g} for A and {b:.5g} for B. The emulator's error on "
        f"the difference is {record['difference_error']:.3g}"
    )
    if record["better"]:
        return f"{figures}, so {record['better'].upper()} fits better."
    return f"{figures}, so it cannot tell which fits better" + f"; {real}" * (a != b) + "."
