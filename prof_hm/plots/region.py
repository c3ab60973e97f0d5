"""Figures of a history match's region."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.space import Space
from prof_hm.matching.projection import least_scores
from prof_hm.matching.region import Region
from prof_hm.plots.canvas import BLUE, COLOURS, ORANGE, RED, canvas, literal
from prof_hm.plots.runs import distribution

_GAP = 0.05  # of a tile, on each side
_MARKERS = (("*", "black"), ("X", RED), ("P", "#882255"), ("D", "#332288"))
_UNKNOWN = "#999999"
_MAPPED = 5  # parameters


def _tiles(size: int, inches: float) -> tuple[Figure, Any]:
    """Return one pair of axes ruled into tiles, which is far faster than axes for each."""
    figure, plot = canvas(size=(inches, inches))
    plot.set(xlim=(0, size), ylim=(size, 0), aspect="equal")
    plot.spines[:].set_visible(False)
    plot.tick_params(length=0)
    return figure, plot


def _frames(plot: Any, places: Sequence[tuple[int, int]]) -> None:
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * (1 - 2 * _GAP) + _GAP
    plot.add_collection(
        LineCollection([square + place for place in places], colors="grey", linewidths=0.5)
    )


def _inside(column: int, row: int, x: Any, y: Any) -> tuple[Any, Any]:
    return column + _GAP + x * (1 - 2 * _GAP), row + 1 - _GAP - y * (1 - 2 * _GAP)


def _name_tiles(plot: Any, labels: Sequence[str], size: float) -> None:
    middles = np.arange(len(labels)) + 0.5
    plot.set_xticks(middles, labels, rotation=90 if len(labels) > 6 else 0, fontsize=size)
    plot.set_yticks(middles, labels, fontsize=size)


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
    figure, plot = _tiles(d, float(np.clip(2 + 1.25 * d, 5.5, 17)))
    every = np.vstack([points, *(np.clip(mark, 0, 1) for mark in marks.values())])
    low, high = every.min(axis=0), every.max(axis=0)
    low, high = (
        np.maximum(low - (high - low) / 20, 0),
        np.minimum(high + (high - low) / 20 + 1e-12, 1),
    )
    whole = space.lattice.marks(d)
    low[whole], high[whole] = 0.0, 1.0
    pairs = [(i, j) for i, j in product(range(d), repeat=2) if i != j]

    def placed(x: Floats) -> Floats:
        views = np.clip(x, 0, 1), np.clip((x - low) / (high - low), 0, 1)
        return np.hstack(
            [
                np.empty((2, 0)),
                *(_inside(i, j, views[j > i][:, i], views[j > i][:, j]) for i, j in pairs),
            ]
        )

    kinds, rows = np.where(fits, islands, -1), np.arange(len(points))
    shown = (rows < (1500 if d < 10 else 500)) | (rows >= uniform)
    for kind in np.unique(kinds).tolist():
        own, colour = points[:uniform][kinds[:uniform] == kind], COLOURS[kind % len(COLOURS)]
        name = f"mode {kind + 1}" if islands.any() else "not ruled out" if fits.all() else "fits"
        colour, name = (_UNKNOWN, "allowed by the emulator's error") if kind < 0 else (colour, name)
        x, y = placed(points[shown & (kinds == kind)])
        plot.plot(
            x, y, ".", ms=2.0 if d < 10 else 0.9, mew=0, alpha=0.5, color=colour, rasterized=True
        )
        plot.plot([], [], "s", color=colour, label=name if kind < len(COLOURS) else None)
        for i in range(d):
            counts, edges = np.histogram(own[:, i], 24, (low[i], high[i]))
            top = np.histogram(points[:uniform, i], edges)[0].max()
            x, y = _inside(i, i, np.linspace(0, 1, 25), 0.9 * counts / top)
            plot.stairs(y, x, baseline=i + 1 - _GAP, fill=True, color=colour, alpha=0.6)
    for k, (name, mark) in enumerate(marks.items()):
        marker, colour = _MARKERS[k % len(_MARKERS)]
        plot.plot(
            *placed(mark[None]),
            marker,
            color=colour,
            ms=8 if d < 10 else 4.5,
            mec="white",
            mew=0.3,
            label=literal(name),
        )
        for i, x in enumerate(np.clip((mark - low) / (high - low), 0, 1)):
            plot.plot(*_inside(i, i, np.array([x, x]), np.array([0, 1])), color=colour, lw=0.8)
    _frames(plot, list(product(range(d), range(d))))
    ends = space.from_unit(np.array([low, high, np.zeros(d), np.ones(d)])).T
    _name_tiles(
        plot,
        [f"{literal(n)}\n{e[0]:.4g} to {e[1]:.4g}" for n, e in zip(space.names, ends, strict=True)],
        8,
    )
    above = plot.secondary_xaxis("top")
    above.set_ticks(
        np.arange(d) + 0.5,
        [f"{e[2]:.3g} to {e[3]:.3g}" for e in ends],
        rotation=90 if d > 6 else 0,
        fontsize=8,
    )
    above.tick_params(length=0)
    above.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure


def ranges(summary: Mapping[str, Any]) -> Figure:
    """Draw each parameter's range in the region, in the part that fits, and in uniform points."""
    names, (low, high) = list(summary["box"]), np.array(list(summary["box"].values())).T
    figure, plot = canvas(size=(7, 1.6 + 0.28 * len(names)))
    bars = (
        (summary["ranges"], "allowed by the emulator's error", "#CCCCCC", 0.7),
        (summary["fitting"]["ranges"], "fits", COLOURS[5], 0.7),
        (summary["sample_ranges"], "uniform points", "black", 0.08),
    )
    for ends, label, colour, height in (bar for bar in bars if bar[0]):
        left, right = (np.array([ends[name] for name in names]).T - low) / (high - low)
        plot.barh(range(len(names)), right - left, height, left, color=colour, label=label)
    if best := summary["best_fit"]:
        at = (np.array([best[name] for name in names]) - low) / (high - low)
        plot.plot(at, range(len(names)), "*", color=RED, ms=9, label="best fit", clip_on=False)
    labels = (f"{literal(n)}, {a:.3g} to {b:.3g}" for n, a, b in zip(names, low, high, strict=True))
    plot.set_yticks(range(len(names)), list(labels), fontsize=8)
    plot.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="Place in the first box")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    return figure


