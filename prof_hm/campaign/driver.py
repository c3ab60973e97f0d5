"""Start a campaign, or take it up again.

Every step leaves whole files, and is repeatable from the seed, so a campaign that was killed goes
on from what is on disk and ends as an undisturbed one does.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prof_hm.campaign import for_match, for_tune, job, outdated
from prof_hm.campaign.budget import of_wave
from prof_hm.campaign.config import unset_fingerprint
from prof_hm.campaign.directory import STATE, wave_directories
from prof_hm.campaign.engines import check_engine
from prof_hm.campaign.locks import sole_driver
from prof_hm.campaign.merging import MERGED
from prof_hm.campaign.plan import Plan
from prof_hm.core.arrays import Progress, silent
from prof_hm.core.errors import InputError, listing
from prof_hm.formats.files import PathLike, write_files
from prof_hm.formats.records import Provenance, format_json, read_record


def run_campaign(
    plan: Plan,
    directory: PathLike,
    *,
    progress: Progress = silent,
    after_wave: Callable[[dict[str, Any]], None] = lambda record: None,
    on_outdated: Callable[[list[str]], None] = lambda warnings: None,
) -> Path:
    """Run a campaign to its end, or go on with one.

    Parameters
    ----------
    plan, directory
        What `plan_campaign` returns, and where the campaign is kept.
    progress
        Is called with a step's name, how much of it is done, and its size.
    after_wave
        Is given the record of each new wave.
    on_outdated
        Is told of stored results that are known to be wrong, before they are made again.

    Returns
    -------
    Path
        The directory, which then holds the last match and a tune for each mode, or for the goal
        ``"tune"`` that tune and its verification.

    Examples
    --------
    >>> from pathlib import Path
    >>> text = Path("toy/campaign.toml").read_text().replace("[40, 30]", "12")
    >>> _ = Path("toy/short.toml").write_text(text.replace("most = 3", "most = 1"))
    >>> plan = prof_hm.plan_campaign(prof_hm.read_config("toy/short.toml"))
    >>> prof_hm.campaign_status(prof_hm.run_campaign(plan, "out"))["finished"]
    True
    """
    root, config = Path(directory).absolute(), plan.config
    check_engine(config, root)
    if (
        root.is_dir()
        and not (root / STATE).exists()
        and any(not p.name.startswith(".") for p in root.iterdir())
    ):
        raise InputError(
            f"{root} is not empty and is no campaign; choose another directory with -o"
        )
    root.mkdir(parents=True, exist_ok=True)
    with sole_driver(root):
        state = _adopt(plan, root)
        if wrong := outdated.campaign_faults(root):
            on_outdated(wrong)
        extent = [config[f"waves.{key}"] for key in ("least", "most")]
        extent += [config["waves.budget"], config["waves.verify"]] if config.tunes else []
        if wrong or state["finished"] != extent:
            outdated.set_aside_wrong_merges(root, state)
            waves = (for_tune if config.tunes else for_match).run(plan, root, progress, after_wave)
            state.pop("outdated", None)
            state |= {"finished": extent, "waves": waves}
            write_files({root / STATE: format_json(state)})
    return root


def _adopt(plan: Plan, root: Path) -> dict[str, Any]:
    """Return the directory's state, once sure that it is this campaign's."""
    if (root / STATE).exists():
        state = read_record(root / STATE, "campaign")
        old = unset_fingerprint() | state["fingerprint"]
        changed = [key for key, value in plan.fingerprint.items() if old.get(key, value) != value]
        if not changed:
            return state
        if not (used := [key for key in changed if not _unused_so_far(plan, root, key, old[key])]):
            state |= {"fingerprint": plan.fingerprint, "finished": None}
            write_files({root / STATE: format_json(state)})
            return state
        if any(root.glob(f"wave*/runs/*/job*/{job.OUTPUT}")):
            raise InputError(
                f"{plan.config.file}: {listing(used)} changed since {root} was started; change it "
                "back, or start a new directory with -o (waves.first can take over finished runs)"
            )
        # No wave has made a run, so there is nothing to mix with. The old logs are kept, and so is
        # a verification of an existing scan's tune, which must not pass for the new campaign's.
        for wave in (*root.glob("wave[0-9]*"), *root.glob("verification[0-9]*")):
            (root / "abandoned").mkdir(exist_ok=True)
            wave.rename(root / "abandoned" / f"{wave.name}-{time.time_ns()}")
    state = {
        "fingerprint": plan.fingerprint,
        "finished": None,
        **Provenance(plan.config["seed"], plan.reference.inputs).record("campaign"),
    }
    write_files({root / STATE: format_json(state)})
    return state


def _unused_so_far(plan: Plan, root: Path, key: str, before: Any) -> bool:
    """Tell whether nothing that has been made rests on the old value of a key."""
    if key in ("waves.runs", "waves.events"):
        begun = range(1, len(wave_directories(root)) + 1)
        return all(of_wave(before, k) == plan.config.for_wave(key, k) for k in begun)
    if key in ("job.merge", "job.pool"):
        own = (runs for runs in root.glob("wave*/runs") if not runs.is_symlink())
        return plan.config["job.split"] > 1 and not any(any(x.glob(f"*/{MERGED}")) for x in own)
    return False
