"""``prof-hm validate``."""

from __future__ import annotations

from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, extra
from prof_hm.cli._console import progress_bars, say, show, table, tell
from prof_hm.core.errors import listing


@define("validate", "ipol.dat --runs more-runs")
@click.argument("ifile", default="ipol.dat")
@extra("--runs", metavar="DIR", help="Test on these runs.  [default: leave each training run out]")
@_options.data
@_options.pname
@_options.outdir("validation")
@extra("--no-plots", is_flag=True, help="Write validation.json only.")
@_options.jobs
def command(ifile: str, **o: Any) -> None:
    """Test a surrogate on runs that it was not given.

    With data, the implausibility classification is against them; otherwise against a central run.
    """
    from prof_hm.cli._inputs import data_source, other_runs
    from prof_hm.cli._outputs import claim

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
        table(
            ["left out together", "error ratio", "within 1", "beyond 3"],
            (
                [name, x["error_ratio"], f"{x['within_1_sigma']:.1%}", f"{x['beyond_3_sigma']:.2%}"]
                for name, x in together.items()
            ),
        )
    ratios = {path: h["error_ratio"] for path, h in s["histograms"].items()}
    worst = sorted(ratios.items(), key=lambda item: -(item[1] > 0 and item[1]))
    table(["least accurate histograms", "error ratio"], worst[:5])
    titles = {
        "failing_bins": "Bins that fail",
        "untrusted_bins": "Bins that rule nothing out",
        "outlying_runs": "Outlying runs",
    }
    for key, title in titles.items():
        say(f"{title}: {listing(s[key], 25 if key == 'outlying_runs' else 4) or 'none'}.")
    say(f"Advice: {s['advice']}.")
    say(f"Wrote {place.root / 'validation.json'}{'' if o['no_plots'] else ' and diagnostics.pdf'}.")
