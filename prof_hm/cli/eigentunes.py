"""``prof-hm eigentunes``."""

from pathlib import Path
from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, given, ours, theirs
from prof_hm.cli._console import heading, no_effect, say, table, tell
from prof_hm.cli._outputs import claim


@define("eigentunes", "ipol.dat -d ref -m tunes/results.txt -o valley -t pythia.cmnd")
@_options.ipol_files
@_options.results
@_options.comparison
@_options.outdir("valley")
@ours(
    "--cl",
    Number(1, 100, max_open=True),
    "Confidence level of the calibrated eigentunes, in percent.",
    default=68.27,
)
@theirs(
    "--target",
    "NUMBER|ndf",
    "One rise of the goodness of fit for all directions instead.  [default: 2 for a classic file]",
)
@_options.templates
@_options.limits
@theirs(
    "--kernel", bool, "Take the directions from samples of exp(-GOF/2), not from the curvature."
)
@theirs("--kernel-np", Count(100), "Effective samples for --kernel.", default=1000)
@_options.error_cap
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Move a tune along plus and minus each principal direction of its error."""
    import numpy as np

    from prof_hm.cli._inputs import layout_of, stored_tune
    from prof_hm.results.eigentunes import save_eigentunes
    from prof_hm.results.tune import fit_of
    from prof_hm.tuning.eigentunes import bound_notes, eigentunes, label_of

    if o["target"] and given("cl"):
        raise click.UsageError("give --target or --cl, not both")
    tune = stored_tune(ifiles, o["minres"], o)[1]
    target = o["target"] or (None if tune.calibrated or given("cl") else "2")
    typed = tune.ndof if target == "ndf" else target
    rise = Number(0, min_open=True).convert(typed, None, None) if target else None
    as_professor = target == "ndf" or (target and not o["target"])
    label = str(target) if as_professor else label_of(o["cl"], rise)
    names = [f"Eigentunes_{label}.{ending}" for ending in ("json", "params")]
    claim(o["outdir"], "eigentunes", names, fit_of(tune), label)
    covariance = None
    if o["kernel"]:
        from prof_hm.tuning.nested import sampled_covariance

        covariance = sampled_covariance(tune, o["kernel_np"], np.random.default_rng(o["seed"]))
    else:
        no_effect("only --kernel draws samples", "kernel_np")
    found = eigentunes(tune, cl=o["cl"], rise=rise, directions=covariance)
    save_eigentunes(tune, found, o["outdir"], label, layout_of(o))
    tell([*tune.target.notes, *bound_notes(found)])
    level = f"for a rise of {rise:g}" if rise else f"at {o['cl']:.4g}% confidence"
    heading(f"Eigentunes {level}")
    rows = ([n, x, *(one.parameters[n] for one in found)] for n, x in tune.parameters.items())
    rises = ["(rise)", 0, *(one.rise for one in found)]
    sides = ["(pair)", "", *("one-sided" * one.one_sided for one in found)]
    table(
        ["parameter", "Central", *(one.name for one in found)],
        [rises, *[sides] * any(sides[2:]), *rows],
    )
    runs = Path(o["outdir"], f"runs_{label}")
    say(f"Wrote tables and bands to {o['outdir']}, and a run for each to {runs}.")
