"""Where a campaign keeps its files."""

from collections.abc import Callable
from itertools import count, takewhile
from pathlib import Path

from prof_hm.formats.kinds import CAMPAIGN

STATE, WAVE_RECORD, JOBS_RECORD = CAMPAIGN, "wave.json", "jobs.json"
IPOL = "ipol.dat"
SIZE = "size.json"
"""Of a wave for a tune, or of a verification: its runs, and the events in each."""
TUNES, VERIFY = "tunes", "verify"


def wave_directory(root: Path, number: int) -> Path:
    """Return where a wave, counted from 1, is kept."""
    return root / f"wave{number}"


def verification_directory(root: Path, number: int) -> Path:
    """Return where a run at a tune is kept. It is laid out as a wave of one run."""
    return root / f"verification{number}"


def mode_directories(root: Path, count: int) -> list[Path]:
    """Return where the tunes of a match's modes are kept."""
    return [root / f"mode{number}" for number in range(1, count + 1)]


def wave_directories(root: Path, kind: Callable[[Path, int], Path] = wave_directory) -> list[Path]:
    """List the waves, or the verifications, that have been begun."""
    waves = (kind(root, number) for number in count(1))
    return list(takewhile(lambda wave: (wave / "runs").is_dir(), waves))
