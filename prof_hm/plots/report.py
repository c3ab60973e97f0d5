"""One self-contained HTML page, and each of its figures as PDF and PNG."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, Ints, Progress, silent
from prof_hm.core.binning import Binning
from prof_hm.core.errors import announce, caution
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.pairing import gather as paired_values, pair_bins
from prof_hm.core.parallel import parallel_map
from prof_hm.core.target import Reference
from prof_hm.formats.files import PathLike, file_name
from prof_hm.formats.outputs import Result
from prof_hm.formats.plot_files import read_plot_styles
from prof_hm.likelihood.validation import Validation, validate
from prof_hm.plots import emulator, fit, region
from prof_hm.plots.canvas import (
    BLUE,
    GREEN,
    ORANGE,
    literal,
    mathtext,
    render,
)
from prof_hm.plots.explorer import explorer_data
from prof_hm.plots.histograms import Layer, overlay, yields
from prof_hm.plots.pages import page
from prof_hm.plots.runs import distribution
from prof_hm.plots.subject import Subject, gather
from prof_hm.plots.verdict import verdict
from prof_hm.tuning.eigentunes import eigentunes, shifts_of
from prof_hm.tuning.tune import solution_of

_YIELDS_AT_ONCE = 40


@dataclass(frozen=True)
class Picture:
    """A figure still to be drawn. The histogram filter searches its ``words``."""

    stem: str
    caption: str
    draw: Callable[[], Figure]
    words: str = ""


def write_report(
    directory: PathLike, *, jobs: int | None = None, progress: Progress = silent, **options: Any
) -> Path:
    """Write ``report.html`` and ``figures/`` in a directory of results; ``options`` go to
    `gather`."""
    place, subject = Result(Path(directory), "report"), gather(directory, **options)
    place.check(["report.html"])
    alerts = [subject.difference] if subject.difference else []
    announce(caution("results", f"in {directory}", alert) for alert in alerts)
    objective, model = subject.objective, subject.objective.whole
    target = objective.target
    data = Reference(histograms_of(target.binning, target.value, target.error))
    checked = validate(model, reference=data) if model.training else None
    sections = {
        "The fit": list(_fit_pictures(subject)),
        "The region": list(_region_pictures(subject)),
        "Histograms": list(_histogram_pictures(subject)),
        "The emulator": list(_emulator_pictures(subject, checked)),
    }
    pictures = [picture for group in sections.values() for picture in group]
    place.check(f"figures/{p.stem}.{kind}" for p in pictures for kind in ("png", "pdf"))

    def drawn(picture: Picture) -> tuple[bytes, bytes]:
        figure = picture.draw()
        image = render(figure, "png", dpi=110)
        figure.set_layout_engine("none")  # it has been laid out once, which is the slow part
        return image, render(figure, "pdf", dpi=200)

    images: dict[str, str] = {}
    files: dict[str, bytes] = {}
    for picture, (png, pdf) in zip(pictures, parallel_map(drawn, pictures, jobs), strict=True):
        images[picture.stem] = base64.b64encode(png).decode()
        files |= {f"figures/{picture.stem}.png": png, f"figures/{picture.stem}.pdf": pdf}
        progress("Drawing the report", len(images), len(pictures))
    sizes = np.diff(target.binning.offsets)
    told = [*subject.records, *([subject.match.summary] if subject.match else [])]
    opening = verdict(subject, checked.advice if checked else "")
    text = page(
        "report.html",
        title=subject.name,
        verdict=replace(opening, alerts=[*alerts, *opening.alerts]),
        **explorer_data(objective, subject.start),
        bins=len(target.bins),
        first_views=np.argsort(-np.minimum(sizes, 20), kind="stable")[:2].tolist(),
        sections={name: group for name, group in sections.items() if group},
        images=images,
        origin=list(
            dict.fromkeys(
                line
                for r in told
                for line in (
                    f"prof_hm {r['version']}, seed {r['seed']}: {r['command']}",
                    *(f"{name}: sha256 {sha}" for name, sha in r["inputs"].items()),
                )
            )
        ),
    )
    place.write({**files, "report.html": text})
    return place.root / "report.html"


def _fit_pictures(subject: Subject) -> Iterator[Picture]:
    tune = subject.tune
    if tune is None:
        return
    free = solution_of(tune).box.free.sum()
    if solution_of(tune).box.varied.any():
        yield Picture(
            "profiles",
            "The rise of χ² along each parameter, with the others fitted again.",
            partial(fit.profiles, tune),
        )
    if free > 1:
        caption = (
            "The most correlated pairs. A plain rise of 2.30 ignores correlated emulator errors; "
            "the calibrated ellipse does not."
        )
        yield Picture("contours", caption, partial(fit.contours, tune))
        yield Picture(
            "correlations",
            "Correlations of the fitted parameters.",
            partial(fit.correlations, tune),
        )
    if free and tune.budget:
        yield Picture(
            "error_budget", "Where each parameter's error comes from.", partial(fit.budget, tune)
        )
    yield Picture(
        "chi2_by_histogram",
        "Unweighted χ² at the best fit; at most the 60 worst histograms.",
        partial(fit.chi2_by_histogram, tune),
    )


def _region_pictures(subject: Subject) -> Iterator[Picture]:
    match = subject.match
    if match is None:
        return
    space = match.region.space
    marks = {name: space.to_unit(space.vector(x, name)) for name, x in subject.marks.items()}
    caption = (
        "Uniform points of the region. Above the diagonal is the whole box, with the ranges "
        "along the top; below it is a zoom, with the ranges by the names."
    )
    yield Picture(
        "region", caption, partial(region.corner, space, match.points, match.islands, marks)
    )
    if len(space) > 1:
        caption = (
            "The best constrained parameters, over the whole box. The others are tried at a few "
            "values, so the true minimum may be lower. White dots are the region."
        )
        yield Picture(
            "least_implausibility",
            caption,
            partial(region.least_implausibility, match.region, match.points),
        )
    yield Picture(
        "volumes", "What each wave leaves.", partial(region.volumes, match.summary["waves"])
    )
    wide = match.chi2.max() > 30 * match.chi2.min() > 0
    bins = np.geomspace(match.chi2.min(), match.chi2.max(), 31) if wide else 30
    caption = (
        "The emulator's predictions over the region, on all bins, against data errors and "
        "discrepancy."
    )
    yield Picture(
        "region_chi2", caption, partial(distribution, match.chi2, "χ² per bin", bins, log_x=wide)
    )


def _emulator_pictures(subject: Subject, checked: Validation | None) -> Iterator[Picture]:
    model = subject.objective.model
    if checked:
        yield Picture(
            "diagnostics",
            "Each run, as predicted from the others.",
            partial(emulator.diagnostics, checked),
        )
    points = np.random.default_rng(0).random((12, len(model.space)))
    caption = (
        "Each parameter's effect over the box, averaged over a histogram's bins. Active "
        "variables are framed."
    )
    yield Picture("active_variables", caption, partial(emulator.activity, model, points))
    if len(model.space) > 1:
        yield Picture(
            "surface",
            "One bin over two parameters, with the others at the best fit.",
            partial(emulator.surface, model, subject.start),
        )


def _band(histograms: Mapping[str, Histogram], binning: Binning) -> Floats:
    """Return central values and the two ends of their errors over a binning, as rows."""
    found = np.full((3, len(binning)), np.nan)
    for axis, at in binning:
        if h := histograms.get(axis.path):
            found[:, at] = paired_values(
                np.array([h.value, h.value - h.down, h.value + h.up]), pair_bins(axis, h.axis)
            )
    return found


def _layers(subject: Subject) -> tuple[list[Layer], list[Layer]]:
    """Return the layers of the main figures, and those of the figures wave by wave."""
    target, tune, match = subject.objective.target, subject.tune, subject.match
    # Envelopes are not normalised, so they take the best fit's factor.
    factor = subject.objective(subject.start).at.factor
    main, waves = [], []
    if match:
        bands = [_band(one, target.binning) * factor for one in match.envelopes]
        name = (
            "Region"
            + f" at {100 * (match.summary['discrepancy_used'] or 0):.3g}% discrepancy"
            * match.summary["empty"]
        )
        main.append(
            Layer(name, ORANGE, None if tune else bands[-1][0], bands[-1][1], bands[-1][2], 0.35)
        )
        shades = [to_hex(c) for c in colormaps["YlGnBu"](np.linspace(0.15, 0.7, len(bands)))]
        waves = [
            Layer(f"Wave {k + 1}", shades[k], None, b[1], b[2], 1.0) for k, b in enumerate(bands)
        ]
    if subject.other:
        line, low, high = _band(subject.other[1], target.binning)
        main.append(Layer(subject.other[0], GREEN, line, low, high, 0.6, "--", "////"))
    if tune:
        centre = tune.predict()[0][target.bins]
        sides = (
            shifts_of(tune, eigentunes(tune))
            if solution_of(tune).box.free.any()
            else np.zeros((2, 1, len(tune.model.binning)))
        )
        down, up = (np.linalg.norm(side, axis=0)[target.bins] for side in sides)
        main.append(
            Layer("Best fit, with eigentunes", BLUE, centre, centre - down, centre + up, 0.4)
        )
    return main, waves if len(waves) > 1 else []


def _cut(layers: list[Layer], at: slice | Ints) -> list[Layer]:
    def part(x: Floats | None) -> Floats | None:
        return None if x is None else x[at]

    return [
        replace(one, line=part(one.line), low=part(one.low), high=part(one.high)) for one in layers
    ]


def _histogram_pictures(subject: Subject) -> Iterator[Picture]:
    target = subject.objective.target
    binning, (main, waves) = target.binning, _layers(subject)
    styles = read_plot_styles(binning.paths, [subject.data] if subject.data else [])
    single = np.array([at.start for axis, at in binning if len(axis) == 1], dtype=np.intp)
    for suffix, layers in [("", main), *[("_waves", waves)] * bool(waves)]:
        for number, (axis, at) in enumerate(binning):
            if len(axis) > 1:
                stem, style = (
                    f"{number:03d}_{file_name(axis.path.strip('/'))[:150]}{suffix}",
                    styles[axis.path],
                )
                draw = partial(
                    overlay, axis, _cut(layers, at), (target.value[at], target.error[at]), style
                )
                yield Picture(stem, "", draw, f"{axis.path} {style.get('Title', '')} {suffix[1:]}")
        for k in range(0, len(single), _YIELDS_AT_ONCE):
            bins = single[k : k + _YIELDS_AT_ONCE]
            paths = [binning.paths[h] for h in binning.histogram[bins]]
            titles = [styles[p].get("Title", "") for p in paths]
            names = [
                mathtext(t) if t and titles.count(t) == 1 else literal(p)
                for p, t in zip(paths, titles, strict=True)
            ]
            draw = partial(
                yields, names, _cut(layers, bins), (target.value[bins], target.error[bins])
            )
            yield Picture(
                f"yields{k // _YIELDS_AT_ONCE}{suffix}",
                "Histograms of one bin.",
                draw,
                " ".join([*paths, *titles, suffix[1:]]),
            )
