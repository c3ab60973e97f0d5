"""The goal "tune": waves of runs near the best fit, and a last run that verifies it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.campaign import generation, wave
from prof_hm.campaign.budget import Size
from prof_hm.campaign.config import Config
from prof_hm.campaign.directory import (
    IPOL,
    JOBS_RECORD,
    SIZE,
    TUNES,
    VERIFY,
    WAVE_RECORD,
    verification_directory,
    wave_directories,
    wave_directory,
)
from prof_hm.campaign.generation import Design
from prof_hm.campaign.plan import Plan
from prof_hm.core.arrays import Floats, Progress, ratio
from prof_hm.core.errors import caution
from prof_hm.design.for_tune import next_runs
from prof_hm.formats.files import write_files
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json, read_record
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.results.cards import rounded
from prof_hm.results.tune import forecast_of, save_tune
from prof_hm.results.verify import verify
from prof_hm.surrogates.model import Model
from prof_hm.tuning.tune import Tune, solution_of

_STOP, _GO_ON = "stop; more runs would change nothing", "run another wave"
_AT_REST = 1.0  # the `_gain` that moves each parameter by its statistical error


def run(plan: Plan, root: Path, progress: Progress, after_wave: wave.Listener) -> int:
    """Make the waves that are missing and the final results, and return the number of waves."""
    config, records = plan.config, list[dict[str, Any]]()

    @lru_cache(maxsize=1)
    def fit(number: int) -> Tune:
        """Tune at most once for a wave, and not at all for one that nothing needs any more."""
        return _tune(plan, root, records[: number - 1], progress)

    def design(number: int, size: Size) -> Design:
        return plan.design if number == 1 else _design(config, root, fit(number - 1), size, number)

    while size := _next_size(config, root, records):
        number = len(records) + 1
        directory = wave_directory(root, number)
        if not (directory / WAVE_RECORD).exists():
            if not (directory / IPOL).exists():
                step = wave.labelled(progress, f"Wave {number}")
                _generate(config, directory, partial(design, number, size), size, step)
                waves = [wave_directory(root, k + 1) for k in range(number)]
                earlier = wave.emulator_before(root, number)
                runs = wave.runs_of(config, waves, step, earlier)
                wave.emulate(plan, runs, directory, earlier, step)
            record = _record(config, directory, fit(number), size, records)
            write_files({directory / WAVE_RECORD: format_json(record)})
            after_wave(record)
        records.append(read_record(directory / WAVE_RECORD, "wave"))
    _finish(config, root, fit(len(records)), records[-1], progress)
    return len(records)


def _next_size(config: Config, root: Path, records: list[dict[str, Any]]) -> Size | None:
    """A wave that has been started is finished as it was planned, whatever the budget is now."""
    number = len(records) + 1
    if (wave_directory(root, number) / "runs").is_dir():
        return _size(wave_directory(root, number))
    if not records:
        return config.budget.foreseen()[0]
    if records[-1]["stopping"]["advice"] == _STOP and number > config["waves.least"]:
        return None
    return config.budget.wave(number, records[-1]["events_spent"])


def _size(directory: Path) -> Size:
    size = read_record(directory / SIZE, "size")
    return size["runs"], size["events"]


def _made(directory: Path) -> Size:
    """Return a wave's size without its failed runs, which no emulator holds."""
    runs, events = _size(directory)
    return runs - len(read_record(directory / JOBS_RECORD, "jobs")["failed"]), events


def _generate(
    config: Config,
    directory: Path,
    design: Callable[[], Design],
    size: Size,
    progress: Progress,
) -> None:
    record = {"runs": size[0], "events": size[1], **Provenance().record("size")}
    write_files({directory / SIZE: format_json(record)})
    wave.generate(config, directory, design, size[1], progress)


def _design(config: Config, root: Path, fit: Tune, size: Size, number: int) -> Design:
    relative = _size_of(fit.model, size[1], _made(wave_directory(root, number - 1)))
    chosen = next_runs(fit, size[0], events=relative, ranges=config.ranges, seed=config["seed"])
    return wave.named(config, root, chosen.points)


def _tune(plan: Plan, root: Path, before: list[dict[str, Any]], progress: Progress) -> Tune:
    """Fit a wave's emulator within the campaign's ranges, also from the last wave's tune."""
    number = len(before) + 1
    problem = plan.config.problem(wave_directory(root, number) / IPOL)
    model, last = problem.model, _made(wave_directory(root, number))
    space, limits = model.space, {}
    for one in plan.config.ranges:
        if one.name in space.names:
            i = space.names.index(one.name)
            low, high = max(space.low[i], one.edges[0]), min(space.high[i], one.edges[-1])
            if high - low < space.width[i]:  # an existing scan may be wider than the ranges
                limits[one.name] = (low, high) if low < high else one.edges[0]
    start = space.to_unit(space.vector(before[-1]["parameters"]))[None] if before else None
    # The goal is the real chi-square of the verification run, which has that run's noise in it.
    size = _size_of(model, plan.config.budget.verification, last) if last[0] else 0.0
    problem = problem.changed(limits=limits, run_size=size).with_data(plan.reference)
    return problem.tune(scan=start, progress=wave.labelled(progress, f"Wave {number}"))


