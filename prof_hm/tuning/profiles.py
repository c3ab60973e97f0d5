"""The objective along one parameter or over two, with the others held or fitted again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, require_among
from prof_hm.likelihood.descent import Reached, descend
from prof_hm.tuning.tune import Tune, solution_of

_RIVALS = 4  # each costs a fit per grid point, and the worse ones seldom set the profile
_MARGIN = 1.7  # on the variance: the grid reaches 30% beyond a quadratic objective's contour


@dataclass(frozen=True, eq=False)
class Profile(Shown):
    """What `profile` returns.

    Attributes
    ----------
    values
        Each scanned parameter's values, in its own units.
    rise
        The goodness of fit above the tune's, with an axis for each of those parameters.

    Examples
    --------
    >>> prof_hm.profile("tunes", "p0", "p1", points=3)
    <Profile: the rise over p0 and p1>
    """

    values: dict[str, Floats]
    rise: Floats

    def _headline(self) -> str:
        return f"the rise over {' and '.join(self.values)}"

    def _rows(self) -> Rows:
        rows = zip(product(*self.values.values()), self.rise.flat, strict=True)
        return [[*self.values, "rise"], *([*point, rise] for point, rise in rows)]


def profile(tune: Tune, *parameters: str, points: int = 21, refit: bool = True) -> Profile:
    """Scan the goodness of fit about a tune, as ``tune --profiles`` and ``--contours`` draw it.

    Parameters
    ----------
    tune
        A tune, or its directory.
    *parameters
        One name, or two for a grid. Each is scanned over three errors each way, within its bounds.
    points
        How many values each gets. A whole-number parameter gets the nearest allowed ones.
    refit
        Fit the other parameters again at each point. Otherwise they stay at the tune.

    Returns
    -------
    Profile
        A rise of 1 stands for Minuit's error. The tune's own error usually takes a larger one.

    Examples
    --------
    >>> found = prof_hm.profile("tunes", "p0", points=5)
    >>> found.values["p0"].shape, int(found.rise.argmin())
    ((5,), 2)
    """
    space, varied = tune.space, solution_of(tune).box.varied
    if not 0 < len(set(parameters)) == len(parameters) < 3 or points < 2:
        raise InputError("give one parameter or two different ones, and at least two points")
    fitted = [name for name, free in zip(space.names, varied, strict=True) if free]
    for name in parameters:
        require_among(name, fitted, f"this tune has not fitted {name!r}", "fitted parameters")
    chosen = list(map(space.names.index, parameters))
    grids = {i: scan_values(tune, i, points) for i in chosen}
    values = {space.names[i]: space.low[i] + x * space.width[i] for i, x in grids.items()}
    return Profile(values, rises(tune, chosen, list(grids.values()), profiled=refit))


def scan_values(tune: Tune, i: int, count: int, rise: float = 0.0, errors: float = 3.0) -> Floats:
    """Return unit values of a parameter, over some errors each way or as far as ``rise``
    reaches. A whole-number parameter gets the allowed values nearest to its own."""
    fit = solution_of(tune)
    if fit.box.whole[i]:
        levels = fit.box.lattice.levels[i]
        return np.sort(levels[np.argsort(np.abs(levels - fit.point[i]))[:count]])
    own, plain = fit.reported[i, i], fit.plain.covariance[i, i]
    reach = np.sqrt(max(errors**2 * own, _MARGIN * rise * plain, 1e-18))
    low, high = fit.point[i] - reach, fit.point[i] + reach
    return np.linspace(max(low, fit.box.low[i]), min(high, fit.box.high[i]), count)


def rises(
    tune: Tune,
    chosen: Sequence[int],
    grids: Sequence[Floats],
    *,
    profiled: bool,
    rough: bool = False,
) -> Floats:
    """Return the rise above the minimum on a grid of the chosen parameters.

    A ``rough`` one, for a small plot, tries one start less and stops within about a percent.
    """
    fit = solution_of(tune)
    at, best, covariance = list(chosen), fit.point, fit.plain.covariance
    # Starting on the valley floor of the quadratic approximation saves most of the steps.
    follow = covariance[:, at] @ np.linalg.pinv(covariance[np.ix_(at, at)]) * profiled
    # Fitting again takes in the whole values that come close.
    rivals = [rival.point for rival in fit.rivals[:_RIVALS]]
    cells = np.array(list(product(*grids)))
    ends, found = np.tile(best, (len(cells), 1)), np.zeros(len(cells))
    for k in np.argsort(np.abs(cells - best[at]).sum(axis=1)):
        # A bent valley is easier to follow outward, from the nearest cell that is done.
        nearest = np.abs(ends[:, at] - cells[k]).sum(axis=1).argmin()
        known = np.array([best, ends[nearest], *rivals])
        starts = fit.box.clip(known + (cells[k] - known[:, at]) @ follow.T)
        starts[:, at] = cells[k]
        if profiled:
            box, precision, reached = fit.box.fixing(at, cells[k]), 0.05, list[Reached]()
            if rough or not found[nearest]:
                worse = fit.objective.values(starts[:2]).argmax() if found[nearest] else 1
                starts = np.delete(starts, worse, axis=0)
                precision = max(precision, 0.01 * found[nearest] / fit.objective.unit)
            for start in starts:
                reached.append(descend(fit.objective, box, start, reached, precision=precision))
            ends[k], state = min(reached, key=lambda end: end[1].value)
        else:
            state = fit.objective(starts[0])
        found[k] = state.value - tune.gof
    return found.reshape([len(grid) for grid in grids])
