"""Figures of a fit."""

from collections.abc import Iterable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.space import Space
from prof_hm.formats.file_names import file_names
from prof_hm.likelihood.measures import PLAIN, measures
from prof_hm.plots.canvas import BLUE, ORANGE, RED, Drawing, shade
from prof_hm.plots.labels import row_names
from prof_hm.plots.sheet import MOST_ROWS, SMALL, listed, panels, single, some_of
from prof_hm.tuning.profiles import rises, scan_values
from prof_hm.tuning.tune import Tune, solution_of

_TWO_PARAMETER_68 = 2.296
_FINE = 21  # points of a profile that has a figure to itself
_WIDER = "The errors also cover noisy runs and a poor fit, so they need not end at Δχ² = 1."


def draw_profile(
    plot: Any, tune: Tune, i: int, *, profiled: bool = True, count: int = _FINE
) -> None:
    """Draw the rise along a parameter, with its error as a band."""
    space, grid = tune.space, scan_values(tune, i, count)
    name = space.names[i]
    value, error = tune.parameters[name], tune.errors[name]
    x = space.low[i] + grid * space.width[i]
    whole = solution_of(tune).box.whole[i]
    rise = rises(tune, [i], [grid], profiled=profiled, rough=count < _FINE)
    at = np.searchsorted(x, value)  # a coarse grid would miss the minimum
    x, rise = np.insert(x, at, value), np.insert(rise, at, 0.0)
    plot.plot(x, rise, "o" if whole else ".-", color=BLUE, ms=5 if whole else 3)
    plot.whole = "x" * bool(whole)
    low, high = max(value - error, x[0]), min(value + error, x[-1])
    plot.axvspan(low, high, color=ORANGE, alpha=0.25, lw=0, label="the tune's error")
    plot.set(xlabel=name, ylabel="Δχ²")


def _cubics(count: int) -> Floats:
    """Return the matrix that takes values on an even grid to a fine one, by the nearest four."""
    at, four = np.linspace(0, count - 1, 120), np.arange(4)
    first, matrix = np.clip(at.astype(int) - 1, 0, count - 4), np.zeros((len(at), count))
    weights = np.vander(at - first, 4) @ np.linalg.inv(np.vander(four, 4))
    np.put_along_axis(matrix, first[:, None] + four, weights, axis=1)
    return matrix


def draw_contour(
    plot: Any, tune: Tune, *pair: int, profiled: bool = True, ndf: bool = True, count: int = 9
) -> None:
    """Draw the rise for 68% in two parameters, the paper's rise of ndf, and the calibrated
    ellipse."""
    space, levels = tune.space, [(_TWO_PARAMETER_68, BLUE, "-", "2.30")]
    if ndf and tune.ndof > 0:
        levels.append((tune.ndof, RED, ":", "ndf"))
    for level, colour, dash, name in levels:
        grids = [scan_values(tune, k, count, level, errors=0.0) for k in pair]
        x, y = (space.low[k] + grid * space.width[k] for k, grid in zip(pair, grids, strict=True))
        found = rises(tune, pair, grids, profiled=profiled, rough=True).T
        if found.min() < level < found.max():
            # The rise is nearly quadratic, so cubics draw it well from a coarse grid.
            fine = _cubics(count)
            smooth = fine @ x, fine @ y, fine @ found @ fine.T
            plot.contour(*smooth, [level], colors=[colour], linestyles=[dash])
            plot.plot([], [], dash, color=colour, label=f"Δχ² = {name}")
    centre = space.vector(tune.parameters)[list(pair)]
    if tune.calibrated:
        values, vectors = np.linalg.eigh(tune.covariance[np.ix_(pair, pair)])
        turn = np.linspace(0, 2 * np.pi, 100)
        axes = vectors * np.sqrt(_TWO_PARAMETER_68 * np.maximum(values, 0))
        ring = axes @ np.array([np.cos(turn), np.sin(turn)])
        plot.plot(
            *(centre[:, None] + ring), "--", color=ORANGE, label="68% region of the tune's errors"
        )
    plot.plot(*centre, "k+", label="best fit")
    plot.use_sticky_edges, box = False, solution_of(tune).box
    for k, limits in zip(pair, (plot.set_xlim, plot.set_ylim), strict=True):
        # An ellipse knows no bounds, but no value beyond them was allowed.
        low, high = (
            space.low[k] + np.array([box.low[k] - 0.01, box.high[k] + 0.01]) * space.width[k]
        )
        limits(*np.clip(plot.get_xlim() if k == pair[0] else plot.get_ylim(), low, high))
    plot.set(xlabel=space.names[pair[0]], ylabel=space.names[pair[1]])


def scan_names(space: Space, kind: str, free: Iterable[int]) -> dict[str, tuple[int, ...]]:
    """Name Professor's ``profile_P.pdf`` or ``contour_P2_P1.pdf``, with and without ``mn``."""
    scanned = combinations(free, 1 if kind == "profile" else 2)
    stems = file_names({x: "_".join(space.names[i] for i in x[::-1]) for x in scanned})
    return {f"{mn}{kind}_{stem}.pdf": x for x, stem in stems.items() for mn in ("", "mn")}


