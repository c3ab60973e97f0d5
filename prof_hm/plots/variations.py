"""The directory of a tune's variations: a run folder for each, their band, and a figure."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.core.errors import announce
from prof_hm.core.histogram import histograms_of
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_points
from prof_hm.formats.records import format_json
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.templates import template_notes
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.results.cards import cards_of_variations
from prof_hm.results.variations import COMBINATIONS, ENOUGH, Variations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("variations.json", "points.dat", "band.yoda", "variations.pdf")


def save_variations(
    found: Variations, directory: PathLike, layout: Layout | None = None, *, plots: bool = True
) -> dict[str, Any]:
    """Write a run folder for each variation, ``variations.json``, ``points.dat``, the pairs' sum in
    quadrature as ``band.yoda``, and ``variations.pdf``.

    Parameters
    ----------
    found, directory
        What `variations` returned, and where to write. Earlier variations there are replaced,
        unless the generator has run in them.
    layout
        The templates to fill in each folder, and the name of the parameter file.
    plots
        Whether to draw the figure.

    Returns
    -------
    dict
        The contents of ``variations.json``.

    Examples
    --------
    >>> found = prof_hm.variations("tunes", 2)
    >>> record = prof_hm.save_variations(found, "variations", "card.cmnd", plots=False)
    >>> [prof_hm.read_parameters(f"variations/{x}/params.dat") for x in found.points] == [
    ...     *record["variations"].values()
    ... ]
    True
    """
    record, names = found.record(), list(found.tune.parameters)
    table = np.array([list(values.values()) for values in found.points.values()])
    contents = (
        format_json(record),
        format_points(names, table, list(found.points)),
        format_yoda(histograms_of(found.binning, found.value, *found.sides()).values()),
    )
    files: dict[str, Content] = dict(zip(FILES, contents, strict=False))
    runs = cards_of_variations(found.tune, layout, found.points)
    files |= {name: text for name, (text, _) in runs.items()}
    if plots:
        from prof_hm.plots.canvas import render

        files[FILES[-1]] = render(by_histogram(found), "pdf")
    modes = {name: mode for name, (_, mode) in runs.items()}
    Result(Path(directory), "variations").write(files, record, modes=modes)
    announce(template_notes(layout.templates if layout else (), found.tune.space.names))
    return record


def by_histogram(found: Variations) -> Figure:
    """Draw the share of the band that each histogram gets, and from which pairs."""
    from prof_hm.plots.canvas import shade
    from prof_hm.plots.fit import data_of
    from prof_hm.plots.labels import row_names
    from prof_hm.plots.sheet import MOST_ROWS, listed, some_of
    from prof_hm.tuning.band import sides_of

    shares = {name: found.shares(name) for name in COMBINATIONS}
    ranked = sorted(found.binning, key=lambda one: np.median(shares["quadrature"][one[1]]))
    shown = ranked[:MOST_ROWS]
    names = row_names([axis.path for axis, _ in shown], data_of(found.tune))
    y, cut = np.arange(len(shown)), some_of(len(shown), len(ranked))
    sheet, (reach, parts) = listed(names, [3.2, 2.2], found._headline(), cut, row=0.17)
    for (name, x), colour, step in zip(
        shares.items(), ("black", "grey"), (-0.15, 0.15), strict=True
    ):
        low, middle, high = np.transpose([np.quantile(x[at], [0, 0.5, 1]) for _, at in shown])
        reach.bars(low, high, y + step, color=colour, lw=0.8)
        reach.plot(middle, y + step, "o", color=colour, markersize=3.5, label=name)
    reach.axvline(1, color="grey", linewidth=0.8)
    reach.axvline(ENOUGH, color="grey", linewidth=0.8, linestyle=":", label=f"{ENOUGH:.0%}")
    reach.set(xlabel="Share of the band: median and range of the bins", xlim=(0, None))
    reach.stripe()
    left, variance = 0.0 * y, (sides_of(found.shifts / found.band) ** 2).mean(axis=0)
    for k, (name, part) in enumerate(zip(found.pairs, variance, strict=True)):
        right = left + [part[at].mean() for _, at in shown]
        parts.bars(left, right, color=shade(k), lw=9, label=name)
        left = right
    parts.set(xlabel="Share of the band's variance", xlim=(0, None))
    return sheet
