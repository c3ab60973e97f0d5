"""``prof-hm sample``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, theirs
from prof_hm.cli._console import no_effect, say
from prof_hm.formats.files import digests


@define("sample", "ranges.dat -n 120 -t pythia.cmnd -o scan")
@click.argument("rangefile", required=False)
@theirs(
    "-n number",
    Count(1, 100_000),
    "Points per patch; per axis for grid; rounded up to a power of two for sobol.",
    default=100,
)
@theirs("-t templates", "FILE", "Fill this file for each run.", multiple=True)
@_options.outdir("scan")
@theirs("-p --pfile pname", "NAME", "Each run's parameter file.", default="params.dat")
@theirs(
    "--sampler",
    ["uniform", "latin", "sobol", "grid", "normal", "extend"],
    "How points are drawn.",
    default="uniform",
)
@theirs(
    "--normal-spec",
    "MEAN,COV,S",
    "For normal: two text files, and a factor on the standard deviations.",
)
@theirs(
    "--seed",
    Count(0, 2**32 - 1),
    "Seed. The same seed gives Professor's uniform points.",
    default=0,
)
@theirs(
    "--overlap-fraction",
    Number(0, 1),
    "Move each inner patch edge out by this share of the patch.",
    default=0.0,
)
@theirs("--extend", bool, "Draw nothing; fill more templates for the runs already there.")
@theirs(
    "--veto",
    "FILE",
    "Python file, which is run: where its prof_sample_veto(point) is true, the point is "
    "drawn again.",
)
@theirs("--hsphere", bool, "Draw again the points outside the ellipsoid inscribed in the box.")
@_options.reweight
def command(rangefile: str | None, **o: Any) -> None:
    """Draw parameter points, and write a run directory for each.

    Runs that are already in the directory stay, and new points are added after them.
    """
    from prof_hm.cli._inputs import layout_of
    from prof_hm.formats.ranges import read_normal_spec, read_veto

    root, layout = o["outdir"], layout_of(o)
    if o["extend"] or o["sampler"] == "extend":
        drawing = "number", "seed", "overlap_fraction", "veto", "hsphere", "normal_spec"
        no_effect("the runs keep their points", "points_per_run", "reach", "weight_name")
        no_effect("extending draws nothing", *drawing)
        say(f"Filled the templates of {len(prof_hm.extend_runs(root, layout))} runs in {root}.")
        return
    if rangefile is None:
        raise click.UsageError(
            "give the range file, with a line 'name low high' for each parameter"
        )
    if (o["sampler"] == "normal") != bool(o["normal_spec"]):
        raise click.UsageError("--sampler normal and --normal-spec go together")
    ranges = prof_hm.read_ranges(rangefile)
    if all(len(one.patches()) == 1 for one in ranges):
        no_effect("the ranges have no patches", "overlap_fraction")
    sampler = prof_hm.Sampler(
        o["sampler"],
        o["seed"],
        o["overlap_fraction"],
        o["hsphere"],
        veto=read_veto(o["veto"]) if o["veto"] else None,
        normal=read_normal_spec(o["normal_spec"], len(ranges)) if o["normal_spec"] else None,
    )
    inputs = digests(rangefile, o["veto"])
    runs = prof_hm.write_scan(ranges, o["number"], root, sampler, layout, inputs)
    after = "" if runs[0].startswith("0000") else " after those already there"
    say(f"Wrote {len(runs)} runs, {runs[0]} to {runs[-1]}, in {root}{after}.")
    if layout.reweight:
        say(f"Each is to be reweighted to the {layout.reweight.size} points in its reweighted.dat.")
