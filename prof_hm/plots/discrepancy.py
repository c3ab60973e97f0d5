"""Figures of a history match's discrepancy, and the files of a scan against it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.scan import DiscrepancyScan
from prof_hm.plots.canvas import BLUE, ORANGE, render
from prof_hm.plots.labels import row_names
from prof_hm.plots.progress import volume_bars
from prof_hm.plots.sheet import listed, panels, some_of

SCAN_FILES = ("discrepancy_scan.json", "discrepancy_scan.pdf")
_MOST = 40  # histograms
_COLUMNS = 4


def by_histogram(told: Mapping[str, Any], data: str) -> Figure:
    """Draw each raised bin's discrepancy, in a row for its histogram."""
    rows: dict[str, list[float]] = {}
    for name, raised in told["raised_bins"].items():
        rows.setdefault(name.rpartition("#")[0], []).append(100 * raised["discrepancy"])
    paths = list(rows)[:_MOST]
    counts = (f": {len(rows[path])} of {told['histograms'][path]['bins']}" for path in paths)
    names = [name + next(counts) for name in row_names(paths, data)]
    title, cut = (
        "The bins that need more discrepancy than the floor",
        some_of(len(paths), len(rows)),
    )
    sheet, (plot,) = listed(names, [3.2], title, cut)
    x, y = zip(*((x, i) for i, path in enumerate(paths) for x in rows[path]), strict=True)
    plot.plot(x, y, "o", color=ORANGE, ms=4, alpha=0.7, label="a bin")
    plot.axvline(100 * told["floor"], color="grey", ls="--", label="floor")
    plot.set(xscale="log", xlabel="Discrepancy [%]")
    return sheet


def scan_figure(scan: DiscrepancyScan) -> Figure:
    """Draw the volume, and each parameter's range within its box, level by level."""
    sheet = panels(1 + len(scan.box), _COLUMNS, (2.2, 1.7), "The region at each discrepancy")
    plots, places = sheet.plots, np.arange(len(scan.flat))
    kinds = ("flat", scan.flat, BLUE, -0.1), ("floor, learnt upward", scan.learnt, ORANGE, 0.1)
    for label, rows, colour, shift in (kind for kind in kinds if kind[1]):
        x = places + shift
        volume = np.array([row["volume"] or np.nan for row in rows])
        error = np.array([row["volume_error"] for row in rows])
        bars = volume_bars(volume, error)
        plots[0].errorbar(x, volume, bars, fmt="o-", color=colour, label=label)
        foot = {"transform": plots[0].get_xaxis_transform(), "color": colour, "label": "empty"}
        if (empty := x[np.isnan(volume)]).size:
            plots[0].plot(empty, np.full(len(empty), 0.05), "x", **foot)
        for plot, name in zip(plots[1:], scan.box, strict=False):
            ends = np.array([row["ranges"].get(name, [np.nan] * 2) for row in rows])
            plot.vlines(x, *ends.T, color=colour, lw=5)
    left = any(row["volume"] for row in (*scan.flat, *scan.learnt))
    plots[0].set(yscale="log" if left else "linear", ylabel="Share of the box")
    for plot, (name, box) in zip(plots[1:], scan.box.items(), strict=False):
        plot.set(ylabel=name, ylim=box)
    for plot in plots:
        plot.name_ticks("x", [percent(row["discrepancy"]) for row in scan.flat])
        plot.set_xlabel("Discrepancy")
    return sheet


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
