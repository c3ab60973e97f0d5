"""What the report's sliders need to evaluate a model in the browser; explorer.js does that."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.likelihood.objective import Objective
from prof_hm.plots.canvas import drawn_edges
from prof_hm.surrogates.combined import Joined, Mapped, Patched
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.polynomial import Polynomial
from prof_hm.surrogates.protocol import Surrogate
from prof_hm.surrogates.unseen import Widened


def _packed(values: Any) -> dict[str, str]:
    return {"f8": base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()}


def _arrays(source: Any, names: str) -> dict[str, Any]:
    return {name: _packed(getattr(source, name)) for name in names.split()}


def _described(surrogate: Surrogate) -> dict[str, Any]:
    match surrogate:
        case Widened():
            return _described(surrogate.inner)
        case Mapped():
            return {
                "kind": "mapped",
                "inner": _described(surrogate.inner),
                **_arrays(surrogate, "columns offset scale"),
            }
        case Joined():
            parts = list(map(_described, surrogate.parts))
            return {
                "kind": "joined",
                "parts": parts,
                "places": list(map(_packed, surrogate.places)),
                "size": surrogate.size,
            }
        case Patched():
            return {
                "kind": "patched",
                "parts": list(map(_described, surrogate.parts)),
                **_arrays(surrogate, "low high"),
            }
        case Polynomial():
            return {
                "kind": "polynomial",
                "terms": surrogate.basis.terms,
                "exponential": surrogate.exponential,
                **_arrays(surrogate, "coefficients"),
            }
        case Emulator():
            blocks = [
                {
                    "places": _packed(at),
                    **_arrays(b, "scaled level coefficients"),
                    **_arrays(b.update, "pooled"),
                    **_arrays(b.kernel, "relevance warp amplitude"),
                    **_arrays(b.transform, "power shift lift"),
                }
                for b, at in zip(surrogate.blocks, surrogate.places, strict=True)
            ]
            return {"kind": "emulator", "blocks": blocks, **_arrays(surrogate, "constant")}
    raise TypeError(f"the explorer cannot evaluate a {type(surrogate).__name__}")


def explorer_data(objective: Objective, start: Floats) -> dict[str, Any]:
    """Describe the fitted bins. Their variance is held at the unit point ``start``."""
    target, space, norm = objective.target, objective.space, objective.likelihood.norm
    variance = objective.likelihood.departure(start[None]).variance[0]
    return {
        "names": space.names,
        "levels": [space.levels.get(name, ()) for name in space.names],
        "start": _packed(space.from_unit(start)),
        "surrogate": _described(objective.model.surrogate),
        "precision": _packed(ratio(objective.weight**2, variance)),
        "norm": _arrays(norm, "bins group share total"),
        "histograms": [
            {
                "path": axis.path,
                "first": at.start,
                "low": _packed(drawn_edges(axis)[0]),
                "high": _packed(drawn_edges(axis)[1]),
            }
            for axis, at in target.binning
        ],
        **_arrays(space, "low high"),
        **_arrays(target, "value error"),
    }
