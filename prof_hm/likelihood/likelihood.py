"""A model set against data. Every variance that a fit or a match uses comes from here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, Ints, in_single, ratio
from prof_hm.core.correlations import Source, dense_shifts
from prof_hm.core.errors import InputError, listing, require_choice
from prof_hm.core.priors import Priors
from prof_hm.core.space import Space
from prof_hm.core.target import Target
from prof_hm.likelihood.normalisation import Normalisation
from prof_hm.likelihood.prior import Prior
from prof_hm.likelihood.terms import SURROGATE, ErrorTerm, Predicted, Tolerance, terms_of
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.protocol import Prediction, coherent, rough

METHODS = ("conv", "error", "noerror")


@dataclass(frozen=True, eq=False)
class Departure:
    """Prediction minus data, and each error term's variance; arrays broadcast to points by bins."""

    residual: Floats
    parts: Mapping[str, Floats]
    factor: Floats

    @cached_property
    def surrogate(self) -> Floats:
        return np.broadcast_to(self.parts.get(SURROGATE, 0.0), self.residual.shape)

    @cached_property
    def outer(self) -> Floats:
        """The variance that a perfect surrogate would leave."""
        others = (part for name, part in self.parts.items() if name != SURROGATE)
        return np.broadcast_to(sum(others), self.residual.shape)

    @cached_property
    def variance(self) -> Floats:
        return self.surrogate + self.outer

    @cached_property
    def pulls(self) -> Floats:
        """The implausibility of Eq. (2.5), with its sign."""
        return ratio(self.residual, np.sqrt(self.variance))


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A ``model`` of a ``target``'s bins, and the error terms between the two. Make one with `of`.

    ``whole`` is the model with all of its bins. ``discrepancy`` is each bin's, as a share of the
    target's ``size``. ``method`` chooses the surrogate's term: its variance (``conv``), a run's
    MC error (``error``) or none. ``run_factor`` is the variance of pseudo-data over a run's.
    Without a ``prior``, and for the parameters that it lacks, the prior is flat. ``run_size``
    is that of `Goodness`.
    """

    whole: Model
    model: Model
    target: Target
    discrepancy: Floats
    method: str
    run_factor: float
    prior: Prior | None = None
    run_size: float = 0.0

    @classmethod
    def of(
        cls,
        model: Model,
        target: Target,
        discrepancy: Floats | float = 0.0,
        method: str | None = None,
    ) -> Likelihood:
        """Check that a model and a target belong together, and set one against the other."""
        method = method or default_method(model)
        _check(model, target, method)
        own, shares = model.select(target.bins), np.zeros(len(target.bins)) + discrepancy
        factor = own.noise.run_factor(target.value[None], target.error[None]) if own.noise else [1]
        return cls(model, own, target, shares, method, float(factor[0]))

    def with_priors(self, priors: Priors | None) -> Likelihood:
        """Return the likelihood with these priors in place of its own."""
        return replace(self, prior=Prior.of(priors, self.space) if priors else None)

    @property
    def space(self) -> Space:
        return self.model.space

    @cached_property
    def norm(self) -> Normalisation:
        return Normalisation(self.target)

    @cached_property
    def terms(self) -> tuple[ErrorTerm, ...]:
        parts = self.model, self.target, self.method, self.discrepancy, self.run_factor
        judged = [Tolerance(self.model, self.run_size)] if self.run_size else []
        return (*terms_of(*parts), *judged)

    @cached_property
    def sources(self) -> list[Source]:
        """The nuisances whose shifts never change."""
        return [source for term in self.terms for source in term.sources]

    def whole_factor(self, mean: Floats) -> Floats:
        """Return what the norm modes scale a prediction of all bins by, or each row of many."""
        target, histogram, factor = self.target, self.whole.binning.histogram, np.ones(mean.shape)
        fitted = self.norm.factor(mean[..., target.bins])
        # The unfitted bins of a normalised histogram follow its first normalised bin.
        leader = np.full(histogram.max() + 1, -1)
        normalised, first = np.unique(histogram[target.bins[self.norm.bins]], return_index=True)
        leader[normalised] = self.norm.bins[first]
        led = leader[histogram] >= 0
        factor[..., led] = fitted[..., leader[histogram[led]]]
        factor[..., target.bins] = fitted
        return factor

    def narrowed(self, bins: Ints) -> tuple[Likelihood, Ints]:
        """Return the least likelihood that can judge some bins, and their places in it."""
        histogram, norm = self.target.binning.histogram, self.target.norm > 0
        # A normalised bin needs the others that share its factor.
        keep = np.union1d(
            bins, np.flatnonzero(np.isin(histogram, histogram[bins][norm[bins]]) & norm)
        )
        model, target = self.model.select(keep), self.target.take(keep)
        taken = replace(self, model=model, target=target, discrepancy=self.discrepancy[keep])
        return taken, np.searchsorted(keep, bins)

    @cached_property
    def rough(self) -> Likelihood:
        """A copy in single precision, for comparing many points. `Cut.rough` checks it."""
        model, scatter = self.model, self.model.scatter
        model = replace(
            model,
            surrogate=rough(model.surrogate),
            noise=model.noise and in_single(model.noise),
            scatter=scatter and replace(scatter, excess=scatter.excess.astype("f4")),
        )
        return in_single(replace(self, model=model, target=in_single(self.target)))

    def predicted(self, points: Floats, *, variance: bool = True) -> Predicted:
        """Predict at unit points, one per row. Without ``variance``, the surrogate's is zero."""
        surrogate, needed = self.model.surrogate, variance and self.method == "conv"
        found = surrogate.predict(points) if needed else Prediction.exact(surrogate.mean(points))
        return Predicted(points, found, self.norm)

    def tangent(self, point: Floats, *, variance: bool = True) -> Predicted:
        """Predict at one unit point, with the slopes.

        The variance is most of the cost, and a fit asks for it at one point several times over.
        """
        last: Predicted | None = vars(self).get("_last")
        if last and np.array_equal(last.points, point):
            return last
        needed = variance and self.method == "conv"
        found = self.model.surrogate.tangent(point, variance=needed)
        at = Predicted(point.copy(), found, self.norm)
        if needed:
            vars(self)["_last"] = at
        return at

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last": None}  # it holds a closure

    def with_method(self, method: str) -> Likelihood:
        """Return the likelihood with another term for the surrogate."""
        return self if method == self.method else replace(self, method=method)

    def lean(self, residual: Floats) -> Floats | float:
        """Return what asymmetric errors add to the variance on the side of the residuals."""
        return sum(term.lean(residual) for term in self.terms)

    def low_rank(self, at: Predicted) -> Floats:
        """Return the shifts of all nuisances at one point."""
        following = [term.columns(at) for term in self.terms]
        return np.hstack([*following, dense_shifts(self.sources, len(self.target.bins))])

    def blind_spots(self, at: Predicted, covariance: Floats) -> Floats:
        """Return as columns the shifts that the runs cannot exclude, if the truth lies about one
        point with this covariance. A bin's variance has them already; chi-square does not."""
        rows = coherent(self.model.surrogate, at.points, covariance)
        return at.moved(rows.reshape(-1, len(at.factor))).T

    def compare(self, at: Predicted) -> Departure:
        """Set predictions against the data."""
        residual = at.value - self.target.value
        parts = {term.name: term.variance(at) + term.lean(residual) for term in self.terms}
        return Departure(residual, parts, at.factor)

    def departure(self, points: Floats) -> Departure:
        """Set the model at unit points against the data."""
        return self.compare(self.predicted(points))

    def run_pulls(self, points: Floats, values: Floats, variance: Floats) -> Floats:
        """Return the pulls of real runs, over the target's bins, whose noise has ``variance``."""
        found = self.compare(Predicted(points, Prediction.exact(np.nan_to_num(values)), self.norm))
        residual = found.factor * values - self.target.value
        return ratio(residual, np.sqrt(found.outer + found.factor**2 * variance))

    def deviance(self, points: Floats, found: Departure | None = None) -> Floats:
        """Return -2 log-likelihood, less a constant, at unit points, or from what was ``found``.

        This is the normal model of the history-matching paper's section 4.4: the trusted bins are
        independent, and no weight counts. Any priors are part of it.
        """
        points = self.space.lattice.snap(points)
        found = found or self.departure(points)
        # The two halves of an asymmetric error share one normalisation, so that they join.
        even = found.variance - self.lean(found.residual)
        log_variance = np.log(np.where(even > 0, even, 1.0))
        of_data = (found.pulls**2 + log_variance)[:, self.model.trusted].sum(axis=1)
        return of_data + self.prior.chi2(points) if self.prior else of_data


