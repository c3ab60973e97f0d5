"""What limits a finished campaign, and what to do after it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prof_hm.campaign.directory import TUNES, mode_directories
from prof_hm.formats.records import read_record
from prof_hm.results.next_steps import Advice, Standing, advise_match, advise_tune


def advise_campaign(root: Path, status: Mapping[str, Any]) -> tuple[Advice | None, Advice | None]:
    """Return the advice on a finished campaign's best tune and on its region, where it has them."""
    tunes, region = [root / TUNES], None
    if status["goal"] == "match":
        summary = read_record(root / "summary.json", "match")
        region = advise_match(summary, root, campaign=True)
        tunes = mode_directories(root, len(summary["modes"]))
    records = {path: read_record(path / "results.json", "tune") for path in tunes}
    if not records:
        return None, region
    best = min(records, key=lambda path: records[path]["gof"])
    verified = status.get("verification", {}).get("consistent")
    standing = Standing(best, verified=verified, campaign=status["goal"])
    return advise_tune(records[best], standing), region
