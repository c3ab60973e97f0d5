"""What is expected of a kernel before the runs are seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools
from prof_hm.surrogates.emulator.kernel import DEGREE, Kernel

# Prior widths of log relevance, warp and log amplitude: of what all blocks share, and of one
# block about that.
WIDE, NARROW = (1.5, 0.7, 2.0), (1.2, 0.4, 1.5)
RIGID = 0.4  # the largest relevance of a rigid parameter
_LOG_AMPLITUDES = 0.0, -2.0, -4.0, -1.0  # each degree is smaller than the last
_RELEVANCE = 0.7  # of all parameters together: the residual is smooth over the box
_BESIDE_DRIVERS = 0.5  # of a parameter's relevance: the drivers carry most of its effect
_SUMS, SLANT = 2, 0.5  # more gained nothing; the prior width of their weights
_BLUR = 4.0  # a5: s spans twice the range of a driver


@dataclass(frozen=True, eq=False)
class KernelPrior(Kernel):
    """The likeliest kernel a priori, and the ``widths`` about it.

    A ``rigid`` parameter was run at too few values to learn a warp or a short correlation length
    from. It gets neither, so the emulator joins its levels much as a polynomial does. Drivers
    depend on nearly all parameters, so with them a prior ``prunes`` none.
    """

    rigid: Bools
    widths: tuple[float, float, float] = WIDE
    prunes: bool = True

    @classmethod
    def plain(cls, rigid: Bools, order: int) -> Self:
        """Equal relevances, no warp, and each degree smaller than the last."""
        amplitude, d = np.exp(_LOG_AMPLITUDES), len(rigid)
        amplitude[min(order, DEGREE) : DEGREE] = 0.0
        relevance = np.minimum(_RELEVANCE / np.sqrt(d), np.where(rigid, RIGID, np.inf))
        return cls(relevance, np.zeros(d), amplitude, rigid)

    def with_drivers(self, count: int) -> Self:
        if not count:
            return self
        each = np.full(count, _RELEVANCE / np.sqrt(len(self.warp) + count))
        return type(self)(
            np.r_[self.relevance * _BESIDE_DRIVERS, each],
            np.r_[self.warp, np.zeros(count)],
            np.r_[self.amplitude, _BLUR],
            np.r_[self.rigid, np.zeros(count, bool)],
            self.widths,
            prunes=False,
            slant=np.zeros((len(self.warp) + count) * _SUMS),
        )
