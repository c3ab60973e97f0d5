"""What a reader found in a file of histograms, sound or not."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from prof_hm.core import limits
from prof_hm.core.errors import InputError, Note, ProfHMError, caution, listing
from prof_hm.core.histogram import Histogram

REMEMBERED = 2**16  # paths, which every run repeats


@lru_cache(maxsize=REMEMBERED)
def is_observable(path: str) -> bool:
    """Tell a result from Rivet's bookkeeping: ``/RAW``, ``/TMP`` and names that start with _."""
    name = path.partition("[")[0].rpartition("/")[2]
    return not (path.startswith(("/RAW/", "/TMP/")) or name.startswith("_"))


@dataclass
class Contents:
    """The histograms read from a file, and the paths that were not wanted.

    ``faults`` says what is wrong with each wanted object that is corrupt, and ``damage`` what is
    wrong with the file as a whole. Whoever knows what the job needs decides if they stop it.
    """

    file: str = ""
    histograms: dict[str, Histogram] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    damage: ProfHMError | None = None
    empty: bool = False  # text without any object, as a crashed job leaves it
    _notes: list[Note] = field(default_factory=list)
    _blemishes: dict[str, list[str]] = field(default_factory=dict)
    _bins: int = 0

    @property
    def notes(self) -> list[Note]:
        """List what was noted of objects, each kind of blemish once, and any damage."""
        notes = self._notes + [
            caution("file", self.file, f"{what}: {listing(places, 2)}")
            for what, places in self._blemishes.items()
        ]
        if self.damage:
            reason = str(self.damage).removeprefix(f"{self.file}: ")
            notes.append(Note("file", self.file, reason, left_out=not self.histograms))
        return notes

    def add(self, histogram: Histogram) -> None:
        """Keep a histogram. Of several with one path, YODA keeps the last."""
        if histogram.path in self.histograms:
            self.blemish("of objects with one path, the last is used", histogram.path)
        self.histograms[histogram.path] = histogram
        self._bins += len(histogram.value)
        self.require_room(0)

    def require_room(self, bins: int) -> None:
        """Refuse to go past the limit with this many more bins."""
        remedy = "select histograms with -w"
        limits.require_within(self.file, "bins", self._bins + bins, limits.BINS, remedy)

    def leave_out(self, path: str, reason: str) -> None:
        """List an object that is sound, but of no use."""
        self._notes.append(Note("histogram", path, reason))

    def remark(self, path: str, reason: str) -> None:
        """Say how an object was read, where there was a choice."""
        self._notes.append(caution("histogram", path, reason))

    def blemish(self, what: str, place: str) -> None:
        """List something odd that does no harm."""
        self._blemishes.setdefault(what, []).append(place)

    def corrupt(self, path: str, cause: object) -> None:
        """Record that a wanted object cannot be read."""
        self.faults[path] = f"{self.file}: {path} is corrupt ({cause}); make the file again"

    def sound(self) -> Self:
        """Return the contents, unless the file or a wanted object is at fault."""
        if self.damage:
            raise self.damage
        if self.faults:
            raise InputError(next(iter(self.faults.values())))
        return self
