"""``prof-hm posterior``."""

from typing import Any

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, define, ours
from prof_hm.cli._console import heading, no_effect, progress_bars, say, show, table, tell
from prof_hm.cli._outputs import claim
from prof_hm.core.errors import FitError


@define("posterior", "ipol.dat -d ref -w weights.txt -o posterior")
@_options.ipol_files
@_options.comparison
@ours("-m --minres", "TUNE", "Take the inputs and settings from this tune.")
@_options.limits
@_options.outdir("posterior")
@_options.method
@_options.discrepancy("0")
@_options.error_kinds
@ours("--samples", Count(100, 100_000), "Effective samples to reach.", default=1000)
@ours("--no-plots", bool, "Draw no figures.")
@_options.seed
@_options.jobs
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Sample the posterior of the likelihood and priors, and give intervals, modes and bands.

    The likelihood is calibrated as a tune's errors are.
    """
    from prof_hm.cli import _inputs
    from prof_hm.plots.posterior import FIGURES, FILES

    if o["minres"]:
        no_effect("the tune's kind of errors carries over", "plain_errors")
        problem, tune = _inputs.stored_tune(ifiles, o["minres"], o | {"seed": 0})
    else:
        problem = _inputs.load_problem(ifiles, o)
    names = FILES + FIGURES * (not o["no_plots"])
    claim(o["outdir"], "posterior", names, {"inputs": problem.provenance.inputs})
    with progress_bars() as progress:
        if not o["minres"]:
            tune = problem.tune(plain_errors=o["plain_errors"], progress=progress)
        found = prof_hm.posterior(tune, o["samples"], seed=o["seed"], progress=progress)
    prof_hm.save_posterior(found, o["outdir"], plots=not o["no_plots"])
    tell(found.notes, FILES[0])
    show(found, "Posterior: ")
    if len(modes := found.modes) > 1:
        heading("The intervals above span all modes. By mode:")
        header = (f"mode {k}, {mode['share']:.0%}" for k, mode in enumerate(modes, 1))
        rows = (
            [name, *(f"{x['mean'][name]:.4g} +- {x['sigma'][name]:.2g}" for x in modes)]
            for name in found.intervals
        )
        table(["parameter", *header], rows)
    say(f"Wrote {', '.join(names)} to {o['outdir']}.")
    if not found.converged:
        raise FitError(
            f"the samples in {o['outdir']} have not converged; raise --samples, or narrow the "
            "problem with --limits or --priors"
        )
