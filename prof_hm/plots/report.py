"""One self-contained HTML page, and each of its figures as PDF and PNG."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.errors import announce, caution
from prof_hm.core.histogram import histograms_of
from prof_hm.core.parallel import parallel_map
from prof_hm.core.target import Reference
from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result
from prof_hm.likelihood.validation import Validation, validate
from prof_hm.plots import emulator, fit, region
from prof_hm.plots.canvas import render
from prof_hm.plots.explorer import explorer_data
from prof_hm.plots.histograms import Picture
from prof_hm.plots.labels import labels_of, unlabelled
from prof_hm.plots.layers import histogram_pictures, layers_of, subject_views
from prof_hm.plots.pages import page
from prof_hm.plots.progress import of_match, of_tune
from prof_hm.plots.prose import Prose
from prof_hm.plots.sections import (
    Passage,
    findings,
    learnt_discrepancy,
    of_companions,
    progress_of,
    waves_of,
)
from prof_hm.plots.subject import StoredMatch, Subject, subject_of
from prof_hm.plots.verdict import verdict, warnings_of
from prof_hm.results.quality import figure as chi2_text
from prof_hm.surrogates.model import Model
from prof_hm.tuning.tune import Tune, solution_of

_CAPTIONS = {
    "progress": "The tune against the events spent.",
    "profiles": "The rise of the minimised χ² along each parameter, with the others fitted again.",
    "contours": "The most correlated pairs. A plain rise of 2.30 ignores correlated emulator "
    "errors; the dashed ellipse, from the tune's errors, does not.",
    "correlations": "Correlations of the fitted parameters.",
    "error_budget": "Where each parameter's error comes from.",
    "chi2_by_histogram": "Plain χ² at the best fit; at most the 60 worst histograms.",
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
_GAINS = "prof-hm validate tells whether more runs or more events in each would help it most."


def write_report(
    directory: PathLike,
    *,
    classic: PathLike | Mapping[str, PathLike] | None = None,
    other: PathLike | Mapping[str, PathLike] | None = None,
    files: Sequence[str] = (),
    data: str | None = None,
    include: Sequence[PathLike] = (),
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
    include
        Directories of the tune's verifications, weighing, variations or posterior. Those in or
        beside the tune's own directory are found without this.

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
    subject = subject_of(
        directory, classic=classic, other=other, files=files, data=data, include=include
    )
    place.check(["report.html"])
    alerts = filter(None, [subject.difference])
    announce(caution("results", f"in {directory}", alert) for alert in alerts)
    announce(caution("result", str(directory), text) for text in warnings_of(subject))
    announce(subject.strangers)
    objective, model = subject.objective, subject.objective.whole
    target = objective.target
    fitted = Reference(histograms_of(target.binning, target.value, target.error))
    checked = validate(model, reference=fitted) if model.training else None
    views, layers = subject_views(subject), layers_of(subject)
    labels = labels_of(target.binning.paths, subject.data)
    gallery = list(histogram_pictures(subject, views, *layers))
    sections = _sections(subject, place.root, checked, unlabelled(labels))
    pictures = [x for passages in sections.values() for x in passages if isinstance(x, Picture)]
    pictures += gallery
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
    told = [*subject.records, *(one.record for one in subject.companions)]
    told += [subject.match.summary] if subject.match else []
    users = [subject.tune_directory, *(one.directory for one in subject.companions)]
    names = [*model.space.names, *model.space.constants, *(f"{x}/" for x in users)]
    unplotted = labels_of([x for x in model.binning.paths if x not in labels], subject.data)
    text = page(
        "report.html",
        title=subject.name,
        prose=Prose(labels, names, unplotted),
        verdict=verdict(subject),
        sections=sections,
        **explorer_data(subject, labels, views, layers[0]),
        tune=subject.tune,
        gallery=gallery,
        labels=labels,
        by_histogram=subject.by_histogram,
        ranks=partial(_ranks, subject),
        figure=chi2_text,
        images=images,
        commands=dict.fromkeys(map(_made_by, told)),
        inputs={name: sha for record in told for name, sha in record["inputs"].items()},
    )
    place.write({**figures, "report.html": text})
    return place.root / "report.html"


def _sections(
    subject: Subject, root: Path, checked: Validation | None, on_labels: str
) -> dict[str, list[Passage]]:
    """Return what follows the first screen, by title. The page adds the explorer and histograms."""
    tune, match, status = subject.tune, subject.match, subject.campaign
    s = match.summary if match else {}
    own = partial(of_companions, subject, root=root)
    raised = s.get("discrepancy", {}).get("raised_bins")
    advice = (
        [f"If you do add runs: {checked.advice}." if checked.limits else _GAINS] if checked else []
    )
    found: dict[str, Iterable[Passage]] = {
        "Where to look": findings(subject),
        "Explorer": [],
        "The campaign": [*progress_of(status), *_campaign_pictures(status)] if status else [],
        "Verification": own("verify"),
        "The fit": _fit_pictures(tune) if tune else [],
        "Influence": own("weights"),
        "Variations": own("variations"),
        "Posterior": own("posterior"),
        "The region": [*waves_of(s), *_region_pictures(match, subject.marks)] if match else [],
        "Learnt discrepancy": [
            *learnt_discrepancy(s),
            *(
                [_picture("discrepancy", region.discrepancy, s["discrepancy"], subject.data)]
                if raised
                else []
            ),
        ],
        "Histograms": filter(None, [on_labels]),
        "The emulator": [
            *advice,
            *_emulator_pictures(subject.objective.model, subject.start, checked, subject.data),
        ],
    }
    listed = {title: list(passages) for title, passages in found.items()}
    return {title: x for title, x in listed.items() if x or title in ("Explorer", "Histograms")}


def _ranks(subject: Subject, paths: Sequence[str]) -> dict[str, float]:
    """Return what the page sorts a figure of some histograms by, the largest first."""
    each = [subject.by_histogram[path] for path in paths]
    return {
        "data-chi2": max(chi2 for chi2, _ in each),
        "data-per-bin": max(chi2 / max(bins, 1) for chi2, bins in each),
        "data-place": -sorted(subject.by_histogram).index(paths[0]),
    }


def _made_by(record: Mapping[str, Any]) -> str:
    seed = "" if record["seed"] is None else f", seed {record['seed']}"
    return f"prof_hm {record['version']}{seed}: {record['command']}"


def _picture(stem: str, draw: Callable[..., Figure], *arguments: Any) -> Picture:
    return Picture(stem, _CAPTIONS[stem], partial(draw, *arguments))


def _campaign_pictures(status: Mapping[str, Any]) -> Iterator[Picture]:
    if status["goal"] == "tune":  # a match's waves are drawn with its region
        yield _picture("progress", of_tune, status["waves"], status.get("verification"))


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


def _emulator_pictures(
    model: Model, best: Floats, checked: Validation | None, data: str
) -> Iterator[Picture]:
    if checked:
        yield _picture("diagnostics", emulator.diagnostics, checked)
    yield _picture("active_variables", emulator.active_variables, model, data)
    if len(model.space) > 1:
        yield _picture("surface", emulator.surface, model, best, data)
