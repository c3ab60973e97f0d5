"""The largest inputs accepted, each well above real use. docs/formats.md lists them."""

from prof_hm.core.errors import InputError

PARAMETERS = 200
RUNS = 100_000
EMULATED_RUNS = 10_000
WEIGHTS = 1_000  # reweighted points of one run
BINS = 1_000_000
VALUES = 500_000_000  # runs times bins
POINTS = 1_000_000
TYPED_FILE_CHARACTERS = 64 * 2**20
TYPED_FILE_LINES = 2_000_000
ORDER = 20
APPRENTICE_CHARACTERS = 2**30
RESULT_CHARACTERS = 2**31
YODA_OBJECTS = 4_000_000
YODA_OBJECT_CHARACTERS = 128 * 2**20
UNPACKED_CHARACTERS = 4 * 2**30


def require_within(place: object, what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count past its limit."""
    if count > limit:
        raise InputError(f"{place}: more than the limit of {limit:,} {what}; {remedy}")
