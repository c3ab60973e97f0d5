"""Read and check all of a campaign's inputs, before any job starts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from prof_hm import api
from prof_hm.campaign import generation, outdated
from prof_hm.campaign.config import Config
from prof_hm.core import limits
from prof_hm.core.correlations import Correlation
from prof_hm.core.errors import InputError, Note, listing
from prof_hm.core.target import Reference
from prof_hm.core.variations import Group
from prof_hm.design.space_filling import Sampler, sample
from prof_hm.formats.reference import read_rivet_reference
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.formats.templates import Template, template_notes, unused_in
from prof_hm.likelihood.discrepancy import Discrepancy


@dataclass(frozen=True, eq=False)
class Plan:
    """A campaign whose inputs have all been read. ``jobs`` are the first wave's, if it has any."""

    config: Config
    reference: Reference
    design: generation.Design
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
    try:
        runs, events = config.first_wave()
    except InputError as error:
        raise InputError(f"{config.file}: {error}") from error
    if config.reweight:  # a tune's emulator has the runs of all waves
        sizes = config.budget.foreseen() if config.tunes else [(max(config["waves.runs"]), 0)]
        count = sum(size[0] for size in sizes) * (1 + config.reweight.size)
        remedy = "lower reweight.count"
        limits.require_within(config.file, "points", count, limits.EMULATED_RUNS, remedy)
    points = sample(config.ranges, runs, Sampler("latin", config["seed"]))[0]
    design = generation.planned(names, points, 0)
    jobs = [
        one
        for run, near in config.reweighted(design).items()
        for one in generation.jobs_of(config, events, run, design[run], near)
    ]
    config.merge_command("", [])

    texts = [*config.templates, Template("", "", config["job.command"], 0)]
    notes = template_notes(texts, names) if config.templates else []
    if len(unused_in(texts, ["seed", "N"])) == 2:
        raise InputError(
            f"{config.file}: no template or command uses {{seed}}, so every job would get the "
            "same random numbers"
        )
    if events and unused_in(texts, ["events"]):
        key = "waves.budget" if config.tunes else "waves.events"
        raise InputError(f"{config.file}: {key} is set, but no template or command uses {{events}}")
    contents = {"data.reference": sorted(reference.inputs.values()), "waves.first": scan}
    return Plan(
        config,
        reference,
        {} if scan else design,
        [] if scan else jobs,
        config.fingerprint(contents),
        [*notes, *config.unused()],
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