def scans(tune: Tune, kind: str) -> dict[str, Drawing]:
    """Return the figures of every free parameter's ``profile``, or every pair's ``contour``."""
    draw: Any = draw_profile if kind == "profile" else draw_contour

    def one(chosen: tuple[int, ...], profiled: bool) -> Figure:
        others = "fitted again" if profiled else "held at the best fit"
        sheet, plot = single(4.4, 3.0, f"Other parameters {others}")
        draw(plot, tune, *chosen, profiled=profiled)
        return sheet

    names = scan_names(tune.space, kind, np.flatnonzero(solution_of(tune).box.free).tolist())
    return {name: partial(one, chosen, name.startswith("mn")) for name, chosen in names.items()}


def profiles(tune: Tune) -> Figure:
    """Draw the profile of every parameter that is not fixed."""
    free = np.flatnonzero(solution_of(tune).box.varied).tolist()
    title = "The rise of χ² along each parameter, with the others fitted again"
    sheet = panels(
        len(free), 3 if len(free) < 10 else 4, (2.5, 1.6), title, _WIDER * tune.calibrated
    )
    for plot, i in zip(sheet.plots, free, strict=True):
        draw_profile(plot, tune, i, count=15 if len(free) < 10 else 7)
    return sheet


def _correlation(tune: Tune) -> Floats:
    covariance = solution_of(tune).reported
    return ratio(covariance, np.sqrt(np.outer(np.diag(covariance), np.diag(covariance))))


def contours(tune: Tune) -> Figure:
    """Draw the contours of the three most correlated pairs."""
    pairs = combinations(np.flatnonzero(solution_of(tune).box.free).tolist(), 2)
    chosen = sorted(pairs, key=lambda pair: -abs(_correlation(tune)[pair]))[:3]
    sheet = panels(len(chosen), 3, (2.5, 2.1), "The most correlated pairs")
    for plot, (i, j) in zip(sheet.plots, chosen, strict=True):
        draw_contour(plot, tune, i, j, ndf=False, count=5)
    return sheet


def _names(tune: Tune) -> list[str]:
    """Name the parameters, and say why one has an empty row."""
    return [name + " (fixed)" * (not tune.errors[name]) for name in tune.space.names]


def correlations(tune: Tune) -> Figure:
    """Draw the parameters' correlation matrix. With many, only the large entries are written."""
    names, table = _names(tune), _correlation(tune)
    few = len(names) < 10
    cell = 0.45 if few else 0.3
    sheet, (plot,) = listed(names, [cell * len(names)], "Correlations of the parameters", row=cell)
    scale = plot.cells(table[::-1], "RdBu_r", -1, 1)
    plot.name_ticks("x", names)
    x, y = (plot.along(axis, range(len(names))) for axis in "xy")
    for (row, column), value in np.ndenumerate(table):
        if (
            table[row, row]
            and table[column, column]
            and (few or (abs(value) >= 0.3 and row != column))
        ):
            text = f"{round(value, 1 + few) + 0.0:.{1 + few}f}".replace("-", "−")
            colour = "white" if abs(value) > 0.6 else "black"
            plot.ink.write(text, x[column], y[row], SMALL - (not few), colour=colour)
    plot.colour_bar(scale, "Correlation")
    return sheet


def data_of(tune: Tune) -> str:
    """Return where a tune's data are, and so perhaps its labels."""
    return tune.problem.data if tune.problem else ""


def chi2_by_histogram(tune: Tune) -> Figure:
    """Draw the plain chi-square of the worst histograms, beside their numbers of bins."""
    fit = solution_of(tune)
    found = measures(fit.objective, fit.point)[PLAIN].by_histogram()
    paths = sorted(found, key=found.__getitem__, reverse=True)[:MOST_ROWS]
    chi2, bins = zip(*map(found.__getitem__, paths), strict=True)
    names, cut = row_names(paths, data_of(tune)), some_of(len(paths), len(found))
    sheet, (plot,) = listed(names, [3.4], "Plain χ² of each histogram", cut)
    plot.bars(0, chi2, color=BLUE, lw=8)
    label = "number of bins, which a good fit is near"
    plot.plot(bins, range(len(bins)), "|", color=ORANGE, ms=9, mew=2, label=label)
    plot.set(xlabel="χ²", xlim=(0, None))
    return sheet


def budget(tune: Tune) -> Figure:
    """Draw each cause's share of each parameter's variance."""
    names = tune.space.names
    parts = {cause: np.array([x[name] for name in names]) ** 2 for cause, x in tune.budget.items()}
    total, left = np.sum(list(parts.values()), axis=0), np.zeros(len(names))
    sheet, (plot,) = listed(
        _names(tune), [4.2], "Where each parameter's error comes from", row=0.24
    )
    for k, (cause, part) in enumerate(parts.items()):
        right = left + 100 * ratio(part, total)
        plot.bars(left, right, color=shade(k), lw=13, label=cause)
        left = right
    plot.set(xlabel="Share of the variance [%]", xlim=(0, 100))
    return sheet
