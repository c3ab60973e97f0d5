"""What real runs would give, where a fit has only the emulator's word.

A fit divides each miss by the emulator's error too, so its chi-square looks best where the emulator
knows least. A real run has no such excuse: the emulator's variance adds to its squared miss.
"""

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import ROBUST, Objective
from prof_hm.likelihood.terms import SURROGATE, Predicted, SurrogateError
from prof_hm.surrogates.protocol import influence
from prof_hm.tuning.noisy_slopes import SLOPES
from prof_hm.tuning.solution import Solution
from prof_hm.tuning.uncertainty import BLIND, drawn

RUN_SIZE = 10
"""A tune's forecast is for a run with this many times the events of a typical training run, the
usual size of a final check. A run without any noise would be judged by a few very precise bins."""

LIMITING = 0.25
"""The emulator's share of a variance from which it limits a fit. More runs would then move the
answer by half of its error."""

CLEAR = 2.0  # standard deviations by which one point or run must beat another
_DOUBT = 0.5  # of the emulator's variance; left-out runs test it no better through their noise
_DRAWS = 100  # of the emulator's error, which give a standard deviation to 7%


def expected_terms(likelihood: Likelihood, at: Predicted, run_factor: float) -> Floats:
    """Return each bin's expected (run - data)^2 / (data error^2 + run's error^2).

    ``run_factor`` is the run's variance over that of a typical training run.
    """
    model, target = likelihood.model, likelihood.target
    assert model.noise
    stated = run_factor * at.factor**2 * model.noise.stated(at.found.mean)
    square = (at.value - target.value) ** 2 + SurrogateError(model).variance(at)
    return ratio(square + model.noise.fresh().unshared * stated, target.error**2 + stated)


def forecast(found: Solution) -> tuple[float | None, float | None]:
    """Return the chi-square that a real run at a fit should give, and the emulator's share.

    The share is the larger of two: that of the weighted chi-square that a run without noise should
    give, and that of any one parameter's variance. A classic model knows neither.
    """
    if not found.floating.model.noise:
        return None, None
    likelihood = found.floating.likelihood.with_method("conv")
    at, errors = likelihood.predicted(found.point[None]), found.uncertainty
    misses, weight = likelihood.compare(at), found.floating.weight**2
    own, rest = (ratio(x, misses.outer)[0] @ weight for x in (misses.surrogate, misses.residual**2))
    # By chance a few bins may fit far better than their errors say.
    share = own / (own + max(rest, weight.sum()))
    none = 0 * errors.covariance
    noisy, slopes, blind = (np.diag(found.budget.get(x, none)) for x in (SURROGATE, SLOPES, BLIND))
    # The runs' noise is all that a parameter without effect has, however little of it there is.
    part = (noisy + slopes) * ~found.unconstrained + blind * errors.scale**2
    shares = ratio(part, np.diag(found.covariance))
    expected = expected_terms(likelihood, at, 1 / RUN_SIZE).sum()
    return float(expected), float(min(max(share, *shares), 1.0))


@dataclass(frozen=True)
class Ranking:
    """The goodness of fit that two points should have without the emulator's error, and the
    standard deviation of the ``difference``, second minus first, that this error causes."""

    expected: tuple[float, float]
    error: float

    @property
    def difference(self) -> float:
        return self.expected[1] - self.expected[0]

    @property
    def better(self) -> int | None:
        """Which point fits better; None if the emulator cannot tell."""
        return int(self.difference < 0) if abs(self.difference) > CLEAR * self.error else None


def rank(objective: Objective, first: Floats, second: Floats) -> Ranking | None:
    """Set two unit points against each other. A classic model does not know its error."""
    if not objective.model.scatter:
        return None
    exact = Objective(objective.likelihood.with_method("noerror"), objective.goodness)
    (a, at_a, by_a), (b, at_b, by_b) = (_outcomes(exact, point) for point in (first, second))
    # Points near each other err alike, as far as the same runs move both.
    alike = max(float(ratio(by_a @ by_b, np.sqrt(by_a @ by_a * (by_b @ by_b)))), 0.0)
    variance = (a.std() - b.std()) ** 2 + 2 * (1 - alike) * a.std() * b.std()
    doubt = _DOUBT * ((a.mean() - at_a) - (b.mean() - at_b))
    return Ranking((float(a.mean()), float(b.mean())), float(np.sqrt(variance + doubt**2)))


def _outcomes(exact: Objective, point: Floats) -> tuple[Floats, float, Floats]:
    """Return the goodness of fit for draws of the emulator's error, that without any, and how
    leaving out each run changes it."""
    model, state = exact.model, exact(point)
    assert model.scatter
    at, runs = exact.likelihood.with_method("conv").tangent(point), model.scatter.vectors
    errors = {SURROGATE: SurrogateError(model).errors(at, runs / np.sqrt(len(runs)))}
    some = drawn(np.random.default_rng(0), errors, _DRAWS)

    def values(changes: Floats) -> Floats:
        residuals, priors = state.residual[:, None] + changes, state.value - state.terms.sum()
        if robust := ROBUST.get(exact.goodness.function):
            pulls = residuals / np.sqrt(state.variance)[:, None]
            return exact.weight**2 @ robust(pulls)[0] + priors
        return (residuals * state.solve(residuals)).sum(axis=0) + priors

    moved = at.moved(influence(model.surrogate, point).reshape(-1, len(at.factor))).T
    return np.append(values(some), values(-some)), state.value, values(moved) - values(-moved)
