"""Which parameters move which bins: the paper's active variables."""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.parallel import predictors_for, thread_map
from prof_hm.surrogates.model import Model

ACTIVE = 0.1  # of a bin's largest effect, and so a hundredth of that one's variance
_AT_ONCE = 4  # points
_BOX_POINTS = 12  # enough for a mean square slope that is only shown as a shade


def rms_slopes(model: Model, points: Floats) -> Floats:
    """Return the RMS slope over unit points, with the mean slope's sign: bins by parameters."""

    def sums(some: Floats) -> Floats:
        found = np.array([model.surrogate.tangent(x, variance=False).jacobian for x in some])
        return np.array([found.sum(axis=0), (found**2).sum(axis=0)])

    jobs = predictors_for(len(model.runs or ()), len(model.binning))
    groups = np.array_split(points, -(-len(points) // _AT_ONCE))
    total, squares = np.sum(thread_map(sums, groups, jobs), axis=0)
    return np.copysign(np.sqrt(squares / len(points)), total)


def active(effect: Floats) -> Bools:
    """Mark each bin's active variables, given the effects as bins by parameters."""
    size = np.abs(effect)
    return (size > 0) & (size >= ACTIVE * size.max(axis=1, keepdims=True))


def activity(model: Model) -> tuple[Floats, Bools]:
    """Return histograms by parameters, over the whole box: the mean share of a bin's largest
    effect, and whether the parameter is active in any bin."""
    points = np.random.default_rng(0).random((_BOX_POINTS, len(model.space)))
    size = np.abs(np.nan_to_num(rms_slopes(model, points)))
    shares, marks = ratio(size, size.max(axis=1, keepdims=True)), active(size)
    rows = [(shares[at].mean(axis=0), marks[at].any(axis=0)) for _, at in model.binning]
    return np.array([row[0] for row in rows]), np.array([row[1] for row in rows])


def most_responsive(model: Model, centre: Floats) -> tuple[int, Ints]:
    """Return the bin that two parameters move most, in its own deviations, and those two."""
    tangent, found = model.surrogate.tangent(centre), model.unit_predict(centre[None])
    power = np.nan_to_num(ratio(np.abs(tangent.jacobian), np.sqrt(found.variance.T)))
    b = int(np.sort(power, axis=1)[:, -2].argmax())
    return b, np.sort(np.argsort(power[b])[-2:])
