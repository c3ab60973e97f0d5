"""What the report's sliders need to evaluate a model in the browser; model.js does that."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prof_hm.core.arrays import Ints
from prof_hm.core.binning import Axis
from prof_hm.core.errors import InputError
from prof_hm.likelihood.measures import PLAIN, Measure
from prof_hm.likelihood.objective import ROBUST
from prof_hm.plots.canvas import ORANGE, drawn_edges
from prof_hm.plots.histograms import Layer, has_log_x
from prof_hm.plots.labels import Label, pieces_of
from prof_hm.plots.subject import Subject
from prof_hm.plots.verdict import span
from prof_hm.plots.view import View
from prof_hm.results.quality import remarks_on
from prof_hm.surrogates.protocol import exported

_LARGEST = 15 * 2**20  # characters; a larger page is slow to open, and too large to mail
_MOST_SHIFTS = 200_000  # bins times nuisances, or 2 MB of the page
_LOOK = ("label", "colour", "alpha", "dash", "hatch")


def _packed(value: Any, scripts: dict[str, str]) -> Any:
    """Turn arrays and surrogates into JSON, and collect the surrogates' ``scripts`` by kind."""
    if hasattr(value, "predict"):
        value = dict(exported(value))
        if "script" in value:
            scripts[value["kind"]] = value.pop("script")
    if isinstance(value, np.ndarray):
        return {"f8": base64.b64encode(np.ascontiguousarray(value, "<f8").tobytes()).decode()}
    if isinstance(value, dict):
        return {key: _packed(item, scripts) for key, item in value.items()}
    return [_packed(x, scripts) for x in value] if isinstance(value, list | tuple) else value


def _exported(name: str, measure: Measure) -> dict[str, Any]:
    """Give a goodness of fit as a sum over bins, less the squares of ``gains @ residual``."""
    weight, function = measure.objective.weight, measure.objective.goodness.function
    gains = np.zeros((0, len(weight)))
    if measure.correlated:
        shifts = measure.nuisances()
        over = shifts * (weight**2 / measure.variance[0])[:, None]
        root = np.linalg.cholesky(np.eye(shifts.shape[1]) + shifts.T @ over)
        gains = np.linalg.solve(root, over.T)
    below, above = measure.variance
    return {
        "name": name.replace("chi2", "χ²"),
        "term": function if function in ROBUST else "chi2",
        "weight": weight**2,
        "below": below,
        "above": above,
        "gains": list(gains),
        "stiffness": measure.stiffness,
    }


def _small(measure: Measure) -> bool:
    count = len(measure.objective.sources) + measure.state.shifts.shape[1]
    return not measure.correlated or count * len(measure.terms) <= _MOST_SHIFTS


def _parameters(subject: Subject) -> list[dict[str, Any]]:
    space, r = subject.objective.space, subject.record
    ranges = subject.match.summary["ranges"] if subject.match and not r else {}

    def band(name: str, best: float) -> Any:
        return best + np.array([-1, 1]) * r["errors"][name] if r else ranges.get(name, (best, best))

    ends = zip(space.names, space.low, space.high, space.from_unit(subject.start), strict=True)
    return [
        {
            "name": name,
            "low": low,
            "high": high,
            "ends": span((low, high), name in space.levels).split(" to "),
            "best": r["parameters"][name] if r else best,
            "band": list(band(name, best)),
            "levels": space.levels.get(name, ()),
            "remarks": ", ".join(remarks_on(r, name)) if r else "",
        }
        for name, low, high, best in ends
    ]


def _points(axis: Axis) -> list[str] | None:
    """Name the bins by their places if they have no width, which drawing gives them."""
    return [f"{x:g}" for x in axis.low] if np.array_equal(axis.low, axis.high) else None


def _histogram(
    view: View, label: Label, layers: Sequence[Layer], names: list[str], bins: Ints, fitted: Ints
) -> dict[str, Any]:
    """Give a view's bins their places among the ``bins`` predicted and those ``fitted``, or -1."""
    known, (low, high) = view.bins >= 0, drawn_edges(view.axis)
    drawn = (vars(layer.over(view)) for layer in layers)
    return {
        "path": label.path,
        "name": label.name,
        "title": label.pieces,
        "x": pieces_of(label.x),
        "y": pieces_of(label.y),
        "logX": has_log_x(view.axis, label),
        "logY": label.log_y,
        "low": low,
        "high": high,
        "labels": view.axis.labels or (_points(view.axis) if len(view.axis) == 1 else None),
        "names": [names[b] if b >= 0 else "Not in the runs" for b in view.bins.tolist()],
        "places": np.where(known, np.searchsorted(bins, view.bins), -1),
        "terms": np.where(view.fitted, np.searchsorted(fitted, view.bins), -1),
        "value": view.value,
        "error": view.error,
        "layers": [{key: x[key] for key in ("line", "low", "high")} for x in drawn],
    }


def explorer_data(
    subject: Subject, labels: Mapping[str, Label], views: Sequence[View], layers: Sequence[Layer]
) -> dict[str, Any]:
    """Return the page's ``explorer`` and its ``scripts``, or why there is ``no_explorer``.

    Each bin's variance is held as it is at the best fit.
    """
    likelihood, each = subject.measures[PLAIN].objective.likelihood, subject.by_histogram
    bins = np.setdiff1d(np.concatenate([view.bins for view in views]), [-1])
    target, norm, whole = likelihood.target, likelihood.norm, likelihood.whole
    fitted, histogram = np.searchsorted(bins, target.bins), whole.binning.histogram[bins]
    # The unfitted bins of a normalised histogram follow its first normalised bin.
    follows, normalised = np.full(len(bins), -1), fitted[norm.bins]
    for place, group in zip(normalised[::-1], norm.group[::-1], strict=True):
        follows[histogram == histogram[place]] = group
    follows[fitted] = -1
    follows[normalised] = norm.group
    names = whole.binning.names()
    histograms = [
        _histogram(view, labels[view.axis.path], layers, names, bins, target.bins) for view in views
    ]
    worst = sorted(each, key=lambda path: (each[path][1] == 1, -each[path][0]))[:2]
    told = {
        "parameters": _parameters(subject),
        "constants": list(whole.space.constants.items()),
        "surrogate": whole.surrogate.select(bins),
        "priorMean": likelihood.prior.mean if likelihood.prior else 0 * subject.start,
        "measures": [_exported(name, x) for name, x in subject.measures.items() if _small(x)],
        "norm": {"bins": normalised, "follows": follows, "share": norm.share, "total": norm.total},
        "histograms": histograms,
        "views": [list(labels).index(path) for path in worst],
        "fitted": fitted,
        "data": target.value,
        # Under a tune's bands those of the region would muddy the picture.
        "shown": [not (subject.tune and layer.colour == ORANGE) for layer in layers],
        "layers": [
            {key: vars(x)[key] for key in _LOOK} | {"band": x.low is not None} for x in layers
        ],
    }
    scripts: dict[str, str] = {}
    try:
        packed = _packed(told, scripts)
        if len(json.dumps(packed)) > _LARGEST:
            raise InputError("the surrogate is too large; report on a tune of fewer histograms")
    except InputError as error:
        return {"explorer": None, "scripts": {}, "no_explorer": str(error)}
    return {"explorer": packed, "scripts": scripts}