def _record(
    config: Config, directory: Path, fit: Tune, size: Size, before: list[dict[str, Any]]
) -> dict[str, Any]:
    """Return the contents of ``wave.json``."""
    gain = _gain(fit, before[-1]["parameters"]) if before else None
    # What a tune loses to noise falls as 1 / events, so a small wave shows a small part of it.
    at_rest = gain is not None and gain * _before_over_last(fit.model, directory) < _AT_REST
    settled = at_rest and fit.valid and not fit.emulator_limited and not _held_back(config, fit)
    return {
        **read_record(directory / JOBS_RECORD, "jobs"),
        "wave": len(before) + 1,
        "events": size[1],
        "events_spent": size[0] * size[1] + (before[-1]["events_spent"] if before else 0),
        "parameters": fit.parameters,
        "errors": fit.errors,
        "chi2": fit.chi2,
        "ndof": fit.ndof,
        **forecast_of(fit),
        "gain": gain,
        "stopping": {"advice": _STOP if settled else _GO_ON},
        **Provenance(config["seed"]).record("wave"),
    }


def _gain(fit: Tune, before: dict[str, float]) -> float:
    """Return how much better a tune fits than the one before, in chi-square per parameter."""
    found, space = solution_of(fit), fit.space
    rise = found.objective(space.to_unit(space.vector(before))).value - fit.gof
    return float(rise / found.objective.unit / max(found.box.varied.sum(), 1))


def _size_of(model: Model, events: int, wave: Size) -> float:
    """Return a number of events as a multiple of a typical run's, given the model's last wave.

    The events of an existing scan are not known, and its runs are taken to be of that number.
    """
    count, each = wave
    return events / each * float(np.median(_sizes(model)[-count:])) if count else 1.0


def _before_over_last(model: Model, last: Path) -> float:
    """Return the events of a model's earlier runs over those of its ``last`` wave."""
    sizes, count = _sizes(model), _made(last)[0]
    return float(sizes[:-count].sum() / sizes[-count:].sum())


def _sizes(model: Model) -> Floats:
    """Return each run's events as a multiple of a typical run's, as its errors give them."""
    runs, noise = model.runs, model.noise
    assert runs
    assert noise
    factors = noise.run_factor(runs.values, runs.errors)[runs.weighing().own]
    return ratio(np.ones(1), factors, 1.0)


def _held_back(config: Config, fit: Tune) -> bool:
    """Tell whether a parameter ends where the runs do, and its range reaches an error further."""
    stopped = set(fit.on_bound) - set(fit.unconstrained)
    return any(
        min(abs(fit.parameters[one.name] - edge) for edge in one.edges) > fit.errors[one.name]
        for one in config.ranges
        if one.name in stopped
    )


def _finish(
    config: Config, root: Path, fit: Tune, last: dict[str, Any], progress: Progress
) -> None:
    """Write the tune with its cards, and hold a run of the generator against it."""
    if last["stopping"]["advice"] != _STOP:
        limit = "waves.most" if last["wave"] >= config["waves.most"] else "waves.budget"
        reason = "ended the campaign before the tune had settled; raise it and run again to go on"
        fit = replace(fit, notes=(*fit.notes, caution("fit", limit, reason)))
    # The run is made with the rounded values of the tune's card, since those get published.
    design = wave.named(config, root, [rounded(fit, fit.parameters)])
    directory = _verification(config, root, design, events := config.budget.verification)
    [name] = _points(config, directory) if (directory / "runs").is_dir() else design
    layout = replace(config.layout, fields=generation.fields_of(config, events, name))
    save_tune(fit, root / TUNES, layout=layout)
    plain = replace(config, reweight=None)
    step = wave.labelled(progress, "Verification")
    _generate(plain, directory, lambda: design, (1, events), step)
    record = verify(root / TUNES, directory / "runs" / name, pname=config["waves.pname"]).record()
    Result(root / VERIFY, "verify").write({"verify.json": format_json(record)}, record)


def _points(config: Config, directory: Path) -> Design:
    return read_points_of_runs(directory / "runs", config["waves.pname"])


def _verification(config: Config, root: Path, design: Design, events: int) -> Path:
    """Return the directory of this very run, if it has been begun, and otherwise a new one."""
    earlier = wave_directories(root, verification_directory)
    for one in earlier:
        same = [*_points(config, one).values()] == [*design.values()]
        if same and _size(one) == (1, events):
            return one
    return verification_directory(root, len(earlier) + 1)
