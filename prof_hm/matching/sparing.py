"""Find the largest pulls of many bins, and work out few of the emulator's variances.

With many runs those cost several times all else. But a lower bound of the variance comes with the
mean. It gives an upper bound of each pull, and most of these are too small to matter.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.sampling.walls import nth_largest


def largest_pulls(
    bounds: Floats,
    usual: Floats,
    worked_out: Callable[[Ints, Ints], Floats],
    nth: int,
    exact: tuple[float, float],
) -> Floats:
    """Return pulls, points by bins, from their ``bounds`` and a few that are ``worked_out``.

    They are exact from the ``nth`` largest size on, but not below the first number of ``exact``,
    and in any case from the second on. Any other is a guess, the ``usual`` share of its bound, and
    its true size is below those too.
    """
    pulls, unknown = bounds * usual, np.abs(bounds)
    sizes = np.abs(pulls)
    while True:
        bar = np.clip(nth_largest(sizes, nth), max(exact[0], 1e-300), exact[1])
        at = np.divmod(np.flatnonzero(unknown >= bar[:, None]), unknown.shape[1])
        if not at[0].size:
            return pulls
        pulls[at], unknown[at] = worked_out(*at), 0.0
        sizes[at] = np.abs(pulls[at])
