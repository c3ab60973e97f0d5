"""``prof-hm validate``."""

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import progress_bars, say, show, table, tell
from prof_hm.cli._outputs import claim
from prof_hm.core.errors import listing


@define("validate", "ipol.dat --runs more-runs")
@click.argument("ifile", default="ipol.dat")
@ours("--runs", "DIR", "Test on these runs.  [default: leave each training run out]")
@_options.data
@_options.pname
@_options.outdir("validation")
@ours("--no-plots", bool, "Write validation.json only.")
@_options.jobs
def command(ifile: str, **o: Any) -> None:
    """Test a surrogate on runs that it was not given.

    With data, the implausibility classification is against them; otherwise against a central run.
    """
    from prof_hm.cli._inputs import data_source, other_runs

    names = ["validation.json", *["diagnostics.pdf"] * (not o["no_plots"])]
    place = claim(o["outdir"], "validation", names)
    model, source = prof_hm.load_ipol(ifile), data_source(o, required=False)
    reference = prof_hm.load_data(source, model.binning.paths) if source else None
    with progress_bars() as progress:
        result = prof_hm.validate(model, other_runs(model, o, progress), reference)
    s = prof_hm.save_validation(result, place.root, plots=not o["no_plots"])
    tell(result.notes)
    show(result)
    if together := s["left_out_together"]:
        rows = [
            [name, x["error_ratio"], f"{x['within_1_sigma']:.1%}", f"{x['beyond_3_sigma']:.2%}"]
            for name, x in together.items()
        ]
        table(["left out together", "error ratio", "within 1", "beyond 3"], rows)
    ratios = {path: h["error_ratio"] for path, h in s["histograms"].items()}
    worst = sorted(ratios.items(), key=lambda item: -item[1] if item[1] > 0 else 0)  # or NaN
    table(["least accurate histograms", "error ratio"], worst[:5])
    say(f"Bins that fail: {listing(s['failing_bins']) or 'none'}.")
    say(f"Bins that rule nothing out: {listing(s['untrusted_bins']) or 'none'}.")
    say(f"Outlying runs: {listing(s['outlying_runs'], 25) or 'none'}.")
    say(f"Advice: {s['advice']}.")
    say(f"Wrote {place.root / 'validation.json'}{'' if o['no_plots'] else ' and diagnostics.pdf'}.")
