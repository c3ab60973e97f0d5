"""``prof-hm variations``."""

from typing import Any

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, define, ours
from prof_hm.cli._console import heading, say, show, table, tell
from prof_hm.cli._outputs import claim


@define("variations", "-m tunes --pairs 3 -t pythia.cmnd -o variations")
@_options.ipol_files
@_options.results
@ours("--pairs", Count(1, 200), "How many up and down pairs to find.", default=3)
@ours(
    "-w --wfile chosen",
    "FILE",
    "The histograms and bins to cover, fitted or not. A weight only selects.  [default: the "
    "tune's]",
)
@ours(
    "--cover",
    ["parameters", "data", "data-errors"],
    "Size the band by the tune's errors; widen that to hold 68% of the measurements; or make it as "
    "wide as the data's error in 68% of the bins.",
    default="parameters",
)
@_options.data
@_options.templates
@ours("--pname", "NAME", "Each variation's parameter file.", default="params.dat")
@_options.outdir("variations")
@ours("--no-plots", bool, "Draw no figure.")
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Find a few up and down tunes that reproduce a tune's band, each in a folder ready to run.

    Add the pairs in quadrature.
    """
    from prof_hm.cli._inputs import layout_of, stored_tune
    from prof_hm.plots.variations import FILES
    from prof_hm.results.tune import fit_of
    from prof_hm.results.variations import COMBINATIONS, ENOUGH

    tune, layout = stored_tune(ifiles, o["minres"], o | {"seed": 0})[1], layout_of(o)
    layout.files(tune.parameters, {"N": "0000"})  # a faulty template shows before the search
    claim(o["outdir"], "variations", FILES[: -1 if o["no_plots"] else None], fit_of(tune))
    found = prof_hm.variations(tune, o["pairs"], o["chosen"], cover=o["cover"], seed=o["seed"])
    prof_hm.save_variations(found, o["outdir"], layout, plots=not o["no_plots"])
    tell(found.notes, FILES[0])
    show(found)
    if found.covered is not None:
        what = "data" if found.cover == "data" else "data's errors"
        say(
            f"The band is {found.scale:.2f} times that of the tune's errors, and the pairs cover "
            f"the {what} in {found.covered:.0%} of the bins."
        )
    rows = (
        [
            name,
            "{:.1f}, {:.1f}".format(*pair["lengths"]),
            f"{pair['share']:.0%}",
            ", ".join(f"{n} {x:+.1f}" for n, x in pair["parameters"].items()),
        ]
        for name, pair in found.pairs.items()
    )
    table(["pair", "sigmas up, down", "share", "largest moves up, in errors"], rows)
    summaries = {name: found.summary(name) for name in COMBINATIONS}
    table(
        ["combined as", f"bins with {ENOUGH:.0%} of the band", "median share", "5% to 95%"],
        (
            [
                name,
                f"{x['reached']:.1%}",
                f"{x['median']:.2f}",
                f"{x['low']:.2f} to {x['high']:.2f}",
            ]
            for name, x in summaries.items()
        ),
    )
    heading("Add the pairs in quadrature, the rises and the falls apart.")
    say(f"Wrote a run folder for each variation, and {FILES[0]}, to {o['outdir']}.")
