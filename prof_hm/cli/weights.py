"""``prof-hm weights``."""

from typing import Any

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import flag, heading, progress_bars, say, table, tell
from prof_hm.cli._outputs import claim

_MOST_HISTOGRAMS = 12


@define("weights", "ipol.dat -d ref -w weights.txt -o weights")
@_options.ipol_files
@_options.comparison
@_options.limits
@_options.method
@_options.discrepancy("0")
@ours("-m --minres", "TUNE", "Weigh this stored tune, with its data, weights and other settings.")
@ours("--drop-outliers", bool, "Give the outliers a weight of 0. Otherwise they are only listed.")
@_options.outdir("weights")
@ours("--no-plots", bool, "Draw no figure.")
@_options.seed
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Tell what each histogram does to a tune, and propose weight files.

    They balance the histograms, balance the analyses, or even out the histograms' chi-squares.
    """
    from prof_hm.cli import _inputs
    from prof_hm.plots.weights import FILES
    from prof_hm.results.weights import PROPOSALS

    claim(o["outdir"], "weights", FILES[: -1 if o["no_plots"] else None])
    with progress_bars() as progress:
        if o["minres"]:
            tune = _inputs.stored_tune(ifiles, o["minres"], o)[1]
        else:
            tune = _inputs.load_problem(ifiles, o).tune(progress=progress)
        found = prof_hm.weigh(tune, drop_outliers=o["drop_outliers"], progress=progress)
    record = prof_hm.save_weighing(found, o["outdir"], plots=not o["no_plots"])
    tell(found.notes, FILES[0])
    most = None if flag("debug") else _MOST_HISTOGRAMS
    head, *rows = found._rows()
    heading(f"{found._headline()}; the worst fitted first")
    table(list(map(str, head)), rows[: most and max(most, len(found.outliers))])
    _show_influence(record["histograms"], most)
    _show_proposals(record["tunes"])
    files = ", ".join(f"{name}.txt" for name in PROPOSALS)
    say(
        f"Wrote {files} to {o['outdir']}; give one to tune with -w. {FILES[1]} has every histogram."
    )


def _show_influence(histograms: Any, most: int | None) -> None:
    from prof_hm.plots.weights import furthest, opposed, ranked

    def drives(histogram: Any) -> str:
        return ", ".join(f"{n} {x:.0%}" for n, x in list(histogram["drives"].items())[:2])

    heading("Those that move the tune most")
    shown = ranked(histograms)[:most]
    rows = ([path, "{} {:+.1f}".format(*furthest(h)), drives(h)] for path, h in shown)
    table(["histogram", "without it, in errors", "drives"], rows)
    if pairs := [[a, b, f"{x:.1f}"] for x, a, b in opposed(histograms)[:most]]:
        heading("Those that pull against each other")
        table(["without", "this fits better", "by chi2"], pairs)


def _show_proposals(tunes: Any) -> None:
    def cell(tune: Any, name: str) -> str:
        shift = tune["shifts"].get(name) if tune is not tunes["given"] else None
        return f"{tune['parameters'][name]:.4g}" + ("" if shift is None else f" ({shift:+.1f})")

    heading("The tune with each set of weights, and its shift in errors")
    rows = [[n, *(cell(x, n) for x in tunes.values())] for n in tunes["given"]["parameters"]]
    for key in ("mean", "variance"):
        rows.append([f"({key} of chi2 per bin)", *(f"{x[key]:.3g}" for x in tunes.values())])
    table(["parameter", *tunes], rows)