def least_implausibility(region: Region, points: Floats) -> Figure:
    """Map, for pairs of the best constrained parameters, the least implausibility found there."""
    chosen = np.sort(np.argsort(points.std(axis=0))[:_MAPPED])
    figure, plot = _tiles(len(chosen), 2.5 + 1.1 * len(chosen))
    image = None
    for (column, i), (row, j) in combinations(enumerate(chosen), 2):
        (left, right), (bottom, top) = _inside(column, row, np.array([0, 1]), np.array([0, 1]))
        least = np.log10(least_scores(region, points, [i, j]) + 1e-9)
        image = plot.imshow(
            least,
            origin="lower",
            extent=(left, right, bottom, top),
            cmap="cividis",
            vmin=-0.15,
            vmax=1,
        )
        plot.plot(
            *_inside(column, row, points[:300, i], points[:300, j]), ".", color="white", ms=1, mew=0
        )
    plot.set(xlim=(0, len(chosen)), ylim=(len(chosen), 0))
    space = region.space
    _name_tiles(
        plot,
        [f"{literal(space.names[k])}\n{space.low[k]:.3g} to {space.high[k]:.3g}" for k in chosen],
        7,
    )
    plot.set(xlim=(0, max(len(chosen) - 1, 1)), ylim=(len(chosen), min(1, len(chosen) - 1)))
    if image:
        bar = figure.colorbar(
            image, shrink=0.7, label="Least implausibility found, over the cutoff"
        )
        bar.set_ticks(np.log10([1, 2, 5, 10]).tolist(), labels=["1", "2", "5", "10"])
    return figure


def volumes(waves: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw the volume after each wave, and the bounding box that the paper gives."""
    figure, plot = canvas()
    x = np.arange(len(waves) + 1)
    volume, error, box = (
        np.array([start, *(w[key] for w in waves)])
        for key, start in (("volume", 1), ("volume_error", 0), ("bounding_box_volume", 1))
    )
    plot.errorbar(
        x,
        volume,
        [volume - volume / (1 + error / volume), error],
        fmt="o-",
        color=BLUE,
        label="volume",
    )
    plot.plot(x, box, "s--", color=ORANGE, label="bounding box")
    plot.set(yscale="log", xlabel="Wave", ylabel="Share of the first box", xticks=x)
    plot.legend(frameon=False)
    return figure


def chi2_per_bin(chi2: Floats) -> Figure:
    """Draw the distribution over the region, on a log axis if it is wide."""
    wide = chi2.max() > 30 * chi2.min() > 0
    bins = np.geomspace(chi2.min(), chi2.max(), 31) if wide else 30
    return distribution(chi2, "χ² per bin", bins, log_x=wide)
