"""Which of the data's error sources move bins together."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.errors import InputError, Note, caution, listing, suggestion
from prof_hm.core.patterns import name_matches

SCOPES = ("histogram", "analysis", "all", "none")
_NORMALISATION = re.compile(r"(?<!\ba)(?<!il)lumi|(?<!re)(?<!re-)norm(?!al\b|alised|alized)", re.I)
_UNCORRELATED = re.compile(
    r"uncor(?!rect)|(?<![a-z])(un|non|not)[ _-]?cor(?!rect|e)|point.to.point(?!.corr)", re.I
)
# ATLAS's EL_EFF_ID_TOTAL_1NPCOR_PLUS_UNCOR is one nuisance parameter, and moves all bins together.
_NUISANCE_PARAMETER = re.compile(r"\dNP|NP\d")


@dataclass(frozen=True)
class Correlation:
    """Sources whose label fits ``pattern`` are each one nuisance throughout a ``scope``.

    The scope ``none`` leaves them independent.
    With ``variation``, they are instead the same nuisance as that generator variation.
    """

    pattern: str
    scope: str = "histogram"
    variation: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read ``SCOPE:PATTERN``, or ``variation=NAME:PATTERN``."""
        scope, _, pattern = text.partition(":")
        if pattern and scope.startswith("variation=") and scope != "variation=":
            return cls(pattern, "all", scope.removeprefix("variation="))
        if not pattern or scope not in SCOPES:
            raise InputError(
                f"cannot read the correlation {text!r}; write histogram:PATTERN, "
                "analysis:PATTERN, all:PATTERN, none:PATTERN or "
                f"variation=NAME:PATTERN{suggestion(scope, SCOPES)}"
            )
        return cls(pattern, scope)

    def __str__(self) -> str:
        if self == BY_LABEL:
            return "normalisation"
        return f"{f'variation={self.variation}' if self.variation else self.scope}:{self.pattern}"


BY_LABEL = Correlation("", "analysis")
"""The rule for sources that call themselves a luminosity or a normalisation."""


@dataclass(frozen=True, eq=False)
class Source:
    """One nuisance: a rise of one standard deviation moves the data in ``bins`` by ``shift``."""

    name: str
    rule: Correlation
    bins: Ints
    shift: Floats

    def take(self, keep: Ints) -> Self:
        """Return the source over the kept bins, numbered anew."""
        kept = np.isin(self.bins, keep)
        return replace(self, bins=np.searchsorted(keep, self.bins[kept]), shift=self.shift[kept])


def dense_shifts(sources: Sequence[Source], size: int) -> Floats:
    """Return the sources' shifts as columns."""
    columns = np.zeros((size, len(sources)))
    for k, source in enumerate(sources):
        columns[source.bins, k] = source.shift
    return columns


@dataclass(frozen=True)
class Treatment:
    """What is made of the data's errors. The fields are options of `target`.

    ``classic`` keeps to Professor, which averages the sides and correlates nothing unasked.
    """

    correlations: Sequence[Correlation] = ()
    ignore_labels: bool = False
    average_errors: bool = False
    classic: bool = False

    @property
    def facing(self) -> bool:
        """Whether an asymmetric error counts with its side that faces the prediction."""
        return not (self.average_errors or self.classic)

    def rules(self, labels: Iterable[str], notes: list[Note]) -> dict[str, Correlation]:
        """Return the rule of each label that is correlated. The last rule that fits decides."""
        labels, found = sorted(set(labels) - {""}), {}
        if not (self.ignore_labels or self.classic):
            found = {label: BY_LABEL for label in labels if _NORMALISATION.search(_name(label))}
        for rule in self.correlations:
            fitting = [label for label in labels if name_matches(rule.pattern, label)]
            if not fitting and rule != Correlation("*", "none"):
                known = f"the sources are {listing(labels, 12)}"
                raise InputError(
                    f"the correlation {rule} matches no error source of the data; "
                    + (known if labels else "they name no sources")
                )
            found |= dict.fromkeys(fitting, rule)
        found = {label: rule for label, rule in found.items() if rule.scope != "none"}
        for label in () if self.ignore_labels else list(filter(says_uncorrelated, found)):
            if (rule := found.pop(label)) != BY_LABEL:
                reason = f"stays independent in spite of {rule}, since its label says so"
                notes.append(caution("error source", repr(label), reason))
        return found


def _name(label: str) -> str:
    return label.partition("//")[0]  # HEPData's older labels go on with remarks on other errors


def says_uncorrelated(label: str) -> bool:
    """Tell whether a source calls itself uncorrelated between bins."""
    return bool(_UNCORRELATED.search(_name(label)) and not _NUISANCE_PARAMETER.search(label))
