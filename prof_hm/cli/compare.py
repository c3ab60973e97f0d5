"""``prof-hm compare``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, extra
from prof_hm.cli._console import flag, heading, say, table, tell


@define("compare", "tunes professor-tunes --tolerance 2 -o compare.json")
@click.argument("a")
@click.argument("b")
@extra(
    "--tolerance",
    type=Number(0),
    default=3.0,
    help="Exit with 1 if a parameter shifts by more standard deviations.",
)
@extra(
    "--ipol",
    "ifiles",
    multiple=True,
    metavar="IFILE",
    help="The surrogate for the chi-squares.  [default: the first that a tune names]",
)
@_options.comparison
@_options.method
@extra("--region", metavar="MATCHDIR", help="Also tell whether this match rules each tune out.")
@extra("-o", "--output", default="compare.json", metavar="FILE", help="Where to write the JSON.")
def command(a: str, b: str, **o: Any) -> None:
    """Set two tunes side by side. Each is a tune directory or a parameter file, ours or
    Professor's."""
    from dataclasses import replace

    from prof_hm.cli._outputs import typed
    from prof_hm.core.errors import FitError, InputError, listing
    from prof_hm.formats.files import digest
    from prof_hm.formats.outputs import check_file, write_file
    from prof_hm.formats.records import Provenance, format_json
    from prof_hm.formats.results import read_tune
    from prof_hm.tuning.compare import compare
    from prof_hm.tuning.tune import Search, restore

    check_file(o["output"], "compare", typed())
    sides = [read_tune(a), read_tune(b)]
    objective, inputs, notes = _objective(sides, o)
    if objective and not any(side.errors for side in sides):
        # Two bare parameter files: the errors are those that a fit at A's point would have.
        point = objective.space.to_unit(objective.space.vector(sides[0].parameters, a))
        sides[0] = replace(
            sides[0], errors=restore(objective, Search(extrapolate=True), point).errors
        )
    record = compare(sides[0], sides[1], objective)
    if o["region"]:
        from prof_hm.results.region import load_region

        region = load_region(o["region"])[0]
        record["region"] = {
            k: region.judge(region.space.vector(s.parameters, s.source))
            for k, s in zip("ab", sides, strict=True)
        }
    shifts = {name: x["shift"] for name, x in record["parameters"].items()}
    beyond = [name for name, x in shifts.items() if x is None or abs(x) > o["tolerance"]]
    inputs |= {side.source: digest(side.source) for side in sides}
    record |= {
        "tolerance": o["tolerance"],
        "beyond_tolerance": beyond,
        **Provenance(inputs=inputs).record("comparison", notes),
    }
    write_file(o["output"], "compare", format_json(record), inputs)
    tell(notes)
    _show(record)
    say(f"Wrote {o['output']}.")
    if not any(side.errors for side in sides) and beyond:
        raise InputError(
            f"{listing(beyond)} differ, and neither side has errors to measure that by; give "
            "--ipol and -d"
        )
    if beyond:
        raise FitError(
            f"{listing(beyond)} shifted by more than {o['tolerance']:g} standard deviations"
        )


def _objective(sides: list[Any], o: dict[str, Any]) -> tuple[Any, dict[str, str], list[Any]]:
    """Return the one objective for both tunes, from the options or else from what a tune names."""
    from pathlib import Path

    from prof_hm import api
    from prof_hm.cli import _inputs
    from prof_hm.core.errors import Note, caution, listing
    from prof_hm.formats.kinds import data_among
    from prof_hm.likelihood.objective import Objective
    from prof_hm.results.problem import goodness_of, load_problem, stored_options

    ordered = sorted(sides, key=lambda side: not side.record)
    named = [s for s in ordered if s.ipol_files and all(Path(x).is_file() for x in s.ipol_files)]
    stored = (named or ordered)[0]
    files = o["ifiles"] or (stored.ipol_files if named else ())
    places = [s.data for s in (stored, *ordered) if s.data]
    there = [place for place in places if place == api.RIVET or Path(place).exists()]
    source = _inputs.data_source(o, required=False) or (there[0] if there else None)
    if not files or not source:
        return (
            None,
            {},
            [Note("table", "of chi-squares", "no ipol file or data was found; give --ipol and -d")],
        )
    options, weights = stored_options(stored, o)
    if o["ifiles"]:
        options["method"] = o["method"]
    problem = load_problem(files, source, options, weights)
    objective = Objective.of(problem.model, problem.target, goodness_of(options))
    inputs, notes = dict(problem.provenance.inputs), list(problem.target.notes)
    for side in sides:
        theirs = side.record.get("inputs", {})
        model_and_data = dict([*theirs.items()][: len(side.ipol_files)]) | data_among(theirs)
        if other := [name for name, sha in model_and_data.items() if sha not in inputs.values()]:
            reason = (
                f"was fitted with different inputs ({listing(other)}) than the chi-squares here"
            )
            notes.append(caution("tune", side.source, reason))
    return objective, inputs, notes


def _show(record: dict[str, Any]) -> None:
    heading(f"A: {record['a']}\nB: {record['b']}")
    table(
        ["parameter", "A", "B", "larger error", "shift / error"],
        (
            [
                n,
                f"{x['a']:.6g}",
                f"{x['b']:.6g}",
                x["error"] or "",
                "differs" if x["shift"] is None else f"{x['shift']:+.2f}",
            ]
            for n, x in record["parameters"].items()
        ),
    )
    if "gof" in record:
        ranked = sorted(
            record["histograms"].items(), key=lambda item: -abs(item[1]["a"] - item[1]["b"])
        )
        rows = [[path, h["bins"], f"{h['a']:.2f}", f"{h['b']:.2f}"] for path, h in ranked]
        total = [
            "(all)",
            sum(h["bins"] for _, h in ranked),
            f"{record['gof']['a']:.2f}",
            f"{record['gof']['b']:.2f}",
        ]
        table(
            ["chi-square, largest change first", "bins", "A", "B"],
            [total, *rows[: None if flag("debug") else 15]],
        )
    for side, verdict in record.get("region", {}).items():
        bins = f", by {', '.join(list(verdict['bins'])[:6])}" if verdict["ruled_out"] else ""
        state = "ruled out" if verdict["ruled_out"] else "not ruled out"
        say(
            f"{side.upper()} is {state}: implausibility {verdict['implausibility']:.2f} "
            f"against {verdict['cutoff']:.2f}{bins}."
        )
