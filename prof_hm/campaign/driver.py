"""The loop of waves.

Every step leaves whole files, and is repeatable from the seed, so a campaign that was killed goes
on from what is on disk and ends as an undisturbed one does.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm import api
from prof_hm.campaign import generation, job, outdated
from prof_hm.campaign.config import Config
from prof_hm.campaign.directory import JOBS_RECORD, STATE, WAVE_RECORD, wave_directory
from prof_hm.campaign.engines import check_engine
from prof_hm.campaign.locks import sole_driver
from prof_hm.campaign.merging import MERGED
from prof_hm.campaign.mode_tunes import tune_mode
from prof_hm.core.arrays import Progress, silent
from prof_hm.core.correlations import Correlation
from prof_hm.core.errors import InputError, Note, announce, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference
from prof_hm.core.variations import Group
from prof_hm.design.in_region import next_design
from prof_hm.design.space_filling import Sampler, sample
from prof_hm.formats.files import PathLike, write_files
from prof_hm.formats.records import Provenance, format_json, read_record
from prof_hm.formats.reference import read_rivet_reference
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.formats.run_writer import number_after
from prof_hm.formats.runs import load_runs
from prof_hm.formats.templates import Template, template_notes
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.likelihood.validation import validate
from prof_hm.matching.match import Match, match
from prof_hm.matching.stopping import ANOTHER_WAVE, MORE_EVENTS, stopping
from prof_hm.results.match import save_match
from prof_hm.results.problem import Problem
from prof_hm.results.region import with_earlier, with_reused
from prof_hm.results.tune import save_tune
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.storage import save_model
from prof_hm.surrogates.training import train

IPOL = "ipol.dat"
POOLED = "all-waves-ipol.dat"


@dataclass(frozen=True, eq=False)
class Plan:
    """A campaign whose inputs have all been read. ``jobs`` are the first wave's, if it has any."""

    config: Config
    reference: Reference
    design: dict[str, dict[str, float]]
    jobs: list[generation.Job]
    fingerprint: dict[str, Any]
    notes: list[Note]


def plan_campaign(config: Config) -> Plan:
    """Check everything that can be checked without running a job.

    Parameters
    ----------
    config
        What `read_config` returns.

    Returns
    -------
    Plan
        For `run_campaign`. It holds the first wave's ``design`` and ``jobs``, and ``notes``.

    Examples
    --------
    >>> len(prof_hm.plan_campaign(prof_hm.read_config("toy/campaign.toml")).jobs)
    40
    """
    names = [one.name for one in config.ranges]
    for text in config["data.variations"]:
        Group.parse(text)
    for text in config["data.correlate"]:
        Correlation.parse(text)
    if config["batch.setup"] and not config.path("batch.setup").is_file():
        raise InputError(f"{config.file}: batch.setup {config.path('batch.setup')} does not exist")
    reference = _reference(config)
    scan = (
        read_points_of_runs(config.path("waves.first"), config["waves.pname"])
        if config["waves.first"]
        else {}
    )
    if scan and (fault := outdated.fault_of_runs(config.path("waves.first"))):
        raise InputError(
            f"{config.file}: the split jobs of waves.first may be merged wrongly: {fault}. First "
            "repeat the prof-hm run command that made them, which merges them again"
        )
    if odd := sorted({name for values in scan.values() for name in set(values) ^ set(names)}):
        raise InputError(
            f"{config.file}: the ranges and the runs of waves.first do not both have {listing(odd)}"
        )
    points = sample(
        config.ranges, config.for_wave("waves.runs", 1), Sampler("latin", config["seed"])
    )[0]
    design = generation.planned(names, points, 0)
    jobs = [
        one for run, values in design.items() for one in generation.jobs_of(config, 1, run, values)
    ]
    config.merge_command("", [])

    texts = [*config.templates, Template("", "", config["job.command"], 0)]
    notes = template_notes(texts, names) if config.templates else []
    if not any(field in t.text for t in texts for field in ("{seed", "{N")):
        raise InputError(
            f"{config.file}: no template or command uses {{seed}}, so every job would get the "
            "same random numbers"
        )
    if config["waves.events"] and not any("{events" in t.text for t in texts):
        raise InputError(
            f"{config.file}: waves.events is set, but no template or command uses {{events}}"
        )
    contents = {"data.reference": sorted(reference.inputs.values()), "waves.first": scan}
    return Plan(
        config,
        reference,
        {} if scan else design,
        [] if scan else jobs,
        config.fingerprint(contents),
        notes,
    )


