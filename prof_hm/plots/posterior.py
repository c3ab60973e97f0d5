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
from prof_hm.likelihood.measures import PLAIN, measures
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.posterior import Samples
from prof_hm.tuning.tune import solution_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("posterior.json", "points.dat", "band.yoda", "whole_band.yoda")
FIGURES = ("corner.pdf", "bands.pdf")
_CELLS = 36  # of the density's grid in a tile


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
    """Draw each varied parameter, and the 68% and 95% regions of each pair."""
    from prof_hm.plots.canvas import BLUE, RED
    from prof_hm.plots.sheet import NORMAL
    from prof_hm.plots.tiles import GAP, Tiles

    names, tune, pale = list(found.intervals), found.tune, "#B3D5E8"
    points, d = found.points[:, [found.names.index(name) for name in names]], len(names)
    best = np.array([tune.parameters[name] for name in names])
    ends = np.vstack([np.quantile(points, [0.001, 0.999], axis=0), best])
    whole = np.isin(names, list(tune.space.levels))
    low, width = ends.min(axis=0) - whole / 2, np.ptp(ends, axis=0) + whole
    shares, marks = (np.clip(ratio(x - low, width, 0.5), 0, 1) for x in (points, best))
    tiles = Tiles(d, names, "The posterior", found._headline())
    plot, pairs = tiles.plot, list(combinations(range(d), 2))
    # All tiles are one grid, with nothing in the gaps between them.
    size = round(_CELLS / (1 - 2 * GAP))
    grid, gap = np.full((d * size, d * size), np.nan), (size - _CELLS) // 2
    for i, j in pairs:
        at = (slice(k * size + gap, (k + 1) * size - gap) for k in (d - 1 - j, i))
        grid[tuple(at)] = _enclosed(shares[:, i], shares[:, j])
    if pairs:
        cells = (np.arange(d * size) + 0.5) / size
        plot.contourf(cells, cells, grid, [0, 0.6827, 0.95], colors=[BLUE, pale])
    for label, colour in (("68%", BLUE), ("95%", pale)):
        plot.plot([], [], color=colour, lw=6, label=label)
    columns, rows = np.array(pairs, int).reshape(-1, 2).T
    tuned = tiles.place(columns, rows, marks[columns], marks[rows])
    plot.plot(*tuned, "+", color=RED, ms=7, mew=1.3, label="tune")
    for i, (name, one) in enumerate(found.intervals.items()):
        counts = np.histogram(shares[:, i], 24, (0, 1))[0]
        tiles.counts(i, 0.92 * counts / counts.max(), color=pale)
        reach = np.clip(ratio(one["68%"] - low[i], width[i], 0.5), 0, 1)
        plot.plot(
            *tiles.place(i, i, reach, np.full(2, 0.04)), color=BLUE, lw=3, solid_capstyle="butt"
        )
        plot.plot(*tiles.place(i, i, marks[[i, i]], np.arange(2)), color=RED, lw=1)
        down, up = np.subtract(one["68%"], one["median"])
        digits = max(0, 1 - int(np.floor(np.log10(max(-down, up) or 10))))
        text = f"{one['median']:.{digits}f} {down:+.{digits}f} {up:+.{digits}f}".replace("-", "−")
        x, y = np.multiply(tiles.side, tiles.place(i, i, 1.08, 0.5))
        plot.ink.write(f"{name}\n{text}", x, y, NORMAL, across=0)
        own = (low[i], low[i] + width[i]), name
        tiles.axis("bottom", i, range(i, d), *own, whole=whole[i])
        tiles.axis("left", i, range(i), *own, whole=whole[i])
    tiles.frame((i, j) for j in range(d) for i in range(j + 1))
    return tiles.sheet


def bands(found: Samples) -> Figure:
    """Draw the two bands of each fitted histogram, divided by the data."""
    from prof_hm.plots.canvas import BLUE
    from prof_hm.plots.fit import data_of
    from prof_hm.plots.histograms import Layer, ratios
    from prof_hm.plots.view import views_of

    fit, value = solution_of(found.tune), found.quantiles[1]
    layers = []
    for name, whole in (("with emulator and discrepancy", True), ("from the parameters", False)):
        down, up = found.sides(whole=whole)
        layers.append(Layer(name, BLUE, None, value - down, value + up, 0.25 if whole else 0.8))
    views = views_of(fit.objective.likelihood, chi2=measures(fit.objective, fit.point)[PLAIN].terms)
    return ratios(
        list(views), layers, data_of(found.tune), "The posterior's 68% bands over the data"
    )
