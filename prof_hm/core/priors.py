"""What is known of the parameters before a fit: a Gaussian, by name."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, listing, require_among


@dataclass(frozen=True, eq=False)
class Priors(Shown):
    """Gaussian priors on some parameters, in their own units, as `load_priors` returns them.

    Attributes
    ----------
    names, mean, covariance
        The parameters, and their Gaussian.
    source, inputs, notes
        What messages call them, the hash of each file read, and what was left out.
    of_tune, histograms
        Whether they are an earlier tune, and the histograms that it was fitted to.
    stiffness
        What stands for the inverse covariance in the goodness of fit, once a tune has weighed the
        priors against the data's real errors.

    Examples
    --------
    >>> print(prof_hm.Priors(("p0",), [0.45], [[0.01]]))
    Priors: p0
    parameter  mean  sigma
    p0         0.45  0.1
    """

    names: tuple[str, ...]
    mean: Floats
    covariance: Floats
    _: KW_ONLY
    source: str = "the priors"
    inputs: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    of_tune: bool = False
    histograms: tuple[str, ...] = ()
    stiffness: Floats | None = None

    def __post_init__(self) -> None:
        given, count = vars(self), len(self.names)
        given.update(names=tuple(self.names), histograms=tuple(self.histograms))
        try:
            for key in ("mean", "covariance", *["stiffness"] * (self.stiffness is not None)):
                shape = (count,) if key == "mean" else (count, count)
                given[key] = np.asarray_chkfinite(given[key], float).reshape(shape)
            np.linalg.cholesky(self.covariance)
            scale = np.outer(self.sigma, self.sigma)
            even = np.allclose(self.covariance / scale, self.covariance.T / scale)
            sound = even and 0 < count == len(set(self.names))
        except (ValueError, TypeError):
            sound = False
        if not sound:
            raise InputError(
                f"{self.source}: not a Gaussian; give each name once, with a finite mean, and a "
                "covariance that is symmetric and positive definite"
            )

    @property
    def sigma(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def independent(self) -> bool:
        return not np.triu(self.covariance, 1).any()

    def require_known(self, parameters: Collection[str]) -> None:
        """Refuse a name that is no parameter. An earlier tune needs only to share some."""
        for name in () if self.of_tune else self.names:
            require_among(
                name, parameters, f"{self.source}: {name} is not a parameter", "parameters"
            )
        if set(parameters).isdisjoint(self.names):
            raise InputError(
                f"{self.source}: is a tune of {listing(self.names)}, but the parameters are "
                f"{listing(list(parameters))}; give a tune of some of these"
            )

    def same_as(self, other: Self | None) -> bool:
        """Tell whether both are one Gaussian, in one order."""
        keys = ("names", "mean", "covariance")
        return bool(other) and all(np.array_equal(vars(self)[k], vars(other)[k]) for k in keys)

    def about(self, truth: Mapping[str, float], rng: np.random.Generator) -> Self:
        """Return priors of the same widths whose means miss a known truth as those widths say."""
        centre = [truth.get(name, x) for name, x in zip(self.names, self.mean, strict=True)]
        miss = np.linalg.cholesky(self.covariance) @ rng.standard_normal(len(self.names))
        return replace(self, mean=centre + miss, histograms=())

    def record(self) -> dict[str, Any]:
        """Return what a result stores, which are the arguments that make the priors again."""
        return {key: x for key, x in vars(self).items() if key not in ("inputs", "notes")}

    def _headline(self) -> str:
        return listing(self.names)

    def _rows(self) -> Rows:
        return [
            ("parameter", "mean", "sigma"),
            *zip(self.names, self.mean, self.sigma, strict=True),
        ]
