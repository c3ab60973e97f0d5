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
    guesses: Floats,
    hopes: Floats,
    bounds: Floats,
    worked_out: Callable[[Ints, Ints], Floats],
    nth: int,
    exact: Exact,
) -> Floats:
    """Return pulls, points by bins, from their ``guesses`` and a few that are ``worked_out``.

    They are exact from the ``nth`` largest size on, but not below the first number of ``exact``,
    and in any case from the second on. Any other is a guess, and its true size is below those too.
    A point whose ``nth`` size is known to exceed the third number is left at that.

    A pull is taken to be no larger than its ``hopes``, unless it is the point's largest guess or
    another of the point's has proved larger. None is larger than its ``bounds``.
    """
    pulls, sizes, unknown = guesses, np.abs(guesses), np.abs(hopes)
    least, beyond = max(exact[0], 1e-300), np.zeros(len(pulls))
    top = (rows := np.arange(len(pulls))), sizes.argmax(axis=1)
    unknown[top] = np.abs(bounds[top])

    def work_out(rows: Ints, marks: Bools) -> Ints:
        """Work out the marked pulls of some rows, and return the rows that had any."""
        row, bins = np.divmod(np.flatnonzero(marks), marks.shape[1])
        if row.size:
            at = rows[row], bins
            pulls[at], unknown[at] = worked_out(*at), 0.0
            sizes[at] = np.abs(pulls[at])
            np.add.at(beyond, at[0], sizes[at] > exact[2])
            let_down = np.unique(at[0][sizes[at] > np.abs(hopes[at])])
            unknown[let_down] = np.abs(bounds[let_down]) * (unknown[let_down] > 0)
        return rows[np.unique(row)]

    # The largest guesses go first, since their true sizes rule out most of the other bounds.
    if exact[1] == np.inf and bounds.shape[1] >= _MANY:
        work_out(rows, (sizes >= nth_largest(sizes, nth)[:, None]) & (unknown >= least))
    while rows.size:
        bar = np.clip(nth_largest(sizes[rows], nth), least, exact[1])
        rows = work_out(rows, unknown[rows] >= np.where(beyond[rows] < nth, bar, np.inf)[:, None])
    return pulls
