"""What the report's sliders need to evaluate a model in the browser; explorer.js does that."""

import base64
import json
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.correlations import dense_shifts
from prof_hm.core.errors import InputError
from prof_hm.likelihood.objective import Objective
from prof_hm.plots.canvas import drawn_edges
from prof_hm.surrogates.protocol import exported

_LARGEST = 15 * 2**20  # characters; a larger page is slow to open, and too large to mail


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


def explorer_data(objective: Objective, start: Floats) -> dict[str, Any]:
    """Return the page's ``explorer`` and its ``scripts``, or why there is ``no_explorer``.

    Each fitted bin has the variance that chi-square gives it, held at the unit point ``start``.
    """
    target, space, norm = objective.target, objective.space, objective.likelihood.norm
    state, prior = objective(start), objective.likelihood.prior
    fitted = np.hstack([state.shifts, dense_shifts(objective.sources, len(target.bins))])
    variance = state.variance + (fitted**2).sum(axis=1)
    data = {
        "names": space.names,
        "levels": [space.levels.get(name, ()) for name in space.names],
        "start": space.from_unit(start),
        "surrogate": objective.model.surrogate,
        "prior": prior and {"mean": prior.mean, "stiffness": state.stiffness},
        "precision": ratio(objective.weight**2, variance),
        "norm": {key: getattr(norm, key) for key in ("bins", "group", "share", "total")},
        "histograms": [
            {"path": a.path, "first": at.start, "low": drawn_edges(a)[0], "high": drawn_edges(a)[1]}
            for a, at in target.binning
        ],
    } | {"low": space.low, "high": space.high, "value": target.value, "error": target.error}
    scripts: dict[str, str] = {}
    try:
        packed = _packed(data, scripts)
        if len(json.dumps(packed)) > _LARGEST:
            raise InputError("the surrogate is too large; report on a tune of fewer histograms")
    except InputError as error:
        return {"explorer": None, "scripts": {}, "no_explorer": str(error)}
    return {"explorer": packed, "scripts": scripts}
