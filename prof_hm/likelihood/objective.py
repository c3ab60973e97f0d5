"""The goodness of fit and its gradient.

    chi2 = r^T C^-1 r,   r = k f - d,   C = diag(D / w^2) + sum over nuisances of a a^T / rho

D is the sum of the error terms' diagonals. Without nuisances this is the sum of w^2 r^2 / D.
Envelopes are not among the nuisances, unless asked for: their shifts go into the errors instead.
Priors add (x - m)^T S (x - m) times the mean w^2, so that a common weight changes no result.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.correlations import BY_LABEL
from prof_hm.core.errors import InputError, require_choice
from prof_hm.core.priors import Priors
from prof_hm.core.target import Target
from prof_hm.formats.priors import load_priors
from prof_hm.likelihood.discrepancy import (
    Discrepancies,
    Discrepancy,
    discrepancy_of,
    in_use,
    require_used,
)
from prof_hm.likelihood.likelihood import METHODS, Likelihood
from prof_hm.likelihood.low_rank import LowRank, Solve, nuisance_weights
from prof_hm.likelihood.terms import Predicted, SurrogateError
from prof_hm.surrogates.model import Model

VARIANCES = ("auto", "floating", "held")
_MOST_TURNS = 30  # Newton steps to find which side of each error counts; a few suffice


def _sigmoid(z: Floats) -> tuple[Floats, Floats]:
    a, b = (0.5 + 0.5 * np.tanh(2.5 * (1 + sign * z)) for sign in (1, -1))
    return 1 - a * b, 5 * a * b * (a - b)


# Each maps a bin's pull to its term and that term's derivative.
ROBUST: dict[str, Callable[[Floats], tuple[Floats, Floats]]] = {
    "chiRegularized": lambda z: (z**2 / (1 + z**2), 2 * z / (1 + z**2) ** 2),
    "tanhChi2": lambda z: (np.tanh(z**2), 2 * z * (1 - np.tanh(z**2) ** 2)),
    "sigmoidChi2": _sigmoid,
}
GOF_FUNCTIONS = ("chi2", "chi2xsec", *ROBUST)


@dataclass(frozen=True)
class Goodness:
    """Which goodness of fit to use.

    Parameters
    ----------
    method
        What joins the data error: the surrogate's variance (``conv``), the modelled MC error
        (``error``), or nothing (``noerror``). None is ``conv``, or ``error`` for a classic file.
    function
        ``chi2``, or another of Professor's functions.
    theory_error
        Professor's way to give a ``discrepancy``: in percent, for all bins.
    norm_weights
        Divide each weight by the sum over its histogram.
    variance
        Whether it is ``floating`` with the parameters or ``held`` at the best fit. ``auto`` holds
        it if it would pull the fit.
    discrepancy
        One or more `Discrepancy`, or their text.
    fit_envelopes
        Make each envelope a Gaussian nuisance, which precise data pin down.
    without_disagreement
        Leave the disagreement between histograms, and between analyses, out of the errors.
    priors
        Whatever `load_priors` takes: a file, ``{"name": (mean, sigma)}``, or an earlier tune.
    run_size
        Minimise the real chi-square of a run with this many times the events of a typical one: its
        noise joins each bin's variance. By default the tune is for a run without noise.

    Examples
    --------
    >>> tight, loose = (prof_hm.Goodness(discrepancy=x) for x in ("0%", "5%"))
    >>> prof_hm.tune("ipol.dat", "ref", loose).gof < prof_hm.tune("ipol.dat", "ref", tight).gof
    True
    """

    method: str | None = None
    function: str = "chi2"
    theory_error: float = 0.0
    norm_weights: bool = False
    variance: str = "auto"
    discrepancy: Discrepancies = ()
    fit_envelopes: bool = False
    without_disagreement: bool = False
    priors: Priors | None = None
    run_size: float = 0.0

    def __post_init__(self) -> None:
        if self.method is not None:
            require_choice("method", self.method, METHODS)
        require_choice("function", self.function, GOF_FUNCTIONS)
        require_choice("variance", self.variance, VARIANCES)
        object.__setattr__(self, "priors", load_priors(self.priors))
        object.__setattr__(self, "discrepancy", Discrepancy.rules(self.discrepancy))
        if not 0 <= self.run_size < np.inf:
            raise InputError(f"the run size is {self.run_size}; give a multiple of a run's events")
        if self.theory_error and self.discrepancy:
            raise InputError("a theory error is a discrepancy by another name; give only one")

    def within(self, target: Target) -> Goodness:
        """Return the same for other bins: without the discrepancies that are for none of them."""
        return replace(self, discrepancy=in_use(self.discrepancy, target))

    def likelihood(self, model: Model, target: Target) -> Likelihood:
        """Return the likelihood with the terms that this asks for."""
        plain = Likelihood.of(model, target, method=self.method).with_priors(self.priors)
        require_used(rules := Discrepancy.rules(self.discrepancy), [target])
        theory = self.theory_error / 100 * ratio(np.abs(target.value), target.size)
        discrepancy = theory + discrepancy_of(rules, target)
        return replace(plain, discrepancy=discrepancy, run_size=self.run_size)


@dataclass(frozen=True, eq=False)
class State:
    """The objective at one point, in unit coordinates.

    ``terms`` are the bins' shares of ``value``, and ``variance`` is D. ``solve`` applies C^-1, and
    ``shifts`` holds as columns the a of the nuisances that follow the parameters. ``even`` is D
    with the mean of each asymmetric error. What ``value`` has beyond the terms is the priors', and
    ``stiffness`` is their curvature. ``doubt`` is the part of ``held_gradient`` that keeps a fit
    which aims at a real run away from the emulator's errors.
    """

    value: float
    held_gradient: Floats
    through_covariance: Callable[[], Floats] | None
    terms: Floats
    at: Predicted
    residual: Floats
    variance: Floats
    shifts: Floats
    solve: Solve
    even: Floats
    stiffness: Floats
    doubt: Floats | float = 0.0

    @cached_property
    def gradient(self) -> Floats:
        return self.held_gradient + (self.through_covariance() if self.through_covariance else 0.0)

    @property
    def pull_of_variance(self) -> Floats:
        """The part of the gradient that neither the residuals nor the priors cause."""
        return self.gradient - self.held_gradient + self.doubt

    @property
    def finite_variance(self) -> Floats:
        """D, with zero for the bins that say nothing."""
        return np.where(np.isfinite(self.variance), self.variance, 0.0)

    @property
    def jacobian(self) -> Floats:
        return self.at.jacobian

    def curvature(self) -> Floats:
        """Return J^T C^-1 J plus the priors' stiffness: half of the Gauss-Newton Hessian."""
        return self.jacobian.T @ self.solve(self.jacobian) + self.stiffness


