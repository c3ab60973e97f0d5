"""Figures of a history match's region."""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.space import Space
from prof_hm.matching.projection import least_scores
from prof_hm.matching.region import Region
from prof_hm.plots.canvas import COLOURS, GREY, ORANGE, RED, legend_label
from prof_hm.plots.labels import row_names
from prof_hm.plots.runs import distribution
from prof_hm.plots.sheet import listed, some_of
from prof_hm.plots.tiles import Tiles

_MARKERS = (("*", "black"), ("X", RED), ("P", "#882255"), ("D", "#332288"))
_MOST_RAISED = 40  # histograms
_MAPPED = 5  # parameters
_UNSURE = "allowed only by the emulator's error"


def corner(
    space: Space,
    points: Floats,
    islands: Ints,
    fits: Bools,
    uniform: int,
    marks: Mapping[str, Floats],
) -> Figure:
    """Draw all pairs of unit points: the whole box above the diagonal, and zoomed below it.

    The diagonal counts only the first points, which are ``uniform``.
    """
    d = len(space)
    halves = (
        "Above the diagonal: the whole box, with its scales at the top and right. Below: a zoom."
    )
    tiles = Tiles(d, space.names, "The region that the data do not rule out", halves * (d > 1))
    plot, whole = tiles.plot, space.lattice.marks(d)
    every = np.vstack([points, *(np.clip(mark, 0, 1) for mark in marks.values())])
    margin = np.ptp(every, axis=0) / 20 + 1e-12
    low = np.where(whole, 0.0, np.maximum(every.min(axis=0) - margin, 0))
    high = np.where(whole, 1.0, np.minimum(every.max(axis=0) + margin, 1))
    i, j = np.nonzero(~np.eye(d, dtype=bool))

    def placed(x: Floats) -> Floats:
        views = np.clip([x, (x - low) / (high - low)], 0, 1).transpose(1, 0, 2)
        zoomed = (j > i).astype(int)
        return np.reshape(tiles.place(i, j, views[:, zoomed, i], views[:, zoomed, j]), (2, -1))

    kinds, rows = np.where(fits, islands, -1), np.arange(len(points))
    shown, dots = (rows < (1500 if d < 10 else 500)) | (rows >= uniform), []
    for kind in np.unique(kinds).tolist():
        own, colour = points[:uniform][kinds[:uniform] == kind], COLOURS[kind % len(COLOURS)]
        name = f"mode {kind + 1}" if islands.any() else "not ruled out" if fits.all() else "fits"
        colour, name = (GREY, _UNSURE) if kind < 0 else (colour, name)
        dots.append((*placed(points[shown & (kinds == kind)]), to_rgb(colour)))
        plot.plot([], [], "s", color=colour, label=name if kind < len(COLOURS) else None)
        for k in range(d):
            counts, edges = np.histogram(own[:, k], 24, (low[k], high[k]))
            top = np.histogram(points[:uniform, k], edges)[0].max()
            tiles.counts(k, 0.9 * counts / top, color=colour, alpha=0.6)
    plot.dots(dots, 1.3 if d < 10 else 1.0)
    for k, (name, mark) in enumerate(marks.items()):
        (marker, colour), size = _MARKERS[k % len(_MARKERS)], 9 if d < 10 else 6
        style = {"color": colour, "ms": size, "mec": "white", "mew": 0.3}
        plot.plot(*placed(mark[None]), marker, label=legend_label(name), **style)
        x, own = np.clip((mark - low) / (high - low), 0, 1), np.arange(d)
        ends = tiles.place(own, own, np.tile(x, (3, 1)), np.array([[0], [1], [np.nan]]))
        plot.plot(*(np.ravel(z, "F") for z in ends), color=colour, lw=0.8)
    tiles.frame(product(range(d), range(d)))
    zoom, box = space.from_unit(np.array([low, high])).T, np.column_stack([space.low, space.high])
    for k, name in enumerate(space.names):
        tiles.axis("bottom", k, range(k, d), zoom[k], name, whole=whole[k])
        tiles.axis("left", k, range(k), zoom[k], name, whole=whole[k])
        tiles.axis("top", k, range(k), box[k], whole=whole[k])
        tiles.axis("right", k, range(k + 1, d), box[k], name * (d > 9 or not k), whole=whole[k])
    return tiles.sheet


