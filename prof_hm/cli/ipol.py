"""``prof-hm ipol``."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, ours, stack, theirs
from prof_hm.cli._console import flag, no_effect, progress_bars, say, tell
from prof_hm.cli._outputs import typed_paths
from prof_hm.core.errors import ProfHMError
from prof_hm.formats.files import digests, is_stream
from prof_hm.formats.outputs import check_file
from prof_hm.surrogates import FAMILIES
from prof_hm.surrogates.recipe import PENALTIES, Recipe

_KINDS = {
    "choice": "is a switch or a mode: only the values that were run count",
    "integer": "takes every whole number within the runs' range",
    "continuous": "takes any value, though every run has a whole number",
}


@define("ipol", "scan ipol.dat -w weights.txt")
@click.argument("runs")
@click.argument("ifile", default="ipol.dat")
@ours(
    "--add",
    "RUNS",
    "Train on this runs directory too, such as tunes/next.",
    multiple=True,
)
@ours(
    "--start",
    "FILE",
    "Save time by starting from this ipol file of some of the runs. By default that is IFILE, if "
    "it is there.",
)
@ours("--afresh", bool, "Take nothing from an earlier IFILE.")
@_options.weights
@_options.pname
@ours(
    "--surrogate",
    [name for name, (_, about) in FAMILIES.items() if about],
    "; ".join(f"{name}: {about}" for name, (_, about) in FAMILIES.items() if about) + ".",
    default=Recipe.surrogate,
)
@_options.training()
@ours("--penalty", PENALTIES, "For polynomial; its strength is cross-validated.", default="none")
@ours(
    "--variation",
    "NAME:HOW:PATTERN",
    "Carry the weights that fit PATTERN as a systematic error. HOW is envelope, replicas, "
    "hessian or symmetric; hessian90 is for a set at 90%.",
    multiple=True,
)
@ours(
    "--variation-runs",
    "NAME:HOW:DIR,...",
    "The same, with whole runs directories as the variations.",
    multiple=True,
)
@ours("--reuse", "MATCHDIR", "Also train on the runs of this match's waves.")
@stack(
    *(
        ours(f"--{kind}", "NAME", f"This parameter {how}.", multiple=True)
        for kind, how in _KINDS.items()
    )
)
@theirs("--limits", "FILE", "Drop the runs on or outside these bounds.")
@theirs("--rc", "FILE:N", "Use the runs on line N of FILE, counted from 0.")
@theirs(
    "--split",
    Number(0, 1, min_open=True, max_open=True),
    "Hold this share of the runs out, and test on them.",
)
@theirs("--subspace", "TEXT", "Accepted for old scripts; it has no effect in Professor either.")
@theirs("--summ", "TEXT", "Text for the file's Summary line.", default="")
@_options.jobs
@_options.seed
def command(runs: str, ifile: str, **o: Any) -> None:
    """Train a surrogate of every bin on RUNS, and write it to IFILE."""
    from prof_hm.cli._recipes import recipe_of
    from prof_hm.core.runs import declare
    from prof_hm.core.variations import describe_groups
    from prof_hm.formats.records import Provenance
    from prof_hm.formats.run_lists import read_run_list
    from prof_hm.formats.runs import load_runs
    from prof_hm.surrogates.residuals import error_ratios
    from prof_hm.surrogates.storage import load_stored, save_model
    from prof_hm.surrogates.training import train

    if Path(ifile).is_dir():
        raise click.UsageError(f"{ifile} is a directory; the second argument is the file to write")
    check_file(ifile, "ipol", typed_paths("ifile", "start"))
    no_effect("use --limits to train on part of the box", "subspace")
    recipe, limits = recipe_of(o, o["surrogate"]), o["limits"] and prof_hm.read_limits(o["limits"])
    scans = [prof_hm.Group.parse(x, directories=True) for x in o["variation_runs"]]
    groups = [*o["variation"], *scans]
    kinds = {name: kind for kind in _KINDS for name in o[kind]}
    if twice := [name for kind in _KINDS for name in o[kind] if kinds[name] != kind]:
        raise click.UsageError(f"{twice[0]} is given two kinds; name it once")
    if o["reuse"]:
        reused = prof_hm.load_region(o["reuse"])
        check_file(ifile, "ipol", [name for model in reused[1] for name in model.origin["files"]])
    only = read_run_list(o["rc"]) if o["rc"] else None
    if o["start"] and o["afresh"]:
        raise click.UsageError("give --start or --afresh, not both")
    earlier = load_stored(o["start"]) if o["start"] else None
    if not (o["start"] or o["afresh"] or is_stream(Path(ifile))):
        with suppress(ProfHMError, OSError):  # it is about to be replaced in any case
            earlier = load_stored(ifile)
    with progress_bars() as progress:
        read = load_runs(
            runs,
            o["wfile"],
            add=o["add"],
            variations=groups,
            pname=o["pname"],
            only=only,
            known=earlier.runs if earlier else None,
            progress=progress,
        )
        read = declare(read, kinds)
        if o["reuse"]:
            read = prof_hm.with_reused(read, *reused, outside=recipe.surrogate == "bayes-linear")
        read = read.within(limits) if limits else read
        kept, held = read.split(o["split"] or 0, o["seed"])
        model = train(kept, recipe, start=earlier, progress=progress)
    provenance = Provenance(o["seed"], {**read.inputs, **digests(o["limits"])})
    save_model(replace(model, origin={"summary": o["summ"]}), ifile, provenance)
    tell(model.notes, ifile)
    for line in describe_groups(read.variations, len(read.variations) if flag("debug") else 8):
        say(line)
    if count := model.require_training("ipol").fit.started_from:
        say(f"Started from the kernels that {count} of the runs gave; --afresh starts from none.")
    elif o["start"]:
        no_effect("it is no emulator of most of these runs, with the same options", "start")
    say(f"Wrote {ifile}: {model._headline()}.")
    for name, ratio in error_ratios(model, held).items():
        say(f"{name} error ratio {ratio:.2f}; MC noise alone would give 1.")
