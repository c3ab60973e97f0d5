"""What a user chooses of a history match."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral, Real

from prof_hm.core.errors import InputError, require_choice
from prof_hm.likelihood.discrepancy import MEASURED_DATA, Discrepancies, Discrepancy, levels_of

RULES = ("max", "multivariate")
OUTPUTS = ("all", "principal")


@dataclass(frozen=True)
class Rule:
    """When a point is ruled out.

    Parameters
    ----------
    measure
        ``"max"`` judges bins one by one, by the paper's Eq. (2.5). ``"multivariate"`` judges each
        histogram as a whole, by Eq. (2.6), as an equivalent number of standard deviations.
    nth
        Which of those implausibilities counts: the largest, the second largest, and so on.
    cutoff, keep
        Without a fixed ``cutoff``, such as the paper's 3, each wave's is calibrated so that all
        waves together keep the truth with the probability ``keep`` at least.
    outputs
        ``"all"`` bins count. ``"principal"`` takes only the few that carry each histogram's
        response, as the paper does. That leaves a larger region, and can merge modes.

    Examples
    --------
    >>> prof_hm.Rule("multivarate")
    Traceback (most recent call last):
    prof_hm.core.errors.InputError: the rule cannot be 'multivarate'; did you mean multivariate?
    """

    measure: str = "max"
    nth: int = 1
    cutoff: float | None = None
    keep: float = 0.95
    outputs: str = "all"

    def __post_init__(self) -> None:
        require_choice("the rule", self.measure, RULES)
        require_choice("outputs", self.outputs, OUTPUTS)
        _require_count("nth", self.nth, 1)
        cutoff = 1.0 if self.cutoff is None else self.cutoff
        numbers = all(isinstance(x, Real) for x in (cutoff, self.keep))
        if not (numbers and cutoff > 0 and 0.5 <= self.keep < 1):
            raise InputError("keep must be a number from 0.5 to below 1, and cutoff one above 0")

    def error_rate(self, wave: int) -> float:
        """Return the share spent on a wave, counted from 1. The shares add up to 1 - keep."""
        return (1 - self.keep) / (wave * (wave + 1))


@dataclass(frozen=True)
class Matching:
    """The settings of a history match. `match` also takes each of them by name.

    Parameters
    ----------
    rule
        A `Rule`, or the name of its measure.
    discrepancy
        ``"3%"``, ``"5%,3%"`` for wave after wave, ``"/ALEPH.*=5%"``, or a list of such. Where none
        is set, it is learnt from measured data, and pseudo-data get none.
    points
        How many points of the region to return.
    particles
        Points in the sampler, which set the precision of the volume. The default is 1,000 to 2,000:
        more for a model that is cheap.
    seed
        The same seed gives the same result, on any number of cores.
    floor
        The least discrepancy of a bin where it is learnt.

    Examples
    --------
    >>> prof_hm.Matching("multivariate", discrepancy="5%").rule.measure
    'multivariate'
    """

    rule: Rule = field(default_factory=Rule)
    discrepancy: Discrepancies = ()
    points: int = 1000
    particles: int | None = None
    seed: int = 0
    floor: float | str = MEASURED_DATA

    def __post_init__(self) -> None:
        rule = self.rule if isinstance(self.rule, Rule) else Rule(self.rule)
        vars(self).update(rule=rule, discrepancy=Discrepancy.rules(self.discrepancy))
        vars(self)["floor"], *more = levels_of(self.floor)
        if more:
            raise InputError("the floor of the discrepancy is one value, such as 2%")
        _require_count("points", self.points, 1)
        _require_count("particles", self.particles or 0, 0)
        _require_count("seed", self.seed, 0)


def _require_count(name: str, value: object, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} cannot be {value!r}; give a whole number, at least {least}")
