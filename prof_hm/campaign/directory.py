"""Where a campaign keeps its files."""

from itertools import count, takewhile
from pathlib import Path

STATE, WAVE_RECORD, JOBS_RECORD = "campaign.json", "wave.json", "jobs.json"


def wave_directory(root: Path, number: int) -> Path:
    """Return where a wave, counted from 1, is kept."""
    return root / f"wave{number}"


def wave_directories(root: Path) -> list[Path]:
    """List the waves that have been begun."""
    waves = (wave_directory(root, number) for number in count(1))
    return list(takewhile(lambda wave: (wave / "runs").is_dir(), waves))
