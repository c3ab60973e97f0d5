"""The bins that ``app-tune2`` leaves out of a fit without a word."""

from dataclasses import replace

import numpy as np

from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.target import Target
from prof_hm.surrogates.model import Model


def with_apprentice_bins(model: Model, target: Target, *, drop: bool) -> Target:
    """List those bins, and with ``drop`` leave them out."""
    if model.envelope is None:
        idle = caution("option", "--apprentice-bins", "has no effect without Apprentice's files")
        return replace(target, notes=(*target.notes, idle)) if drop else target
    (low, high), notes = model.envelope[:, target.bins], list(target.notes)
    kept = (low <= target.value) & (target.value <= high)
    result = "as in Apprentice" if drop else "Apprentice leaves it out, as would --apprentice-bins"
    for bad, cause in (
        (np.isnan(low), "it has another box than the file's first bin"),
        (~np.isnan(low) & ~kept, "the data lie outside the runs' values"),
    ):
        names = target.binning.names(np.flatnonzero(bad))
        notes += [Note("bin", name, f"{cause}; {result}", left_out=drop) for name in names]
    if not drop:
        return replace(target, notes=tuple(notes))
    if not kept.any():
        raise InputError("all the data lie outside the runs' values; leave --apprentice-bins out")
    lineup = target.lineup and replace(target.lineup, apprentice_bins=True)
    return replace(target.take(np.flatnonzero(kept)), notes=tuple(notes), lineup=lineup)
