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
_MOST_HISTOGRAMS = 60  # that one page shows legibly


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
    from prof_hm.plots.canvas import COLOURS, canvas, literal

    ranked = sorted(found.runs, key=lambda name: _interest(found.runs[name]))
    runs = {name: found.runs[name] for name in ranked[: len(COLOURS)]}
    worst: dict[str, tuple[bool, float]] = {}
    for run in runs.values():
        for path, h in run["histograms"].items():
            failed, size = worst.get(path, (False, h["real_chi2"] / h["bins"]))
            worst[path] = failed or h["consistent"] is False, size
    paths = sorted(worst, key=worst.__getitem__)[-_MOST_HISTOGRAMS:]
    height = 1.6 + 0.17 * len(paths) + 0.2 * len(runs)
    figure, (fit, test) = canvas(1, 2, (9.0, height), sharey=True, width_ratios=[2, 1])
    for k, (colour, (name, run)) in enumerate(zip(COLOURS, runs.items(), strict=False)):
        keys = ("bins", "real_chi2", "predicted_chi2", "miss", "limit")
        bins, real, predicted, miss, limit = np.array(
            [[run["histograms"].get(path, {}).get(key) for path in paths] for key in keys], float
        )
        y = np.arange(len(paths)) + 0.6 * (0.5 - (k + 0.5) / len(runs))
        label = f"{literal(name)}{' (the tune)' * run['at_tune']}: χ² = {run['real_chi2']:.5g}"
        fit.hlines(y, predicted / bins, real / bins, colour, linewidth=0.6)
        fit.plot(predicted / bins, y, "o", color=colour, markerfacecolor="white", markersize=4)
        fit.plot(real / bins, y, "o", color=colour, markersize=4, label=label)
        test.plot(miss / limit, y, "o", color=colour, markersize=4)
    fit.set_xscale("symlog", linthresh=1)
    fit.set_yticks(range(len(paths)), list(map(literal, paths)), fontsize=7)
    fit.set(xlabel="χ² per bin against the data: real (filled), predicted (open)")
    fit.set_ylim(-0.7, len(paths) - 0.3)
    test.set(xlabel="miss of the emulator / limit")
    for plot in (fit, test):
        plot.axvline(1, color="grey", linewidth=0.8)
        plot.set_xlim(left=0)
        plot.grid(axis="y", alpha=0.25)
    shown = (len(runs), len(found.runs), "runs"), (len(paths), len(worst), "histograms")
    cut = "".join(
        f"; {some} of {every} {what} shown" for some, every, what in shown if some < every
    )
    figure.suptitle(f"Verification: {found._headline()}{cut}", fontsize=10)
    figure.legend(loc="outside lower center", frameon=False, fontsize=8)
    return figure


def _interest(run: Any) -> tuple[bool, bool, bool]:
    """Put the tune first, then the runs that fail, then those that are only there to compare."""
    return not run["at_tune"], run["consistent"] is not False, run["consistent"] is True
