"""The verifications, weighings, variations and posteriors that belong to a tune.

They are looked for near it, and known by their records. A directory's name counts for nothing.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prof_hm.core.errors import InputError, Note
from prof_hm.formats import kinds
from prof_hm.formats.records import require_readable
from prof_hm.results.tune import provenance_of, same_gof
from prof_hm.tuning.tune import Tune

Record = Mapping[str, Any]

KINDS = ("verify", "weights", "variations", "posterior")
_SAME = 0.02  # of an error: `weights` and `posterior` may have made the same fit for themselves


@dataclass(frozen=True)
class Companion:
    """A result of one of the `KINDS`, and the directory that holds it."""

    kind: str
    directory: Path
    record: Record

    @property
    def file(self) -> Path:
        return self.directory / kinds.RECORDS[self.kind]


def companions_of(
    tune: Tune, record: Record, directory: Path, named: Sequence[Path] = ()
) -> tuple[list[Companion], list[Note]]:
    """Return the results of the tune in a directory, and a note on each of another tune.

    They may lie in that directory, in the one above, or in a folder of either. Those that the user
    has ``named`` must be the tune's.
    """
    above = Path(os.path.normpath(directory / os.pardir))
    near = (place for top in (directory, above) for place in (top, *sorted(top.glob("*/"))))
    found, notes, seen = list[Companion](), list[Note](), set[Path]()
    for number, place in enumerate([*named, *near]):
        if (real := place.resolve()) in seen:
            continue
        seen.add(real)
        there = [kind for kind in KINDS if os.path.isfile(place / kinds.RECORDS[kind])]
        results = [Companion(k, place, r) for k in there if (r := kinds.record_in(place, k))]
        if number < len(named) and not results:
            raise InputError(
                f"{place}: holds no result of {', '.join(KINDS)}; give its -o directory"
            )
        if "verify" in there and not any(one.kind == "verify" for one in results):
            notes.append(Note("result", str(place / "verify.json"), "is damaged; make it again"))
        for one in results:
            if not (fault := _mismatch(tune, record, one)):
                found.append(one)
            elif number < len(named):
                raise InputError(f"{one.file}: {fault}; make it again for this tune")
            else:
                notes.append(Note("result", str(one.file), fault))
    return found, notes


def _mismatch(tune: Tune, ours: Record, other: Companion) -> str:
    """Say why a result is not this tune's, or nothing if it is."""
    theirs, errors = other.record, ours["errors"]

    def same(a: Mapping[str, float], b: Mapping[str, float]) -> bool:
        close = (math.isclose(a[n], b[n], rel_tol=1e-6, abs_tol=_SAME * errors[n]) for n in errors)
        return a.keys() == b.keys() and all(close)

    try:
        require_readable(theirs, other.file)
        if not set(_fitted_inputs(tune)) <= set(theirs["inputs"].values()):
            return "was made with another ipol file or other data"
        if not (
            same(ours["parameters"], theirs["central"]) and same_gof(theirs["gof"], ours["gof"])
        ):
            return "is of another tune"
        # A verification tests the emulator, whatever errors the tune states.
        stated = theirs.get("tune_errors") or theirs.get("tunes", {}).get("given", {}).get("errors")
        if other.kind != "verify" and not (
            theirs["error_kind"] == ours["error_kind"] and same(errors, stated or errors)
        ):
            return "is of a tune with other errors"
    except (KeyError, TypeError, AttributeError):
        return "is damaged"
    except InputError:
        return "is of a newer release"
    return ""


def _fitted_inputs(tune: Tune) -> Iterable[str]:
    """Return the hashes of a tune's ipol files and data."""
    data = kinds.data_among(provenance_of(tune).inputs)
    return [*tune.model.origin["files"].values(), *data.values()]


def verified(companions: Iterable[Companion]) -> bool | None:
    """Return False if any run has failed, and else True if one at the tune has passed."""
    runs = [
        run for one in companions if one.kind == "verify" for run in one.record["runs"].values()
    ]
    if any(run["consistent"] is False for run in runs):
        return False
    return any(run["at_tune"] and run["consistent"] for run in runs) or None
