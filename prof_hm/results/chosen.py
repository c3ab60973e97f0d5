"""The bins in which a finished tune is shown or varied: its own, of all stages, or the user's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Ints
from prof_hm.core.errors import InputError, Note, listing
from prof_hm.core.target import Target, make_target
from prof_hm.core.weights import Weights
from prof_hm.formats.files import digests
from prof_hm.formats.weights import format_weights, parse_weights
from prof_hm.tuning.tune import Tune, weights_of_all_stages


def chosen_target(tune: Tune, weights: Weights | None, *, measured: bool = True) -> Target:
    """Line the chosen bins up. Unless they must be ``measured``, the tune stands for the data."""
    own = tune.target
    if weights is not None:
        return _measured(tune, weights) if measured else _predicted(tune, weights)
    if tune.held and own.lineup:
        own = _measured(tune, parse_weights(weights_of_all_stages(tune), "the stages' weights"))
    reason = "was fitted in an earlier stage, but is not at hand in this one"
    lost = (path for path in tune.fitted_histograms if path not in own.binning.paths)
    return replace(own, notes=(*tune.target.notes, *(Note("histogram", x, reason) for x in lost)))


def hash_of(weights: Weights | None) -> dict[str, str]:
    """Return the hash of the file that weights were read from, if any."""
    return digests(weights.lines[0].place.rpartition(":")[0]) if weights else {}


def _measured(tune: Tune, weights: Weights) -> Target:
    model, own = tune.model, tune.target
    if own.lineup is None:
        raise InputError("this tune has kept only the data of its own bins; choose no others")
    # The fitted bins go in too, since the rules of correlation were written for them.
    fitted = parse_weights(format_weights(own, model.binning, {}))
    both = make_target(
        model.binning,
        model.usable,
        own.lineup.reference,
        replace(weights, lines=(*fitted.lines, *weights.lines)),
        treatment=own.lineup.treatment,
        keep_exact=[axis.path for axis, at in own.binning if not own.error[at].all()],
        filled=tune.predict()[0] != 0,
    )
    return both.take(_some(weights.apply(model.binning)[0][both.bins] > 0, both.notes))


def _some(chosen: Bools, notes: Sequence[Note]) -> Ints:
    if not chosen.any():
        cause = listing([f"{note.name}: {note.reason}" for note in notes], 2) or "all are 0"
        raise InputError(f"the weights choose no bin that can be used ({cause}); check them")
    return np.flatnonzero(chosen)


def _predicted(tune: Tune, weights: Weights) -> Target:
    model = tune.model
    weight, norm, notes = weights.apply(model.binning)
    lost = model.binning.names(np.flatnonzero((weight > 0) & ~model.usable))
    notes += [Note("bin", name, "too few runs had a value for a surrogate") for name in lost]
    bins = _some((weight > 0) & model.usable, notes)
    value, none = tune.predict()[0][bins], np.zeros(len(bins))
    by_bin = value, none, none, none, 1 + none, norm[bins]
    return Target(bins, model.binning.take(bins), *by_bin, notes=tuple(notes))
