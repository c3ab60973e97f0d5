"""How far a campaign has come, read from its directory alone."""

from pathlib import Path
from typing import Any

from prof_hm.campaign import job
from prof_hm.campaign.directory import STATE, VERIFY, WAVE_RECORD, wave_directories
from prof_hm.campaign.job_files import FAILED, SPEC
from prof_hm.campaign.outdated import campaign_warnings
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike
from prof_hm.formats.histograms import histogram_files
from prof_hm.formats.records import opened_record, read_record
from prof_hm.formats.run_directories import run_folders


def campaign_status(directory: PathLike) -> dict[str, Any]:
    """Tell how far a campaign has come.

    Parameters
    ----------
    directory
        Where the campaign is kept.

    Returns
    -------
    dict
        ``finished``; ``waves``, with each wave's jobs and, once matched, its volume or fit and
        advice; ``outdated``, what is known to be wrong with the stored results, with its remedy;
        the ``goal``; and for a finished tune, its ``verification``.

    Examples
    --------
    `run_campaign` shows a finished one.

    >>> prof_hm.campaign_status("tunes")
    Traceback (most recent call last):
    prof_hm.core.errors.InputError: tunes: no campaign here; ...
    """
    root = Path(directory)
    if not (root / STATE).is_file():
        raise InputError(f"{root}: no campaign here; give the -o directory of prof-hm-run")
    waves: list[dict[str, Any]] = []
    for wave in wave_directories(root):
        runs = wave / "runs"
        folders = run_folders(runs)
        jobs = [spec.parent for spec in runs.glob(f"*/job*/{SPEC}")]
        done = sum((one / job.OUTPUT).is_dir() for one in jobs)
        failed = sum((one / FAILED).is_file() for one in jobs)
        if runs.is_symlink():
            done = sum(bool(histogram_files(folder)) for folder in folders)
            jobs, failed = folders, len(folders) - done
        record = read_record(wave / WAVE_RECORD, "wave") if (wave / WAVE_RECORD).is_file() else {}
        waiting = (len(jobs) or len(folders)) - done - failed
        counts = {"done": done, "failed": failed, "waiting": waiting}
        waves.append(record | {"wave": len(waves) + 1, "runs": len(folders), "jobs": counts})
    with opened_record(root / STATE, "campaign") as state:
        # An empty wave ends a campaign, even if an earlier release went on from it.
        last = next((w["wave"] for w in waves if w.get("volume") == 0), len(waves))
        finished = bool(state["finished"]) and state["waves"] == last
        goal = state["fingerprint"].get("goal", "match")
    status = {
        "goal": goal,
        "finished": finished,
        "outdated": campaign_warnings(root),
        "waves": waves,
    }
    if finished and (root / VERIFY / "verify.json").is_file():
        # The user may have verified runs of their own into that directory.
        every = read_record(root / VERIFY / "verify.json", "verify")["runs"].values()
        if tested := [run for run in every if run["at_tune"] and run["consistent"] is not None]:
            run = min(tested, key=lambda run: run["consistent"])
            keys = "consistent", "real_chi2", "predicted_chi2", "bins"
            scatter = {"real_chi2_error": run.get("real_chi2_error")}
            status["verification"] = {key: run[key] for key in keys} | scatter
    return status
