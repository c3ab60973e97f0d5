"""The directory of a publication: its tables, cards and figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.errors import announce
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_json
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.tables import latex_document
from prof_hm.formats.templates import template_notes
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Objective
from prof_hm.plots import fit
from prof_hm.plots.canvas import MARKERS, Drawing, legend_label, look, rendered
from prof_hm.plots.histograms import Layer, pictures
from prof_hm.plots.labels import row_names
from prof_hm.plots.sheet import MOST_ROWS, listed, some_of
from prof_hm.plots.view import padded_out, views_of
from prof_hm.results.cards import cards_of_tune, cards_of_variations
from prof_hm.results.chosen import chosen_target
from prof_hm.results.publication import Publication, chi2_by_histogram
from prof_hm.tuning.band import band_of, sides_of
from prof_hm.tuning.tune import solution_of

RECORD = "publication.json"
_STEP = 1e-5  # of the box, for slopes


def save_publication(
    found: Publication, directory: PathLike, layout: Layout | None = None, *, plots: bool = True
) -> dict[str, Any]:
    """Write each table as ``.tex``, ``.md`` and ``.csv``, and ``tables.tex``, which shows them all;
    a folder in ``cards/`` for the tune and for each variation; and ``figures/``.

    Parameters
    ----------
    found, directory
        What `publish` returned, and where to write. An earlier publication there is replaced.
    layout
        The templates to fill in each folder, and the name of the parameter file.
    plots
        Whether to draw the figures.

    Returns
    -------
    dict
        The contents of ``publication.json``.

    Examples
    --------
    >>> found = prof_hm.publish("tunes")
    >>> record = prof_hm.save_publication(found, "paper", "card.cmnd", plots=False)
    >>> record["tunes"], list(prof_hm.read_parameters("paper/cards/central/params.dat"))
    (['tunes'], ['p0', 'p1'])
    """
    record, tune, place = found.record(), found.tune, Result(Path(directory), "publication")
    files: dict[str, Content] = {RECORD: format_json(record)}
    for name, table in found.tables.items():
        texts = {"tex": table.latex(f"tab:{name}"), "md": table.markdown(), "csv": table.csv()}
        files |= {f"{name}.{ending}": text for ending, text in texts.items()}
    files["tables.tex"] = latex_document(list(found.tables))
    cards = {f"central/{name}": file for name, file in cards_of_tune(tune, layout).items()}
    cards |= cards_of_variations(tune, layout, found.variations)
    files |= {f"cards/{name}": text for name, (text, _) in cards.items()}
    drawings = {f"figures/{stem}.pdf": x for stem, x in figures(found).items()} if plots else {}
    place.check([*files, *drawings], record)
    modes = {f"cards/{name}": mode for name, (_, mode) in cards.items()}
    place.write({**files, **rendered(drawings)}, record, modes=modes)
    announce(template_notes(layout.templates if layout else (), tune.space.names))
    return record


def figures(found: Publication) -> dict[str, Drawing]:
    """Return each figure by the stem of its file."""
    assert found.contenders.objective
    tune, likelihood = found.tune, found.contenders.objective.likelihood
    data, columns = fit.data_of(tune), chi2_by_histogram(found.contenders)
    drawings: dict[str, Drawing] = {
        "parameters": partial(parameters, found),
        "chi2": partial(chi2, row_names(likelihood.target.binning.paths, data), columns),
    }
    if "correlations" in found.tables:
        drawings["correlations"] = partial(fit.correlations, tune)
    unweighted = Objective(likelihood, weight=np.ones(len(likelihood.target.bins)))
    (first, point), *others = found.contenders.points.items()
    views = views_of(likelihood, None, unweighted(point).terms, chosen_target(tune, None).bins)
    whose = f"({first})" if others or found.contenders.runs else ""
    each = pictures(views, _layers(found, likelihood), data, whose=whose)
    return drawings | {one.stem: one.draw for one in each}


def _layers(found: Publication, likelihood: Likelihood) -> list[Layer]:
    """Return a line for each tune, with the first one's band, and a dashed one for each run."""
    solution, given, space = solution_of(found.tune), found.contenders, found.tune.space

    def predicted(points: Floats) -> Floats:
        mean = likelihood.whole.surrogate.mean(points)
        return mean * likelihood.whole_factor(mean)

    if found.variations:
        points = space.to_unit(np.array([space.vector(x) for x in found.variations.values()]))
        shifts = predicted(points) - predicted(solution.point[None])
        down, up = np.linalg.norm(sides_of(shifts.reshape(-1, 2, shifts.shape[1])), axis=1)
    else:
        above, below = (predicted(solution.point + x * np.eye(len(space))) for x in (_STEP, -_STEP))
        down = up = band_of((above - below).T / (2 * _STEP), solution.covariance)
    layers = []
    for k, (label, point) in enumerate(given.points.items()):
        value, (colour, dash) = predicted(point[None])[0], look(k)
        if not k:
            label += ", with its variations" if found.variations else ", with its 68% errors"
        low, high = (None, None) if k else (value - down, value + up)
        layers.append(Layer(label, colour, value, low, high, dash=dash))
    labels = list({**given.points, **given.runs})  # a run has the colour of a tune of its label
    for label, (values, errors) in given.runs.items():
        colour, dash = look(labels.index(label), 1)
        factor = likelihood.norm.factor(values)
        ends = (factor * (values + sign * errors) for sign in (0, -1, 1))
        line, low, high = (
            padded_out(x, likelihood.target.bins, likelihood.whole.binning) for x in ends
        )
        layers.append(Layer(f"{label} (run)", colour, line, low, high, 0.15, dash))
    return layers


def parameters(found: Publication) -> Figure:
    """Draw each tune's values and errors within the ranges of the runs."""
    space, tunes = found.tune.space, found.contenders.tunes
    y = np.arange(len(space))
    sheet, (plot,) = listed(space.names, [4.0], row=0.16 + 0.07 * len(tunes))
    for k, (label, side) in enumerate(tunes.items()):
        errors = np.array([side.errors.get(name, 0.0) for name in space.names]) / space.width
        own = {"color": look(k)[0], "fmt": MARKERS[k % len(MARKERS)], "ms": 3.5, "lw": 1}
        place = y + 0.7 * ((k + 0.5) / len(tunes) - 0.5)
        plot.errorbar(
            found.contenders.points[label], place, None, errors, label=legend_label(label), **own
        )
    places = np.array(list(found.contenders.points.values()))
    plot.set(xlim=(min(places.min(), 0) - 0.03, max(places.max(), 1) + 0.03))
    plot.set_xlabel("Place in the range of the runs, whose ends are on the right")
    plot.show_ranges(space.low, space.high)
    plot.stripe()
    return sheet


def chi2(names: Sequence[str], columns: Mapping[str, Sequence[tuple[int, float]]]) -> Figure:
    """Draw each tune's and each run's chi-square per bin, in the worst histograms."""
    bins, total = np.array(list(columns.values())).T
    each = ratio(total, bins, np.nan)
    shown = np.argsort(-np.nanmax(each, axis=1), kind="stable")[:MOST_ROWS]
    sheet, (plot,) = listed([names[i] for i in shown], [3.4], "", some_of(len(shown), len(names)))
    for k, label in enumerate(columns):
        own = {"color": look(k)[0], "ms": 3.5, "label": legend_label(label)}
        plot.plot(each[shown, k], range(len(shown)), MARKERS[k % len(MARKERS)], **own)
    plot.per_bin("χ² per bin")
    return sheet
