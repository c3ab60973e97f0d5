"""What a scheduler's words mean for a job. These are law's job managers, with that added."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import law

from prof_hm.campaign.job import give_up, settled

law.contrib.load("slurm", "htcondor")
# squeue hides ended jobs unless asked for all states. It forgets them after MinJobAge, and sacct
# fails where there is no accounting. A job that neither knows has ended, and its folder says how.
law.config.set("job", "slurm_cmd_squeue", "squeue --states=all")
law.config.set("job", "slurm_cmd_sacct", shlex.join(["sh", "-c", 'sacct "$@" || true', "sacct"]))

# The same job would meet the same limit again.
_LIMITS = {
    "batch.time": re.compile(r"TIMEOUT|wall ?time|allowed (job|execute) duration", re.IGNORECASE),
    "batch.memory": re.compile(r"OUT_OF_ME|memory (limit|usage)", re.IGNORECASE),
}


@dataclass
class Ledger:
    """What one driver learns of a wave's batch jobs.

    With ``limits_changed``, jobs that an earlier driver submitted had other batch settings.
    """

    folders: Sequence[Path]
    limits_changed: bool
    manager: Any = None
    submitted: set[Any] = field(default_factory=set)
    endings: dict[Path, str] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)

    def jobs(self) -> dict[Any, Path]:
        """Return the folder of each batch job that law has not seen end."""
        data = self.manager.task.workflow_proxy.job_data
        return {
            one["job_id"]: self.folders[one["branches"][0]]
            for one in data.jobs.values()
            if one["job_id"] not in (None, data.dummy_job_id)
        }

    def ended(self, job_id: Any, folder: Path, words: str) -> None:
        """Note a batch job that ended badly. One that ran into a limit has failed for good."""
        self.endings[folder] = told = f"{self.manager.name} ended job {job_id}: {words}"
        limit = next((key for key, pattern in _LIMITS.items() if pattern.search(words)), None)
        if limit and (job_id in self.submitted or not self.limits_changed):
            give_up(folder, f"{told}; raise {limit}")

    def cancel(self) -> str:
        """Take the unfinished jobs out of the queue; return why that failed, or nothing."""
        jobs = self.jobs() if self.manager else {}
        waiting = [job_id for job_id, folder in jobs.items() if not settled(folder)]
        errors = self.manager.cancel_batch(waiting) if waiting else []
        return str(errors[0]).strip() if errors else ""

    def cause(self, lost: Sequence[Path]) -> str:
        """Return the scheduler's last word on jobs that have no result."""
        endings = (self.endings[folder] for folder in lost if folder in self.endings)
        return next(chain(self.refusals.values(), endings), "law.log says why")


class _Manager(law.job.base.BaseJobManager):
    """Keeps the task's ledger."""

    def __init__(self, task: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.task = task

    @contextmanager
    def _ledger(self, action: str) -> Iterator[Ledger]:
        ledger = self.task.ledger
        ledger.manager = self
        try:
            yield ledger
        except Exception as error:
            ledger.refusals[action] = str(error).strip()
            raise
        ledger.refusals.pop(action, None)

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        with self._ledger("submit") as ledger:
            made = super().submit(*args, **kwargs)
            ledger.submitted.update(law.util.make_list(made))
        return made

    def query(self, job_id: list[Any], **kwargs: Any) -> Any:
        with self._ledger("query") as ledger:
            states = super().query(job_id, **kwargs)
            dead = [one for one in job_id if states[one]["status"] == self.FAILED]
            folders = ledger.jobs() if dead else {}
            for one in dead:
                ledger.ended(one, folders[one], states[one]["error"] or "no reason given")
                if settled(folders[one]):
                    states[one]["status"] = self.FINISHED
        return states


class Slurm(_Manager, law.slurm.SlurmJobManager):
    """Waits for every job that is still in the queue, and keeps the state that a job ended in."""

    name = "Slurm"
    _PAUSED = ("SUSPENDED", "STOPPED", "RESIZING", "SIGNALING", "RESV_DEL_HOLD", "SPECIAL_EXIT")

    @classmethod
    def map_status(cls, status: str) -> Any:
        return cls.PENDING if status in cls._PAUSED else super().map_status(status)

    @classmethod
    def parse_squeue_output(cls, out: str) -> Any:
        return cls._with_endings(super().parse_squeue_output(out), out)

    @classmethod
    def parse_sacct_output(cls, out: str) -> Any:
        return cls._with_endings(super().parse_sacct_output(out), out)

    @classmethod
    def _with_endings(cls, states: dict[int, Any], out: str) -> Any:
        for number, word in re.findall(r"^\s*(\d+)[ \t]+(\S+)", out, re.MULTILINE):
            if (state := states.get(int(number))) and state["status"] == cls.FAILED:
                state["error"] = word
        return states


class Condor(_Manager, law.htcondor.HTCondorJobManager):
    """Waits for jobs that are sending their output (6) or are suspended (7)."""

    name = "HTCondor"

    @classmethod
    def map_status(cls, status_flag: str) -> Any:
        return cls.RUNNING if status_flag in ("6", "7") else super().map_status(status_flag)
