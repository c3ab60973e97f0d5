"""One histogram's values and errors, with every error source kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.binning import Axis, Binning


@dataclass(frozen=True, eq=False)
class Histogram:
    """A histogram's values and errors.

    Parameters
    ----------
    axis
        Its path and bins.
    value, down, up
        Each bin's value, and its total errors, both positive.
    sources
        Each error source's signed (down, up) shifts, of shape ``(n_bins, 2)``, with NaN where the
        source is absent.
    masked
        Marks the bins that are gaps. Their value is NaN.

    Examples
    --------
    >>> axis = prof_hm.Axis("/ANA/yield", [0], [1])
    >>> prof_hm.Histogram(axis, [5], down=[1], up=[2]).error
    array([1.5])
    """

    axis: Axis
    value: Floats
    down: Floats
    up: Floats
    sources: Mapping[str, Floats] = field(default_factory=dict)
    masked: Bools | None = None

    def __post_init__(self) -> None:
        for name in ("value", "down", "up"):
            vars(self)[name] = np.asarray(getattr(self, name), float)

    @property
    def path(self) -> str:
        return self.axis.path

    @property
    def error(self) -> Floats:
        """The mean of the two sides."""
        return (self.down + self.up) / 2

    def at(self, path: str) -> Self:
        """Return the same contents under another path."""
        return replace(self, axis=replace(self.axis, path=path))


def total_errors(shifts: Floats) -> tuple[Floats, Floats]:
    """Add sources of shape ``(n_bins, n_sources, 2)`` in quadrature, each side by itself.

    A shift counts on the side of its sign, whichever column it is written in.
    """
    first, second = shifts[..., 0], shifts[..., 1]
    down = np.minimum(np.minimum(first, second), 0.0)
    up = np.maximum(np.maximum(first, second), 0.0)
    return np.hypot.reduce(down, axis=1, initial=0.0), np.hypot.reduce(up, axis=1, initial=0.0)


def histograms_of(
    binning: Binning, value: Floats, down: Floats, up: Floats | None = None
) -> dict[str, Histogram]:
    """Cut vectors over all bins into histograms, by path."""
    up = down if up is None else up
    return {axis.path: Histogram(axis, value[at], down[at], up[at]) for axis, at in binning}
