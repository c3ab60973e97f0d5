"""The directory of a posterior: its samples, record, bands and figures."""

from __future__ import annotations

from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_points
from prof_hm.formats.records import Provenance, format_json, plain
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.posterior import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("posterior.json", "points.dat", "band.yoda", "whole_band.yoda")
FIGURES = ("corner.pdf", "bands.pdf")
_CELLS, _GAP = 36, 2  # of the density's grid in a tile, and on each side of it
_MOST_HISTOGRAMS = 120  # that one page shows legibly


def save_posterior(found: Samples, directory: PathLike, *, plots: bool = True) -> dict[str, Any]:
    """Write ``points.dat``, ``posterior.json``, the two bands as YODA files, and the figures.

    Parameters
    ----------
    found, directory
        What `posterior` returned, and where to write. An earlier posterior there is replaced.
    plots
        Whether to draw ``corner.pdf`` and ``bands.pdf``.

    Returns
    -------
    dict
        The contents of ``posterior.json``.

    Examples
    --------
    >>> found = prof_hm.posterior("tunes", 200)
    >>> list(prof_hm.save_posterior(found, "posterior", plots=False)["intervals"]["p0"])
    ['mean', 'sigma', 'median', '68%', '95%']
    """
    tune = found.tune
    record = {
        "converged": found.converged,
        "samples": len(found.points),
        "effective_sample_size": found.effective_size,
        "r_hat": found.r_hat,
        "intervals": found.intervals,
        "names": found.names,
        "covariance": np.atleast_2d(np.cov(found.points.T)),
        "modes": found.modes,
        "tune_errors": tune.errors,
        **fit_of(tune),
        **({"settings": tune.problem.record(directory)} if tune.problem else {}),
        **Provenance(found.seed, provenance_of(tune).inputs).record("posterior", found.notes),
    }
    record, rows = dict(plain(record)), [tune.parameters_at(point) for point in found.points]
    contents = (
        format_json(record),
        format_points(list(rows[0]), np.array([list(row.values()) for row in rows], float)),
        *(format_yoda(found.band(whole=whole).values()) for whole in (False, True)),
    )
    files: dict[str, Content] = dict(zip(FILES, contents, strict=True))
    if plots:
        from prof_hm.plots.canvas import rendered

        drawings = (partial(draw, found) for draw in (corner, bands))
        files |= rendered(dict(zip(FIGURES, drawings, strict=True)))
    Result(Path(directory), "posterior").write(files, record)
    return record


def _enclosed(x: Floats, y: Floats) -> Floats:
    """Return on a grid the share of the samples that lie where they are denser. The samples are
    given as shares of the tile."""
    counts = np.histogram2d(y, x, _CELLS, [(0, 1), (0, 1)])[0]
    cells = np.arange(_CELLS)
    blur = np.exp(-((cells - cells[:, None]) ** 2) / (2 * 1.7**2))
    blur /= blur.sum(axis=1, keepdims=True)  # so that a density does not fall towards a bound
    density = (blur @ counts @ blur.T).ravel()
    order, enclosed = np.argsort(-density), np.empty(_CELLS**2)
    enclosed[order] = np.cumsum(counts.ravel()[order]) / len(x)
    return enclosed.reshape(_CELLS, _CELLS)


