"""Read the small files by which a driver and its jobs tell each other things."""

import json
from pathlib import Path
from typing import Any

from prof_hm.core import limits
from prof_hm.formats.files import intact, read_text
from prof_hm.formats.shapes import require_shape

SPEC, FAILED, PLAN = "job.json", "failed.json", "plan.json"
_REWRITTEN = "repeat the campaign's prof-hm run command, which writes it again"


def _read(file: Path, kind: str, keys: str, remedy: str) -> dict[str, Any]:
    with intact(file, kind, remedy):
        record = json.loads(read_text(file, limits.RESULT_CHARACTERS))
        require_shape(record, kind)
        return {key: record[key] for key in keys.split()}


def read_spec(folder: Path) -> dict[str, Any]:
    """Return what a job is to do."""
    return _read(folder / SPEC, "job", "command files setup timeout retries", _REWRITTEN)


def read_failure(folder: Path) -> dict[str, str]:
    """Return why a job has failed, the path of its log, and the end of that."""
    remedy = "delete it, and repeat the campaign's prof-hm run command to try that job again"
    record = _read(folder / FAILED, "job's failure", "reason log tail", remedy)
    return record | {"log": str(folder / record["log"])}


def read_plan(directory: Path) -> dict[str, Any]:
    """Return the folders of a wave's batch ``jobs``, and the ``options`` of their job files."""
    return _read(directory / PLAN, "batch plan", "jobs options", _REWRITTEN)
