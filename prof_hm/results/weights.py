"""Each histogram's part in a tune, and the weight files that are proposed from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Bools, Floats, Progress, ratio, silent
from prof_hm.core.binning import analysis_of
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.version import VERSION
from prof_hm.core.weights import Weights
from prof_hm.formats.records import plain
from prof_hm.formats.weights import format_weights, parse_weights
from prof_hm.results.tune import by_histogram, fit_of, provenance_of
from prof_hm.tuning.fit import tune as tune_to
from prof_hm.tuning.influence import Influence, histogram_influence
from prof_hm.tuning.tune import Tune, solution_of
from prof_hm.tuning.weighting import balanced, portfolio, portfolio_objective

PROPOSALS = {
    "histograms": "each histogram counts the same, whatever its number of bins",
    "analyses": "each analysis counts the same",
    "portfolio": "the least mean plus variance of the histograms' chi-square per bin",
}
_OUTLIER = 3.0  # the z-score from which a histogram is one, as in arXiv:2103.05751
_DRIVES = 0.1  # of the information on a parameter: a share that is worth naming
_AGAINST = 4.0  # the fall of a chi-square that is more than chance: two standard deviations


@dataclass(frozen=True, eq=False)
class Proposal:
    """A weight file's ``text``, its ``weights``, and the ``tune`` that they give."""

    text: str
    weights: Weights
    tune: Tune


@dataclass(frozen=True, eq=False)
class Weighing(Shown):
    """Each histogram's part in a tune, and proposed weights, as `weigh` returns them.

    Attributes
    ----------
    histograms
        By path: ``bins``; ``chi2`` at the tune and fitted ``alone``; the parameters that it
        ``drives``, with its share of their information; the ``shifts`` of the parameters without
        it, in their errors; the histograms that pull ``against`` it, with what their chi-square
        then gains; its ``tension`` with all others; and its ``z_score``.
    outliers
        The histograms whose z-score is 3 or more.
    proposals
        ``histograms``, ``analyses`` and ``portfolio``, each with the ``text`` of its file, those
        ``weights``, and the ``tune`` that they give.

    Examples
    --------
    >>> found = prof_hm.weigh("tunes")
    >>> found.outliers, list(found.proposals)
    ((), ['histograms', 'analyses', 'portfolio'])
    """

    tune: Tune
    histograms: Mapping[str, Mapping[str, Any]]
    outliers: tuple[str, ...]
    proposals: Mapping[str, Proposal]
    influence: Influence
    notes: tuple[Note, ...]

    def outcomes(self) -> dict[str, dict[str, Any]]:
        """Return what the ``given`` weights and each proposal lead to: the ``parameters``, their
        ``shifts`` in errors, and the ``mean``, ``variance`` and ``objective`` of the chi-square per
        bin of the histograms that are no outliers."""
        found, own = dict[str, dict[str, Any]](), self.tune
        for name, fit in {"given": own, **{k: x.tune for k, x in self.proposals.items()}}.items():
            each = by_histogram(fit).items()
            per_bin = np.array(
                [h["unit_gof"] / h["bins"] for p, h in each if p not in self.outliers]
            )
            shifts = {
                n: (fit.parameters[n] - own.parameters[n]) / e for n, e in own.errors.items() if e
            }
            found[name] = {"parameters": fit.parameters, "errors": fit.errors, "shifts": shifts}
            found[name] |= {"mean": per_bin.mean(), "variance": per_bin.var()}
            found[name] |= {"objective": portfolio_objective(per_bin)}
        return dict(plain(found))

    def record(self) -> dict[str, Any]:
        """Return the contents of ``weights.json``."""
        own = {"histograms": self.histograms, "outliers": self.outliers, "tunes": self.outcomes()}
        origin = provenance_of(self.tune).record("weights", self.notes)
        return dict(plain(fit_of(self.tune) | own | origin))

    def _headline(self) -> str:
        count = len(self.outliers)
        return f"{len(self.histograms)} histograms, with {count} outlier{'s' * (count != 1)}"

    def _rows(self) -> Rows:
        rows = []
        for path, h in sorted(self.histograms.items(), key=lambda x: -x[1]["z_score"]):
            figures = [f"{h[key]:.1f}" for key in ("chi2", "alone", "tension", "z_score")]
            rows.append([path, h["bins"], *figures, "outlier" * (path in self.outliers)])
        return [["histogram", "bins", "chi2", "alone", "tension", "z-score", ""], *rows]


