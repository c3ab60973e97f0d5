"""``prof-hm tune-nest``."""

from __future__ import annotations

from typing import Any

from prof_hm.cli import _options
from prof_hm.cli._base import Number, count, define, option
from prof_hm.cli._console import heading, progress_bars, say, table, tell


@define("tune-nest", "ipol.dat -d ref --wfile weights.txt --nest-points 400")
@_options.ipol_files
@_options.comparison
@_options.outdir("tunes")
@_options.limits
@_options.method
@_options.error_cap
@option("--nest-points", type=count(3, 100_000), default=1000, help="Live points.")
@option(
    "--nest-tol", type=Number(0, min_open=True), default=0.1, help="Tolerance on the log evidence."
)
@option(
    "--nest-eff",
    type=Number(0.001, 1),
    default=0.8,
    help="Sampling efficiency; the bounding ellipsoids grow by its inverse.",
)
@option("--nest-resume", is_flag=True, help="Go on from the checkpoint in the output directory.")
@option("--nest-update", type=count(), default=1000, help="Evaluations between checkpoints.")
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Sample the posterior of a flat prior and ln L = -GOF / 2, by nested sampling."""
    import json
    from pathlib import Path

    from prof_hm.cli import _inputs
    from prof_hm.cli._outputs import claim
    from prof_hm.core.errors import caution, optional_import
    from prof_hm.formats.outputs import check_file
    from prof_hm.results.nested import NEST_FILES, Checkpoint, save_nested
    from prof_hm.tuning.nested import Nesting, nested_sampling

    version = optional_import("dynesty", "tune-nest").__version__
    files, folders = _inputs.split_arguments(ifiles)
    problem = _inputs.load_problem(files, str(_inputs.data_source(o, *folders[:1])), o)
    claim(o["outdir"], "tune-nest", NEST_FILES, {"inputs": problem.provenance.inputs})
    check_file(resume := Path(o["outdir"], "PROFNESTresume.npz"), "checkpoint")
    best = problem.tune()
    settings = Nesting(o["nest_points"], o["nest_tol"], o["nest_eff"], o["seed"])
    key = json.dumps(
        [
            sorted(problem.provenance.inputs.values()),
            best.gof,
            settings.points,
            settings.efficiency,
            settings.seed,
            version,
        ]
    )
    checkpoint = Checkpoint(resume, key)
    with progress_bars() as progress:
        progress("Nested sampling", 0, 1)
        found = nested_sampling(
            best,
            settings,
            checkpoint.read() if o["nest_resume"] else None,
            checkpoint.write,
            o["nest_update"],
        )
        progress("Nested sampling", 1, 1)
    narrow = caution(
        "posterior",
        "width",
        "takes the bins as independent, and so is narrower than tune's calibrated errors",
    )
    notes = [*problem.target.notes, narrow]
    stats = save_nested(best, found, o["outdir"], problem.provenance.record("tune-nest", notes))
    tell(notes)
    heading(
        f"ln Z = {found.log_evidence:.2f} +- {found.log_evidence_error:.2f}, from "
        f"{len(found.weights)} samples"
    )
    rows = (
        [name, x["median"], x["sigma"], best.errors[name]]
        for name, x in zip(stats["parameters"], stats["marginals"], strict=True)
    )
    table(["parameter", "median", "sigma", "tune's error"], rows)
    say(f"Wrote PROFNEST* and nest_ipolhistos.yoda to {o['outdir']}.")
