"""Find the largest pulls of many bins, and work out few of the emulator's variances.

With many runs those cost several times all else. But a lower bound of the variance comes with the
mean. It gives an upper bound of each pull, and most of these are too small to matter.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.sampling.walls import nth_largest

Exact = tuple[float, float, float]
_MANY = 900
"""Bins from which on a further round costs less than the variances that it spares."""


def largest_pulls(
    bounds: Floats,
    usual: Floats,
    worked_out: Callable[[Ints, Ints], Floats],
    nth: int,
    exact: Exact,
) -> Floats:
    """Return pulls, points by bins, from their ``bounds`` and a few that are ``worked_out``.

    They are exact from the ``nth`` largest size on, but not below the first number of ``exact``,
    and in any case from the second on. Any other is a guess, the ``usual`` share of its bound, and
    its true size is below those too. A point whose ``nth`` size is known to exceed the third number
    is left at that.
    """
    pulls, unknown = bounds * usual, np.abs(bounds)
    sizes, least, beyond = np.abs(pulls), max(exact[0], 1e-300), np.zeros(len(pulls))

    def work_out(marks: Bools) -> bool:
        rows, bins = at = np.divmod(np.flatnonzero(marks), marks.shape[1])
        if rows.size:
            pulls[at], unknown[at] = worked_out(rows, bins), 0.0
            sizes[at] = np.abs(pulls[at])
            np.add.at(beyond, rows, sizes[at] > exact[2])
        return bool(rows.size)

    # The largest guesses go first, since their true sizes rule out most of the other bounds.
    if exact[1] == np.inf and bounds.shape[1] >= _MANY:
        work_out((sizes >= nth_largest(sizes, nth)[:, None]) & (unknown >= least))
    while True:
        bar = np.where(beyond < nth, np.clip(nth_largest(sizes, nth), least, exact[1]), np.inf)
        if not work_out(unknown >= bar[:, None]):
            return pulls
