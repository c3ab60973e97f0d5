"""Match users' regular expressions, none of which can hang.

The syntax is that of `re`. The matching is done by ``regex``, which can be given a time limit.
"""

import math
import re
import time
import warnings
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any

from prof_hm.core.errors import InputError

_MOST_SECONDS = 1.0
_SECONDS_PER_NAME = 2e-4  # a sound pattern takes a hundredth of this
_MOST_REPEATS = 10_000  # counted repeats are unrolled in memory, before any time limit applies
_PLAIN_START = re.compile(r"[^.^$*+?{}\[\]\\|()]*")


class Pattern:
    """A regular expression. ``fault`` says why it is malformed, and then it matches nothing."""

    def __init__(self, text: str) -> None:
        self.text, self._seconds = text, _MOST_SECONDS
        plain = _PLAIN_START.findall(text)[0]
        self._plain = plain == text
        # What every match starts with, which spares nearly all names the engine.
        optional = text.startswith(("?", "*", "{", "(?#"), len(plain))
        self.start = "" if "|" in text else plain[:-1] if optional else plain
        self.fault = "" if self._plain else _fault(text)

    @cached_property
    def _compiled(self) -> Any:
        import regex

        try:
            return regex.compile(self.text, regex.VERSION0)
        except (regex.error, RecursionError) as error:
            raise InputError(f"the pattern {self.text[:80]} is malformed: {error}") from error

    def reach(self, name: str, *, whole: bool = False) -> int | None:
        """Return where a match from the start of the name ends, or None if there is none."""
        if self.fault or not name.startswith(self.start):
            return None
        if self._plain:
            return None if whole and name != self.text else len(self.text)
        match = self._compiled.fullmatch if whole else self._compiled.match
        # The limit is shared by all names, since many slow matches are a hang too.
        began = time.thread_time()
        try:
            found = match(name, timeout=_MOST_SECONDS, concurrent=False)
            spent = time.thread_time() - began
        except TimeoutError:
            spent = math.inf
        self._seconds = min(_MOST_SECONDS, self._seconds + _SECONDS_PER_NAME) - spent
        if self._seconds < 0:
            self._seconds = _MOST_SECONDS
            raise InputError(
                f"the pattern {self.text[:80]} takes too long to match {name[:80]}; "
                "write it without repeats that overlap, such as (.*)+ or .*.*"
            )
        return found.end() if found else None

    def starts(self, name: str) -> bool:
        """Tell whether the start of the name matches."""
        return self.reach(name) is not None


def _fault(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    counts = [(before, float(n)) for before, n in re.findall(r"(?<=(.))\{(\d+)", text)]
    of_groups = math.prod(max(n, 1) for before, n in counts if before == ")")
    of_letters = max((n for before, n in counts if before != ")"), default=1)
    too_many = of_groups * max(of_letters, 1) > _MOST_REPEATS
    return f"more than {_MOST_REPEATS:,} repeats" if too_many else ""


@lru_cache(maxsize=2**16)
def pattern_of(text: str) -> Pattern:
    """Return the one `Pattern` of this text."""
    return Pattern(text)


def name_matches(pattern: str, name: str) -> bool:
    """Tell whether the whole name fits: literally, as a wildcard or as a regular expression."""
    if name == pattern or fnmatchcase(name, pattern):
        return True
    return pattern_of(pattern).reach(name, whole=True) is not None
