"""The directory of a verification: its numbers, and a figure if that is wanted."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_json
from prof_hm.results.verify import Verification

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("verify.json", "verify.pdf")


def save_verification(
    found: Verification, directory: PathLike, *, plots: bool = True
) -> dict[str, Any]:
    """Write ``verify.json`` and ``verify.pdf``.

    Parameters
    ----------
    found, directory
        What `verify` returned, and where to write. An earlier verification there is replaced.
    plots
        Whether to draw the figure.

    Returns
    -------
    dict
        The contents of ``verify.json``.

    Examples
    --------
    >>> found = prof_hm.verify("tunes", "more/0000")
    >>> prof_hm.save_verification(found, "verify", plots=False)["consistent"]
    True
    """
    record = found.record()
    files: dict[str, Content] = {FILES[0]: format_json(record)}
    if plots:
        from prof_hm.plots.canvas import render

        files[FILES[1]] = render(by_histogram(found), "pdf")
    Result(Path(directory), "verify").write(files, record)
    return record


def by_histogram(found: Verification) -> Figure:
    """Draw each histogram's real and predicted chi-square, and its miss of the emulator."""
    from prof_hm.plots.canvas import COLOURS, legend_label
    from prof_hm.plots.fit import data_of
    from prof_hm.plots.labels import row_names
    from prof_hm.plots.sheet import MOST_ROWS, listed, some_of

    ranked = sorted(found.runs, key=lambda name: _interest(found.runs[name]))
    runs = {name: found.runs[name] for name in ranked[: len(COLOURS)]}
    worst: dict[str, tuple[bool, float]] = {}
    for run in runs.values():
        for path, h in run["histograms"].items():
            failed, size = worst.get(path, (False, h["real_chi2"] / h["bins"]))
            worst[path] = failed or h["consistent"] is False, size
    paths = sorted(worst, key=worst.__getitem__, reverse=True)[:MOST_ROWS]
    cut = f" {len(runs)} of {len(found.runs)} runs are shown." * (len(runs) < len(found.runs))
    headings = f"Verification: {found._headline()}", some_of(len(paths), len(worst)) + cut
    sheet, (fit, test) = listed(
        row_names(paths, data_of(found.tune)), [3.4, 1.8], *headings, row=0.14 + 0.03 * len(runs)
    )
    for k, (colour, (name, run)) in enumerate(zip(COLOURS, runs.items(), strict=False)):
        keys = ("bins", "real_chi2", "predicted_chi2", "miss", "limit")
        bins, real, predicted, miss, limit = np.array(
            [[run["histograms"].get(path, {}).get(key) for path in paths] for key in keys], float
        )
        y = np.arange(len(paths)) + 0.7 * ((k + 0.5) / len(runs) - 0.5)
        label = (
            f"{legend_label(name)}{' (the tune)' * run['at_tune']}: χ² = {run['real_chi2']:,.1f}"
        )
        fit.bars(predicted / bins, real / bins, y, color=colour, lw=0.6)
        fit.plot(predicted / bins, y, "o", color=colour, markerfacecolor="white", markersize=4)
        fit.plot(real / bins, y, "o", color=colour, markersize=4, label=label)
        test.plot(miss / limit, y, "o", color=colour, markersize=4)
    fit.per_bin("χ² per bin against the data: real (filled), predicted (open)")
    test.axvline(1, color="black", linewidth=0.6)
    test.set(xlabel="Miss of the emulator / limit", xlim=(0, None))
    test.stripe()
    return sheet


def _interest(run: Any) -> tuple[bool, bool, bool]:
    """Put the tune first, then the runs that fail, then those that are only there to compare."""
    return not run["at_tune"], run["consistent"] is not False, run["consistent"] is True