def _reference(config: Config) -> Reference:
    weights, pseudo = config.weights, config["data.pseudo_data"]
    if config["data.reference"] == api.RIVET:
        if weights is None:
            raise InputError(f"{config.file}: Rivet's data need data.weights, to name the analyses")
        reference = read_rivet_reference([line.pattern for line in weights.lines], whole=True)
    else:
        reference = api.load_data(config.path("data.reference"), pseudo=pseudo)
    reference.require_sound_for(weights)
    paths = list(reference.histograms)
    if not paths or (
        weights and not any({":", "["} & set(x.pattern) or x.matches(paths) for x in weights.lines)
    ):
        raise InputError(f"{config.file}: the data hold no histogram that the weights select")
    for rule in Discrepancy.rules(config.matching.discrepancy):
        if ":" not in rule.pattern and not any(map(rule.applies, paths)):
            raise InputError(
                f"{config.file}: the discrepancy pattern {rule.pattern} matches no data"
            )
    return reference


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
        The directory, which then holds the last match and a tune for each mode.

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
        if wrong or state["finished"] != [config["waves.least"], config["waves.most"]]:
            outdated.set_aside_wrong_merges(root, state)
            problems, result = _waves(plan, root, progress, after_wave)
            _finish(plan, root, problems, result, progress)
            state.pop("outdated", None)
            state |= {
                "finished": [config["waves.least"], config["waves.most"]],
                "waves": len(result.waves),
            }
            write_files({root / STATE: format_json(state)})
    return root


def _adopt(plan: Plan, root: Path) -> dict[str, Any]:
    """Return the directory's state, once sure that it is this campaign's."""
    if (root / STATE).exists():
        state = read_record(root / STATE, "campaign")
        old = state["fingerprint"]
        changed = [key for key, value in plan.fingerprint.items() if old.get(key, value) != value]
        if not changed:
            return state
        own = (runs for runs in root.glob("wave*/runs") if not runs.is_symlink())
        merged = any(any(runs.glob(f"*/{MERGED}")) for runs in own)
        unmerged = plan.config["job.split"] > 1 and not merged
        if unmerged and set(changed) <= {"job.merge", "job.pool"}:
            state["fingerprint"] = plan.fingerprint
            write_files({root / STATE: format_json(state)})
            return state
        if any(root.glob(f"wave*/runs/*/job*/{job.OUTPUT}")):
            raise InputError(
                f"{plan.config.file}: {listing(changed)} changed since {root} was "
                "started; change it "
                "back, or start a new directory with -o (waves.first can take over finished runs)"
            )
        # No run has been made, so there is nothing to mix with. The old logs are kept.
        for wave in root.glob("wave[0-9]*"):
            (root / "abandoned").mkdir(exist_ok=True)
            wave.rename(root / "abandoned" / f"{wave.name}-{time.time_ns()}")
    state = {
        "fingerprint": plan.fingerprint,
        "finished": None,
        **Provenance(plan.config["seed"], plan.reference.inputs).record("campaign"),
    }
    write_files({root / STATE: format_json(state)})
    return state


def _waves(
    plan: Plan, root: Path, progress: Progress, after_wave: Callable[[dict[str, Any]], None]
) -> tuple[list[Problem], Match]:
    config, result = plan.config, None
    problems: list[Problem] = []
    while True:
        number = len(problems) + 1
        directory = wave_directory(root, number)
        if not (directory / IPOL).exists():
            _emulate(plan, root, number, result, progress)
        problems.append(config.problem(directory / IPOL).with_data(plan.reference))
        waves, done = [(p.model, p.target) for p in problems], result.waves if result else ()
        result = match(waves, config.matching, progress=progress, done=done)
        verdict = stopping(result)
        told = directory / WAVE_RECORD
        # Another release or machine may have found another volume.
        old = read_record(told, "wave") if told.exists() else {}
        if old.get("volume") != result.volume or outdated.has_wrong_volumes(old):
            summary = _save_match(plan, problems, result, directory / "match")
            record = {key: summary[key] for key in ("volume", "volume_error", "empty", "stopping")}
            record |= {
                "wave": number,
                "modes": len(summary["modes"]),
                **read_record(directory / JOBS_RECORD, "jobs"),
            }
            origin = Provenance(config["seed"]).record("wave", result.notes)
            write_files({told: format_json(record | origin)})
            after_wave(record)
        events = [config.for_wave("waves.events", k) or 0 for k in (number, number + 1)]
        helps = verdict["advice"] == ANOTHER_WAVE or (
            verdict["advice"] == MORE_EVENTS and events[1] > events[0]
        )
        # A wave that has been started is finished, whatever the limits say now.
        begun = (wave_directory(root, number + 1) / "runs").is_dir()
        wanted = number < config["waves.most"] and (helps or number < config["waves.least"])
        if result.empty or not (begun or wanted):
            return problems, result


