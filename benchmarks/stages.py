"""Closure of staged tunes, and what priors do to a tune of real data.

python benchmarks/stages.py closure IFILE RUNS WEIGHTS [COUNT]
python benchmarks/stages.py priors IFILE DATA WEIGHTS PRIORS
"""

from __future__ import annotations

import sys
from collections import defaultdict

import numpy as np

import prof_hm
from prof_hm.core.histogram import histograms_of
from prof_hm.formats.parameters import as_limits


def closure(ifile: str, directory: str, weights: str, count: str = "1000") -> None:
    """Take each further run as the data, and tune in two rounds of the proposed stages.

    They start from the joint fit, or cold: with all else fixed at the centre of the box. For
    comparison, the last stage is also made with the other parameters simply fixed.
    """
    model = prof_hm.load_ipol(ifile)
    runs = prof_hm.load_runs(directory, weights).on(model.binning)
    space, pulls, sizes = model.space, defaultdict(list), defaultdict(list)
    for i in range(min(len(runs), int(count))):
        data = histograms_of(runs.binning, runs.values[i], runs.errors[i])
        reference, truth = prof_hm.Reference(data, pseudo=True), space.vector(runs.point(i))
        joint = prof_hm.tune(model, prof_hm.target(model, reference, weights))
        plan = prof_hm.propose_stages(joint)
        targets = [prof_hm.target(model, reference, lines) for lines in plan.weights]
        first, *rest = [*zip(targets, plan.free, strict=True)] * 2
        centre = space.mapping(space.low + space.width / 2)
        fits = {
            "joint fit": joint,
            "staged": prof_hm.tune(model, first[0], earlier=joint, free=first[1], starts=2),
            "staged, cold": _fixing(model, *first, centre),
        }
        for name in ("staged", "staged, cold"):
            for target, free in rest:
                fits[name] = prof_hm.tune(model, target, earlier=fits[name], free=free, starts=2)
        fits["last stage, others fixed"] = _fixing(model, *rest[-1], fits["staged"].parameters)
        for name, fit in fits.items():
            errors = space.vector(fit.errors)
            miss, own = space.vector(fit.parameters) - truth, errors > 0
            pulls[name] += list(miss[own] / errors[own])
            sizes[name] += list((errors / space.vector(joint.errors))[own])
        print(runs.names[i], plan.free, f"{plan.left_per_round:.2f} left per round", flush=True)
    for name, found in pulls.items():
        size = np.abs(found)
        print(
            f"{name}: {len(size)} intervals cover {(size <= 1).mean():.0%}, pull RMS "
            f"{np.sqrt((size**2).mean()):.2f}, beyond 3 {(size > 3).mean():.1%}, median error "
            f"{np.median(sizes[name]):.2f} of the joint fit's"
        )


def _fixing(
    model: prof_hm.Model, target: prof_hm.Target, free: list[str], values: dict[str, float]
) -> prof_hm.Tune:
    fixed = as_limits({name: x for name, x in values.items() if name not in free})
    return prof_hm.tune(model, target, limits=fixed, starts=2)


def priors(ifile: str, data: str, weights: str, file: str) -> None:
    """Tune without and with priors, and count the bounds and the one-sided eigentunes."""
    problem = prof_hm.Problem(ifile, data, weights=weights)
    for given in (None, prof_hm.load_priors(file)):
        fit = problem.tune(priors=given)
        sided = [one.name for one in prof_hm.eigentunes(fit) if one.one_sided]
        print(f"{given!r}: chi2 {fit.chi2:.0f}, on bounds {fit.on_bound}, one-sided {sided}")
        if given:
            shares = [fit.errors[name] for name in given.names] / given.sigma
            print(f"errors are {shares.min():.2f} to {shares.max():.2f} of their priors' sigmas")


if __name__ == "__main__":
    {"closure": closure, "priors": priors}[sys.argv[1]](*sys.argv[2:])
