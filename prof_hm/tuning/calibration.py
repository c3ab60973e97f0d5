"""The likelihood that a tune's calibrated errors stand for, over the whole box.

Chi-square takes the bins as independent and the generator as right, so exp(-chi2 / 2) is too
narrow, by another factor in each direction. The residuals r are therefore split in two. The part a
that a change of the parameters could absorb at the best fit gets its real covariance A. The rest
of chi-square, which changes only where the response bends, is divided by one factor s:

    -2 ln L = a^T A^-1 a + (r^T C^-1 r - a^T a) / s

For a linear response this is the Gaussian of the tune's errors. Where chi-square is right, A and s
are 1, and it is chi-square. C is held at the best fit, so a poor emulator attracts nothing.
"""

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.likelihood.objective import Objective, State
from prof_hm.tuning.matrices import inverse_root
from prof_hm.tuning.solution import Solution
from prof_hm.tuning.uncertainty import as_chi2_feels

_LEAST = 1e-9  # of s: a smaller variance in A is rounding


class Calibrated(Objective):
    """-2 ln of that likelihood and of the priors. The data's part is zero at the best fit.

    A ``centred`` one has no slope there, even on a bound, and keeps the side of each asymmetric
    error. For a linear response it is then a parabola about the fit.
    """

    def __init__(self, fit: Solution, *, centred: bool = False) -> None:
        objective, box, point, errors = fit.objective, fit.box, fit.point, fit.uncertainty
        vars(self).update(vars(objective), unit=1.0)
        self._best = best = fit.state
        curvature = best.jacobian.T @ best.solve(best.jacobian) * np.outer(box.free, box.free)
        root = box.free[:, None] * inverse_root(curvature)
        slopes, back = best.jacobian @ root, curvature @ root
        self._basis = best.solve(slopes)

        assert errors.of_data
        (covariance, shifts), unit = errors.of_data, objective.unit
        real = back.T @ covariance @ back
        # Satterthwaite's factor: a sum of squares with these variances is s times a chi-square.
        self._factor = (real**2).sum() / np.trace(real) if real.any() else unit * errors.scale**2
        real += (self._basis.T @ shifts) @ (shifts.T @ self._basis)
        values, vectors = np.linalg.eigh(real)
        values = np.maximum(values, _LEAST * self._factor)
        self._whitened = self._basis @ vectors / np.sqrt(values)
        self._core = vectors * (1 / values - 1 / self._factor) @ vectors.T

        felt = as_chi2_feels(objective, best, best.residual[:, None])[:, 0]
        if not centred:
            # The variance pulls on a fit in which it floats, or which aims at a real run.
            pull = root.T @ best.pull_of_variance / 2
        elif prior := self.likelihood.prior:
            balance = root.T @ prior.precision @ (prior.mean - point)
            pull = real @ balance - self._basis.T @ felt
        else:
            pull = -self._basis.T @ felt
        self._residual = felt + slopes @ pull
        self._zero = self._residual @ self._solve(self._residual)
        self._skewed = self.target.skew.any() and not centred

    def _solve(self, x: Floats) -> Floats:
        return self._best.solve(x) / self._factor + self._basis @ (self._core @ (self._basis.T @ x))

    def _residuals(self, value: Floats) -> Floats:
        best, change = self._best, value - self._best.at.value
        if not self._skewed:
            return self._residual + change
        # A bin that crosses its measurement, as the nuisances have moved that, meets the other side
        # of its error. Stretching its residual there leaves C as it is.
        variance = best.finite_variance
        own = variance / self.weight**2 * best.solve(best.residual) + change
        stretch = np.sqrt(ratio(variance, best.even + self.likelihood.lean(own), 1.0))
        return self._residual + change + own * (stretch - 1)

    def __call__(self, point: Floats) -> State:
        at = self.likelihood.tangent(point, variance=False)
        solved = self._solve(residual := self._residuals(at.value))
        value, gradient = float(residual @ solved - self._zero), 2 * solved @ at.jacobian
        stiffness = self._best.stiffness
        if prior := self.likelihood.prior:
            stiffness, value = prior.precision, value + float(prior.chi2(point))
            gradient += 2 * stiffness @ (point - prior.mean)
        best = self._best
        bins = residual * solved, at, residual, best.variance, best.shifts, self._solve, best.even
        return State(value, gradient, None, *bins, stiffness)

    def data_values(self, points: Floats) -> Floats:
        residuals = self._residuals(self.likelihood.predicted(points, variance=False).value).T
        plain, along = self._best.solve(residuals), self._basis.T @ residuals
        plain = np.einsum("bp,bp->p", residuals, plain) / self._factor
        return plain + (along * (self._core @ along)).sum(axis=0) - self._zero

    def parts(self, points: Floats) -> Floats:
        """Return a for each point, in units in which A is 1."""
        value = self.likelihood.predicted(points, variance=False).value
        return self._residuals(value) @ self._whitened

    def values(self, points: Floats) -> Floats:
        prior = self.likelihood.prior
        return self.data_values(points) + (prior.chi2(points) if prior else 0.0)
