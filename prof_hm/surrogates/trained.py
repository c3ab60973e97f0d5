"""What a family is given, and what it hands back."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.errors import Note
from prof_hm.core.parallel import in_slices
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.surrogates.blind_spots import Spot, blind_spots
from prof_hm.surrogates.diagnostics import standardised
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.protocol import Prediction, Surrogate, predicted

if TYPE_CHECKING:
    from prof_hm.formats.ipol import Piece
    from prof_hm.surrogates.family import Family
    from prof_hm.surrogates.records import Stored
    from prof_hm.surrogates.unseen import Unseen


@dataclass(frozen=True, eq=False)
class Design:
    """Runs, the box that they span, and their ``points`` in its unit cube.

    ``earlier`` is a fit by the same recipe, perhaps to some of these runs.
    """

    runs: Runs
    space: Space
    points: Floats
    earlier: Stored | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, runs: Runs) -> Design:
        space = runs.space()
        return cls(runs, space, space.to_unit(runs.points_in(space)))

    @cached_property
    def spots(self) -> list[Spot]:
        return blind_spots(self.points, self.space)


@dataclass(frozen=True, eq=False)
class Training(Design):
    """A design with a family's ``fit`` to it. An ipol file stores this.

    ``left_out`` predicts each run from the others. ``trusted`` marks the bins that may rule points
    out. ``error_pieces`` are the ``--ierr`` model; `train` fits it if the family leaves it None.
    ``run_factor`` is that of the ``noise``.
    """

    fit: Family
    surrogate: Surrogate
    left_out: Prediction
    noise: Noise
    run_factor: Floats
    trusted: Bools
    error_pieces: tuple[Piece, ...] | None = None
    unseen: Unseen | None = None
    notes: tuple[Note, ...] = ()

    @classmethod
    def tested(
        cls, design: Design, fit: Family, surrogate: Surrogate, left_out: Prediction
    ) -> Training:
        """Model the runs' noise, and check it against their scatter about ``left_out``."""
        runs, usable = design.runs, predicted(surrogate, len(design.space))
        errors = runs.errors
        if ties := runs.reweighting:
            # A typical run is one with its own weights, and a poor point is no test.
            errors, poor = errors * np.sqrt(ties.worth)[:, None], ties.poor[:, None]
            left_out = Prediction(*(np.where(poor, np.nan, x) for x in vars(left_out).values()))
        if isinstance(design, Training):  # these depend on the runs alone
            noise, factor = design.noise.unchecked(), design.run_factor
        else:
            noise = Noise.of(runs.values, errors)
            factor = noise.run_factor(runs.values, runs.errors)
        if fit.has_variance:
            noise = noise.checked(left_out, factor, runs)
        return cls(
            runs, design.space, design.points, fit, surrogate, left_out, noise, factor, usable
        )

    def retested(self, left_out: Prediction) -> Training:
        """Put other predictions of the runs in place of the fit's own."""
        again = self.tested(self, self.fit, self.surrogate, left_out)
        return replace(self, left_out=again.left_out, noise=again.noise)

    def pulls(self) -> Floats:
        """Return the standardised errors of the runs, each left out in turn."""
        return in_slices(self.pulls_in, len(self.runs.binning), len(self.runs))

    def pulls_in(self, at: Ints | slice, inflation: float = 1.0) -> Floats:
        """Return the `pulls` of some bins, were the surrogate's variance inflated."""
        found = Prediction(self.left_out.mean[:, at], inflation * self.left_out.variance[:, at])
        values, errors = self.runs.values[:, at], self.runs.errors[:, at]
        return standardised(found, values, errors, self.noise.take(at), self.run_factor)

    def wild(self) -> Bools:
        """Mark the values, runs by bins, that the fit set aside."""
        return self.fit.replaced(self.runs.values.shape) & np.isfinite(self.runs.values)
