"""``prof-hm validate``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import define, extra
from prof_hm.cli._console import heading, progress_bars, say, table, tell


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
    from prof_hm import api
    from prof_hm.cli._inputs import data_source, other_runs
    from prof_hm.cli._outputs import claim
    from prof_hm.core.errors import listing
    from prof_hm.formats.records import Provenance, format_json
    from prof_hm.likelihood.validation import validate

    names = ["validation.json", *["diagnostics.pdf"] * (not o["no_plots"])]
    place = claim(o["outdir"], "validation", names)
    model, runs, source = api.load_ipol(ifile), None, data_source(o, required=False)
    reference = api.load_data(source, model.binning.paths) if source else None
    if o["runs"]:
        with progress_bars() as progress:
            runs = other_runs(model, o, progress)
    result = validate(model if runs else api.with_runs(model), runs, reference)
    s, root = result.summary(), place.root
    inputs = {
        **model.origin["files"],
        **(runs.inputs if runs else {}),
        **(reference.inputs if reference else {}),
    }
    record = s | Provenance(inputs=inputs).record("validation", result.notes)
    files: dict[str, str | bytes] = {"validation.json": format_json(record)}
    if not o["no_plots"]:
        from prof_hm.plots.canvas import render
        from prof_hm.plots.emulator import diagnostics

        files["diagnostics.pdf"] = render(diagnostics(result), "pdf")
    place.write(files)

    tell(result.notes)
    heading(f"{s['bins']} bins, tested on {s['runs']} runs ({s['method']})")
    table(
        ["diagnostic", "found", "expected"],
        [
            ["error ratio", f"{s['error_ratio']:.3f}", "1 at best"],
            ["within 1 standard deviation", f"{s['within_1_sigma']:.1%}", "68%"],
            ["beyond 3 standard deviations", f"{s['beyond_3_sigma']:.2%}", "under 1%"],
            ["mean standardised error", f"{s['mean_standardised_error']:+.3f}", "0"],
            ["wrongly ruled out", f"{s['misclassified']:.2%}", "under 0.5%"],
        ],
    )
    if together := s["left_out_together"]:
        table(
            ["left out together", "error ratio", "within 1", "beyond 3"],
            (
                [name, x["error_ratio"], f"{x['within_1_sigma']:.1%}", f"{x['beyond_3_sigma']:.2%}"]
                for name, x in together.items()
            ),
        )
    worst = sorted(
        s["histograms"].items(),
        key=lambda item: -(item[1]["error_ratio"] > 0 and item[1]["error_ratio"]),
    )[:5]
    table(
        ["least accurate histograms", "error ratio"],
        ([path, h["error_ratio"]] for path, h in worst),
    )
    titles = {
        "failing_bins": "Bins that fail",
        "untrusted_bins": "Bins that rule nothing out",
        "outlying_runs": "Outlying runs",
    }
    for key, title in titles.items():
        say(f"{title}: {listing(s[key], 25 if key == 'outlying_runs' else 4) or 'none'}.")
    say(f"Advice: {s['advice']}.")
    say(f"Wrote {root / 'validation.json'}{'' if o['no_plots'] else ' and diagnostics.pdf'}.")
