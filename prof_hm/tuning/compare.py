"""Set two tunes side by side."""

from __future__ import annotations

import math
from typing import Any

from prof_hm.core.errors import InputError, listing
from prof_hm.formats.results import StoredTune
from prof_hm.likelihood.objective import Objective


def compare(a: StoredTune, b: StoredTune, objective: Objective | None = None) -> dict[str, Any]:
    """Return each parameter's shift from A to B and, with an objective, both goodnesses of fit.

    A shift is in units of the larger of the two errors: tunes to the same data are not
    independent, so their errors do not add. It is None where neither side has an error.
    """
    if odd := sorted(set(a.parameters) ^ set(b.parameters)):
        raise InputError(
            f"{a.source} and {b.source} do not both set {listing(odd)}; compare tunes of the "
            "same parameters"
        )
    parameters = {}
    for name, first in a.parameters.items():
        second, error = b.parameters[name], max(side.errors.get(name, 0.0) for side in (a, b))
        # Professor's files keep six decimals.
        same = math.isclose(
            first,
            second,
            rel_tol=1e-6,
            abs_tol=1e-6 * (round(first, 6) == second or round(second, 6) == first),
        )
        shift = (second - first) / error if error else 0.0 if same else None
        parameters[name] = {"a": first, "b": second, "error": error or None, "shift": shift}
    record: dict[str, Any] = {"a": a.source, "b": b.source, "parameters": parameters}
    if objective:
        space = objective.space
        terms = [
            objective(space.to_unit(space.vector(side.parameters, side.source))).terms
            for side in (a, b)
        ]
        record["gof"] = {"a": terms[0].sum(), "b": terms[1].sum()}
        record["histograms"] = {
            axis.path: {"bins": len(axis), "a": terms[0][at].sum(), "b": terms[1][at].sum()}
            for axis, at in objective.target.binning
        }
    return record
