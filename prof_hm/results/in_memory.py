"""Give a `Problem` to a tune that was made from objects, so that it can be loaded once saved."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from prof_hm import api
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.formats.files import digest, encoded
from prof_hm.formats.records import Provenance
from prof_hm.formats.stored_data import STORED_DATA, format_stored_data
from prof_hm.results.problem import Problem
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.storage import format_model
from prof_hm.tuning.tune import Tune, solution_of

STORED_MODEL = "tune-ipol.dat"


def with_problem(tune: Tune, root: Path) -> tuple[Tune, dict[str, str], dict[str, str]]:
    """Return the tune with a problem, the files to write in ``root`` for it, and all its hashes.

    A model or data whose files are as they were read are named. Any others are written.
    """
    fit, model, lineup = solution_of(tune), tune.model, tune.target.lineup
    problem = Problem(
        (), "", limits=tune.limits, extrapolate=fit.search.extrapolate, stage=fit.search.stage
    )
    problem = problem.changed(goodness=fit.objective.goodness, pseudo_data=tune.target.pseudo)
    files: dict[str, str] = {}
    inputs: dict[str, str] = {}
    notes: list[Note] = []

    def keep(name: str, text: str) -> Path:
        files[name] = text
        inputs[str(root / name)] = digest_of(text)
        return root / name

    if unchanged(read := model.origin.get("files", {})):
        inputs |= read
        unused = sorted(variations_of(api.load_ipol(*read)) - variations_of(model))
        problem = problem.changed(ipol_files=list(read), without_variation=unused)
    else:
        try:
            problem = problem.changed(ipol_files=keep(STORED_MODEL, model_text(model)))
        except InputError as error:
            reason = f"is not stored ({error}), so this tune cannot be loaded again; pickle it"
            notes.append(caution("model", "of this tune", reason))
    if lineup:
        data = lineup.reference
        named = data.source and unchanged(data.inputs)
        inputs |= data.inputs if named else {}
        problem = problem.changed(
            data=data.source if named else keep(STORED_DATA, format_stored_data(data)),
            weights=lineup.weights,
            correlate=list(lineup.treatment.correlations),
            ignore_labels=lineup.treatment.ignore_labels,
            average_errors=lineup.treatment.average_errors,
            keep_exact=lineup.keep_exact,
            apprentice_bins=lineup.apprentice_bins,
        )
    return replace(tune, problem=problem, notes=(*tune.notes, *notes)), files, inputs


def model_text(model: Model) -> str:
    """Return the ipol file of a model that no file holds."""
    inputs = model.runs.inputs if model.runs else {}
    return "".join(format_model(model, Provenance(model.recipe.seed, inputs)))


def digest_of(text: str) -> str:
    """Return the hash that a file of this text will have."""
    return hashlib.sha256(b"".join(encoded(text))).hexdigest()


def unchanged(hashes: Mapping[str, str]) -> bool:
    """Tell whether there are files, and all are as they were read."""
    return bool(hashes) and all(os.path.isfile(x) and digest(x) == sha for x, sha in hashes.items())


def variations_of(model: Model) -> set[str]:
    """Name the groups of variations that a model uses."""
    return set(model.shifts.groups if model.shifts else ())
