"""The files of proposed stages: a weight file for each, and the commands that tune them."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prof_hm import api
from prof_hm.core.errors import InputError
from prof_hm.design.stages import Stages
from prof_hm.formats.files import PathLike
from prof_hm.formats.kinds import agree, record_in
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_json
from prof_hm.formats.weights import parse_weights
from prof_hm.results.problem import Problem
from prof_hm.results.tune import fit_of, load_tune

SCRIPT = "stages.sh"
_SWITCHES = """pseudo_data ignore_labels average_errors limit_errs norm_weights fit_envelopes
without_disagreement apprentice_bins"""
_REPEATED = ("correlate", "without_variation", "discrepancy")


def save_stages(stages: Stages, directory: PathLike) -> dict[str, Any]:
    """Write ``stageK.txt``, ``stages.json`` and the script ``stages.sh`` beside their saved tune.

    The script tunes every stage of every round, into ``roundR-stageK`` in the same directory. Its
    paths start there, so it runs from anywhere and moves with the project.

    Parameters
    ----------
    stages
        What `propose_stages` returned.
    directory
        Where `save_tune` has written the tune that they are of.

    Returns
    -------
    dict
        The contents of ``stages.json``. Its ``result`` is the directory of the last stage.

    Examples
    --------
    >>> record = prof_hm.save_stages(prof_hm.propose_stages("tunes"), "tunes")
    >>> record["commands"][0]
    'prof-hm tune ../ipol.dat -d ../ref ... --from . --free p... -o round1-stage1'
    """
    root, tune = Path(directory), stages.tune
    if not ((stored := record_in(root, "tune")) and agree(fit_of(tune), stored)):
        raise InputError(
            f"{root}: does not hold the tune of these stages; save_tune it there first"
        )
    problem = tune.problem or load_tune(root)[0]
    files = {
        f"stage{k}.txt": "".join(f"{line}\n" for line in lines)
        for k, lines in enumerate(stages.weights, 1)
    }
    problems = [_narrowed(problem, text) for text in files.values()]
    plain = ["--plain-errors"] * (not tune.calibrated)
    options = [[*_options(one, root, files), *plain] for one in problems]
    commands, earlier = [], "."
    for turn in range(1, stages.rounds + 1):
        for k, free in enumerate(stages.free, 1):
            freed = (word for name in free for word in ("--free", name))
            own = ["-w", f"stage{k}.txt", "--from", earlier, *freed, "-o", f"round{turn}-stage{k}"]
            commands.append(shlex.join(["prof-hm", "tune", *options[k - 1], *own]))
            earlier = own[-1]
    each = zip(stages.free, stages.histograms, strict=True)
    record = {
        "stages": [{"free": free, "histograms": paths} for free, paths in each],
        **{name: getattr(stages, name) for name in ("rounds", "left_per_round", "error_growth")},
        "commands": commands,
        "result": earlier,
        **fit_of(tune),
        **problem.provenance.record("stages", stages.notes),
    }
    files[SCRIPT] = "\n".join(["#!/bin/sh", "set -e", 'cd "$(dirname "$0")"', *commands, ""])
    files["stages.json"] = format_json(record)
    Result(root, "stages").write(files, record, modes={SCRIPT: 0o755})
    return record


def _narrowed(problem: Problem, weights: str) -> Problem:
    """Return a stage's problem, without the rules that a command would refuse as idle there."""
    own, correlate = problem.changed(weights=parse_weights(weights), correlate=()), []
    for rule in problem.correlate:
        with suppress(InputError):
            _ = own.changed(correlate=rule).target
            correlate.append(rule)
    return own.changed(goodness=own.goodness.within(own.target), correlate=correlate)


def _options(problem: Problem, root: Path, files: dict[str, str]) -> Iterator[str]:
    """Yield the words that give a command in ``root`` a problem's settings, but for its weights.
    Those that need a file add it to ``files``."""
    s, priors, limits = problem.record(root), problem.goodness.priors, problem.limits

    def near(path: str) -> str:
        found = s["relative"].get(path) or os.path.relpath(Path(path).resolve(), root.resolve())
        return f"./{found}" if found.startswith("-") else found

    yield from map(near, s["ipol_files"])
    yield from ["-R"] if s["data"] == api.RIVET else ["-d", near(s["data"])]
    yield from (f"--{name.replace('_', '-')}" for name in _SWITCHES.split() if s[name])
    yield from (f"--{name.replace('_', '-')}={x}" for name in _REPEATED for x in s[name])
    yield from ["-x"] * s["extrapolate"] + ["--filter"] * (s["keep_exact"] is False)
    values = {"method": s["method"], "theory-error": s["theory_error"], "seed": problem.seed}
    values["gof-function"] = s["function"] * (s["function"] != "chi2")
    values["run-size"] = s["run_size"]
    values["variance"] = s["variance"] * (s["variance"] != "auto")
    values["runsdir"] = s["runsdir"] and near(s["runsdir"])
    yield from (f"--{name}={x}" for name, x in values.items() if x)
    if limits.bounds or limits.fixed:
        rows = [*((n, *ends) for n, ends in limits.bounds.items()), *limits.fixed.items()]
        files["stage-limits.txt"] = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        yield "--limits=stage-limits.txt"
    if priors and not priors.of_tune and priors.independent:
        known = zip(priors.names, priors.mean, priors.sigma, strict=True)
        files["stage-priors.txt"] = "".join(
            f"{name} {mean} {sigma}\n" for name, mean, sigma in known
        )
        yield "--priors=stage-priors.txt"
    elif priors and os.path.isfile(priors.source):
        yield f"--priors={near(priors.source)}"
    elif priors:
        raise InputError(
            f"no command can name {priors.source}; save that tune, and give its directory as "
            "the priors"
        )
