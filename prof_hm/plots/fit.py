"""Figures of a fit."""

from collections.abc import Iterable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import RectBivariateSpline

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.space import Space
from prof_hm.formats.files import file_name
from prof_hm.plots.canvas import BLUE, COLOURS, ORANGE, RED, Drawing, canvas, literal
from prof_hm.results.tune import by_histogram
from prof_hm.tuning.profiles import rises, scan_values
from prof_hm.tuning.tune import Tune, solution_of

_TWO_PARAMETER_68 = 2.296


def draw_profile(plot: Any, tune: Tune, i: int, *, profiled: bool = True, count: int = 21) -> None:
    """Draw the rise along a parameter, with its error as a band."""
    space, grid = tune.space, scan_values(tune, i, count)
    name = space.names[i]
    value, error = tune.parameters[name], tune.errors[name]
    x = space.low[i] + grid * space.width[i]
    whole = solution_of(tune).box.whole[i]
    plot.plot(x, rises(tune, [i], [grid], profiled=profiled), "o" if whole else "-", color=BLUE)
    if whole:
        plot.locator_params("x", integer=True)
    low, high = max(value - error, x[0]), min(value + error, x[-1])
    plot.axvspan(low, high, color=ORANGE, alpha=0.25, lw=0, label="68% interval")
    plot.set(xlabel=literal(name), ylabel=r"$\Delta\chi^2$")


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
        found = rises(tune, pair, grids, profiled=profiled).T
        if found.min() < level < found.max():
            # The rise is nearly quadratic, so a spline draws it well from a coarse grid.
            fine = [np.linspace(z[0], z[-1], 120) for z in (y, x)]
            smooth = RectBivariateSpline(y, x, found)(*fine)
            plot.contour(fine[1], fine[0], smooth, [level], colors=[colour], linestyles=[dash])
            plot.plot([], [], dash, color=colour, label=rf"$\Delta\chi^2$ = {name}")
    centre = space.vector(tune.parameters)[list(pair)]
    if tune.calibrated:
        values, vectors = np.linalg.eigh(tune.covariance[np.ix_(pair, pair)])
        turn = np.linspace(0, 2 * np.pi, 100)
        axes = vectors * np.sqrt(_TWO_PARAMETER_68 * np.maximum(values, 0))
        ring = axes @ np.array([np.cos(turn), np.sin(turn)])
        plot.plot(*(centre[:, None] + ring), "--", color=ORANGE, label="calibrated 68%")
    plot.plot(*centre, "k+")
    plot.locator_params(nbins=4)
    plot.set(xlabel=literal(space.names[pair[0]]), ylabel=literal(space.names[pair[1]]))


def scan_names(space: Space, kind: str, free: Iterable[int]) -> dict[str, tuple[int, ...]]:
    """Name Professor's ``profile_P.pdf`` or ``contour_P2_P1.pdf``, with and without ``mn``."""
    return {
        f"{prefix}{kind}_{'_'.join(file_name(space.names[i]) for i in chosen[::-1])}.pdf": chosen
        for chosen in combinations(free, 1 if kind == "profile" else 2)
        for prefix in ("", "mn")
    }


def scans(tune: Tune, kind: str) -> dict[str, Drawing]:
    """Return the figures of every free parameter's ``profile``, or every pair's ``contour``."""
    draw: Any = draw_profile if kind == "profile" else draw_contour

    def one(chosen: tuple[int, ...], profiled: bool) -> Figure:
        figure, plot = canvas()
        draw(plot, tune, *chosen, profiled=profiled)
        others = "fitted again" if profiled else "held at the best fit"
        plot.set_title(f"Other parameters {others}", fontsize=9)
        if plot.get_legend_handles_labels()[0]:
            plot.legend(frameon=False)
        return figure

    names = scan_names(tune.space, kind, np.flatnonzero(solution_of(tune).box.free).tolist())
    return {name: partial(one, chosen, name.startswith("mn")) for name, chosen in names.items()}


def _panels(count: int) -> tuple[Figure, list[Any]]:
    columns = min(count, 3 if count < 10 else 5)
    rows = -(-count // columns)
    figure, plots = canvas(rows, columns, (3.4 * columns, 2.6 * rows + 0.4), squeeze=False)
    for spare in plots.flat[count:]:
        spare.remove()
    return figure, list(plots.flat[:count])


def profiles(tune: Tune) -> Figure:
    """Draw the profile of every parameter that is not fixed."""
    free = np.flatnonzero(solution_of(tune).box.varied).tolist()
    figure, plots = _panels(len(free))
    for plot, i in zip(plots, free, strict=True):
        draw_profile(plot, tune, i, count=15 if len(free) < 10 else 9)
    plots[0].legend(frameon=False, fontsize=8)
    return figure


def _correlation(tune: Tune) -> Floats:
    covariance = solution_of(tune).reported
    return ratio(covariance, np.sqrt(np.outer(np.diag(covariance), np.diag(covariance))))


def contours(tune: Tune) -> Figure:
    """Draw the contours of the three most correlated pairs."""
    pairs = combinations(np.flatnonzero(solution_of(tune).box.free).tolist(), 2)
    chosen = sorted(pairs, key=lambda pair: -abs(_correlation(tune)[pair]))[:3]
    figure, plots = _panels(len(chosen))
    for plot, (i, j) in zip(plots, chosen, strict=True):
        draw_contour(plot, tune, i, j, ndf=False, count=7)
    entries = plots[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=2, frameon=False)
    return figure


def correlations(tune: Tune) -> Figure:
    """Draw the parameters' correlation matrix."""
    names, table = list(map(literal, tune.space.names)), _correlation(tune)
    figure, plot = canvas(size=(4.2 + 0.22 * len(names), 3.2 + 0.22 * len(names)))
    figure.colorbar(plot.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1), label="Correlation")
    plot.set_xticks(range(len(names)), names, rotation=90)
    plot.set_yticks(range(len(names)), names)
    for (row, column), x in np.ndenumerate(table) if len(names) < 10 else ():
        colour = "white" if abs(x) > 0.6 else "black"
        plot.text(column, row, f"{x:.2f}", ha="center", va="center", fontsize=8, color=colour)
    return figure


def chi2_by_histogram(tune: Tune) -> Figure:
    """Draw the unweighted chi-square per bin of the worst histograms."""
    found = {path: h["unit_gof"] / h["bins"] for path, h in by_histogram(tune).items()}
    paths = sorted(found, key=lambda path: found[path])[-60:]
    figure, plot = canvas(size=(7, 1.2 + 0.14 * len(paths)))
    plot.barh(range(len(paths)), [found[path] for path in paths], color=BLUE)
    plot.set_yticks(range(len(paths)), map(literal, paths), fontsize=6)
    plot.axvline(1, color="black", lw=0.8)
    plot.set(xlabel=r"$\chi^2$ per bin", ylim=(-1, len(paths)))
    return figure


def budget(tune: Tune) -> Figure:
    """Draw each cause's share of each parameter's variance."""
    parts = {k: np.array([x[n] for n in tune.space.names]) ** 2 for k, x in tune.budget.items()}
    total, names = np.sum(list(parts.values()), axis=0), list(map(literal, tune.space.names))
    figure, plot = canvas(size=(6.5, 1.8 + 0.25 * len(names)))
    left = np.zeros(len(names))
    for k, (name, part) in enumerate(parts.items()):
        share, colour = ratio(part, total), COLOURS[k % len(COLOURS)]
        plot.barh(range(len(names)), share, left=left, color=colour, label=literal(name))
        left += share
    plot.set_yticks(range(len(names)), names)
    plot.set(xlabel="Share of the variance", xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
