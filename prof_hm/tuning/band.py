"""The band in which a new measurement should lie.

The errors of the parameters are only one part of it. The surrogate errs too, and so does the
generator itself: that discrepancy is learnt from how the fit misses the data that it has.
"""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, cube_root_width
from prof_hm.core.binning import Binning
from prof_hm.core.target import Target
from prof_hm.likelihood.likelihood import Likelihood, default_method
from prof_hm.likelihood.terms import SURROGATE
from prof_hm.surrogates.model import Model
from prof_hm.tuning.disagreement import believed

PARAMETERS, DISCREPANCY = "parameters", "discrepancy"

_STEPS = 16.0
"""A generator errs most where a distribution is steep, as if it were shifted along its axis. The
change from one bin to the next counts this many times the value itself, which gave the fewest far
misses of LEP histograms that a Pythia tune had not seen."""

_COVERED = 0.735
"""The share of the fitted bins that the band is made to hold. It is above 68% because real misses
have heavier tails than a normal distribution, and new bins miss by more than fitted ones."""


def misfit_scale(binning: Binning, values: Floats) -> Floats:
    """Return what the learnt discrepancy is a share of: each value, and more where it is steep."""
    size, steep = np.nan_to_num(np.abs(values)), np.zeros(len(values))
    for axis, at in binning:
        if len(axis) > 2 and axis.labels is None and size[at].any():
            steep[at] = np.gradient(np.log(np.maximum(size[at], 1e-6 * size[at].max())), axis.index)
    return size * np.hypot(1.0, _STEPS * steep)


def learnt_discrepancy(likelihood: Likelihood, point: Floats) -> float:
    """Return the share of `misfit_scale` that explains the misses of a fit at a unit point."""
    target, whole = likelihood.target, likelihood.whole
    if target.pseudo:
        return 0.0
    # Only the errors that `band_parts` has may excuse a miss, whatever else weighed the fit's bins.
    none, method = 0 * likelihood.discrepancy, default_method(whole)
    found = replace(likelihood, discrepancy=none, method=method, run_size=0).departure(point[None])
    scale = misfit_scale(whole.binning, whole.surrogate.mean(point[None])[0])[target.bins]
    scale, miss, variance = scale * found.factor[0], found.residual[0] ** 2, found.variance[0]
    telling = (scale != 0) & (variance > 0)
    if not (count := telling.sum()):
        return 0.0
    # Each bin is covered from its own share on, so a quantile of those covers that many.
    needed = np.sqrt(np.maximum(miss - variance, 0.0)[telling]) / np.abs(scale[telling])
    excess = (np.cbrt((miss[telling] / variance[telling]).mean()) - 1) / cube_root_width(count)
    return believed(excess) * float(np.quantile(needed, _COVERED))


def band_of(slopes: Floats, covariance: Floats) -> Floats:
    """Carry a covariance of the parameters to the bins."""
    return np.sqrt(np.maximum((slopes @ covariance * slopes).sum(axis=1), 0.0))


def sides_of(shifts: Floats) -> Floats:
    """Turn shifts, as pairs by 2 by bins, into how far each pair moves each bin down and up."""
    return np.maximum([-shifts.min(axis=1), shifts.max(axis=1)], 0.0)


def band_parts(
    model: Model, point: Floats, covariance: Floats, discrepancy: float
) -> tuple[Floats, dict[str, Floats]]:
    """Return the prediction at a unit point, and by cause how far a measurement may lie from it.

    The causes add in quadrature. They follow from a unit covariance and a `learnt_discrepancy`.
    """
    found = model.surrogate.tangent(point, variance=False)
    bins = np.flatnonzero(model.usable)
    none = np.zeros(len(bins))
    binning, value = model.binning.take(bins), found.mean[bins]
    exact = Target(bins, binning, value, none, none, none, 1 + none, 0 * bins)
    slopes = np.nan_to_num(found.jacobian)
    parts = {PARAMETERS: band_of(slopes, covariance)}
    for name, variance in Likelihood.of(model, exact).departure(point[None]).parts.items():
        if variance.any():
            name = "emulator" if name == SURROGATE else name
            parts[name] = np.zeros(len(slopes))
            parts[name][exact.bins] = np.sqrt(variance.ravel())
    parts[DISCREPANCY] = discrepancy * misfit_scale(model.binning, found.mean)
    return found.mean, parts
