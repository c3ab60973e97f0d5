"""Tune again and again to smeared inputs, to see how far the best fit moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, Progress, ratio, silent
from prof_hm.core.correlations import dense_shifts
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import FitError, InputError, Note, caution
from prof_hm.core.parallel import parallel_map
from prof_hm.core.priors import Priors
from prof_hm.core.runs import Runs
from prof_hm.core.target import Target
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.objective import Objective
from prof_hm.likelihood.prior import PRIORS
from prof_hm.likelihood.terms import SURROGATE
from prof_hm.sampling.cube import unit_points
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.siblings import Siblings
from prof_hm.tuning.best_fit import find_best
from prof_hm.tuning.matrices import root_of
from prof_hm.tuning.rivals import RIVALS, spread_of
from prof_hm.tuning.solution import Solution
from prof_hm.tuning.tune import Tune, solution_of
from prof_hm.tuning.uncertainty import drawn, real_errors

Inputs = tuple[Target, Priors | None, Box]

_PERCENTILES = (68.8, 95, 99.9)  # Professor's
_FEW = 30  # replicas; fewer leave hardly one beyond the 95th percentile


@dataclass(frozen=True, eq=False)
class Replicas(Shown):
    """The fits to smeared inputs that `bootstrap` returns. Arrays have an entry for each.

    Attributes
    ----------
    points, valid
        The best point, in the parameters' own units, and whether the fit converged.
    gof, rise
        The replica's own minimum, and how much worse its point is in the original ``tune``.
    spread
        Each parameter's standard deviation over the valid replicas.
    targets
        Percentiles of their rise, which serve as thresholds for `eigentunes`.

    Examples
    --------
    >>> print(prof_hm.bootstrap("tunes", 5, jobs=1))
    Replicas: 5 replicas
    parameter  spread  tune's error
    p0         ...
    p1         ...
    """

    points: Floats
    gof: Floats
    rise: Floats
    valid: Bools
    tune: Tune
    seed: int

    @property
    def notes(self) -> tuple[Note, ...]:
        failed = np.flatnonzero(~self.valid)
        notes = [Note("replica", str(i), "its fit did not converge") for i in failed]
        if len(self.valid) < _FEW:
            reason = "use -n 100 or more for thresholds that mean something"
            notes.append(caution("replica", "count", reason))
        return *self.tune.notes, *notes

    @property
    def spread(self) -> dict[str, float]:
        found = self.points[self.valid].std(axis=0)
        return dict(zip(self.tune.space.names, found.tolist(), strict=True))

    @property
    def targets(self) -> dict[str, float]:
        return {f"{p:g}%": float(np.percentile(self.rise[self.valid], p)) for p in _PERCENTILES}

    def _headline(self) -> str:
        return f"{self.valid.sum()} replicas"

    def _rows(self) -> Rows:
        rows = ([name, x, self.tune.errors[name]] for name, x in self.spread.items())
        return [["parameter", "spread", "tune's error"], *rows]


def _smeared(
    rng: np.random.Generator,
    values: Floats,
    errors: Floats,
    histogram: Ints | None,
    siblings: Siblings | None = None,
) -> Floats:
    """Add normal noise to each row. Given each bin's ``histogram``, keep the sum of each one of
    more than one bin, as Professor does. Reweighted points share their noise."""
    draws = rng.standard_normal(values.shape)
    draws = siblings.joint(np.ones(len(draws))).correlated(draws) if siblings else draws
    noise = np.nan_to_num(errors) * draws
    if histogram is None:
        return values + noise
    variance, starts = np.nan_to_num(errors) ** 2, np.flatnonzero(np.diff(histogram, prepend=-1))
    drift, total = (np.add.reduceat(x, starts, axis=-1)[..., histogram] for x in (noise, variance))
    return values + noise - (np.bincount(histogram)[histogram] > 1) * ratio(variance * drift, total)


def _smearer(fit: Solution, *, retrained: bool) -> Callable[[np.random.Generator], Inputs]:
    """Return what draws a replica's data, priors and box.

    A calibrated tune's replicas err as its budget says. What is no error of single bins or priors,
    such as the disagreement between histograms, moves both as a change of the parameters would.
    All of a staged tune's errors do, and they move the held parameters too. Other whole values need
    no move, since each replica chooses its own.
    """
    target, found, prior = fit.objective.target, fit.uncertainty, fit.objective.likelihood.prior
    staged, rest, errors = bool(fit.search.stage), 0 * found.covariance, {}
    if staged:
        rest = fit.covariance - spread_of(fit.rivals, fit.point, fit.box.whole)
    elif fit.calibrated:
        errors = dict(real_errors(fit.objective, fit.point))
        others = (x for name, x in found.budget.items() if name not in (*errors, PRIORS, RIVALS))
        rest = found.scale**2 * sum(others, rest) * np.outer(fit.box.free, fit.box.free)
        if retrained:
            del errors[SURROGATE]
    moves, sources = root_of(rest), dense_shifts(target.sources, len(target.bins))

    def draw(rng: np.random.Generator) -> Inputs:
        values, priors = target.value, None
        if errors:
            values = values + found.scale * drawn(rng, errors, 1)[:, 0]
        elif not staged:
            values = _smeared(rng, values, target.independent, target.binning.histogram)
            values = values + sources @ rng.standard_normal(len(sources.T))
        move = moves @ rng.standard_normal(len(moves))
        if prior:
            own = prior.errors @ rng.standard_normal(len(prior.given.names)) * (not staged)
            priors = replace(prior.given, mean=prior.given.mean + prior.placing @ (move + own))
        data = replace(target, value=values + fit.state.jacobian @ move)
        return data, priors, fit.search.box(fit.space, fit.point + move)

    return draw


def bootstrap(
    tune: Tune,
    count: int,
    *,
    smear_data: bool = True,
    retrain: tuple[Runs, Callable[[Runs], Model]] | None = None,
    starts: Floats | None = None,
    scan: int = 0,
    scan_sampler: str = "latin",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Replicas:
    """Tune again and again to smeared inputs.

    Parameters
    ----------
    tune
        A tune, or its directory.
    count
        The number of replicas. Thresholds need 100 or more.
    smear_data
        Smear the data by all that is in the tune's error budget, so that the replicas spread as
        its errors say. For plain errors, smear as Professor does: by the data's errors alone, with
        each histogram's sum kept. The means of any priors are smeared by their sigmas.
    retrain
        Runs and a function such as `train`: smear the runs, and make the model again from them.
    starts, scan, scan_sampler
        Each fit starts at the tune, at these points of the unit cube, and at ``scan`` more,
        which are ``uniform``, ``latin`` or ``sobol``.

    Returns
    -------
    Replicas

    Examples
    --------
    >>> replicas = prof_hm.bootstrap("tunes", 20, jobs=1)
    >>> replicas.points.shape, 0.5 < replicas.spread["p0"] / replicas.tune.errors["p0"] < 2
    ((20, 2), True)
    """
    if count < 1 or not (smear_data or retrain):
        raise InputError("nothing would be smeared; give a count from 1, and smear_data or retrain")
    fit = solution_of(tune)
    if retrain and fit.search.stage:
        raise InputError(
            "a staged tune's earlier stages cannot be trained again; leave --smear-signal out, "
            "since its replicas have the runs' noise in any case"
        )
    objective = fit.objective
    begin = fit.point[None] if starts is None else np.vstack([fit.point, starts])
    if scan:
        more = unit_points(scan_sampler, scan, len(tune.space), seed)
        begin = np.vstack([begin, fit.box.spread(more)])
    smear = _smearer(fit, retrained=bool(retrain))

    def one(replica: int) -> list[float]:
        rng, model = np.random.default_rng([seed, replica]), objective.whole
        same = tune.target, objective.goodness.priors, fit.box
        data, priors, box = smear(rng) if smear_data else same
        if retrain:
            runs, train = retrain
            kept_sums = None if fit.calibrated else runs.binning.histogram
            values = _smeared(rng, runs.values, runs.errors, kept_sums, Siblings.of(runs))
            smeared = replace(runs, values=values)
            model = replace(over_space(train(smeared), tune.space), shifts=model.shifts)
        again = Objective.of(model, data, replace(objective.goodness, priors=priors))
        best = find_best(again, box, box.clip(begin), fit.search.migrad)[1][0]
        return [best.state.value, fit.rise(best.point), best.valid, *best.point]

    rows = []
    for row in parallel_map(one, range(count), jobs):
        rows.append(row)
        progress("Tuning replicas", len(rows), count)
    table = np.array(rows)
    gof, rise, valid = table[:, :3].T
    if not valid.any():
        raise FitError("no replica's fit converged; fix parameters with --limits")
    return Replicas(tune.space.from_unit(table[:, 3:]), gof, rise, valid > 0, tune, seed)
