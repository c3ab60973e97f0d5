"""Priors in a model's unit cube. Each acts as one more measurement, of a parameter itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import InputError
from prof_hm.core.priors import Priors
from prof_hm.core.space import Space

PRIORS = "priors"
_NARROWEST = 1e-9  # of a range; a narrower prior is lost in rounding


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian over the ``used`` parameters. Arrays span all, with zeros for the others.

    ``errors @ errors.T`` is its covariance and ``precision`` the inverse, which a posterior takes.
    A fit takes the ``stiffness`` instead, which is the precision until a tune has weighed it.
    ``placing`` takes differences in unit coordinates to those of the ``given`` priors.
    """

    given: Priors
    placing: Floats
    used: Bools
    mean: Floats
    errors: Floats
    precision: Floats
    stiffness: Floats

    @classmethod
    def of(cls, given: Priors, space: Space) -> Prior:
        """Check the priors against a model's parameters, and scale them to its cube."""
        given.require_known((*space.names, *space.constants))
        same = np.equal.outer(given.names, space.names)
        if given.stiffness is not None:
            same[np.diag(given.stiffness) == 0] = False
        placing, used = same * space.width, same.sum(axis=0) > 0
        errors = (same / space.width).T @ np.linalg.cholesky(given.covariance)
        for i in np.flatnonzero(used & (np.linalg.norm(errors, axis=1) < _NARROWEST)):
            raise InputError(
                f"{given.source}: the sigma of {space.names[i]} is under {_NARROWEST:g} of its "
                "range; fix it with --limits instead"
            )
        precision = np.zeros((len(space), len(space)))
        precision[np.ix_(used, used)] = np.linalg.inv(errors[used] @ errors[used].T)
        stiffness = precision if given.stiffness is None else placing.T @ given.stiffness @ placing
        mean = used * space.to_unit(given.mean @ same)
        return cls(given, placing, used, mean, errors, precision, stiffness)

    def chi2(self, points: Floats) -> Floats:
        """Return -2 ln of the density, less a constant, at one unit point or one per row."""
        return ((points - self.mean) @ self.precision * (points - self.mean)).sum(axis=-1)

    def penalty(self, points: Floats) -> Floats:
        """Return the same with the stiffness, as a fit whose weights are 1 has it."""
        return ((points - self.mean) @ self.stiffness * (points - self.mean)).sum(axis=-1)
