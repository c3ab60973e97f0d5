"""Priors in a fit: how much they weigh, and what they do to its errors.

The data's real errors are larger than chi-square's curvature says: bins err together, the fit may
be poor, and histograms disagree. A prior that was simply added to chi-square would count for too
little, and leave errors wider than its own sigma. So it is made stiffer by the same factor.
"""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.binning import bare_path
from prof_hm.core.errors import Note, caution, listing
from prof_hm.likelihood.descent import Box, descend_all
from prof_hm.likelihood.objective import Objective, State
from prof_hm.likelihood.prior import PRIORS, Prior
from prof_hm.tuning import uncertainty
from prof_hm.tuning.matrices import invert
from prof_hm.tuning.solution import Search, Solution

_ROUNDS = 8  # of weighing; two or three suffice unless the fit moves far
_SETTLED = 0.05  # of an error: a fit that moves less than this ends the weighing
_SILENT = 1e-9  # of the information in a direction: a smaller share of the data's is rounding
_OUTGROWN = 1.5  # times its prior's sigma, which the weighing alone never makes an error
_TENSION = 3.0  # sigmas from its mean, beyond which a prior is at odds with the fit


def weighed(
    objective: Objective, search: Search, starts: Floats, calibrated: bool
) -> tuple[Objective, Floats]:
    """Return the objective with its priors as stiff as the data's real errors ask, and the starts
    with one more near its minimum. The errors are local, so weight and fit are found in turn.

    Plain errors are chi-square's own, and ask for no weight.
    """
    if (prior := objective.likelihood.prior) is None:
        return objective, starts
    box = search.box(objective.space)
    prior = Prior.of(replace(prior.given, stiffness=None), objective.space)
    used, precision = prior.used & box.varied, 0 * prior.precision
    precision[np.ix_(used, used)] = np.linalg.inv(prior.errors[used] @ prior.errors[used].T)
    objective = _with_stiffness(objective, prior, precision)
    if not (calibrated and objective.model.scatter and (used & box.free).any()):
        return objective, starts
    reweight = objective.goodness.method == "conv" and objective.goodness.variance != "floating"
    point, state = descend_all(objective, box, starts, reweight=reweight)[0]
    for _ in range(_ROUNDS if np.isfinite(state.value) else 0):
        found = uncertainty.calibrated(objective, box, point, search.misfit(objective, state))
        parts = [part for name, part in found.budget.items() if name != PRIORS]
        of_data = found.scale**2 * np.sum(parts, axis=0)
        objective = _with_stiffness(objective, prior, _stiffness(objective, box, state, of_data))
        before, near = point, _SETTLED * np.sqrt(np.diag(found.covariance))
        # Once settled, look everywhere again: at this weight, another minimum may be the best.
        for tried in (point[None], np.vstack([point, starts])):
            point, state = descend_all(objective, box, tried, reweight=reweight)[0]
            if (np.abs(point - before) > near).any():
                break
        else:
            break
    return objective, np.vstack([point, starts])


def _with_stiffness(objective: Objective, prior: Prior, stiffness: Floats) -> Objective:
    back = ratio(np.ones(prior.placing.shape), prior.placing)
    return objective.with_priors(replace(prior.given, stiffness=back @ stiffness @ back.T))


def _stiffness(objective: Objective, box: Box, state: State, of_data: Floats) -> Floats:
    """Return the precision, times the ratio of the data's real variance to their plain one.

    That ratio is taken in each of the directions that are independent both in the priors and in
    chi-square. There, the fit is then the mean of prior and data with the least variance.
    """
    prior = objective.likelihood.prior
    assert prior
    root = np.linalg.cholesky(prior.precision[np.ix_(prior.used, prior.used)]).T
    root = root @ np.eye(len(box.free))[prior.used]
    free = np.outer(box.free, box.free)
    data = state.jacobian.T @ state.solve(state.jacobian) / objective.unit * free
    first, now = (invert(data, x * free)[0] for x in (prior.precision, prior.stiffness))
    axes = np.linalg.eigh(root @ first @ root.T)[1].T @ root
    real, plain = ((axes @ x * axes).sum(axis=1) for x in (of_data, now @ data @ now))
    # Where the data say nothing, no ratio changes the fit. Whole values get the typical one.
    telling = (real > 0) & (plain > _SILENT * (axes @ now * axes).sum(axis=1))
    factor = ratio(real, plain)
    factor[~telling] = np.median(factor[telling]) if telling.any() else 1.0
    return axes.T * factor @ axes


def prior_pulls(objective: Objective, point: Floats) -> dict[str, float]:
    """Return by how many of its prior's sigmas each parameter lies above that prior's mean."""
    if (prior := objective.likelihood.prior) is None:
        return {}
    pulls = ratio(point - prior.mean, np.linalg.norm(prior.errors, axis=1))
    return {objective.space.names[i]: float(pulls[i]) for i in np.flatnonzero(prior.used)}


def prior_notes(fit: Solution) -> list[Note]:
    """Name the priors that do nothing, that the data contradict, or that hold these data."""
    objective, point = fit.floating, fit.point
    if (prior := objective.likelihood.prior) is None:
        return []
    given, space, pulls = prior.given, objective.space, prior_pulls(objective, point)
    notes = list(given.notes)
    for name in (name for name in given.names if name not in pulls):
        known = name in (*space.names, *space.constants)
        reason = "this fit does not vary it" if known else "this model has no such parameter"
        notes.append(Note("prior", name, reason))
    for name in (name for name, pull in pulls.items() if abs(pull) > _TENSION):
        reason = (
            f"is {abs(pulls[name]):.1f} sigma from the fit, and the errors do not cover that "
            "conflict; check its mean and sigma"
        )
        notes.append(caution("prior", name, reason))
    wider = ratio(np.sqrt(np.diag(fit.reported)), np.linalg.norm(prior.errors, axis=1))
    for i in np.flatnonzero(wider > _OUTGROWN):
        reason = (
            f"is {wider[i]:.1f} times narrower than the error, which comes from other minima or "
            "from held parameters; see the budget"
        )
        notes.append(caution("prior", space.names[i], reason))
    theirs = set(map(bare_path, given.histograms))
    if twice := [path for path in objective.target.binning.paths if bare_path(path) in theirs]:
        reason = (
            f"was fitted to {listing(twice, 2)} too, so those data count twice and the errors are "
            "too small; leave them out, or go on from that tune with --from"
        )
        notes.append(caution("prior", given.source, reason))
    if pulls and not fit.calibrated and not np.isclose(objective.unit, 1.0):
        reason = (
            f"has the bins' RMS weight, {np.sqrt(objective.unit):.3g}, so errors for a rise of 1 "
            "take its sigmas as divided by that; use calibrated errors, or weights near 1"
        )
        notes.append(caution("prior", given.source, reason))
    return notes
