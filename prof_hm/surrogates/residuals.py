"""How far a surrogate lies from runs, in the terms of Professor's ``residuals``."""

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.binning import Binning
from prof_hm.core.display import Shown
from prof_hm.core.errors import Note, caution
from prof_hm.core.runs import Runs
from prof_hm.surrogates.diagnostics import error_ratio, geometric_mean, standardised
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.recovery import with_runs


@dataclass(frozen=True, eq=False)
class Residuals(Shown):
    """How far a model misses some runs, as `residuals` returns it.

    Arrays are runs by bins, with NaN where there is no residual.

    Attributes
    ----------
    values, errors
        (fit - MC) / MC, of the values and of their errors.
    pulls
        (MC - fit) / error. A training run is predicted from the other runs.

    Examples
    --------
    >>> prof_hm.residuals("ipol.dat", "mc")
    <Residuals: 40 runs, 18 bins in 3 histograms>
    """

    binning: Binning
    values: Floats
    errors: Floats
    pulls: Floats
    notes: tuple[Note, ...]

    def _headline(self) -> str:
        return f"{len(self.values)} runs, {self.binning}"


def residuals(model: Model, runs: Runs) -> Residuals:
    """Compare a model with its training runs, or with other runs.

    Parameters
    ----------
    model, runs
        A model and runs, or their paths.

    Returns
    -------
    Residuals

    Examples
    --------
    >>> print(f"{prof_hm.residuals('ipol.dat', 'more').values.std():.0%}")
    1%
    """
    model, runs = with_runs(model), runs.on(model.binning)
    points = runs.points_in(model.space)
    found = model.surrogate.predict(unit := model.space.to_unit(points))
    values = ratio(found.mean - runs.values, runs.values, np.nan)
    errors = model.mc_error.mean(unit) if model.mc_error else np.nan * runs.errors
    if own := model.training:
        places = [x.tobytes() for x in own.runs.points_in(model.space)]
        known = {place: i for i, place in enumerate(places)}
        named = {key: i for i, key in enumerate(zip(own.runs.names, places, strict=True))}
        for row, (name, x) in enumerate(zip(runs.names, points, strict=True)):
            # Of several seeds at one point, each has to be left out itself.
            if (i := named.get((name, x.tobytes()), known.get(x.tobytes()))) is not None:
                found.mean[row] = own.left_out.mean[i]
                found.variance[row] = own.left_out.variance[i]
    noise, notes = model.noise or Noise.of(runs.values, runs.errors), runs.notes
    if empty := (~np.isfinite(values)).sum():
        reason = "are zero or missing, and have no relative residual"
        notes += (caution("values", str(empty), reason),)
    pulls = standardised(found, runs.values, runs.errors, noise)
    errors = ratio(errors - runs.errors, runs.errors, np.nan)
    return Residuals(model.binning, values, errors, pulls, notes)


def error_ratios(model: Model, held: Runs) -> dict[str, float]:
    """Return a new model's error ratio on its own runs, each left out, and on any ``held`` out."""
    own = model.require_training("leave-one-out")
    tests = {"Leave-one-out": (own.left_out.mean, own.runs)}
    if held:
        tests["Held-out"] = model.predict(held.points_in(model.space)).mean, held
    found = {k: error_ratio(x, runs.values, runs.errors) for k, (x, runs) in tests.items()}
    return {name: x for name in found if np.isfinite(x := geometric_mean(found[name]))}