class Objective:
    """A likelihood's weighted chi-square. Call it with a point of the model's unit cube."""

    def __init__(
        self, likelihood: Likelihood, goodness: Goodness | None = None, weight: Floats | None = None
    ) -> None:
        goodness, target = goodness or Goodness(), likelihood.target
        self.offset = [t for t in likelihood.terms if t.envelope and not goodness.fit_envelopes]
        self.terms = [term for term in likelihood.terms if term not in self.offset]
        self.sources, self._unfitted = likelihood.sources, np.zeros(len(target.bins))
        if goodness.function in ROBUST:
            # It cannot fit the correlations that nobody asked for; only the errors have them.
            self.sources = [source for source in self.sources if source.rule != BY_LABEL]
            for source in likelihood.sources:
                self._unfitted[source.bins] += source.shift**2
        aimed = likelihood.run_size and likelihood.method == "conv"
        self._doubted = SurrogateError(likelihood.model) if aimed else None
        self._correlated = bool(self.sources) or any(term.nuisances for term in self.terms)
        if goodness.function in ROBUST and self._correlated:
            raise InputError(
                f"{goodness.function} sums over independent bins; with variations or correlated "
                "errors use chi2, or add --without-variation all"
            )
        self.likelihood, self.goodness = likelihood, replace(goodness, method=likelihood.method)
        self.whole, self.model = likelihood.whole, likelihood.model
        self.target, self.space = target, likelihood.space
        self.weight = _effective_weights(
            target, goodness, target.weight if weight is None else weight
        )
        self._low_rank = LowRank(self.sources, self.weight, target.binning.histogram)
        self.shift_weights = np.zeros(0)
        if any(term.nuisances for term in self.terms):
            centre = likelihood.tangent(np.full(len(self.space), 0.5), variance=False)
            self.shift_weights = nuisance_weights(self._columns(centre), self.weight)
        self.frozen: State | None = None

    @classmethod
    def of(cls, model: Model, target: Target, goodness: Goodness | None = None) -> Objective:
        return cls((goodness or Goodness()).likelihood(model, target), goodness)

    @cached_property
    def unit(self) -> float:
        """The rise that one standard deviation in one typical bin causes."""
        return float(np.mean(self.weight**2))

    def held(self, state: State | None) -> Objective:
        """Return the objective with C held as it is in ``state``; None lets it float again."""
        other = copy.copy(self)
        other.frozen = state
        return other

    def with_priors(self, priors: Priors | None) -> Objective:
        """Return the objective with these priors in place of its own; None leaves the data's."""
        other = copy.copy(self)
        other.likelihood = self.likelihood.with_priors(priors)
        other.goodness = replace(self.goodness, priors=priors)
        return other

    def unweighted(self) -> Objective:
        """Return the same objective with every weight 1."""
        goodness = replace(self.goodness, norm_weights=False)
        return Objective(self.likelihood, goodness, np.ones(len(self.weight)))

    def as_chi2(self) -> Objective:
        """Return chi-square with the same nuisances, and without weights or a robust function."""
        goodness = Goodness(fit_envelopes=self.goodness.fit_envelopes)
        return Objective(self.likelihood, goodness, np.ones(len(self.weight)))

    def _diagonal(self, at: Predicted) -> Floats:
        variance = sum((term.diagonal(at) for term in self.terms), self._unfitted)
        # A bin with no uncertainty at all, such as one that no run filled, says nothing.
        return np.where(np.greater(variance, 0), variance, np.inf)

    def _columns(self, at: Predicted) -> Floats:
        return np.hstack([term.columns(at) for term in self.terms])

    def _facing(self, even: Floats, shifts: Floats, residual: Floats) -> tuple[Floats, Solve]:
        """Return D and the solver, with each error's side facing the data as the nuisances move it.

        That is the minimum over the nuisances of a convex function, so it has no jump or kink.
        """
        columns, lean = shifts / np.sqrt(self.shift_weights), self.likelihood.lean(residual)
        for _ in range(_MOST_TURNS):
            variance = even + lean
            solve = self._low_rank.solver(variance / self.weight**2, columns)
            if not (self._correlated and self.target.skew.any()):
                break
            before, lean = lean, self.likelihood.lean(solve(residual))
            if np.array_equal(before, lean):
                break
        return variance, solve

    def _doubt(self, at: Predicted, variance: Floats) -> tuple[float, Floats | float]:
        """Return what the emulator's error adds to a held objective that aims at a real run, and
        its slope.

        That run's squared miss is the predicted one plus the emulator's variance. Without this a
        fit slides to wherever the emulator is poor and happens to err towards the data.
        """
        if not (term := self._doubted):
            return 0.0, 0.0
        by, none = self.weight**2 / variance, np.zeros(0)
        rise = by @ (term.diagonal(at) - term.diagonal(self.frozen.at)) if self.frozen else 0.0
        return float(rise), term.slope(at, by, none, none)

    def __call__(self, point: Floats) -> State:
        at = self.likelihood.tangent(point, variance=not self.frozen or bool(self._doubted))
        w2 = self.weight**2
        residual = at.value - self.target.value
        if held := self.frozen:
            even, shifts, variance, solve = held.even, held.shifts, held.variance, held.solve
        else:
            even, shifts = self._diagonal(at), self._columns(at)
        if not held or self.target.skew.any():
            variance, solve = self._facing(even, shifts, residual)

        if robust := ROBUST.get(self.goodness.function):
            pull = residual / np.sqrt(variance)
            terms, slope = (w2 * x for x in robust(pull))
            by_residual, by_variance = slope / np.sqrt(variance), -slope * pull / (2 * variance)
        else:
            solved = solve(residual)
            terms, by_residual, by_variance = residual * solved, 2 * solved, -(solved**2) / w2

        rise, doubt = self._doubt(at, variance)

        def through_covariance() -> Floats:
            slope = np.zeros(len(point)) - doubt
            pulls = by_residual / 2 @ shifts / self.shift_weights
            for term in self.terms:
                own, pulls = np.split(pulls, [len(term.nuisances)])
                slope += term.slope(at, by_variance, by_residual, own)
            return slope

        through = None if self.frozen else through_covariance
        value, gradient = float(terms.sum()) + rise, by_residual @ at.jacobian + doubt
        stiffness = np.zeros((len(point), len(point)))
        if prior := self.likelihood.prior:
            stiffness = self.unit * prior.stiffness
            value += self.unit * float(prior.penalty(point))
            gradient += 2 * stiffness @ (point - prior.mean)
        bins = terms, at, residual, variance, shifts, solve, even
        return State(value, gradient, through, *bins, stiffness, doubt)

    def wide_columns(self, state: State) -> Floats:
        """Return the columns a / sqrt(rho) of the nuisances that join several histograms."""
        return np.hstack([self._low_rank.wide, state.shifts / np.sqrt(self.shift_weights)])

    def values(self, points: Floats) -> Floats:
        """Return the value at many unit points, which is much quicker than one by one."""
        of_data, prior = self.data_values(points), self.likelihood.prior
        return of_data + self.unit * prior.penalty(points) if prior else of_data

    def data_values(self, points: Floats) -> Floats:
        """Return `values` without the priors.

        Their stiffness suits a fit alone. A posterior adds ``likelihood.prior.chi2`` to these,
        after any weight or temperature, so that a sigma stays what the user wrote.
        """
        sums = self._sums_of_terms(points)
        if not (self._doubted and (held := self.frozen)):
            return sums
        there, here = map(self._doubted.diagonal, (self.likelihood.predicted(points), held.at))
        return sums + (there - here) @ (self.weight**2 / held.variance)

    def _sums_of_terms(self, points: Floats) -> Floats:
        if self._correlated and (self.target.skew.any() or not self.frozen):
            return np.array([self(point).terms.sum() for point in points])
        at = self.likelihood.predicted(points, variance=not self.frozen)
        residual = at.value - self.target.value
        if self.frozen and self._correlated:
            return (residual * self.frozen.solve(residual.T).T).sum(axis=1)
        even = self.frozen.even if self.frozen else self._diagonal(at)
        pull = residual / np.sqrt(even + self.likelihood.lean(residual))
        robust = ROBUST.get(self.goodness.function)
        return (robust(pull)[0] if robust else pull**2) @ self.weight**2

    def log_variance(self, state: State) -> float:
        """Return the term that makes -2 log-likelihood of chi-square."""
        counted = np.isfinite(state.even)
        return float(self.weight[counted] ** 2 @ np.log(state.even[counted]))

    def deviance(self, state: State) -> float:
        """Return -2 log-likelihood, with the errors scaled up where the fit is poor.

        Unlike chi-square, it can compare fits whose variances differ.
        """
        total = (self.weight**2).sum()
        misfit = total * (1 + np.log(state.value / total)) if state.value > total else state.value
        return float(np.nan_to_num(misfit + self.log_variance(state), nan=np.inf))

    def merit(self, state: State) -> float:
        """Return what ranks minima whose variances differ; the lowest is best.

        That is the deviance, unless the fit aims at a real run. A run has no emulator error to
        excuse its misses, so that variance then adds to them.
        """
        if not self._doubted:
            return self.deviance(state)
        own = self._doubted.diagonal(state.at)
        terms = ratio(state.residual**2 + own, state.variance - own) @ self.weight**2
        return float(np.nan_to_num(terms + state.value - state.terms.sum(), nan=np.inf))


def _effective_weights(target: Target, goodness: Goodness, weight: Floats) -> Floats:
    """Return the w of the formula above."""
    histogram = target.binning.histogram
    if goodness.norm_weights:
        weight = weight / np.bincount(histogram, weight)[histogram]
    if goodness.function != "chi2xsec":
        return weight
    area = (np.bincount(histogram)[histogram] > 1) & (target.value > 0)
    width = np.concatenate([axis.high - axis.low for axis in target.binning.axes])
    share = weight * np.where(area, target.value * width, 1.0)
    # Professor gives discrete bins no area. Where that leaves a histogram nothing, their values
    # count.
    share = np.where(share > 0, share, 1e-30 * weight * target.value)
    first = weight[target.binning.offsets[:-1]][histogram]
    return np.sqrt(first * share / np.bincount(histogram, share)[histogram])
