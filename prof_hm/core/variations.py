"""Groups of scale or PDF variations, and the shifts that they cause in each run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, listing, require_choice
from prof_hm.core.patterns import name_matches

COMBINATIONS = ("envelope", "replicas", "hessian", "symmetric")


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that PDF2 comes before PDF10, which keeps Hessian pairs together."""
    return sorted(names, key=lambda s: re.sub(r"\d+", lambda m: m[0].zfill(20), s))


@dataclass(frozen=True)
class Group:
    """Variations that combine into one uncertainty, for `load_runs`.

    Parameters
    ----------
    name, combination
        The latter is ``envelope``, ``replicas``, ``hessian`` or ``symmetric``.
    pattern, directories
        The members are the weights whose name fits the pattern, or else whole runs directories.
    level
        A Hessian set's confidence level in percent, or 0 for one standard deviation.
    central
        The weight that the members are measured from, if not the nominal one.

    Examples
    --------
    >>> prof_hm.Group.parse("scale:envelope:MUR*").holds("MUR2_MUF1")
    True
    """

    name: str
    combination: str
    pattern: str = ""
    directories: tuple[str, ...] = ()
    level: int = 0
    central: str = ""

    def __post_init__(self) -> None:
        require_choice(f"the combination of group {self.name}", self.combination, COMBINATIONS)

    @classmethod
    def parse(cls, text: str, *, directories: bool = False) -> Self:
        """Read ``NAME:COMBINATION:PATTERN``, or ``NAME:COMBINATION:DIR,DIR,...``."""
        fields = text.split(":", 2)
        if len(fields) != 3 or not all(fields):
            example = "pdf:envelope:scan-ct,scan-msht" if directories else "scale:envelope:MUR*"
            raise InputError(f"cannot read the variation group {text!r}; write it like {example}")
        name, combination, members = fields
        level = 0
        if stated := re.fullmatch(r"(hessian|symmetric)([1-9]\d)", combination):
            combination, level = stated[1], int(stated[2])
        if directories:
            return cls(name, combination, directories=tuple(members.split(",")), level=level)
        return cls(name, combination, members, level=level)

    @property
    def sigmas(self) -> float:
        """How many standard deviations the members stand for. As in LHAPDF's sets, 68% is one."""
        return NormalDist().inv_cdf(0.5 + self.level / 200) if self.level not in (0, 68) else 1.0

    def holds(self, variation: str) -> bool:
        return bool(self.pattern and variation) and name_matches(self.pattern, variation)


@dataclass(frozen=True, eq=False)
class Member:
    """One variation's ``values``, runs by bins, at ``points`` in the order of the nominal runs.

    A weight has the nominal run's very events, so its ``values`` are stored as ``shifts`` from it.
    """

    group: Group
    name: str
    points: Floats
    values: Floats
    shifts: bool


def describe_groups(members: Sequence[Member], most: int) -> list[str]:
    """Return a line on each group: how it is combined, and the first ``most`` of its members."""
    lines = []
    for group in dict.fromkeys(member.group for member in members):
        names = [member.name for member in members if member.group == group]
        how = group.combination + f", member 0 is {group.central}" * bool(group.central)
        how += f", at {group.level}%, so divided by {group.sigmas:.3f}" * (group.sigmas != 1)
        last = f", up to {names[-1]}" * (len(names) > most)
        lines.append(f"Variation {group.name} ({how}): {listing(names, most)}{last}")
    return lines
