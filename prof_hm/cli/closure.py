"""``prof-hm closure``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, define, ours
from prof_hm.cli._console import no_effect, progress_bars, say, show, tell
from prof_hm.cli._outputs import claim
from prof_hm.core.errors import FitError, listing


@define("closure", "ipol.dat -w weights.txt")
@click.argument("ifile", default="ipol.dat")
@ours(
    "--runs", "DIR", "Use these runs as the data.  [default: the training runs, left out in folds]"
)
@_options.weights
@_options.pname
@_options.method
@_options.priors
@ours("-n --count", Count(), "Use only this many runs as the data.  [default: all]")
@ours("--folds", Count(2), "The model is trained again without each fold of its runs.", default=10)
@ours("--no-match", bool, "Only tune.")
@_options.outdir("closure")
@_options.jobs
@_options.seed
def command(ifile: str, **o: Any) -> None:
    """Tune and match with left-out runs as the data; report bias, pulls and coverage."""
    from prof_hm.cli._inputs import other_runs

    path = claim(o["outdir"], "closure", ["closure.json"]).root / "closure.json"
    model, goodness = prof_hm.load_ipol(ifile), prof_hm.Goodness(o["method"], priors=o["priors"])
    passed = {"weights": o["wfile"], "goodness": goodness, "match": not o["no_match"]}
    passed |= {key: o[key] for key in ("count", "folds", "seed")}
    if o["runs"]:
        no_effect("--runs needs no folds", "folds")
    with progress_bars() as progress:
        found = prof_hm.closure(model, other_runs(model, o, progress), progress=progress, **passed)
    prof_hm.save_closure(found, path.parent)
    tell(found.notes, str(path))
    show(found, "Closure with ")
    s = found.figures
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