def weigh(tune: Tune, *, drop_outliers: bool = False, progress: Progress = silent) -> Weighing:
    """Find what each histogram does to a tune, and propose three sets of weights.

    A proposal keeps the tune's choice of bins, its norm modes, and its ratios of weights within a
    histogram.

    Parameters
    ----------
    tune
        A tune of two or more histograms. Its limits, priors and other settings hold throughout.
    drop_outliers
        Give the outliers a weight of 0. Otherwise they stay, but do not steer the portfolio.
    progress
        Is called with a step's name, how much of it is done, and its size.

    Returns
    -------
    Weighing

    Examples
    --------
    >>> found = prof_hm.weigh(prof_hm.Problem("ipol.dat", "ref").tune())
    >>> list(found.histograms["/TOY/h000"]["shifts"])
    ['p0', 'p1']
    >>> found.proposals["portfolio"].tune.valid
    True
    """
    fit, binning = solution_of(tune), tune.target.binning
    if not tune.valid:
        raise InputError("that fit did not converge; fix parameters with --limits, and try again")
    if len(binning.axes) < 2:
        raise InputError(
            f"only {binning.paths[0]} is fitted, so there is nothing to weigh; add more"
        )
    if fit.floating.goodness.function != "chi2" or fit.floating.goodness.norm_weights:
        raise InputError("weights are proposed for chi2 without --norm-weights; tune with that")
    with threadpool_limits(1):
        found = histogram_influence(fit, progress)
        outlying = found.z_scores >= _OUTLIER
        kept = ~outlying[binning.histogram] if drop_outliers else np.ones(len(binning), bool)
        analysis = np.unique(list(map(analysis_of, binning.paths)), return_inverse=True)[1]
        weights = np.zeros((len(PROPOSALS), len(binning)))
        for k, group in enumerate((binning.histogram, analysis[binning.histogram])):
            weights[k, kept] = balanced(tune.target.weight[kept], group[kept])
        weights[-1] = portfolio(fit, weights[0], ~outlying)
    histograms, proposals = _described(tune, found), {}
    for number, (name, weight) in enumerate(zip(PROPOSALS, weights, strict=True), 1):
        proposals[name] = _proposal(tune, name, weight, outlying, found.z_scores)
        progress("Tuning with each proposal", number, len(PROPOSALS))
    outliers = tuple(path for path, out in zip(binning.paths, outlying, strict=True) if out)
    notes = *tune.notes, *_remarks(outliers, proposals, drop_outliers)
    return Weighing(tune, histograms, outliers, proposals, found, notes)


def _described(tune: Tune, found: Influence) -> dict[str, dict[str, Any]]:
    space, paths, z_scores = tune.space, tune.target.binning.paths, found.z_scores
    shifts = ratio(found.moves * space.width, np.array([tune.errors[name] for name in space.names]))

    def largest(names: tuple[str, ...], values: Floats, least: float) -> dict[str, float]:
        return {names[i]: float(values[i]) for i in np.argsort(-values) if values[i] >= least}

    return {
        path: {
            "bins": int(found.bins[h]),
            **{key: float(getattr(found, key)[h]) for key in ("chi2", "alone", "tension")},
            "z_score": float(z_scores[h]),
            "drives": largest(space.names, found.drives[h], _DRIVES),
            "shifts": dict(zip(space.names, shifts[h].tolist(), strict=True)),
            "against": largest(
                paths, np.where(np.arange(len(paths)) == h, 0, found.gains[h]), _AGAINST
            ),
        }
        for h, path in enumerate(paths)
    }


def _proposal(tune: Tune, name: str, weight: Floats, outlying: Bools, z_scores: Floats) -> Proposal:
    """Write a proposal's file, and tune with what reads back from it."""
    fit, target, model = solution_of(tune), tune.target, tune.model
    marked = zip(target.binning.paths, z_scores, outlying, strict=True)
    remarks = {path: f"an outlier, with a z-score of {z:.1f}" for path, z, out in marked if out}
    text = f"# Proposed by prof_hm {VERSION}: {PROPOSALS[name]}.\n"
    text += format_weights(replace(target, weight=weight), model.binning, remarks)
    weights = parse_weights(text, f"{name}.txt")
    read = weights.apply(model.binning)[0][target.bins]
    chosen = replace(target, weight=read, lineup=None).take(np.flatnonzero(read))
    if target.lineup:
        chosen = replace(chosen, lineup=replace(target.lineup, weights=weights))
    goodness = fit.floating.goodness.within(chosen)
    found = tune_to(model, chosen, goodness, fit.search, plain_errors=not tune.calibrated)
    changed = {"weights": weights, "discrepancy": goodness.discrepancy}
    problem = tune.problem and tune.problem.changed(**changed)
    return Proposal(text, weights, replace(found, problem=problem))


def _remarks(
    outliers: tuple[str, ...], proposals: Mapping[str, Proposal], dropped: bool
) -> Iterator[Note]:
    reason = "is an outlier, and " + (
        "has the weight 0 in each proposal"
        if dropped
        else "stays in each proposal; look at it, and use --drop-outliers to leave it out"
    )
    yield from (Note("histogram", path, reason, left_out=dropped) for path in outliers)
    for name, proposal in proposals.items():
        if not proposal.tune.valid:
            yield caution("proposal", name, "its fit did not converge, so its figures are rough")
