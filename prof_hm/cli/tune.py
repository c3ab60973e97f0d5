"""``prof-hm tune``."""

import shlex
from pathlib import Path
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, ours, theirs
from prof_hm.cli._console import heading, no_effect, progress_bars, say, tell
from prof_hm.cli._outputs import claim, typed_paths


@define("tune", "ipol.dat -d ref -w weights.txt -o tunes")
@_options.ipol_files
@_options.comparison
@_options.limits
@ours(
    "--from earlier",
    "TUNE",
    "Tune a later stage: what is not freed stays at this tune, and brings its covariance.",
)
@ours(
    "--free",
    "PATTERN",
    "The parameters that the stage fits: names, wildcards or regular expressions.",
    multiple=True,
)
@ours(
    "--propose-stages",
    bool,
    "Divide this tune into stages, and write their weight files and commands to OUTDIR.",
)
@ours("--stages stage_count", Count(2, 20), "How many to propose.  [default: 2 or 3]")
@_options.outdir("tunes")
@_options.method
@ours(
    "--variance",
    ["auto", "floating", "held"],
    "Let the denominator follow the parameters, or hold it at the best fit; auto holds it if "
    "it would pull the fit.",
    default="auto",
)
@_options.error_kinds
@theirs("-m --minos", bool, "Also find asymmetric errors with MINOS.")
@theirs("-x --allow-extrapolation", bool, "Let parameters leave the runs' box.")
@theirs(
    "--gof-function function",
    ["chi2", "chiRegularized", "tanhChi2", "sigmoidChi2", "chi2xsec"],
    "The goodness of fit.",
    default="chi2",
)
@_options.discrepancy("0")
@theirs("--norm-weights", bool, "Divide each weight by the sum over its histogram.")
@ours(
    "--run-size",
    Number(0, 10**9),
    "Minimise the real chi-square of a run with this many times a typical run's events.",
    metavar="N",
)
@ours("--starts", Count(1, 10_000), "Starting points.", default=8)
@ours("--region", "MATCHDIR", "Also fit from each mode of this match, and report each.")
@ours("--region-discrepancy", bool, "Fit with each bin's discrepancy as in that match.")
@theirs(
    "-s --strategy",
    Count(0, 2),
    "MIGRAD's strategy. At 1, it runs only if a descent stalls.",
    default=1,
)
@theirs("--max-calls", Count(1, 10**9), "Most evaluations in one MIGRAD attempt.", default=10_000)
@theirs("--max-attempts", Count(), "Most MIGRAD attempts.", default=10)
@theirs("--scan-num --scan", Count(0), "Also start from the best of this many points.", default=0)
@_options.scan("uniform", "the scan and the starts")
@_options.error_cap
@ours(
    "--next next_runs",
    Count(1, 10_000),
    "Write the N runs that would most improve this tune to OUTDIR/next.",
)
@ours("--next-ranges", "FILE", "Ranges within which those runs may go beyond the present ones.")
@_options.templates
@_options.reweight
@ours("--pname", "NAME", "Each new run's parameter file.", default="params.dat")
@theirs("--profiles", bool, "Plot each parameter's slice and profile.")
@theirs("--contours", bool, "Plot each pair's contours.")
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Fit the parameters to data, with errors that include the surrogate's.

    Ipol files of different histograms are fitted jointly; those of the same histograms over
    different boxes are patches.
    """
    from prof_hm.cli._inputs import layout_of
    from prof_hm.cli._summaries import show_advice, show_tune
    from prof_hm.results.next_steps import Standing, advise_tune
    from prof_hm.results.tune import TUNE_FILES, save_tune

    # Whatever could stop the command is tried before the fit.
    problem, root = _problem(ifiles, o), Path(o["outdir"])
    space, layout = problem.model.space, layout_of(o)
    varied = problem.search.box(space).varied.nonzero()[0].tolist()
    if proposing := o["propose_stages"] or o["stage_count"]:
        from prof_hm.design.stages import require_parts

        sizes = len(varied), len(problem.target.binning.axes)
        require_parts(o["stage_count"], *sizes, staged=bool(problem.stage))
    search, names = _search(space, o), [*TUNE_FILES, *(x.name for x in layout.templates)]
    if scanned := [kind for kind in ("profile", "contour") if o[f"{kind}s"]]:
        from prof_hm.plots.canvas import rendered
        from prof_hm.plots.fit import scan_names, scans

        names += [name for kind in scanned for name in scan_names(space, kind, varied)]
    layout.files(space.mapping(space.low), {"N": "0000"})
    ranges = _next_ranges(space, layout, o)
    claim(o["outdir"], "tune", names, {"inputs": problem.provenance.inputs})

    with progress_bars() as progress:
        errors = {key: o[key] for key in ("minos", "plain_errors")}
        result = problem.tune(**search, **errors, progress=progress)
    tell(result.notes, "results.json")
    figures: dict[str, bytes] = {}
    for kind in scanned if result.valid else ():
        figures |= rendered(scans(result, kind))
    show_tune(record := save_tune(result, o["outdir"], figures=figures, layout=layout))
    say(f"Wrote {root / 'tune.dat'}, results.txt, results.json, tune.npy and ipolhistos.yoda.")
    if proposing:
        _propose(result, o["stage_count"], root)
    if o["next_runs"]:
        runs = prof_hm.next_runs(result, o["next_runs"], ranges=ranges, seed=o["seed"])
        written = prof_hm.save_next_runs(runs, root / "next", layout)
        tell(runs.notes)
        where = f"Wrote runs {written[0]} to {written[-1]} in" if written else "They are already in"
        say(f"Proposed: {runs._headline()}. {where} {root / 'next'}.")
    standing = Standing(o["outdir"], problem.model.origin, proposed=bool(o["next_runs"]))
    show_advice(advise_tune(record, standing))


def _problem(ifiles: tuple[str, ...], o: dict[str, Any]) -> "prof_hm.Problem":
    from prof_hm.cli import _inputs

    files, folders = _inputs.split_arguments(ifiles, 2)  # the data's, and the runs'
    if bool(o["earlier"]) != bool(o["free"]):
        raise click.UsageError(
            "a later stage needs both --from TUNE and --free PATTERN; for a first stage, TUNE can "
            "be a parameter file"
        )
    o["runsdir"] = o["runsdir"] or (folders[1] if len(folders) > 1 else None)
    problem = _inputs.load_problem([*files, *folders[:1]], o)
    if o["region_discrepancy"]:
        from prof_hm.results.region import load_region

        if not o["region"] or o["discrepancy"] or o["theory_error"]:
            raise click.UsageError("--region-discrepancy needs --region, and no other discrepancy")
        problem = problem.with_discrepancy_of(load_region(o["region"])[0].likelihood)
    return problem.after(o["earlier"], o["free"]) if o["earlier"] else problem


def _search(space: Any, o: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of `Search` that the options give."""
    from prof_hm.sampling.cube import unit_points
    from prof_hm.tuning.minimise import Migrad

    if not (number := o["scan_num"]):
        no_effect("there is no scan without --scan-num", "scan_sampler")
    return {
        "starts": o["starts"],
        "scan": unit_points(o["scan_sampler"], number, len(space), o["seed"]) if number else None,
        "modes": _mode_starts(o["region"], space) if o["region"] else None,
        "migrad": Migrad(o["strategy"], o["max_calls"], o["max_attempts"]),
    }


