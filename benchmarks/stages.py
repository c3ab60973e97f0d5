"""Closure of staged tunes, and what priors do to a tune of real data.

python benchmarks/stages.py closure IFILE RUNS WEIGHTS [COUNT]
python benchmarks/stages.py halves IFILE DATA WEIGHTS [COUNT]
python benchmarks/stages.py priors IFILE DATA WEIGHTS DEFAULTS
"""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

import prof_hm
from prof_hm.core.histogram import histograms_of


def _fits(model: prof_hm.Model, data: prof_hm.Reference, weights: Any) -> dict[str, prof_hm.Tune]:
    """Return the joint fit, and two rounds of its proposed stages. Those start from that fit, or
    cold: with all else fixed at the centre of the box."""
    joint, space = prof_hm.tune(model, prof_hm.target(model, data, weights)), model.space
    plan = prof_hm.propose_stages(joint)
    targets = [prof_hm.target(model, data, lines) for lines in plan.weights]
    (target, free), *rest = [*zip(targets, plan.free, strict=True)] * 2
    centre = {n: x for n, x in space.mapping(space.low + space.width / 2).items() if n not in free}
    fits = {
        "staged": prof_hm.tune(model, target, earlier=joint, free=free, starts=2),
        "staged, cold": prof_hm.tune(model, target, limits=centre, starts=2),
    }
    for name, (target, free) in product(fits, rest):
        fits[name] = prof_hm.tune(model, target, earlier=fits[name], free=free, starts=2)
    print(plan.free, flush=True)
    return {"joint fit": joint, **fits}


def _tell(pulls: dict[str, list[float]], errors: dict[str, list[float]]) -> None:
    for name, found in pulls.items():
        size, wider = np.abs(found), np.divide(errors[name], errors["joint fit"])
        print(
            f"{name}: {len(size)} intervals cover {(size <= 1).mean():.0%}, pull RMS "
            f"{np.sqrt((size**2).mean()):.2f}, beyond 3 {(size > 3).mean():.1%}, median error "
            f"{np.median(wider):.2f} of the joint fit's"
        )


def closure(ifile: str, directory: str, weights: str, count: str = "1000") -> None:
    """Take each further run as the data."""
    model, pulls, errors = prof_hm.load_ipol(ifile), defaultdict(list), defaultdict(list)
    runs, vector = prof_hm.load_runs(directory, weights).on(model.binning), model.space.vector
    for i in range(min(len(runs), int(count))):
        data = histograms_of(runs.binning, runs.values[i], runs.errors[i])
        for name, fit in _fits(model, prof_hm.Reference(data, pseudo=True), weights).items():
            errors[name] += list(error := vector(fit.errors))
            pulls[name] += list((vector(fit.parameters) - vector(runs.point(i))) / error)
    _tell(pulls, errors)


def halves(ifile: str, data: str, weights: str, count: str = "12") -> None:
    """Tune to random halves of the measured histograms, and set the two against each other."""
    problem, rng = prof_hm.Problem(ifile, data, weights=weights), np.random.default_rng(0)
    pulls, errors, vector = defaultdict(list), defaultdict(list), problem.model.space.vector
    for _ in range(int(count)):
        parts = np.array_split(rng.permutation(problem.target.binning.paths), 2)
        a, b = (_fits(problem.model, problem.reference, [f"{p}$ 1" for p in x]) for x in parts)
        for name in a:
            errors[name] += list(error := np.hypot(vector(a[name].errors), vector(b[name].errors)))
            pulls[name] += list((vector(a[name].parameters) - vector(b[name].parameters)) / error)
    _tell(pulls, errors)


def priors(ifile: str, data: str, weights: str, defaults: str) -> None:
    """Tune without priors, and with a tenth of each range about the values of a parameter file,
    which are moved to at least that far inside the range."""
    problem = prof_hm.Problem(ifile, data, weights=weights)
    space = problem.model.space
    mean, sigma = space.vector(prof_hm.read_parameters(defaults)), space.width / 10
    known = zip(np.clip(mean, space.low + sigma, space.high - sigma), sigma, strict=True)
    for given in (None, prof_hm.load_priors(dict(zip(space.names, known, strict=True)))):
        fit = problem.tune(priors=given)
        sided = [one.name for one in prof_hm.eigentunes(fit) if one.one_sided]
        print(f"{given!r}: chi2 {fit.chi2:.0f}, on bounds {fit.on_bound}, one-sided {sided}")
        if given:
            shares = [fit.errors[name] for name in given.names] / given.sigma
            print(f"errors are {shares.min():.2f} to {shares.max():.2f} of their priors' sigmas")


if __name__ == "__main__":
    {"closure": closure, "halves": halves, "priors": priors}[sys.argv[1]](*sys.argv[2:])