def corner(found: Samples) -> Figure:
    """Draw each varied parameter, and the 68% and 95% regions of each pair.

    One pair of axes is ruled into tiles, which is far faster than axes for each.
    """
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    from prof_hm.plots.canvas import BLUE, RED, canvas, literal

    names, tune, pale = list(found.intervals), found.tune, "#B3D5E8"
    points = found.points[:, [found.names.index(name) for name in names]]
    d, size = len(names), _CELLS + 2 * _GAP
    best = np.array([tune.parameters[name] for name in names])
    ends = np.vstack([np.quantile(points, [0.001, 0.999], axis=0), best])
    whole = np.isin(names, list(tune.space.levels))
    low, width = ends.min(axis=0) - whole / 2, np.ptp(ends, axis=0) + whole
    shares, marks = (np.clip(ratio(x - low, width, 0.5), 0, 1) for x in (points, best))

    def placed(tile: Any, share: Any) -> Any:
        return tile * size + _GAP + share * _CELLS

    font, tile = (9, 1.5) if d < 10 else (8, 0.9)
    label = 0.07 * max(map(len, names))  # inches
    figure, plot = canvas(size=(tile * d + 2 * label + 3.0, tile * d + label + 1.6))
    grid = np.full((d * size, d * size), np.nan)
    pairs = [(i, d - 1 - j, j) for i, j in combinations(range(d), 2)]
    for i, row, j in pairs:
        at = (slice(k * size + _GAP, (k + 1) * size - _GAP) for k in (row, i))
        grid[tuple(at)] = _enclosed(shares[:, i], shares[:, j])
    cells = np.arange(d * size) + 0.5
    if pairs:
        plot.contourf(cells, cells, grid, [0, 0.6827, 0.95], colors=[BLUE, pale])
    x, y = ([placed(p[k], marks[p[2 * k]]) for p in pairs] for k in (0, 1))
    (mark,) = plot.plot(x, y, "+", color=RED, ms=7, mew=1.3, label="tune")

    ticks: list[tuple[int, float, str]] = []
    for i, (name, one) in enumerate(found.intervals.items()):
        counts, edges = np.histogram(shares[:, i], 24, (0, 1))
        row, height = d - 1 - i, 0.92 * counts / counts.max()
        floor = placed(row, 0)
        plot.stairs(placed(row, height), placed(i, edges), baseline=floor, fill=True, color=pale)
        reach = placed(i, np.clip(ratio(one["68%"] - low[i], width[i], 0.5), 0, 1))
        plot.plot(reach, [placed(row, 0.04)] * 2, color=BLUE, lw=3, solid_capstyle="butt")
        plot.plot([placed(i, marks[i])] * 2, placed(row, np.arange(2)), color=RED, lw=1)
        down, up = np.subtract(one["68%"], one["median"])
        digits = max(0, 1 - int(np.floor(np.log10(max(-down, up) or 10))))
        text = f"{literal(name)}\n{one['median']:.{digits}f} {down:+.{digits}f} {up:+.{digits}f}"
        plot.text(placed(i, 1.1), placed(row, 0.5), text, fontsize=font + 1, va="center")
        locator = MaxNLocator(3 if d > 9 else 4, integer=bool(whole[i]), min_n_ticks=2)
        values = np.array(locator.tick_values(low[i], low[i] + width[i]))
        for value, share in zip(values, ratio(values - low[i], width[i], -1.0), strict=True):
            ticks += [(i, share, f"{value + 0.0:.10g}")] * bool(0.04 < share < 0.96)

    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    frames = [placed(np.array([i, row]), square) for i in range(d) for row in range(d - i)]
    plot.add_collection(LineCollection(frames, colors="grey", linewidths=0.5))
    plot.set(xlim=(_GAP, d * size), ylim=(_GAP, d * size), aspect="equal", anchor="W")
    plot.spines[:].set_visible(False)
    room = 14 + 0.65 * font * max((len(text) for *_, text in ticks), default=0)  # points
    for axis, tiles, turn in ((plot.xaxis, range(d), 90), (plot.yaxis, range(d)[::-1], 0)):
        # The top row holds only a histogram, whose height is no parameter.
        own = [tick for tick in ticks if turn or tick[0]]
        axis.set_ticks([placed(tiles[i], x) for i, x, _ in own], [text for *_, text in own])
        axis.remove_overlapping_locs, first = False, int(not turn)
        middles = [placed(k, 0.5) for k in tiles[first:]]
        axis.set_ticks(middles, [literal(name) for name in names[first:]], minor=True)
        axis.set_tick_params("major", labelsize=font - 1, labelrotation=turn)
        axis.set_tick_params("minor", labelsize=font + 1, labelrotation=turn, length=0, pad=room)
    keys = [Patch(color=BLUE, label="68%"), Patch(color=pale, label="95%"), mark]
    title = found._headline()
    figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False, title=title)
    return figure


def bands(found: Samples) -> Figure:
    """Draw the two bands of each fitted histogram, divided by the data."""
    from prof_hm.plots.canvas import BLUE, canvas, literal

    target, every = found.tune.target, list(found.tune.target.binning)
    shown = every[:_MOST_HISTOGRAMS]
    columns = min(len(shown), 6)
    rows, value = -(-len(shown) // columns), found.quantiles[1]
    width, height = 1.0 + 2.4 * max(columns, 2), 1.2 + 1.35 * rows
    figure, grid = canvas(rows, columns, (width, height), squeeze=False, sharey=True)
    figure.set_layout_engine(None)  # solving a layout would cost more than all else
    figure.subplots_adjust(0.8 / width, 0.3 / height, 0.99, 1 - 0.9 / height, 0.06, 0.3)
    layers = {"whole band": (found.sides(whole=True), 0.25), "parameters": (found.sides(), 0.8)}
    for plot, (axis, at) in zip(grid.flat, shown, strict=False):
        bins, data, x = target.bins[at], target.value[at], np.arange(len(axis) + 1)
        for name, (sides, alpha) in layers.items():
            low, high = ratio(value[bins] + sides[:, bins] * [[-1], [1]], data, np.nan)
            ends = (np.append(y, y[-1]) for y in (low, high))
            plot.fill_between(x, *ends, step="post", color=BLUE, alpha=alpha, lw=0, label=name)
        error = np.abs(ratio(target.error[at], data))
        plot.vlines(x[1:] - 0.5, 1 - error, 1 + error, "black", lw=0.8, label="data")
        plot.axhline(1, color="black", lw=0.4)
        plot.set(xticks=[], xlim=x[[0, -1]])
        plot.set_title(literal(axis.path), fontsize=7, y=1.0, pad=2)
    misses = np.abs(ratio(value[target.bins], target.value, 1.0) - 1)
    reach = np.clip(2 * np.quantile(misses + ratio(target.error, np.abs(target.value)), 0.8), 0, 1)
    grid[0, 0].set_ylim(1 - reach - 1e-9, 1 + reach)
    for plot in grid.flat[len(shown) :]:
        plot.set_visible(False)
    cut = f"; the first {len(shown)} of {len(every)} histograms" * (len(shown) < len(every))
    keys = grid[0, 0].get_legend_handles_labels()
    title = f"68% bands over the data, bin by bin{cut}"
    figure.legend(*keys, loc="upper center", ncols=3, frameon=False, title=title)
    return figure
