"""How a campaign for a tune divides its events between waves and runs.

The first wave only has to find the right part of the box, so it has many runs of few events. Each
later wave multiplies the events spent by the same factor: the early ones, which may still be far
from the best fit, cost little, and most events go where the fit has settled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from prof_hm.core.errors import InputError

Size = tuple[int, int]
"""A wave's number of runs, and the events in each."""

_EXPLORING = 0.15  # of the budget, for the first wave
_VERIFYING = 1 / 8  # of the budget; about as precise as the emulator is at the tune by the end
_FEWEST_EVENTS = 100  # in a run; with fewer, most bins of a usual histogram are empty
_LEAST_STEP = 1.05  # a wave that adds less to the events spent is not worth its time


@dataclass(frozen=True)
class Budget:
    """At most ``total`` events, in ``most`` waves, for so many free ``parameters``.

    With ``scanned``, the first wave is an existing scan, which costs nothing. Where the user has
    set ``runs`` or ``events``, they hold as far as the events last.
    """

    parameters: int
    split: int
    scanned: bool
    total: int
    runs: Sequence[int] | None
    events: Sequence[int] | None
    most: int
    verify: int | None

    @property
    def verification(self) -> int:
        """The events of the final run at the tune, which the total does not count."""
        return self._whole(self.verify or _VERIFYING * self.total) or self.split

    def first_wave(self) -> Size:
        """Return the size of the wave that explores the box."""
        # The emulator needs about this many to learn which parameters matter.
        runs = of_wave(self.runs, 1) or 4 * self.parameters + 12
        share = _EXPLORING if self.most > 1 else 1.0
        events = self._whole(of_wave(self.events, 1) or share * self.total / runs)
        if self.scanned:
            return runs, max(events, self.split)
        if runs * events > self.total or events < (1 if self.events else self._fewest):
            least = runs * (events if self.events and events else self._fewest / share)
            raise InputError(
                f"waves.budget = {self.total:,} is too small for a first wave of {runs} runs; "
                f"raise it to {math.ceil(least):,} or more"
            )
        return runs, events

    def wave(self, number: int, spent: int) -> Size | None:
        """Return the size of a later wave, or None if the events that are left make none."""
        # One more than the parameters, so that each wave shows every slope afresh.
        runs, left = of_wave(self.runs, number) or max(self.parameters + 1, 10), self.total - spent
        if events := of_wave(self.events, number):
            events = max(self._whole(events), self.split)
            runs = min(runs, left // events)
            return (runs, events) if runs > 0 and number <= self.most else None
        before = spent + self.scanned * self.total * _EXPLORING / (1 - _EXPLORING)
        growth = (before + left) / before
        if growth < _LEAST_STEP or number > self.most:
            return None
        refinements = round(2 + math.sqrt(self.parameters))
        steps = round(refinements * math.log(growth) / -math.log(_EXPLORING))
        steps = max(min(steps, self.most - number + 1), 1)
        events = self._whole(max(before * (growth ** (1 / steps) - 1) / runs, self._fewest))
        return (runs, events) if runs * events <= left else None

    def foreseen(self) -> list[Size]:
        """List the waves, as they are if none ends the campaign early."""
        sizes = [(0, 0) if self.scanned else self.first_wave()]
        while size := self.wave(len(sizes) + 1, sum(runs * events for runs, events in sizes)):
            sizes.append(size)
        return sizes

    @property
    def _fewest(self) -> int:
        return self.split * math.ceil(_FEWEST_EVENTS / self.split)

    def _whole(self, events: float) -> int:
        """Round down, so that every job of a run gets the same events and none is over budget."""
        return int(events // self.split) * self.split


def of_wave(values: Sequence[int] | None, number: int) -> int | None:
    """Return a wave's entry of a list, whose last entry serves all later waves."""
    return values[min(number, len(values)) - 1] if values else None
