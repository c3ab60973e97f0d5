"""The scale on which a bin is emulated: y itself, sqrt(y + shift) or log(y + shift)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats, Ints, bounded_exp

IDENTITY, ROOT, LOG = 1.0, 0.5, 0.0
_FARTHEST = 1.5  # in the logarithm; a value further above its fit is no mere fluctuation


@dataclass(frozen=True, eq=False)
class Transform:
    """One ``power`` and ``shift`` per bin.

    The mean of a noisy square root or logarithm lies below that of the true value. `unbiased`
    mends that run by run. Files before format 4 add one ``bias`` instead, the noise variance of a
    typical run on the transformed scale.
    """

    power: Floats
    shift: Floats
    bias: Floats = field(metadata={"key": "lift"})

    def take(self, bins: Ints) -> Transform:
        return Transform(self.power[bins], self.shift[bins], self.bias[bins])

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the transformed values and their slopes."""
        plain, root = self.power == IDENTITY, self.power == ROOT
        y = np.where(plain, 1.0, values + self.shift)
        z = np.where(plain, values, np.where(root, np.sqrt(y), np.log(y)))
        return z, np.where(plain, 1.0, np.where(root, 0.5 / np.sqrt(y), 1 / y))

    def unbiased(self, z: Floats, fitted: Floats) -> Floats:
        """Transform each value along the tangent at its ``fitted`` one, and not along the curve.

        The result is linear in the value, so a run of few events is as right on average as any.
        """
        root, log, z = self.power == ROOT, self.power == LOG, z.copy()
        touch = np.maximum(fitted[:, root], np.sqrt(self.shift[root]))  # that of an empty bin
        z[:, root] += (z[:, root] - touch) ** 2 / (2 * touch)
        touch = np.maximum(fitted[:, log], z[:, log] - _FARTHEST)
        z[:, log] = touch + np.expm1(z[:, log] - touch)
        return z

    def back(self, z: Floats) -> tuple[Floats, Floats]:
        """Return the bin values and their slopes with respect to z."""
        root, log = self.power == ROOT, self.power == LOG
        if log.all():
            curve = bounded_exp(z + self.bias / 2)
            return curve - self.shift, curve
        # Arithmetic on whole arrays is several times quicker than picking out each kind's columns.
        root, log = root.astype(z.dtype), log.astype(z.dtype)
        kept, plain = np.maximum(z, np.where(root, 0 * root, -np.inf)), 1 - root - log
        slope = kept * root
        value = (slope + plain) * kept
        value += self.bias * root - self.shift * (1 - plain)
        slope *= 2
        slope += plain
        if log.any():
            curve = bounded_exp((z + self.bias / 2) * log)
            curve *= log
            value += curve
            slope += curve
        return value, slope

    def variance(self, slope: Floats, variance: Floats) -> Floats:
        """Carry a variance back; the second term keeps it from vanishing at the root's zero."""
        return variance * (slope**2 + variance * (self.power == ROOT) * 2)

    def variance_slopes(self, slope: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives of `variance` with respect to z and to z's variance."""
        root = self.power == ROOT
        bend = np.where(root, 2.0, slope * (self.power == LOG))
        return 2 * slope * bend * variance, slope**2 + 4 * variance * root