def _emulate(plan: Plan, root: Path, number: int, before: Match | None, progress: Progress) -> None:
    """Design, run and train a wave, as far as that has not been done."""
    config, directory = plan.config, wave_directory(root, number)
    file, runs = directory / IPOL, directory / "runs"
    directory.mkdir(exist_ok=True)
    outcome: dict[str, Any] = {"failed": {}, "clusters": [], "merges": []}
    if before is None and config["waves.first"]:
        if not runs.is_symlink():
            runs.symlink_to(config.path("waves.first").resolve())
    else:
        if not runs.is_dir():
            generation.write_design(config, number, directory, _design(plan, root, number, before))
        outcome = generation.generate(config, number, directory, progress)
    write_files({directory / JOBS_RECORD: format_json(outcome | Provenance().record("jobs"))})

    def step(name: str, done: int, total: int) -> None:
        progress(f"Wave {number}: {name.lower()}", done, total)

    read = _runs(config, directory, step)
    read = replace(read, notes=(*read.notes, *outcome["merges"]))
    if before:
        read = with_reused(read, before.region, [wave.model for wave in before.waves])
    model = train(read, Recipe(seed=config["seed"]), progress=step)
    checked = validate(model, reference=plan.reference)
    write_files(
        {
            directory / "validation.json": format_json(
                checked.summary() | Provenance(inputs=read.inputs).record("validation")
            )
        }
    )
    save_model(replace(model, origin={"data_dir": str(runs), "pname": config["waves.pname"]}), file)


def _runs(config: Config, directory: Path, progress: Progress) -> Runs:
    read = load_runs(
        directory / "runs",
        config.weights,
        variations=config["data.variations"],
        pname=config["waves.pname"],
        progress=progress,
    )
    declared = {r.name: r.kind for r in config.ranges if r.kind}
    return replace(read, declared={**read.declared, **declared})


def _design(
    plan: Plan, root: Path, number: int, before: Match | None
) -> dict[str, dict[str, float]]:
    if before is None:
        return plan.design
    names = [one.name for one in plan.config.ranges]
    chosen = map(
        before.space.mapping, next_design(before, plan.config.for_wave("waves.runs", number))
    )
    first = number_after(path.name for path in root.glob("wave*/runs/*"))
    return generation.planned(
        names, np.array([[values[name] for name in names] for values in chosen]), first
    )


def _provenance(plan: Plan, problems: Sequence[Problem]) -> Provenance:
    files = {name: sha for p in problems for name, sha in p.model.origin["files"].items()}
    return Provenance(plan.config["seed"], {**files, **plan.reference.inputs})


def _save_match(plan: Plan, problems: Sequence[Problem], result: Match, to: Path) -> dict[str, Any]:
    return save_match(result, to, _provenance(plan, problems), settings=problems[-1].record(to))


def _pooled(plan: Plan, root: Path, result: Match, progress: Progress) -> Problem:
    """Train an emulator on the runs of all waves. The last wave's alone may no longer see a
    parameter that the earlier ones have pinned down."""
    config, directory = plan.config, wave_directory(root, len(result.waves))
    earlier = [wave.model for wave in result.waves[:-1]]
    runs = with_earlier(_runs(config, directory, progress), earlier, result.space)
    model = train(runs, Recipe(seed=config["seed"]), progress=progress)
    origin = {"data_dir": str(directory / "runs"), "pname": config["waves.pname"]}
    save_model(replace(model, origin=origin), directory / POOLED)
    return config.problem(directory / POOLED).with_data(plan.reference)


def _finish(
    plan: Plan, root: Path, problems: Sequence[Problem], result: Match, progress: Progress
) -> None:
    """Write the last match into the campaign's directory, and a tune for each mode."""
    summary = _save_match(plan, problems, result, root)
    for stale in root.glob("mode[0-9]*"):  # from an earlier finish, with fewer waves
        if stale.name[4:].isdecimal() and int(stale.name[4:]) > len(summary["modes"]):
            stale.rename(root / f"superseded-{stale.name}-{time.time_ns()}")
    pooled = []
    if problems[1:] and not result.empty:
        try:
            pooled.append(_pooled(plan, root, result, progress))
        except InputError as error:
            announce([caution("emulator", "of all waves", f"cannot be made ({error})")])
    for i, mode in enumerate(summary["modes"], 1):
        fit = tune_mode(result, mode, problems, pooled)
        save_tune(fit, root / f"mode{i}", _provenance(plan, [*pooled, *problems]))
        progress("Tuning each mode", i, len(summary["modes"]))
