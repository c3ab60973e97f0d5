"""``prof-hm match``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Count, Number, define, ours
from prof_hm.cli._console import heading, no_effect, progress_bars, say, table, tell


@define(
    "match", "wave1.dat wave2.dat -d ref -w weights.txt --discrepancy 3% --next 100 -t pythia.cmnd"
)
@_options.ipol_files
@_options.comparison
@_options.outdir("match")
@_options.discrepancy("learnt; 0 for pseudo-data")
@ours("--discrepancy-floor", "X%", "The least that is learnt.", default="2%")
@ours(
    "--scan-discrepancy",
    "X%,Y%,...",
    "Also give the volume and ranges at these levels, flat and as the floor.",
)
@ours(
    "--rule measure",
    ["max", "multivariate"],
    "Judge bins one by one, or each histogram as a whole.",
    default="max",
)
@ours("--nth", Count(), "Use the n-th largest implausibility.", default=1)
@ours(
    "--cutoff",
    Number(0, min_open=True),
    "A fixed cutoff, such as the paper's 3.  [default: calibrated]",
)
@ours(
    "--keep",
    Number(0.5, 1, max_open=True),
    "Probability that the calibrated cutoff keeps the truth, over all waves.",
    default=0.95,
)
@ours(
    "--outputs",
    ["all", "principal"],
    "Which bins count: all, or the paper's few per histogram, which leave a larger region.",
    default="all",
)
@ours("-n --points", Count(10), "Points to write.", default=1000)
@ours(
    "--particles",
    Count(100),
    "The sampler's points; more give a better volume.  [default: 1000 to 2000]",
)
@ours("--check", "PATH", "Judge a parameter file or each run of a directory.", multiple=True)
@ours("--next next_runs", Count(1, 100_000), "Write N runs for the next wave.")
@ours("--next-dir", "DIR", "Where to write them.  [default: OUTDIR/next]")
@_options.templates
@_options.reweight
@_options.pname
@ours("--tunes", Count(0, 1000), "Representative tunes to write.", default=10)
@ours("--posterior", Count(0), "Posterior samples to write.", default=0)
@ours(
    "--also",
    "IFILE",
    "Add this file's histograms to the envelope, without matching them.",
    multiple=True,
)
@ours("--combine", "MATCHDIR", "Span this match's envelope and another model's.")
@_options.jobs
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Find every region of the parameters that the data do not rule out.

    Several ipol files are successive waves. In a weight file, any positive weight selects a bin.
    """
    from dataclasses import replace
    from pathlib import Path

    from prof_hm import api
    from prof_hm.cli import _inputs
    from prof_hm.cli._outputs import claim, typed_paths
    from prof_hm.cli._summaries import show_match
    from prof_hm.design.in_region import POOL
    from prof_hm.formats.outputs import Result
    from prof_hm.formats.proposals import check_proposals
    from prof_hm.formats.reweight import Room
    from prof_hm.likelihood.discrepancy import Discrepancy, levels_of
    from prof_hm.matching.match import match
    from prof_hm.matching.scan import scan_discrepancy
    from prof_hm.matching.settings import Matching, Rule
    from prof_hm.results import match as stored
    from prof_hm.surrogates.storage import with_their_errors

    if o["cutoff"]:
        no_effect("--cutoff fixes the cutoff", "keep")
    if not o["next_runs"]:
        no_effect("no runs are written without --next", "templates", "next_dir", "reweight")
    if not o["posterior"]:
        no_effect("priors shape only --posterior, and not the region", "priors")
    rule = Rule(o["measure"], o["nth"], o["cutoff"], o["keep"], o["outputs"])
    levels = o["scan_discrepancy"] and levels_of(o["scan_discrepancy"])
    files, folders = _inputs.split_arguments(ifiles)
    more = {"other_files": o["combine"] and Path(o["combine"], "envelope.yoda")}
    by_wave = with_their_errors(files or ["ipol.dat"])
    problems = [_inputs.load_problem([*own, *folders], o | more) for own in by_wave]
    theory = () if o["theory_error"] is None else f"{o['theory_error']}%"
    discrepancy = problems[0].goodness.discrepancy or theory
    points = max(o["points"], POOL * (o["next_runs"] or 0))
    settings = Matching(
        rule, discrepancy, points, o["particles"], o["seed"], o["discrepancy_floor"]
    )
    if problems[0].target.pseudo or any(not x.pattern for x in Discrepancy.rules(discrepancy)):
        no_effect("no discrepancy is learnt here", "discrepancy_floor")

    # Whatever can be wrong with the other inputs, or with the output's place, shows at once.
    space = problems[0].model.space
    layout = _inputs.layout_of(o)
    layout.files(space.mapping(space.low), {"N": "0000"})
    wanted = {key: o[key] for key in ("tunes", "posterior")}
    wanted["check"] = stored.points_to_check(o["check"], space, o["pname"]) or None
    wanted["combine"] = stored.load_envelope(o["combine"]) if o["combine"] else None
    also = [api.load_ipol(name) for name in o["also"]]
    inputs = {name: sha for p in problems for name, sha in p.provenance.inputs.items()}
    provenance = replace(problems[0].provenance, inputs=inputs)
    names = stored.match_files(len(problems), **wanted)
    if levels:
        from prof_hm.plots.discrepancy import SCAN_FILES, scan_files

        names += SCAN_FILES
    root = claim(o["outdir"], "match", names, provenance.record("match")).root
    directory = Path((o["next_runs"] and o["next_dir"]) or root / "next")
    if directory.resolve() == root.resolve():
        raise click.UsageError("--next-dir is the output directory; give the runs one of their own")
    if o["next_runs"]:
        check_proposals(directory, typed_paths())
        layout.points({"": space.mapping(space.low)}, Room.of_space(space, space.low, space.high))
    if Result(root / "next", "next").unused_runs():
        check_proposals(root / "next", typed_paths())

    with progress_bars() as progress:
        waves = [(problem.model, problem.target) for problem in problems]
        result = match(waves, settings, jobs=o["jobs"], progress=progress)
        if not result.empty:
            progress(step := "Searching for the region's ends", 0, 1)
            result = result.reaching(result.extent)
            progress(step, 1, 1)
        if levels:
            scan = scan_discrepancy(result, levels, jobs=o["jobs"], progress=progress)
            wanted["figures"] = scan_files(scan, provenance)
    wanted["priors"] = problems[-1].goodness.priors
    wanted |= {"unmatched": also, "settings": problems[-1].record(root)}
    summary = stored.save_match(result, root, provenance, **wanted)
    show_match(summary)
    if levels:
        heading(f"Against the discrepancy (see {' and '.join(SCAN_FILES)})")
        header, *rows = scan.table()
        table(header, rows)
    known = {note for note in problems[-1].model.notes if note.kind != "patch"}  # from training
    tell((note for note in result.notes if note not in known), "summary.json")
    wrote = "conflicts.txt" if result.empty else f"{len(result.sample)} points, the envelope"
    say(f"Wrote {wrote} and summary.json to {o['outdir']}.")
    if o["next_runs"]:
        if written := stored.save_next_wave(result, o["next_runs"], directory, layout):
            say(f"Wrote runs {written[0]} to {written[-1]} in {directory}.")
        elif not result.empty:
            say(f"{directory} already has these runs.")
