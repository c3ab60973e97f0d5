"""``prof-hm closure``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import count, define, extra
from prof_hm.cli._console import heading, no_effect, progress_bars, say, table, tell


@define("closure", "ipol.dat -w weights.txt")
@click.argument("ifile", default="ipol.dat")
@extra(
    "--runs",
    metavar="DIR",
    help="Use these runs as the data.  [default: the training runs, left out in folds]",
)
@_options.weights
@_options.pname
@_options.method
@extra("-n", "--count", type=count(), help="Use only this many runs as the data.  [default: all]")
@extra(
    "--folds",
    type=count(2),
    default=10,
    help="The model is trained again without each fold of its runs.",
)
@extra("--no-match", is_flag=True, help="Only tune.")
@_options.outdir("closure")
@_options.jobs
@_options.seed
def command(ifile: str, **o: Any) -> None:
    """Tune and match with left-out runs as the data; report bias, pulls and coverage."""
    from prof_hm import api
    from prof_hm.cli._inputs import goodness_of, hashes, other_runs
    from prof_hm.cli._outputs import claim
    from prof_hm.core.errors import FitError, listing
    from prof_hm.formats.records import Provenance, format_json

    place = claim(o["outdir"], "closure", ["closure.json"])
    model, runs = api.load_ipol(ifile), None
    with progress_bars() as progress:
        if o["runs"]:
            no_effect("--runs needs no folds", "folds")
            runs = other_runs(model, o, progress)
        s, notes = api.closure(
            model if runs else api.with_runs(model),
            runs,
            weights=api.load_weights(o["wfile"]),
            goodness=goodness_of(o),
            match=not o["no_match"],
            progress=progress,
            **{key: o[key] for key in ("count", "folds", "seed", "jobs")},
        )
    inputs = {**model.origin["files"], **(runs.inputs if runs else {}), **hashes(o, "wfile")}
    path = place.root / "closure.json"
    place.write(
        {path.name: format_json(s | Provenance(o["seed"], inputs).record("closure", notes))}
    )
    tell(notes, str(path))
    heading(f"Closure with {s['runs']} runs as the data")
    table(
        [
            "parameter",
            "68% intervals cover",
            "pull mean",
            "pull RMS",
            "bias / range",
            "RMS miss / range",
        ],
        (
            [
                name,
                f"{x['coverage']:.0%}",
                f"{x['pull_mean']:+.2f}",
                f"{x['pull_rms']:.2f}",
                f"{x['bias']:+.3f}",
                f"{x['rms_miss']:.3f}",
            ]
            for name, x in {**s["parameters"], "(all)": s}.items()
        ),
    )
    if not o["no_match"]:
        say(
            f"History matching kept the truth in {s['truth_kept']} of {s['runs']}, in a "
            f"median volume of {s['median_volume']:.2g}."
        )
    say(f"Wrote {path}.")
    if s["not_converged"]:
        raise FitError(
            f"the fits to {listing(s['not_converged'])} did not converge; they are in the figures"
        )
