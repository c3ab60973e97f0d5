"""Which of the data's error sources move bins together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.errors import InputError, listing, suggestion
from prof_hm.core.histogram import Histogram
from prof_hm.core.patterns import name_matches

SCOPES = ("histogram", "analysis", "all")
_LEAST_INDEPENDENT = 1e-4  # of the total error; keeps the covariance invertible


@dataclass(frozen=True)
class Correlation:
    """Sources whose label fits ``pattern`` are each one nuisance throughout a ``scope``.

    With ``variation``, they are instead the same nuisance as that generator variation.
    """

    pattern: str
    scope: str = "histogram"
    variation: str = ""

    @classmethod
    def parse(cls, text: str) -> Correlation:
        """Read ``SCOPE:PATTERN``, or ``variation=NAME:PATTERN``."""
        scope, _, pattern = text.partition(":")
        if pattern and scope.startswith("variation=") and scope != "variation=":
            return cls(pattern, "all", scope.removeprefix("variation="))
        if not pattern or scope not in SCOPES:
            raise InputError(
                f"cannot read the correlation {text!r}; write histogram:PATTERN, "
                "analysis:PATTERN, all:PATTERN or "
                f"variation=NAME:PATTERN{suggestion(scope, SCOPES)}"
            )
        return cls(pattern, scope)

    def __str__(self) -> str:
        return f"{f'variation={self.variation}' if self.variation else self.scope}:{self.pattern}"


@dataclass(frozen=True, eq=False)
class Source:
    """One nuisance: a rise of one standard deviation moves the data in ``bins`` by ``shift``."""

    name: str
    rule: Correlation
    bins: Ints
    shift: Floats

    def take(self, keep: Ints) -> Source:
        """Return the source over the kept bins, numbered anew."""
        kept = np.isin(self.bins, keep)
        return replace(self, bins=np.searchsorted(keep, self.bins[kept]), shift=self.shift[kept])


def dense_shifts(sources: Sequence[Source], size: int) -> Floats:
    """Return the sources' shifts as columns."""
    columns = np.zeros((size, len(sources)))
    for k, source in enumerate(sources):
        columns[source.bins, k] = source.shift
    return columns


def correlated_sources(
    placed: Sequence[tuple[Histogram, Ints, Ints]], error: Floats, rules: Sequence[Correlation]
) -> tuple[tuple[Source, ...], Floats]:
    """Return the nuisances and the error that is left independent.

    ``placed`` holds each data histogram with the target's bins and its own that they pair with.
    The last rule that fits a label decides. A source's shift is half of up minus down.
    """
    labels = sorted({label for data, _, _ in placed for label in data.sources if label})
    for rule in rules:
        if not any(name_matches(rule.pattern, label) for label in labels):
            known = f"the sources are {listing(labels, 12)}" if labels else "they name no sources"
            raise InputError(f"the correlation {rule} matches no error source of the data; {known}")
    ruling = {x: rule for rule in rules for x in labels if name_matches(rule.pattern, x)}
    parts: dict[tuple[str, Correlation], list[tuple[Ints, Floats]]] = {}
    variance = error**2
    for data, ours, theirs in placed:
        for label in (label for label in data.sources if label in ruling):
            down, up = np.nan_to_num(data.sources[label][theirs]).T
            shift, rule = (up - down) / 2, ruling[label]
            place = {"histogram": data.path, "analysis": data.path.split("/")[1], "all": ""}
            if shift.any():
                name = f"{label} {place[rule.scope]}".strip()
                parts.setdefault((name, rule), []).append((ours, shift))
                variance[ours] -= shift**2
    sources = tuple(
        Source(name, rule, np.concatenate([b for b, _ in x]), np.concatenate([s for _, s in x]))
        for (name, rule), x in parts.items()
    )
    return sources, np.sqrt(np.maximum(variance, (_LEAST_INDEPENDENT * error) ** 2))
