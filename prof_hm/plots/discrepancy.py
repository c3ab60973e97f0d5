"""Figures of a history match's discrepancy, and the files of a scan against it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.scan import DiscrepancyScan
from prof_hm.plots.canvas import BLUE, ORANGE, canvas, literal, render

SCAN_FILES = ("discrepancy_scan.json", "discrepancy_scan.pdf")
_MOST = 40  # histograms
_COLUMNS = 4


def by_histogram(told: Mapping[str, Any]) -> Figure:
    """Draw each raised bin's discrepancy, in a row for its histogram."""
    rows: dict[str, list[float]] = {}
    for name, raised in told["raised_bins"].items():
        rows.setdefault(name.rpartition("#")[0], []).append(100 * raised["discrepancy"])
    paths = list(rows)[:_MOST]
    figure, plot = canvas(size=(7.0, 1.3 + 0.18 * len(paths)))
    for i, path in enumerate(paths):
        plot.plot(rows[path], [i] * len(rows[path]), "o", color=ORANGE, ms=4, alpha=0.7)
    plot.axvline(100 * told["floor"], color="grey", ls="--", label="floor")
    counts = (f"({len(rows[path])} of {told['histograms'][path]['bins']})" for path in paths)
    plot.set_yticks(range(len(paths)), [f"{literal(p)} {next(counts)}" for p in paths], fontsize=7)
    plot.set(xscale="log", xlabel="Discrepancy [%]", ylim=(len(paths) - 0.3, -0.7))
    plot.xaxis.set_major_formatter("{x:g}")
    plot.xaxis.set_minor_formatter(NullFormatter())
    plot.grid(axis="y", lw=0.3)
    plot.legend(frameon=False, loc="lower right")
    return figure


def scan_figure(scan: DiscrepancyScan) -> Figure:
    """Draw the volume, and each parameter's range within its box, level by level."""
    count = 1 + len(scan.box)
    shape = -(-count // _COLUMNS), min(count, _COLUMNS)
    figure, grid = canvas(*shape, size=(2.9 * shape[1], 0.4 + 2.4 * shape[0]), squeeze=False)
    plots, places = grid.ravel(), np.arange(len(scan.flat))
    kinds = ("flat", scan.flat, BLUE, -0.1), ("floor, learnt upward", scan.learnt, ORANGE, 0.1)
    for label, rows, colour, shift in (kind for kind in kinds if kind[1]):
        x = places + shift
        volume = np.array([row["volume"] or np.nan for row in rows])
        error = np.array([row["volume_error"] for row in rows])
        bars = [volume - volume / (1 + error / volume), error]
        plots[0].errorbar(x, volume, bars, fmt="o-", color=colour, label=label)
        for at in x[np.isnan(volume)]:
            foot = plots[0].get_xaxis_transform()
            plots[0].text(at, 0.03, "empty", color=colour, rotation=90, ha="center", transform=foot)
        for plot, name in zip(plots[1:], scan.box, strict=False):
            ends = np.array([row["ranges"].get(name, [np.nan] * 2) for row in rows])
            plot.vlines(x, *ends.T, color=colour, lw=5)
    left = any(row["volume"] for row in (*scan.flat, *scan.learnt))
    plots[0].set(yscale="log" if left else "linear", ylabel="Share of the box")
    for plot, (name, box) in zip(plots[1:], scan.box.items(), strict=False):
        plot.set(ylabel=literal(name), ylim=box)
    for i, plot in enumerate(plots):
        plot.set_xticks(places, [percent(row["discrepancy"]) for row in scan.flat])
        plot.set(xlabel="Discrepancy", xlim=(-0.5, len(places) - 0.5), visible=i < count)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def scan_files(scan: DiscrepancyScan, provenance: Provenance) -> dict[str, Content]:
    record = format_json(vars(scan) | provenance.record("discrepancy scan"))
    return dict(zip(SCAN_FILES, (record, render(scan_figure(scan), "pdf")), strict=True))


def save_discrepancy_scan(
    scan: DiscrepancyScan, directory: PathLike, provenance: Provenance | None = None
) -> None:
    """Write ``discrepancy_scan.json`` and its figure.

    Parameters
    ----------
    scan, directory
        What `scan_discrepancy` returns, and where to write it.
    provenance
        The seed and inputs to record.

    Examples
    --------
    >>> found = prof_hm.match("ipol.dat", "ref", particles=300)
    >>> prof_hm.save_discrepancy_scan(prof_hm.scan_discrepancy(found, "5%"), "levels")
    """
    Result(Path(directory), "discrepancy-scan").write(scan_files(scan, provenance or Provenance()))