def _next_ranges(space: Any, layout: Any, o: dict[str, Any]) -> Any:
    """Check that the next runs can be written, and return the ranges that they may go to."""
    if not o["next_runs"]:
        no_effect("no runs are written without --next", "pname", "next_ranges", "reweight")
        return ()
    from prof_hm.design.for_tune import limits_of
    from prof_hm.formats.proposals import check_proposals
    from prof_hm.formats.reweight import Room

    check_proposals(Path(o["outdir"], "next"), typed_paths())
    layout.points({"": space.mapping(space.low)}, Room.of_space(space, space.low, space.high))
    ranges = prof_hm.read_ranges(o["next_ranges"]) if o["next_ranges"] else ()
    limits_of(ranges, space)
    return ranges


def _propose(result: Any, number: int | None, root: Path) -> None:
    stages = prof_hm.propose_stages(result, number)
    record = prof_hm.save_stages(stages, root)
    tell(stages.notes)
    heading(f"Stages: {stages._headline()}")
    for k, (free, paths) in enumerate(zip(stages.free, stages.histograms, strict=True), 1):
        say(f"{k}. {', '.join(free)}: to the {len(paths)} histogram(s) of {root}/stage{k}.txt")
    say(
        f"A round leaves {stages.left_per_round:.0%} of a misplacement, and the errors end at up "
        f"to {max(stages.error_growth.values()):.2f} times this fit's. To make the staged tune "
        f"{root / record['result']}: sh {shlex.quote(str(root / 'stages.sh'))}"
    )


def _mode_starts(directory: str, space: Any) -> Any:
    import numpy as np

    from prof_hm.core.errors import InputError
    from prof_hm.formats.records import opened_record

    with opened_record(Path(directory, "summary.json"), "match") as summary:
        if not summary["modes"]:
            raise InputError(f"{directory}: that match is empty, so it has no mode to start from")
        return np.array([space.vector(mode["best_point"], directory) for mode in summary["modes"]])
