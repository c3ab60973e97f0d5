"""What the user should know about a tune."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.estimate import OUTDATED
from prof_hm.core.space import Limits
from prof_hm.surrogates.blind_spots import UNCOVERED
from prof_hm.tuning.forecast import RUN_SIZE
from prof_hm.tuning.nonlinear import nonlinear_notes
from prof_hm.tuning.priors import prior_notes
from prof_hm.tuning.rivals import CLOSE, rival_notes
from prof_hm.tuning.tune import Tune, solution_of

OF_THE_FIT = ("fit", "parameter", "design", "prior", "envelope", OUTDATED)
"""The kinds of note that stay with a tune when it is loaded or published."""

_SAME_PLACE = 0.01  # of each range: closer than runs are ever placed
_NO_WEIGHT = 1e-10  # of a bin's given weight; chi2xsec leaves a discrete bin about 1e-15


def remarks(result: Tune, minos: bool) -> list[Note]:
    """Return a tune's warnings. ``minos`` says whether those errors were asked for."""
    found, space, target, limits = solution_of(result), result.space, result.target, result.limits
    kinds = ("parameter", "design", "approximation", "patch")
    notes = [n for n in result.model.notes if n.kind in kinds and not n.left_out]
    notes += space.extrapolation_notes(space.from_unit(found.point))
    notes += prior_notes(found)
    if stage := found.search.stage:
        notes += stage.remarks(result)
    notes += rival_notes(found.objective, found.box, found.point, found.rivals, found.typical_rise)
    for i, name in enumerate(space.names):
        if name in result.unconstrained:
            reason = (
                "is not constrained by the data; fix it with --limits, or add observables or "
                "--priors"
            )
            notes.append(caution("parameter", name, reason))
        elif name in result.on_bound:
            value, reach = result.parameters[name], space.width[i] / 2
            reason = (
                f"ends on its bound {value:.6g}, so the minimum may lie beyond it; "
                f"sample {value - reach:.4g} to {value + reach:.4g}, as far as that is physical, "
                "or give it a prior"
            )
            notes.append(caution("parameter", name, reason))
        if minos and found.box.free[i] and name not in result.minos:
            notes.append(caution("parameter", name, "MINOS found no interval"))
        if sides := " and ".join(result.minos_at_limit.get(name, ())):
            reason = f"a limit cuts its {sides} MINOS error short, so the real one is larger"
            notes.append(caution("parameter", name, reason))
    close, own = result.gof + CLOSE**2 * found.typical_rise, result.parameters
    alike = (m for m in result.minima[1:] if all(m.parameters[n] == own[n] for n in space.levels))
    notes += nonlinear_notes(found)
    if count := sum(minimum.gof < close for minimum in alike):
        cover = "cover" if result.calibrated else "do not cover"
        reason = (
            f"{count} more fit about as well, and the errors {cover} them; run posterior to see "
            "them all, or choose one with --limits"
        )
        notes.append(caution("fit", "minima", reason))
    notes += _of_the_variances(result)
    faint = found.objective.weight < _NO_WEIGHT * target.weight
    for name in target.binning.names(np.flatnonzero(faint)):
        notes.append(Note("bin", name, "is discrete, so chi2xsec gives it no weight"))
    if limits.source != Limits.source and not (limits.bounds or limits.fixed):
        notes.append(caution("file", limits.source, "sets no limit"))
    ends = [space.to_unit(space.vector(fit.parameters)) for fit in result.modes]
    for (i, a), (j, b) in combinations(enumerate(ends, 1), 2):
        if np.abs(a - b).max() < _SAME_PLACE:
            notes.append(caution("fit", f"from mode {j}", f"ends where that from mode {i} does"))
    if result.ndof < 0:
        notes.append(caution("fit", "bins", "fewer bins than free parameters"))
    if not result.calibrated:
        reason = (
            "are for a rise of 1: they ignore the surrogate's error and are often far too small"
        )
        notes.append(caution("fit", "errors", reason))
        reason = "is in neither the fit nor these errors; --fit-envelopes puts it in both"
        notes += [caution("envelope", term.name, reason) for term in found.objective.offset]
    elif any(UNCOVERED in note.reason for note in notes):
        reason = (
            "cannot be trusted, since these runs cannot test the polynomial's form; train the "
            "default emulator, whose errors allow for that"
        )
        notes.append(caution("fit", "errors", reason))
    return notes


def _of_the_variances(result: Tune) -> Iterator[Note]:
    """Warn where the surrogate's variance alone weighs a bin, or may have excused its misses."""
    likelihood, target = solution_of(result).floating.likelihood, result.target
    if target.pseudo:
        return
    if bare := target.binning.names(np.flatnonzero(target.error + likelihood.discrepancy == 0)):
        reason = (
            f"{listing(bare)} have neither a data error nor a discrepancy, so they may decide the "
            "fit; give them a --discrepancy or the weight 0"
        )
        yield caution("fit", "bins", reason)
    if result.emulator_limited and likelihood.method == "conv" and not likelihood.run_size:
        reason = (
            "may only look best because the emulator knows it poorly; add runs, or keep the fit "
            f"where the runs vouch for it with --run-size {RUN_SIZE}"
        )
        yield caution("fit", "point", reason)
