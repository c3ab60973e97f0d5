"""Which values of ``{N}`` a model's runs have used. They often become the random seeds."""

from collections.abc import Iterable
from pathlib import Path

from prof_hm.formats.kinds import CAMPAIGN, record_at
from prof_hm.formats.moved_inputs import located
from prof_hm.formats.run_writer import number_after
from prof_hm.surrogates.model import Model


def _campaign_split(model: Model) -> int:
    """Return the jobs in each run of the campaign that holds a model's files or runs, or 0."""
    files, origin = list(model.origin.get("files", ())), model.origin
    origin = {**model.runs.origin, **origin} if model.runs else origin
    scans = filter(None, [origin.get("data_dir"), *origin.get("added", ())])
    places = [*files, *(located(scan, files[0]) if files else scan for scan in scans)]
    roots = {Path(place).resolve().parent.parent for place in places}
    states = (record_at(root / CAMPAIGN, "campaign").get("fingerprint", {}) for root in roots)
    return max((state.get("job.split", 0) for state in states), default=0)


def first_unused(models: Iterable[Model]) -> int:
    """Return the first ``{N}`` that repeats no seed of the models' runs."""

    def of(model: Model) -> int:
        after = number_after(model.runs.names if model.runs else ())
        # A campaign numbers its jobs, verifies with one more run, and starts its seeds at 1.
        return (after + 1) * split + 1 if (split := _campaign_split(model)) else after

    return max(map(of, models))
