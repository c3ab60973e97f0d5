"""Groups of scale or PDF variations, and the shifts that they cause in each run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, suggestion
from prof_hm.core.patterns import name_matches

COMBINATIONS = ("envelope", "replicas", "hessian", "symmetric")


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that PDF2 comes before PDF10, which keeps Hessian pairs together."""
    return sorted(names, key=lambda s: re.sub(r"\d+", lambda m: m[0].zfill(20), s))


@dataclass(frozen=True)
class Group:
    """Variations that combine into one uncertainty.

    The members are the weights whose name fits ``pattern``, or else whole runs ``directories``.
    """

    name: str
    combination: str
    pattern: str = ""
    directories: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, *, directories: bool = False) -> Group:
        """Read ``NAME:COMBINATION:PATTERN``, or ``NAME:COMBINATION:DIR,DIR,...``."""
        fields = text.split(":", 2)
        if len(fields) != 3 or not all(fields):
            example = "pdf:envelope:scan-ct,scan-msht" if directories else "scale:envelope:MUR*"
            raise InputError(f"cannot read the variation group {text!r}; write it like {example}")
        name, combination, members = fields
        if combination not in COMBINATIONS:
            hint = suggestion(combination, COMBINATIONS) or f"; use {', '.join(COMBINATIONS)}"
            raise InputError(f"variation group {name}: cannot combine by {combination!r}{hint}")
        if directories:
            return cls(name, combination, directories=tuple(members.split(",")))
        return cls(name, combination, members)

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
