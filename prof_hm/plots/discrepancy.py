"""The files of a history match's scan against the discrepancy, with their figure."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.scan import DiscrepancyScan
from prof_hm.plots.canvas import BLUE, ORANGE, render
from prof_hm.plots.progress import volume_bars
from prof_hm.plots.sheet import panels

SCAN_FILES = ("discrepancy_scan.json", "discrepancy_scan.pdf")
_COLUMNS = 4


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
