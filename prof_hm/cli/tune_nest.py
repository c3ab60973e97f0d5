"""``prof-hm tune-nest``."""

from typing import Any

from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, theirs
from prof_hm.cli._console import heading, progress_bars, say, table, tell
from prof_hm.cli._outputs import claim
from prof_hm.formats.outputs import check_file


@define("tune-nest", "ipol.dat -d ref --wfile weights.txt --nest-points 400")
@_options.ipol_files
@_options.comparison
@_options.outdir("tunes")
@_options.limits
@_options.method
@_options.discrepancy("0")
@_options.error_kinds
@_options.error_cap
@theirs("--nest-points", Count(3, 100_000), "Particles of the sampler.", default=1000)
@theirs("--nest-tol", Number(0, min_open=True), "Error to aim at in ln Z.", default=0.1)
@theirs("--nest-eff", Number(0.001, 1), "Lower mixes the particles better.", default=0.8)
@theirs("--nest-resume", bool, "Go on from the checkpoint in the output directory.")
@theirs("--nest-update", Count(), "Evaluations between checkpoints.", default=1000)
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Sample the same posterior as posterior does, in Professor's layout, with its evidence."""
    from pathlib import Path

    from prof_hm.cli import _inputs
    from prof_hm.results.nested import NEST_FILES, Checkpoint, save_nested
    from prof_hm.tuning.nested import Nesting, nested_sampling

    problem = _inputs.load_problem(ifiles, o)
    claim(o["outdir"], "tune-nest", NEST_FILES, {"inputs": problem.provenance.inputs})
    check_file(resume := Path(o["outdir"], "PROFNESTresume.npz"), "checkpoint")
    settings = Nesting(o["nest_points"], o["nest_tol"], o["nest_eff"], o["seed"])
    best = problem.tune(plain_errors=o["plain_errors"])
    kept = Checkpoint.of(resume, best, settings)
    known = kept.read() if o["nest_resume"] else None
    with progress_bars() as bar:
        found = nested_sampling(best, settings, known, kept.write, o["nest_update"], progress=bar)
    marginals = zip(found.names, save_nested(best, found, o["outdir"])["marginals"], strict=True)
    tell(found.notes)
    heading(found._headline())
    rows = ([name, x["median"], x["sigma"], best.errors[name]] for name, x in marginals)
    table(["parameter", "median", "sigma", "tune's error"], rows)
    say(f"Wrote PROFNEST* and nest_ipolhistos.yoda to {o['outdir']}.")
