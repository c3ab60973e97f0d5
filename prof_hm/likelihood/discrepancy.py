"""Model discrepancy: how far the generator may be from nature, as a share of each data value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.core.patterns import pattern_of
from prof_hm.core.target import Target
from prof_hm.formats.files import is_number

MEASURED_DATA = 0.02
"""The floor for measured data: the middle of the paper's 1 to 3%. Pseudo-data need none."""
_BIN = re.compile(r".+#\d+")


@dataclass(frozen=True)
class Discrepancy:
    """How far the model may lie from the truth, as a share of the data.

    Functions also take its text, such as ``"5%"``.

    Parameters
    ----------
    shares
        One for each wave. The last serves all later waves.
    pattern
        A regular expression: only the histograms whose path starts with it are meant. A whole
        path followed by ``#N`` means that one bin.

    Examples
    --------
    >>> prof_hm.Discrepancy.parse("/TOY/h00[01]=5%,2%")
    Discrepancy(shares=(0.05, 0.02), pattern='/TOY/h00[01]')
    """

    shares: tuple[float, ...]
    pattern: str = ""

    @classmethod
    def parse(cls, text: str) -> Discrepancy:
        """Read ``3%``, ``0.03``, ``5%,3%,2%`` or ``/ALEPH.*=5%``."""
        pattern, _, words = text.rpartition("=")
        shares = []
        for word in map(str.strip, words.split(",")):
            bare = word.removesuffix("%").strip()
            if not is_number(bare) or float(bare) < 0:
                raise InputError(
                    f"cannot read the discrepancy {text!r}; write 3%, one per wave as 5%,3%, "
                    "or PATTERN=3% for some histograms"
                )
            if bare == word and float(bare) >= 1:
                raise InputError(
                    f"the discrepancy {word} is ambiguous; write {word}% or {100 * float(word):g}%"
                )
            shares.append(float(bare) / (1 if bare == word else 100))
        if re.fullmatch(r"0,\d+%?|\d+,\d+%", words.strip()) and words.strip() != "0,0":
            raise InputError(
                f"the discrepancy {words} is ambiguous; write a decimal point, or % on each"
            )
        if fault := not _BIN.fullmatch(pattern) and pattern_of(pattern).fault:
            raise InputError(f"the discrepancy pattern {pattern} is malformed: {fault}")
        return cls(tuple(shares), pattern)

    @classmethod
    def rules(cls, given: Discrepancies) -> tuple[Discrepancy, ...]:
        """Make rules of whatever a user may write: a rule, its text, a share, or several."""
        if isinstance(given, Discrepancy):
            return (given,)
        if isinstance(given, str | int | float):
            return (cls.parse(str(given)),)
        if not isinstance(given, list | tuple):
            raise InputError(
                f'cannot read the discrepancy {given!r}; write "3%", or a list of such'
            )
        return tuple(rule for one in given for rule in cls.rules(one))

    def __str__(self) -> str:
        shares = ",".join(f"{100 * share:.12g}%" for share in self.shares)
        return f"{self.pattern}={shares}" if self.pattern else shares

    @property
    def reach(self) -> int:
        """0 for all bins, 1 for some histograms, 2 for one bin. The higher rule wins."""
        return bool(self.pattern) + bool(_BIN.fullmatch(self.pattern))

    def applies(self, path: str) -> bool:
        """Tell whether the rule is for this histogram, or for one of its bins."""
        if self.reach == 2:
            return path == self.pattern.rpartition("#")[0]
        return path == self.pattern or pattern_of(self.pattern).starts(path)


Discrepancies = Discrepancy | str | float | Sequence[Discrepancy | str | float]


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.3g}'):g}%"


def levels_of(given: Discrepancies) -> list[float]:
    """Read plain shares, such as ``2%,5%``, and put them in order."""
    rules = Discrepancy.rules(given)
    if not rules or any(rule.pattern for rule in rules):
        raise InputError(f"cannot read {given!r} as levels of discrepancy; write such as 2%")
    return sorted({share for rule in rules for share in rule.shares})


def in_use(given: Discrepancies, *targets: Target) -> list[Discrepancy]:
    """Return the rules that are for any bin of the targets."""
    rules, paths = Discrepancy.rules(given), [x for one in targets for x in one.binning.paths]
    bins = {name for target in targets if rules for name in target.binning.names()}
    return [x for x in rules if (x.pattern in bins if x.reach == 2 else any(map(x.applies, paths)))]


def require_used(rules: Sequence[Discrepancy], targets: Sequence[Target]) -> None:
    """Refuse a pattern that would do nothing."""
    used = {rule.pattern for rule in in_use(rules, *targets)}
    for rule in (rule for rule in rules if rule.pattern not in used):
        if rule.reach == 2:
            raise InputError(f"the discrepancy of {rule.pattern} is for no bin in use")
        raise InputError(f"the discrepancy pattern {rule.pattern} matches no histogram in use")


def discrepancy_of(
    rules: Sequence[Discrepancy], target: Target, otherwise: float = 0.0, wave: int = 1
) -> Floats:
    """Return each bin's share in a wave, counted from 1."""
    shares, of_bins = np.full(len(target.bins), otherwise), {}
    for rule in sorted(rules, key=lambda rule: rule.reach):
        share = rule.shares[min(wave, len(rule.shares)) - 1]
        if rule.reach == 2:
            of_bins[rule.pattern] = share
            continue
        for axis, at in target.binning:
            if rule.applies(axis.path):
                shares[at] = share
    return np.array([*map(of_bins.get, target.binning.names(), shares)]) if of_bins else shares


def rules_for(shares: Floats, target: Target) -> list[Discrepancy]:
    """Undo `discrepancy_of`: the commonest share for all, and a rule for each other bin."""
    values, counts = np.unique(shares, return_counts=True)
    usual, bins = float(values[counts.argmax()]), zip(target.binning.names(), shares, strict=True)
    others = [Discrepancy((float(share),), name) for name, share in bins if share != usual]
    return [Discrepancy((usual,))] * bool(usual) + others
