"""Take a stored tune over as the start of a later stage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import ratio
from prof_hm.core.errors import InputError, caution
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.old_tunes import inherited
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.results.problem import Problem
from prof_hm.results.tune import found_problem, set_up, stored_problem
from prof_hm.tuning.effects import Effects
from prof_hm.tuning.fit import restore
from prof_hm.tuning.stage import Stage, freed, require_same_parameters
from prof_hm.tuning.tune import Tune, own_effects, stage_after, weights_of_all_stages

_EARLIER = "earlier tune"


def stage_from(
    earlier: Tune | StoredTune | PathLike, free: str | Sequence[str], problem: Problem
) -> Stage:
    """Return the stage that goes on from a tune or a parameter file, for a problem's model.

    The covariance is the stored one. Its split into sources needs that tune's slopes.
    """
    space = problem.model.space
    if isinstance(earlier, Tune):
        return stage_after(earlier, free, space)
    stored = earlier if isinstance(earlier, StoredTune) else read_tune(earlier)
    require_same_parameters(stored, space, source := stored.source)
    freed(free, space)  # a faulty pattern shows before the slow part
    covariance, notes = None if stored.covariance is None else stored.local_covariance, []
    errors = np.array([stored.errors.get(name, 0.0) for name in stored.parameters])
    if again := next(_set_up_again(stored, problem), None):
        rows = np.equal.outer(list(stored.parameters), list(again.parameters))
        effects = own_effects(again).through(rows)
        if covariance is None:  # results.txt alone gives the errors, but not their correlations
            effects = effects.through(np.diag(ratio(errors, np.linalg.norm(effects.moves, axis=1))))
        else:
            effects = effects.matched(covariance, _EARLIER)
    else:
        effects = Effects.unshared(
            _EARLIER, np.diag(errors**2) if covariance is None else covariance
        )
        if errors.any():
            reason = (
                "cannot be set up again without its ipol file and data, so its errors are taken as "
                "independent of this stage's" + ", and of each other" * (covariance is None)
            )
            notes.append(caution("fit", f"of {source}", reason))
    if not (again.calibrated if again else stored.budget or not stored.errors):
        reason = (
            "has errors for a rise of 1, often far too small, and the held parameters keep them"
        )
        notes.append(caution("fit", f"of {source}", reason))
    notes += dict.fromkeys([*inherited(stored, "fit"), *inherited(again or stored, "fit")])
    stage = Stage.after(stored, effects, free, space, source)
    weights = weights_of_all_stages(again) if again else ""
    return replace(stage, inputs=digests(source), notes=tuple(notes), weights=weights)


def _set_up_again(stored: StoredTune, now: Problem) -> Iterator[Tune]:
    """Yield the tune with its own inputs and then, since ipol files are trained again and
    projects move, at its own point with the present ones."""
    if stored.gof is None:
        return
    with suppress(InputError):
        yield set_up(stored, found_problem(stored, {}).sharing(now))
    calibrated = stored.record.get("error_kind") == "calibrated"
    for data in (stored.data or now.data, now.data):
        with suppress(InputError):
            problem = (
                stored_problem(stored).changed(ipol_files=now.ipol_files, data=data).sharing(now)
            )
            space, search = problem.model.space, replace(problem.search, extrapolate=True)
            point = space.to_unit(space.vector(stored.parameters))
            yield restore(problem.objective(), search, point, calibrated)