def default_method(model: Model) -> str:
    """Return the method whose term is the best that a model knows of its own error."""
    return "conv" if model.has_variance else "error"


def _check(model: Model, target: Target, method: str) -> None:
    if not (isinstance(model, Model) and isinstance(target, Target)):
        raise InputError(
            f"a model and a target are needed, not a {type(model).__name__} and a "
            f"{type(target).__name__}; make them with train or load_ipol, and target"
        )
    require_choice("method", method, METHODS)
    if method == "conv" and not model.has_variance:
        raise InputError(
            "a classic ipol file, or Apprentice's, has no surrogate variance for --method conv; "
            "use --method error, or train the default emulator"
        )
    inside = target.bins[target.bins < len(model.binning)]
    own = iter(model.binning.take(inside).axes if inside.size else ())
    for axis, at in target.binning:
        ours = next(own, None)
        if not (
            ours
            and ours.path == axis.path
            and len(ours) == len(axis)
            and ours.labels == axis.labels
            and np.allclose([ours.low, ours.high], [axis.low, axis.high], 1e-5, 0, equal_nan=True)
            and np.array_equal(ours.index, axis.index)
            and model.usable[target.bins[at]].all()
        ):
            raise InputError(
                f"the target was made for another model: this one has other bins in the place of "
                f"{axis.path}; call target(model, data) with this model"
            )
    known = model.shifts.names if model.shifts else ()
    for name in {source.rule.variation for source in target.sources} - {"", *known}:
        there = f"the ipol file has {listing(known, 8)}" if known else "train with --variation"
        raise InputError(f"a correlation names the variation {name}, which is not in use; {there}")
