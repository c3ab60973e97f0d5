"""Directories of figures that survey a scan: its points, its spread and its sensitivities."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from prof_hm.core.arrays import Progress, silent
from prof_hm.core.binning import Axis
from prof_hm.core.parallel import parallel_map
from prof_hm.formats.file_names import file_name, file_names
from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_csv
from prof_hm.formats.run_directories import points_of_runs
from prof_hm.plots.canvas import BLUE, RED, Drawing, render, write_drawn
from prof_hm.plots.histograms import Layer, overlay
from prof_hm.plots.labels import labels_of, unlabelled
from prof_hm.plots.pages import page
from prof_hm.plots.runs import distribution, lines_over_bins, map_over_bins, scatter
from prof_hm.plots.view import View
from prof_hm.results.envelopes import Envelopes
from prof_hm.results.prediction import Sensitivities


def plot_space(runs: PathLike, directory: PathLike, pname: str = "params.dat") -> tuple[int, int]:
    """Plot where the runs lie: each parameter, and each pair.

    Parameters
    ----------
    runs, pname
        The runs directory, which needs no output yet, and the name of each run's parameter file.
    directory
        Where to write.

    Returns
    -------
    int, int
        The numbers of plots and of runs.

    Examples
    --------
    >>> prof_hm.plot_space("mc", "plotscan")
    (3, 40)
    """
    points = points_of_runs(runs, pname).values()
    names = sorted({name for values in points for name in values})
    table = np.array([[values.get(name, np.nan) for values in points] for name in names])
    plots: dict[str, Drawing] = {}
    for i, name in enumerate(names):
        plots[f"dist_param_{i}_{file_name(name)}.pdf"] = partial(
            distribution, table[i], name, 20, counted="Runs"
        )
    for (i, a), (j, b) in combinations(enumerate(names), 2):
        stem = f"scatter_param_{i}_{j}_{file_name(a)}_{file_name(b)}"
        plots[f"{stem}.pdf"] = partial(scatter, table[i], table[j], [a, b])
    write_drawn(Result(Path(directory), "plotspace"), {}, plots)
    return len(plots), len(points)


def save_envelopes(
    found: Envelopes,
    directory: PathLike,
    *,
    html: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> None:
    """Write a PDF of each histogram's envelopes.

    Parameters
    ----------
    found, directory
        What `envelopes` returned, and where to write.
    html
        Also write PNG files, and an ``index.html`` that shows them.

    Examples
    --------
    >>> found = prof_hm.envelopes(prof_hm.load_runs("mc", ["/TOY/h000"]), "ref")
    >>> prof_hm.save_envelopes(found, "envelopes", html=False)
    >>> import os
    >>> os.path.isfile("envelopes/TOY_h000.pdf")
    True
    """
    place, endings = Result(Path(directory), "envelopes"), ["pdf", "png"] if html else ["pdf"]
    labels = labels_of(found.binning.paths, found.source)
    stems = file_names({path: path.strip("/") for path in found.binning.paths})
    index = page(
        "gallery.html",
        title="Envelopes of the runs",
        stems={stem: labels[path].row for path, stem in stems.items()},
        advice=unlabelled(labels),
    )
    files: dict[str, str | bytes] = {"index.html": index} if html else {}
    place.check([*files, *(f"{stem}.{ending}" for stem in stems.values() for ending in endings)])

    layers = [
        Layer(f"{100 - 2 * tail}% of runs", BLUE, None, low, high, 0.15 + 0.1 * i)
        for i, (tail, (low, high)) in enumerate(found.bands.items())
    ] + [Layer("Mean", RED, found.mean)]
    bins = np.arange(len(found.binning))
    none = np.full(len(bins), np.nan)
    value, error = found.data or (none, none)

    def draw(item: tuple[Axis, slice]) -> dict[str, bytes]:
        axis, at = item
        view = View(axis, bins[at], value[at], error[at], bins[at] >= 0, none[at])
        figure = overlay(view, layers, labels[axis.path])
        return {f"{stems[axis.path]}.{ending}": render(figure, ending) for ending in endings}

    for done, drawn in enumerate(parallel_map(draw, list(found.binning), jobs), 1):
        files |= drawn
        progress("Plotting", done, len(stems))
    place.write(files)


def save_sensitivities(
    found: Sensitivities, directory: PathLike, *, lines: bool = True, maps: bool = False
) -> None:
    """Write ``sensitivities.csv``, and plots of each histogram.

    Parameters
    ----------
    found, directory
        What `sensitivities` returned, and where to write.
    lines
        Plot every parameter's sensitivity at the point.
    maps
        Map each parameter's sensitivity as it is scanned.

    Examples
    --------
    >>> prof_hm.save_sensitivities(prof_hm.sensitivities("ipol.dat"), "sens", lines=False)
    >>> np.loadtxt("sens/sensitivities.csv", delimiter=",", skiprows=1, usecols=(1, 2),
    ...            comments=None).shape
    (18, 2)
    """
    space, labels = found.model.space, labels_of(found.model.binning.paths)
    names, what = space.names, "Relative change per unit of the parameter, (df/dp) / f"
    ranged = [f"{name} (range {x:.2g})" for name, x in zip(names, space.width, strict=True)]
    scans = {name: found.along(name) for name in names if maps}
    paths = found.model.binning.paths
    stems = file_names(
        {(path, ""): f"sens_{path}" for path in paths}
        | {(path, name): f"sens_{path}_p{name}" for path in paths for name in scans}
    )
    plots: dict[str, Drawing] = {}
    for axis, at in found.model.binning:
        stem, label = stems[axis.path, ""], labels[axis.path]
        here = dict(zip(ranged, found.values[at].T, strict=True))
        if lines:
            plots[f"{stem}.pdf"] = partial(lines_over_bins, axis, label, here, space.width, what)
        for name, (scanned, values) in scans.items():
            draw = partial(map_over_bins, axis, label, name, scanned, values[:, at], what)
            plots[f"{stems[axis.path, name]}.pdf"] = draw
    table = {"sensitivities.csv": format_csv(found._rows())}
    write_drawn(Result(Path(directory), "sens"), table, plots)
