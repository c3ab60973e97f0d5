"""One self-contained HTML page, and each of its figures as PDF and PNG."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.campaign.outdated import campaign_warnings
from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.errors import announce, caution
from prof_hm.core.histogram import histograms_of
from prof_hm.core.parallel import parallel_map
from prof_hm.core.target import Reference
from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result
from prof_hm.likelihood.validation import Validation, validate
from prof_hm.plots import discrepancy, emulator, fit, region
from prof_hm.plots.canvas import render
from prof_hm.plots.explorer import explorer_data
from prof_hm.plots.histograms import Picture
from prof_hm.plots.layers import histogram_pictures
from prof_hm.plots.pages import page
from prof_hm.plots.progress import of_match
from prof_hm.plots.subject import StoredMatch, gather
from prof_hm.plots.verdict import verdict
from prof_hm.surrogates.model import Model
from prof_hm.tuning.tune import Tune, solution_of

_CAPTIONS = {
    "profiles": "The rise of χ² along each parameter, with the others fitted again.",
    "contours": "The most correlated pairs. A plain rise of 2.30 ignores correlated emulator "
    "errors; the calibrated ellipse does not.",
    "correlations": "Correlations of the fitted parameters.",
    "error_budget": "Where each parameter's error comes from.",
    "chi2_by_histogram": "Unweighted χ² at the best fit; at most the 60 worst histograms.",
    "discrepancy": "The bins for which the model needs more than the floor, as learnt from these "
    "data; at most the 40 worst histograms. Each is a share of the data's value, or of its error "
    "if that is larger.",
    "region": "Uniform points of the region. Above the diagonal is the whole box, and below it "
    "is a zoom. Where part of the region is "
    "allowed only by the emulator's error, that part is grey, and points from searches are added.",
    "ranges": "Each parameter's range, with all others free. Beyond the part that fits, points are "
    "allowed only because the emulator's error is large there.",
    "least_implausibility": "The best constrained parameters, over the whole box. The others are "
    "tried at a few values, so the true minimum may be lower. Dots are the region.",
    "volumes": "What each wave leaves.",
    "region_chi2": "The emulator's predictions over the region, on all bins, against data errors "
    "and discrepancy.",
    "diagnostics": "Each run, as predicted from the others.",
    "active_variables": "Each parameter's effect over the box, averaged over a histogram's bins. "
    "A dot marks a parameter that is active in any of them.",
    "surface": "One bin over two parameters, with the others at the best fit.",
}


def write_report(
    directory: PathLike,
    *,
    classic: PathLike | Mapping[str, PathLike] | None = None,
    other: PathLike | Mapping[str, PathLike] | None = None,
    files: Sequence[str] = (),
    data: str | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Path:
    """Write ``report.html``, with sliders, and its figures as PDF and PNG in ``figures/``.

    Parameters
    ----------
    directory
        A tune, a match, a campaign, or a directory that holds ``tunes`` and ``match``.
    classic
        A tune or a parameter file to list, and to mark in the region; or several by label.
    other
        Another model's match or tune, or a real run, to overlay; or several by label.
    files, data
        The tune's ipol files and data, if they have moved.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> prof_hm.write_report("tunes").as_posix()
    'tunes/report.html'
    """
    place = Result(Path(directory), "report")
    subject = gather(directory, classic=classic, other=other, files=files, data=data)
    place.check(["report.html"])
    alerts = [subject.difference] if subject.difference else []
    announce(caution("results", f"in {directory}", alert) for alert in alerts)
    announce(caution("result", str(directory), text) for text in campaign_warnings(place.root))
    objective, model = subject.objective, subject.objective.whole
    target = objective.target
    fitted = Reference(histograms_of(target.binning, target.value, target.error))
    checked = validate(model, reference=fitted) if model.training else None
    sections = {
        "The fit": list(_fit_pictures(subject.tune)) if subject.tune else [],
        "The region": list(_region_pictures(subject.match, subject.marks)) if subject.match else [],
        "Histograms": list(histogram_pictures(subject)),
        "The emulator": list(_emulator_pictures(objective.model, subject.start, checked)),
    }
    pictures = [picture for group in sections.values() for picture in group]
    place.check(f"figures/{p.stem}.{kind}" for p in pictures for kind in ("png", "pdf"))

    def drawn(picture: Picture) -> tuple[bytes, bytes]:
        figure = picture.draw()
        return render(figure, "png", dpi=110), render(figure, "pdf")

    images: dict[str, str] = {}
    figures: dict[str, bytes] = {}
    for picture, (png, pdf) in zip(pictures, parallel_map(drawn, pictures, jobs), strict=True):
        images[picture.stem] = base64.b64encode(png).decode()
        figures |= {f"figures/{picture.stem}.png": png, f"figures/{picture.stem}.pdf": pdf}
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
        origin=dict.fromkeys(line for record in told for line in _origin(record)),
    )
    place.write({**figures, "report.html": text})
    return place.root / "report.html"


def _origin(record: Mapping[str, Any]) -> Iterator[str]:
    yield f"prof_hm {record['version']}, seed {record['seed']}: {record['command']}"
    yield from (f"{name}: sha256 {sha}" for name, sha in record["inputs"].items())


def _picture(stem: str, draw: Callable[..., Figure], *arguments: Any) -> Picture:
    return Picture(stem, _CAPTIONS[stem], partial(draw, *arguments))


def _fit_pictures(tune: Tune) -> Iterator[Picture]:
    box, extent = solution_of(tune).box, solution_of(tune).extent
    if box.varied.any():
        yield _picture("profiles", fit.profiles, tune)
    if box.free.sum() > 1:
        yield _picture("contours", fit.contours, tune)
    if extent.free.sum() > 1:
        yield _picture("correlations", fit.correlations, tune)
    if extent.free.any() and tune.budget:
        yield _picture("error_budget", fit.budget, tune)
    yield _picture("chi2_by_histogram", fit.chi2_by_histogram, tune)


def _region_pictures(match: StoredMatch, named: Mapping[str, Any]) -> Iterator[Picture]:
    space, points = match.region.space, match.points
    if match.summary.get("discrepancy", {}).get("raised_bins"):
        yield _picture("discrepancy", discrepancy.by_histogram, match.summary["discrepancy"])
    if not len(points):
        return
    marks = {name: space.to_unit(space.vector(x, name)) for name, x in named.items()}
    yield _picture("region", region.corner, space, *match.extent, len(points), marks)
    if "fitting" in match.summary:
        yield _picture("ranges", region.ranges, match.summary)
    if len(space) > 1:
        yield _picture("least_implausibility", region.least_implausibility, match.region, points)
    yield _picture("volumes", of_match, match.summary["waves"])
    yield _picture("region_chi2", region.chi2_per_bin, match.chi2)


def _emulator_pictures(model: Model, best: Floats, checked: Validation | None) -> Iterator[Picture]:
    if checked:
        yield _picture("diagnostics", emulator.diagnostics, checked)
    yield _picture("active_variables", emulator.active_variables, model)
    if len(model.space) > 1:
        yield _picture("surface", emulator.surface, model, best)
