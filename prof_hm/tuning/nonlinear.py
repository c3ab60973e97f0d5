"""Errors from the likelihood itself, where the slopes at the best fit promise too much.

A response that flattens, a product of two parameters or a second minimum lets values fit well that
lie many local errors away. So each parameter's profile is followed outwards in the calibrated
likelihood, and its error grows until a value that is excluded by n standard deviations lies at most
n errors away, for n of 2 to 4. Those distant values predict much the same as the best fit, so
bands, and the variations that carry them, keep to the local errors.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.errors import Note, caution, listing
from prof_hm.likelihood.descent import Box, descend
from prof_hm.tuning.calibration import Calibrated
from prof_hm.tuning.minimise import Minimum
from prof_hm.tuning.solution import Solution
from prof_hm.tuning.uncertainty import WIDEST

_NEAR = 2.0
"""Errors within which even a value that fits perfectly may lie. A flat profile then gets about the
root mean square of its extent."""
_REACH = 4.0
"""Standard deviations to which a profile is followed. Among a few dozen parameters, one truth lies
further out in a thousand tunes."""
_EXCLUDED = 6.0  # standard deviations, at which a point asks for nothing
_LINEAR, _CURVED = 1.2, 1.4
"""An error that would grow by less than the first factor stays, since no error is known better than
that. From the second on it grows in full."""
_GROWTH = 1.1, 1.5  # least and most of each step outwards; more would jump a valley
_PRECISION = 0.3  # of -2 ln L, which is about 1% of an error at the profile's end
_TOLD = 2.0  # times its local error, from which a parameter's is remarked on


def beyond_local(fit: Solution, others: Sequence[Minimum]) -> Floats:
    """Return what each unit error lacks in quadrature, given the ``others`` among the minima."""
    box, best, errors = fit.box, fit.point, fit.uncertainty
    if not (fit.calibrated and box.free.any()):
        return 0 * best
    likelihood = Calibrated(fit, centred=True)
    zero, local = likelihood(best).value, np.sqrt(np.maximum(np.diag(fit.fitted_covariance), 0.0))

    def fitted(within: Box, start: Floats) -> tuple[Floats, float]:
        point, state = descend(likelihood, within, start, precision=_PRECISION)
        return point, np.sqrt(max(np.nan_to_num(state.value - zero, nan=np.inf), 1e-9))

    def profile(i: int, wall: float) -> Iterator[tuple[Floats, float]]:
        """Step towards a wall, along the floor of the valley as far as that is known."""
        last, heading = best, errors.covariance[i]
        distance, room, side = _REACH * local[i], abs(wall - best[i]), np.sign(wall - best[i])
        while abs(last[i] - best[i]) < room * (1 - 1e-9):
            value = best[i] + side * min(distance, room)
            start = last + heading * (value - last[i]) / heading[i]
            point, sigmas = fitted(box.fixing(i, value), start)
            yield point, sigmas
            if sigmas**2 + 4 * _PRECISION > _REACH**2:
                return
            last, heading = point, point - last
            distance *= np.clip(_REACH / sigmas, *_GROWTH)

    least = 0 * best
    # An open side ends where the runs do, or half a range beyond a fit that has left them.
    open_ends = np.minimum(0.0, best - WIDEST), np.maximum(1.0, best + WIDEST)
    for walls in np.where(np.isfinite([box.low, box.high]), [box.low, box.high], open_ends):
        far = np.abs(walls - best) > _LINEAR * _NEAR * local
        for i in np.flatnonzero(box.free & far & (np.diag(errors.covariance) > 0)).tolist():
            for point, sigmas in profile(i, walls[i]):
                least = np.maximum(least, _asked(point - best, sigmas))
    for other in others:
        if box.lattice.combination(start := other.point) == box.lattice.combination(best):
            rise = max(other.state.value - fit.state.value, 1e-9) / fit.typical_rise
            for point, sigmas in (fitted(box, start), (start, np.sqrt(rise))):
                # Another minimum also counts with its share of the second moment about the tune.
                share = 1 - 1 / (1 + np.exp(-(sigmas**2) / 2))
                moment = np.abs(point - best) * np.sqrt(share)
                least = np.max([least, _asked(point - best, sigmas), moment], axis=0)
    growth = ratio(least, local)
    growth = np.where(growth > _CURVED, growth, np.interp(growth, [_LINEAR, _CURVED], [1, _CURVED]))
    return np.sqrt(np.maximum(np.minimum(growth * local, WIDEST) ** 2 - local**2, 0.0))


def _asked(shift: Floats, sigmas: float) -> Floats:
    """Return the errors that a point asks for. Beyond the reach, that fades."""
    return np.abs(shift) / max(sigmas, _NEAR) * np.interp(sigmas, [_REACH, _EXCLUDED], [1.0, 0.0])


def nonlinear_notes(fit: Solution) -> list[Note]:
    """Name the parameters whose errors are far from the local ones."""
    growth = np.sqrt(ratio(np.diag(fit.reported), np.diag(fit.covariance)))
    names = [fit.space.names[i] for i in np.argsort(-growth) if growth[i] > _TOLD]
    reason = (
        f"of {listing(names, 4)} are up to {growth.max():.1f} times what the slopes at the best "
        "fit give, since distant values fit too; eigentunes and variations stay near the best fit, "
        "and posterior shows the rest"
    )
    return [caution("fit", "errors", reason)] if names else []