def ranges(summary: Mapping[str, Any]) -> Figure:
    """Draw each parameter's range in the region, in the part that fits, and in uniform points."""
    names, (low, high) = list(summary["box"]), np.array(list(summary["box"].values())).T
    sheet, (plot,) = listed(names, [4.2], "Each parameter's range, with the others free", row=0.25)
    bars = (
        (summary["ranges"], _UNSURE, "#CCCCCC", 12),
        (summary["fitting"]["ranges"], "fits", COLOURS[5], 12),
        (summary["sample_ranges"], "uniform points", "black", 1.5),
    )
    for ends, label, colour, width in (bar for bar in bars if bar[0]):
        left, right = (np.array([ends[name] for name in names]).T - low) / (high - low)
        plot.bars(left, right, color=colour, lw=width, label=label)
    if best := summary["best_fit"]:
        at = (np.array([best[name] for name in names]) - low) / (high - low)
        plot.plot(at, range(len(names)), "*", color=RED, ms=9, label="best fit", clip_on=False)
    plot.set(xlim=(0, 1), xlabel="Place in the first box, whose ends are on the right")
    plot.show_ranges(low, high)
    return sheet


def least_implausibility(region: Region, points: Floats) -> Figure:
    """Map, for pairs of the best constrained parameters, the least implausibility found there."""
    space, chosen = region.space, np.sort(np.argsort(points.std(axis=0))[:_MAPPED])
    last = len(chosen) - 1
    tiles = Tiles(
        last, [space.names[k] for k in chosen], "How far each pair of values is from being allowed"
    )
    plot, dots, colours = tiles.plot, [], colormaps["Oranges"].with_extremes(under=COLOURS[5])
    plot.plot([], [], color=COLOURS[5], lw=6, label="below the cutoff")
    for (column, i), (row, j) in combinations(enumerate(chosen), 2):
        least = np.log10(least_scores(region, points, [i, j]) + 1e-9)
        held = np.histogram2d(points[:, j], points[:, i], len(least), [(0, 1), (0, 1)])[0] > 0
        least[held] = -1  # a point of the region is below the cutoff
        corners = [tiles.place(column, row - 1, end, end) for end in (0, 1)]
        scale = plot.cells(least, colours, 0, 1, corners=corners)
        dots.append((*tiles.place(column, row - 1, *points[:300, [i, j]].T), (0.0, 0.0, 0.0)))
        tiles.frame([(column, row - 1)])
    plot.dots(dots, 1.0)
    plot.plot([], [], ".", color="black", ms=3, label="points of the region")
    for k, i in enumerate(chosen):
        own, whole = ((space.low[i], space.high[i]), space.names[i]), space.names[i] in space.levels
        tiles.axis("bottom", k, range(k, last), *own, whole=whole)
        tiles.axis("left", k - 1, range(k), *own, whole=whole)
    ticks = np.log10([1, 2, 5, 10]), ["1", "2", "5", "10"]
    plot.colour_bar(scale, "Least implausibility found / cutoff", ticks)
    return tiles.sheet


def discrepancy(told: Mapping[str, Any], data: str) -> Figure:
    """Draw each raised bin's discrepancy, in a row for its histogram."""
    rows: dict[str, list[float]] = {}
    for name, raised in told["raised_bins"].items():
        rows.setdefault(name.rpartition("#")[0], []).append(100 * raised["discrepancy"])
    paths = list(rows)[:_MOST_RAISED]
    counts = (f": {len(rows[path])} of {told['histograms'][path]['bins']}" for path in paths)
    names = [name + next(counts) for name in row_names(paths, data)]
    title = "The bins that need more discrepancy than the floor"
    cut = some_of(len(paths), len(rows))
    sheet, (plot,) = listed(names, [3.2], title, cut)
    x, y = zip(*((x, i) for i, path in enumerate(paths) for x in rows[path]), strict=True)
    plot.plot(x, y, "o", color=ORANGE, ms=4, alpha=0.7, label="a bin")
    plot.axvline(100 * told["floor"], color="grey", ls="--", label="floor")
    plot.set(xscale="log", xlabel="Discrepancy [%]")
    return sheet


def chi2_per_bin(chi2: Floats) -> Figure:
    """Draw the distribution over the region, on a log axis if it is wide."""
    wide = chi2.max() > 30 * chi2.min() > 0
    bins = np.geomspace(chi2.min(), chi2.max(), 31) if wide else 30
    title = "How well the region's points fit"
    return distribution(chi2, "χ² per bin", bins, log_x=wide, title=title, counted="Points")
