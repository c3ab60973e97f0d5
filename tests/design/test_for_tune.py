"""The runs that a tune asks for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, write
from toys import Toy, smooth

import prof_hm


def joined(a, b):
    more = {k: np.vstack([getattr(a, k), getattr(b, k)]) for k in ("points", "values", "errors")}
    return replace(a, names=tuple(f"{i:04d}" for i in range(len(a) + len(b))), **more)


def tuned(runs, data, **settings):
    model = prof_hm.train(runs, jobs=1)
    return prof_hm.tune(model, prof_hm.target(model, data), **settings)


def test_they_improve_a_tune_more_than_runs_across_the_box():
    misses = []
    for seed in range(3):
        rng, toy = np.random.default_rng(seed), smooth(5, bend=0.3, noise=0.005)
        truth = rng.uniform(0.3, 0.7, 5)
        runs, data = toy.runs(rng, 25), toy.data(rng, truth, 0.002)
        chosen = [list(x.values()) for x in prof_hm.next_runs(tuned(runs, data), 12).points]
        fits = [tuned(joined(runs, toy.runs(rng, x)), data) for x in (np.array(chosen), 12)]
        misses.append([np.linalg.norm(fit.space.vector(fit.parameters) - truth) for fit in fits])
    near, wide = np.mean(misses, axis=0)
    assert near < 0.6 * wide


def test_both_of_two_equal_minima_get_runs():
    rng = np.random.default_rng(0)
    toy = Toy(lambda x: 2 + (2 * x[:, :1] - 1) ** 2 + x[:, 1:] * np.linspace(-1, 1, 10), 2)
    runs = prof_hm.next_runs(tuned(toy.runs(rng, 40), toy.data(rng, [0.2, 0.5], 0.02)), 12)
    sides = np.array([point["p0"] for point in runs.points])
    assert sorted([(np.abs(sides - x) < 0.1).sum() for x in (0.2, 0.8)]) == [4, 8]


def test_limits_hold_and_a_fit_at_the_edge_gets_a_wider_range():
    rng, toy = np.random.default_rng(1), smooth(3, bend=0.0)
    runs, data = toy.runs(rng, 40), toy.data(rng, [1.1, 0.5, 0.5], 0.02)
    found = prof_hm.next_runs(fit := tuned(runs, data, limits={"p1": 0.5}), 10)
    points = np.array([list(point.values()) for point in found.points])
    assert (points[:, 1] == 0.5).all()
    assert len(set(points[:, 0])) == 10
    assert points[:, 0].max() < runs.points[:, 0].max() < 1.1 < found.wider_ranges["p0"][1]
    assert list(found.wider_ranges) == ["p0"]
    ranges = [prof_hm.Range(name, (0, 1.02)) for name in ("p0", "p1")]
    assert [note.name for note in prof_hm.next_runs(fit, 3, ranges=ranges).notes] == ["p1"]


def test_ranges_let_the_runs_pass_the_edge():
    rng, toy = np.random.default_rng(1), smooth(3, bend=0.0)
    fit = tuned(toy.runs(rng, 40), toy.data(rng, [1.1, 0.5, 0.5], 0.02))
    found = prof_hm.next_runs(fit, 30, ranges=[prof_hm.Range("p0", (0, 1.02))])
    assert 1 < max(point["p0"] for point in found.points) <= 1.02
    assert not found.wider_ranges


def test_the_runs_show_each_slope_above_their_noise():
    rng, slopes = np.random.default_rng(4), np.linspace(1, 2, 20)
    toy = Toy(lambda x: 10 + x * slopes, 1, noise=0.002)
    runs = toy.runs(rng, 200)
    fit = tuned(runs, toy.data(rng, [0.5], 1e-4))
    resolution = ((slopes / runs.errors.mean(axis=0)) ** 2).sum() ** -0.5
    for events in 1, 4:
        points = [x["p0"] for x in prof_hm.next_runs(fit, 200, events=events).points]
        assert 7 < np.std(points) / resolution * events**0.5 < 14


def test_an_emulator_that_noise_limits_asks_for_more_events():
    rng = np.random.default_rng(2)
    events = []
    for toy, count in (
        (smooth(2, bend=0.0, noise=0.05), 200),
        (smooth(5, bend=0.3, noise=1e-3), 25),
    ):
        fit = tuned(toy.runs(rng, count), toy.data(rng, np.full(toy.dimension, 0.5), 0.01))
        events.append(prof_hm.next_runs(fit, 5).events)
    assert events[0] >= 4 > events[1] == 1


def test_the_command_fills_cards_and_keeps_only_used_runs(toy):
    write("card", "seed 1{N}\nfirst {p0}\n{p1} {p2}\n")
    arguments = "tune", toy / "ipol.dat", "-d", toy / "ref", "-t", "card"
    cli(*arguments, "--next", 3)
    own = Path("tunes/card").read_text().split()
    best = load("tunes/results.json")["parameters"]["p0"]
    assert (own[1], float(own[3])) == ("19999", pytest.approx(best, abs=3e-4))
    assert Path("tunes/next/0042/card").read_text().startswith("seed 10042\n")
    write("tunes/next/0040/out.yoda", "the generator's output")
    cli(*arguments[:4], "--discrepancy", "5%")
    assert [path.name for path in Path("tunes/next").glob("0*")] == ["0040"]
    assert not Path("tunes/card").exists()
    assert "cannot choose runs" in refusal(
        "tune", toy / "classic.dat", "-d", toy / "ref", "-o", "c", "--next", 3
    )


def test_new_runs_are_numbered_after_added_ones_by_tunes_and_matches():
    rng, toy = np.random.default_rng(3), smooth(2)
    runs = toy.runs(rng, 20)
    runs = replace(runs, names=(*runs.names[:-1], "tunes/next/0077"))
    fit = tuned(runs, toy.data(rng, [0.4, 0.6], 0.02))
    found = prof_hm.match(fit.model, fit.target, particles=200, jobs=1)
    assert prof_hm.save_next_runs(prof_hm.next_runs(fit, 1), "near") == ["0078"]
    assert prof_hm.save_next_wave(found, 1, "wave") == ["0078"]
