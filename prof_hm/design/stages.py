"""Propose the stages of a tune: which parameters to fit together, to which histograms, and when.

Parameters that the same histograms inform belong together, as do those that make up for each other.
Each way to part them is then played through in the linear approximation, which tells how quickly
its rounds settle and how much wider its errors end than those of one fit to everything.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.formats.weights import format_weights
from prof_hm.tuning.stage import SETTLED
from prof_hm.tuning.tune import Tune, solution_of
from prof_hm.tuning.uncertainty import UNCONSTRAINED

_USUAL_COUNTS = (3, 2)  # of stages, the first that serves; tuners seldom work with more
_FEWEST_EACH = 3  # parameters for each stage, on average, before a third is worth its trouble
_SLOWEST = 0.5  # of a misplacement may be left after a round, so that a few rounds remove it
_WIDEST = 1.5  # times its error in the joint fit, for any parameter
_SHARING = (1.0, 0.5, 0.25, 0.1)
"""A histogram serves each stage to which it matters this much, as a share of what it does to the
stage that needs it most. The first that keeps the two limits above is taken."""
_FIRST_MOVE = 3.0  # errors by which leaving the joint fit is taken to move a parameter
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 6


@dataclass(frozen=True, eq=False)
class Stages(Shown):
    """A plan for a staged tune, as `propose_stages` returns it.

    ``free``, ``histograms`` and ``weights`` have an entry for each stage, in order.

    Attributes
    ----------
    free, histograms
        The parameters that a stage fits, and the histograms that it fits them to.
    weights
        The lines of its weight file, which give those histograms the tune's own weights.
    left_per_round, rounds
        The share of an offset from the final values that is left after one round of all stages,
        and the number of rounds to make.
    error_growth
        Each parameter's error once the rounds have settled, over that in the joint fit.

    Examples
    --------
    >>> print(prof_hm.propose_stages("tunes"))
    Stages: 2, in ... rounds
    stage  parameters  histograms
    1      ...
    """

    tune: Tune
    free: list[list[str]]
    histograms: list[list[str]]
    weights: list[list[str]]
    left_per_round: float
    rounds: int
    error_growth: dict[str, float]
    notes: tuple[Note, ...]

    def _headline(self) -> str:
        return f"{len(self.free)}, in {self.rounds} rounds"

    def _rows(self) -> Rows:
        stages = enumerate(zip(self.free, self.histograms, strict=True), 1)
        rows = ([k, " ".join(free), len(paths)] for k, (free, paths) in stages)
        return [["stage", "parameters", "histograms"], *rows]


@dataclass(frozen=True, eq=False)
class _Staging:
    """Stages in order: the parameters and the histograms of each, and how they fare."""

    free: list[Ints]
    used: list[Bools]
    left: float
    growth: Floats

    @property
    def strain(self) -> float:
        """Above 1 if the plan breaks a limit."""
        return max(self.left / _SLOWEST, float(self.growth.max() - 1) / (_WIDEST - 1))


def propose_stages(tune: Tune, count: int | None = None) -> Stages:
    """Divide a tune into stages, by how sensitive each histogram is to each parameter.

    Parameters
    ----------
    tune
        One fit of all parameters to all histograms, or its directory.
    count
        The number of stages. By default it is 2, or 3 for nine parameters or more if those settle
        quickly and lose little.

    Returns
    -------
    Stages
        `save_stages` writes their weight files and commands.

    Examples
    --------
    >>> problem, fit = prof_hm.load_tune("tunes")
    >>> plan = prof_hm.propose_stages(fit)
    >>> for free, weights in [*zip(plan.free, plan.weights)] * plan.rounds:
    ...     fit = problem.tune(earlier=fit, free=free, weights=weights)
    >>> sorted(plan.free), len(fit.held)
    ([['p0'], ['p1']], 1)
    """
    fit, paths = solution_of(tune), np.array(tune.target.binning.paths)
    varied, state, unit = fit.box.varied, fit.state, fit.objective.unit
    names = np.array(tune.space.names)[varied]
    require_parts(count, len(names), len(paths), staged=bool(fit.search.stage))
    slopes = state.jacobian[:, varied]
    solved = state.solve(slopes) / unit
    information = np.array([slopes[at].T @ solved[at] for _, at in tune.target.binning])
    # The range itself bounds a parameter that no histogram does.
    known = state.stiffness[np.ix_(varied, varied)] / unit + np.eye(len(names)) / UNCONSTRAINED**2
    usual = [n for n in _USUAL_COUNTS if n == 2 or n <= min(len(paths), len(names) / _FEWEST_EACH)]
    sizes, plans = np.diff(tune.target.binning.offsets), []
    for number in [count] if count else usual:
        partings = sorted(_partings(information, known, number), key=lambda x: max(map(len, x)))
        plans += [_played(information, known, sizes, x, s) for x in partings for s in _SHARING]
    # The first that serves has the most stages, the evenest, and the fewest shared histograms.
    plan = min(plans, key=lambda plan: max(plan.strain, 1.0))
    growth = dict(zip(names.tolist(), plan.growth.tolist(), strict=True))
    needed = np.log(SETTLED / _FIRST_MOVE) / np.log(np.clip(plan.left, 1e-9, 1 - 1e-9))
    return Stages(
        tune,
        [names[free].tolist() for free in plan.free],
        [paths[used].tolist() for used in plan.used],
        [_weight_lines(tune, used) for used in plan.used],
        plan.left,
        int(np.clip(np.ceil(needed), _FEWEST_ROUNDS, _MOST_ROUNDS)),
        growth,
        tuple(_doubts(plan, growth)),
    )


def require_parts(count: int | None, parameters: int, histograms: int, *, staged: bool) -> None:
    """Refuse a proposal that cannot be made."""
    if staged:
        raise InputError("stages are proposed from one fit of everything; tune without --from")
    if not 2 <= (count := 2 if count is None else count) <= min(parameters, histograms):
        raise InputError(
            f"{parameters} free parameter(s) and {histograms} histogram(s) cannot make {count} "
            "stage(s); ask for two or more, with a parameter and a histogram for each"
        )


def _partings(information: Floats, known: Floats, count: int) -> Iterator[list[Ints]]:
    """Yield groups of the parameters: by the histograms that inform them, and by correlation."""
    from scipy.cluster.hierarchy import cut_tree, linkage

    own = np.maximum(np.einsum("hii->hi", information), 0.0)
    roots = np.sqrt(ratio(own, own.sum(axis=0)))
    covariance = np.linalg.inv(information.sum(axis=0) + known)
    errors = np.sqrt(np.diag(covariance))
    overlap, tied = roots.T @ roots, np.abs(covariance) / np.outer(errors, errors)
    for alike in (overlap, np.maximum(overlap, tied), (overlap + tied) / 2):
        tree = linkage(np.maximum(1 - alike[np.triu_indices(len(alike), 1)], 0.0), "ward")
        label = cut_tree(tree, count).ravel()
        yield [np.flatnonzero(label == k) for k in range(count)]


def _played(
    information: Floats, known: Floats, sizes: Ints, groups: list[Ints], share: float
) -> _Staging:
    """Give each group of parameters its histograms, and play the rounds through."""
    joint, d = information.sum(axis=0) + known, len(known)
    # The share of what is known of a group that comes from each histogram.
    inverses = [(np.linalg.inv(joint[np.ix_(g, g)]), information[:, g][:, :, g]) for g in groups]
    need = np.array([np.einsum("ij,hji->h", a, b) / len(a) for a, b in inverses]).clip(0.0)
    used = need >= share * need.max(axis=0)
    used[np.arange(len(groups)), need.argmax(axis=1)] = True
    by_parameter = np.zeros((len(information), d), dtype=bool)
    for group, some in zip(groups, used, strict=True):
        by_parameter[:, group] = some[:, None]
    # Once settled, each parameter's own histograms no longer pull on it.
    pulls = (by_parameter[:, :, None] * information).sum(axis=0) + known
    noise = (by_parameter[:, :, None] * information * by_parameter[:, None]).sum(axis=0) + known
    gain, covariance = np.linalg.pinv(pulls), np.linalg.inv(joint)
    growth = np.sqrt(np.abs(np.diag(gain @ noise @ gain.T) / np.diag(covariance)))
    steps = [np.eye(d) for _ in groups]
    for step, g in zip(steps, groups, strict=True):
        step[g] -= np.linalg.solve(pulls[np.ix_(g, g)], pulls[g])
    # The stage of most bins goes last, since the end result's chi-square and figures are its.
    order = np.argsort(used @ sizes, kind="stable")
    left = np.abs(np.linalg.eigvals(np.linalg.multi_dot([steps[k] for k in order[::-1]]))).max()
    return _Staging([groups[k] for k in order], [used[k] for k in order], float(left), growth)


def _weight_lines(tune: Tune, used: Bools) -> list[str]:
    """Return the lines that give some histograms' bins the weights that they have in the tune."""
    some = tune.target.take(np.flatnonzero(used[tune.target.binning.histogram]))
    return format_weights(some, tune.model.binning, {}).splitlines()


def _doubts(plan: _Staging, growth: dict[str, float]) -> Iterator[Note]:
    if plan.left > _SLOWEST:
        reason = (
            f"leave {plan.left:.0%} of a misplacement after each round, since their parameters "
            "make up for each other; prefer fewer stages, or the joint fit"
        )
        yield caution("stages", "as proposed", reason)
    if wide := sorted(
        (name for name in growth if growth[name] > _WIDEST), key=lambda n: -growth[n]
    ):
        reason = (
            f"leave the errors of {listing(wide)} up to {growth[wide[0]]:.1f} times the joint "
            "fit's; prefer fewer stages, or the joint fit"
        )
        yield caution("stages", "as proposed", reason)
