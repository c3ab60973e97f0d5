import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, cli, load, read_points, refusal, write
from numpy.testing import assert_allclose
from scipy.special import softmax
from toys import Toy, smooth, waves, write_data, write_runs

import prof_hm
from prof_hm import Discrepancy, Matching, Rule
from prof_hm.core.histogram import histograms_of
from prof_hm.core.target import Reference
from prof_hm.formats.parameters import format_parameters
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.selection import principal_variables

NONE = (Discrepancy((0.0,)),)
QUICK = ("--particles", 300, "-n", 200)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def matched(toy, *options):
    cli("match", toy / "ipol.dat", "-d", toy / "ref", *QUICK, *options)
    return load("match/summary.json")


def exact(function, dimension, rng, bins, order=2):
    toy = Toy(function, dimension, bins, noise=1e-8)
    corners = np.vstack([np.zeros(dimension), np.ones(dimension), rng.random((40, dimension))])
    return prof_hm.train(toy.runs(rng, corners), prof_hm.Recipe("polynomial", order))


def measured(model, value, error):
    size = len(model.binning)
    return prof_hm.target(
        model, Reference(histograms_of(model.binning, np.full(size, value), np.full(size, error)))
    )


def test_the_papers_rule_gives_the_closed_form_box(rng):
    model = exact(lambda x: 1 + x, 3, rng, 1)
    settings = Matching(Rule(cutoff=3), (Discrepancy.parse("2%"),))
    found = prof_hm.match([(model, measured(model, 1.5, 0.04))], settings)
    assert found.volume == pytest.approx(0.3**3, rel=0.2)  # 3 * hypot(0.04, 0.03) each way
    assert_allclose(
        [found.sample.min(axis=0), found.sample.max(axis=0)], [[0.35] * 3, [0.65] * 3], atol=0.005
    )
    assert found.region.judge(np.array([0.7, 0.5, 0.55]))["implausibility"] == pytest.approx(
        4, rel=1e-4
    )
    second = prof_hm.match(
        [(model, measured(model, 1.5, 0.05))], Matching(Rule(nth=2, cutoff=3), NONE)
    )
    assert second.volume == pytest.approx(0.3**3 + 3 * 0.3**2 * 0.7, rel=0.1)
    drawn = found.posterior(2000)
    assert drawn.effective_size > 1000
    assert_allclose(drawn.points.std(axis=0), 0.0493, rtol=0.07)  # a normal of 0.05, cut at 3 sigma


@pytest.mark.parametrize("nth", [1, 2])
def test_the_volume_of_a_slab_in_each_of_many_parameters(nth, rng):
    model = exact(lambda x: 1 + np.tile(x, nth), 20, rng, 1, order=1)
    found = prof_hm.match(
        [(model, measured(model, 1.5, 0.1))],
        Matching(Rule(nth=nth, cutoff=3), NONE, particles=1000, points=100),
    )
    assert abs(np.log(found.volume / 0.6**20)) < 3 * found.volume_error / found.volume < 0.3


def test_the_multivariate_rule_gives_the_chi_square_ball(rng):
    model = exact(lambda x: 1 + x, 3, rng, 3)
    found = prof_hm.match(
        [(model, measured(model, 1.5, 0.02))], Matching(Rule("multivariate"), NONE)
    )
    radius = 0.02 * np.sqrt(9.348)  # chi-square of 3 bins at 97.5%, the first wave's share
    assert found.volume == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.3)


@pytest.mark.parametrize("rule", ["max", "multivariate"])
@pytest.mark.slow
def test_the_calibrated_cutoff_keeps_the_truth_on_lep(rule):
    runs = prof_hm.load_runs(LEP / "mc")
    model, rest = prof_hm.train(runs.take(np.arange(90))), runs.take(np.arange(90, 120))
    kept = []
    for i in range(30):
        data = Reference(histograms_of(rest.binning, rest.values[i], rest.errors[i]), pseudo=True)
        target = prof_hm.target(model, data)
        if not i:
            found = prof_hm.match([(model, target)], Matching(Rule(rule), particles=200, points=20))
            assert found.volume < 2e-3
        wave = found.region.cuts[0]
        likelihood = Likelihood.of(model, target, wave.likelihood.discrepancy)
        again = replace(
            wave, likelihood=likelihood, anchors=model.space.to_unit(rest.points[i : i + 1])
        )
        kept.append(again.calibrated().score(again.anchors)[0] <= 1)
    assert sum(kept) >= 27


@pytest.mark.slow
def test_real_lep_data_leave_nothing_at_two_percent_and_say_why(demo):
    flat = ("--discrepancy", "2%")
    cli("match", demo / "ipol.dat", "-d", LEP / "ref", "-w", LEP / "weights.txt", *flat, *QUICK)
    summary = load("match/summary.json")
    assert summary["empty"]
    assert "/OPAL_2003_I599181/d01-x01-y01#0" in summary["conflict"]["worst"]
    assert summary["smallest_discrepancy"] > 0.03
    weights = write(
        "w", (LEP / "weights.txt").read_text() + Path("match/conflicts.txt").read_text()
    )
    cli(
        "match",
        demo / "ipol.dat",
        "-d",
        LEP / "ref",
        "-w",
        weights,
        *flat,
        *QUICK,
        "--check",
        write("tune.dat", format_parameters(summary["conflict"]["best_fit"])),
    )
    assert not load("match/summary.json")["empty"]
    assert not load("match/check.json")["tune.dat"]["ruled_out"]


def test_an_impossible_bin_and_a_conflicting_pair_are_named(rng):
    model = exact(lambda x: 1 + x[:, [0, 0, 0, 0, 1, 1]], 2, rng, 2)
    value = np.array([1.2, 1.2, 1.8, 1.8, 1.5, 3.0])
    target = prof_hm.target(
        model, Reference(histograms_of(model.binning, value, np.full(6, 0.001)))
    )
    found = prof_hm.match(
        [(model, target)], Matching(Rule(cutoff=3), "2%", particles=300, points=100)
    )
    conflict = found.waves[0].conflict
    assert (list(conflict.bins), conflict.pairs) == (["/TOY/h002#1"], (("/TOY/h000", "/TOY/h001"),))
    # 1.5 (1 + 3 d) = 3 (1 - 3 d) is where the last histogram's two bins first meet.
    assert found.waves[0].least_discrepancy == pytest.approx(1 / 9, rel=0.03)


@pytest.mark.slow
def test_waves_shrink_and_keep_the_truth():
    volumes, kept = waves(
        smooth(8, 5, 5, bend=0.3, active=3), seed=0, count=3, runs=50, particles=300
    )
    assert kept
    assert volumes[0] > volumes[1] >= volumes[2]
    assert volumes[2] < volumes[0] / 10


def test_seeds_sample_the_same_region(rng):
    toy = smooth(3, 3, 4)
    model = prof_hm.train(toy.runs(rng, 20))
    target = prof_hm.target(model, toy.data(rng, [0.5] * 3, 0.01))
    a, b = (prof_hm.match(model, target, seed=x, particles=300, points=20) for x in (1, 2))
    assert a.waves[0].cutoff == b.waves[0].cutoff
    assert 0 < abs(a.volume - b.volume) < 3 * np.hypot(a.volume_error, b.volume_error)


def test_a_later_wave_rules_nothing_out_beyond_its_runs(rng):
    toy = Toy(lambda x: 1 + x, 1, 1, noise=1e-6)
    wide, narrow_ = (
        prof_hm.train(toy.runs(rng, np.linspace(0, top, 20)[:, None])) for top in (1.0, 0.5)
    )
    pairs = [(wide, measured(wide, 1.5, 0.1)), (narrow_, measured(narrow_, 1.5, 0.01))]
    found = prof_hm.match(pairs, Matching(Rule(cutoff=3), NONE, particles=500))
    assert found.region.contains(np.array([[0.3], [0.5], [0.7], [0.9]])).tolist() == [
        False,
        True,
        True,
        False,
    ]
    assert any("only part of the region" in note.reason for note in found.notes)


def test_principal_variables_cover_each_pattern(rng):
    a, b = rng.normal(size=(2, 200))
    assert principal_variables(np.column_stack([a, 2 * a, a / 2, b, 0 * a])).tolist() == [1, 3]


def test_one_histogram_that_holds_every_parameter_keeps_two_islands_apart(rng):
    mix = rng.normal(size=(20, 5)) * [0.3, 2, 2, 2, 2]

    def function(x):
        return 50 + np.column_stack([(2 * x[:, 0] - 1) ** 2, x[:, 1:]]) @ mix.T

    model = exact(function, 5, rng, 20)
    target = measured(model, function(np.array([[0.2, 0.6, 0.6, 0.6, 0.6]]))[0], 0.02)
    found, papers = (
        prof_hm.match(model, target, discrepancy=NONE, particles=300, points=300, **options)
        for options in ({}, {"outputs": "principal"})
    )
    assert sorted(found.sample[found.modes == i, 0].mean().round(1) for i in (0, 1)) == [0.2, 0.8]
    assert found.modes.max() == 1
    assert found.reduced_chi2.max() < found.waves[0].cutoff ** 2 / 2
    assert len(papers.waves[0].outputs) < 5
    assert papers.reduced_chi2.max() > 2 * found.reduced_chi2.max()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3, 5])
def test_a_steep_valley_keeps_its_share(seed):
    """The first bin is right at 0.2 and at 0.8, where it is three times as steep."""

    def bins(x):
        a = x[:, :1]
        return 3 + np.hstack([(a - 0.2) * (a - 0.8) / 0.6 * (1 + (a - 0.2) / 0.3), x[:, 1:]])

    toy = Toy(bins, 12, 1, noise=1e-4)
    model = prof_hm.train(toy.runs(np.random.default_rng(1), 150), jobs=1)
    data = Reference(histograms_of(toy.binning, np.r_[3, np.full(11, 3.5)], np.full(12, 0.005)))
    given = {"cutoff": 3, "discrepancy": "0%", "particles": 1000, "jobs": 1, "seed": seed}
    found = prof_hm.match(model, prof_hm.target(model, data), **given)
    assert (found.sample[:, 0] > 0.5).mean() == pytest.approx(0.25, abs=0.06)


def test_two_modes_are_found_tuned_and_sampled(rng):
    toy = Toy(
        lambda x: 1 + np.column_stack([(2 * x[:, 0] - 1) ** 2, x[:, 1]]).repeat(3, axis=1), 2, 3
    )
    write_runs(toy.runs(rng, 50), Path("mc"))
    write_data(toy.data(rng, [0.15, 0.5], 0.01), Path("ref"))
    cli("ipol", "mc")
    options = (
        "match",
        "-d",
        "ref",
        *QUICK,
        "--next",
        10,
        "-t",
        write("card.tmpl", "{p0} {p1} {N}"),
    )
    cli(*options)
    summary = load("match/summary.json")
    assert [0.35 < mode["share"] < 0.65 for mode in summary["modes"]] == [True, True]
    assert summary["parameter_blocks"] == [["p0"], ["p1"]]
    design = read_points("match/next/points.dat")[1]
    assert 3 <= (design[:, 0] < 0.5).sum() <= 7
    assert Path("match/next/0050/card").read_text() == "{} {} 0050".format(*design[0])
    assert "already has these runs" in cli(*options).output
    cli("tune", "-d", "ref", "--region", "match")
    assert sorted(
        fit["parameters"]["p0"] for fit in load("tunes/results.json")["modes"]
    ) == pytest.approx([0.15, 0.85], abs=0.02)


def test_outputs_agree_with_the_points(toy):
    cli("ipol", toy / "mc", "one.dat", "-w", write("w", "/TOY/h002"))
    cli("ipol", toy / "mc", "two.dat", "-w", write("w", "/TOY/h00[01]"))
    cli(
        "match",
        "two.dat",
        "-d",
        toy / "ref",
        *QUICK,
        "--also",
        "one.dat",
        "--combine",
        toy / "match",
        "--check",
        toy / "mc",
        "--posterior",
        50,
    )
    points, model = read_points("match/points.dat")[1], prof_hm.load_ipol("two.dat")
    drawn = read_points("match/posterior.dat")[1]
    assert len(drawn) == 50 <= load("match/summary.json")["posterior"]["effective_sample_size"]
    assert prof_hm.load_region("match")[0].contains(drawn).all()
    # The same posterior by brute force: a grid over the region's box, weighed by the likelihood.
    axes = np.linspace(points.min(axis=0), points.max(axis=0), 25).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    weights = softmax(
        -prof_hm.load_region("match")[0].likelihood.deviance(model.space.to_unit(grid)) / 2
    )
    width = np.sqrt(weights @ (grid - weights @ grid) ** 2)
    # Fifty points give a mean to 0.14 of the width, and the width to 10%.
    assert_allclose((drawn.mean(axis=0) - weights @ grid) / width, 0, atol=0.5)
    assert_allclose(drawn.std(axis=0), width, rtol=0.35)
    assert (width < 0.65 * points.std(axis=0)).all()
    assert prof_hm.load_region("match")[0].contains(points).all()
    mean, bands = (
        model.predict(points).mean,
        prof_hm.read_histograms("match/envelope.yoda").histograms,
    )
    h, wider = (
        bands["/TOY/h000"],
        prof_hm.read_histograms("match/combined_envelope.yoda").histograms["/TOY/h000"],
    )
    assert "/TOY/h002" in bands
    assert (wider.value + wider.up + 1e-9 >= h.value + h.up).all()
    assert (h.value + h.up + 1e-9 >= mean.max(axis=0)[:6]).all()
    with np.load("match/output_covariance.npz") as stored:
        assert_allclose(stored["factor"] @ stored["factor"].T, np.cov(mean.T), atol=1e-8)
    tunes = model.predict(
        np.array([list(prof_hm.read_parameters(f).values()) for f in Path("match/tunes").iterdir()])
    ).mean
    assert np.mean(np.ptp(tunes, axis=0) / np.ptp(mean, axis=0)) > 0.9
    assert sum(x["ruled_out"] for x in load("match/check.json").values()) >= 38
    matched(toy)
    assert not Path("match/check.json").exists()


def test_a_match_repeats_exactly_and_moves_with_its_ipol_file(toy):
    shutil.copy(toy / "ipol.dat", write("a/ipol.dat", ""))
    for jobs in (1, 2):
        cli("match", "a/ipol.dat", "-d", toy / "ref", *QUICK, "-j", jobs, "-o", f"a/m{jobs}")
    assert Path("a/m1/points.dat").read_text() == Path("a/m2/points.dat").read_text()
    Path("a").rename("b")
    assert prof_hm.load_region("b/m1")[0].contains(np.array([0.4, 0.6, 0.5]))[0]
    write("b/ipol.dat", "")
    with pytest.raises(prof_hm.InputError, match="missing or has changed"):
        prof_hm.load_region("b/m1")


def test_earlier_runs_are_reused(toy, rng, monkeypatch):
    matched(toy, "--discrepancy", "20%", "--check", toy / "mc")
    inside = sorted(
        f"wave1/{run}" for run, x in load("match/check.json").items() if not x["ruled_out"]
    )
    write_runs(smooth(3, 3, 6).runs(rng, read_points("match/points.dat")[1][:20]), Path("more"))
    cli("ipol", "more", "w2.dat", "--reuse", "match")
    cli("ipol", "more", "p2.dat", "--reuse", "match", "--surrogate", "polynomial", "--order", 1)
    assert 0 < len(inside) < 15
    assert len(prof_hm.load_ipol("w2.dat").runs) == 60
    assert list(prof_hm.load_ipol("p2.dat").runs.names[20:]) == inside
    monkeypatch.setattr("prof_hm.results.region._ENOUGH_RUNS", 35)
    judged = load("match/check.json")
    nearest = sorted(judged, key=lambda run: judged[run]["implausibility"])[:15]
    limited = prof_hm.with_reused("more", *prof_hm.load_region("match")).names
    assert limited[20:] == tuple(f"wave1/{run}" for run in sorted(nearest))
    summary = matched(toy, "w2.dat", "--discrepancy", "20%,1%", "--discrepancy", "/TOY/h000=5%")
    assert [w["discrepancy"] for w in summary["waves"]] == [[0.05, 0.2], [0.01, 0.05]]
    assert summary["stopping"]["advice"] == "stop"
    # The paper's section 4.3, for the wave's own runs alone.
    runs, data = prof_hm.load_runs("more"), prof_hm.load_data(toy / "ref")
    value, error = data.on(runs.binning)
    variance = error**2 + (np.repeat([0.05, 0.01, 0.01], 6) * value) ** 2 + (runs.errors**2).mean(0)
    told, chi2 = summary["waves"][1], ((runs.values - value) ** 2 / variance).mean(axis=1)
    assert (told["runs"], told["runs_reduced_chi2"]["median"]) == (
        20,
        pytest.approx(np.median(chi2)),
    )


@pytest.mark.parametrize("text", ["3", "0,03", "2,5%", "-1%", "three", "/NONE=3%", "(=3%"])
def test_doubtful_discrepancies_are_refused(text, toy):
    assert "discrepancy" in refusal(
        "match", toy / "ipol.dat", "-d", toy / "ref", f"--discrepancy={text}"
    )


@pytest.mark.parametrize(
    ("noise", "runs", "bend", "advice"),
    [(1e-4, 20, 0.4, "another wave"), (0.2, 100, 0.0, "more events per run")],
)
def test_advice(noise, runs, bend, advice, rng):
    toy = smooth(3, bend=bend, noise=noise)
    model = prof_hm.train(toy.runs(rng, runs))
    found = prof_hm.match(
        [(model, prof_hm.target(model, toy.data(rng, [0.5] * 3, 0.002)))],
        Matching(discrepancy=NONE, particles=300, points=100),
    )
    assert prof_hm.save_match(found, "match")["stopping"]["advice"] == advice


def test_a_constant_parameter_shifts_no_column_of_the_tables(rng):
    toy = smooth(2, 1)
    runs = toy.runs(rng, 15)
    points = np.column_stack([runs.points, np.full(15, 7.5)])
    model = prof_hm.train(replace(runs, parameters=("p0", "p1", "c"), points=points), jobs=1)
    target = prof_hm.target(model, toy.data(rng, [0.5, 0.5], 0.05))
    found = prof_hm.match(model, target, particles=100, points=20, jobs=1)
    prof_hm.save_match(found, "match", tunes=0)
    for name in ("points", "extent"):
        rows = csv.DictReader(Path(f"match/{name}.csv").read_text().splitlines())
        assert {(row["mode"], None in row) for row in rows} == {("1", False)}


def test_earlier_runs_at_one_point_are_all_reused_once(toy, rng):
    region, generator = prof_hm.load_region(toy / "match")[0], smooth(3, 3, 6)
    first = generator.runs(rng, np.tile(rng.random((5, 3)), (2, 1)))
    models = [prof_hm.train(first, prof_hm.Recipe("polynomial", 1))]
    second = prof_hm.with_reused(generator.runs(rng, 4), region, models)
    assert np.array_equal(second.values[4:], first.values)
    models.append(prof_hm.train(second, prof_hm.Recipe("polynomial", 1)))
    assert len(prof_hm.with_reused(generator.runs(rng, 3), region, models)) == 3 + 4 + 10


def test_an_earlier_run_is_reused_beside_a_new_one_at_its_point(toy, rng):
    region, generator = prof_hm.load_region(toy / "match")[0], smooth(3, 3, 6)
    first = generator.runs(rng, 8)
    prof_hm.save_model(prof_hm.train(first, prof_hm.Recipe("polynomial", 1)), "first.dat")
    models = [prof_hm.load_ipol("first.dat")]
    both = prof_hm.with_reused(generator.runs(rng, first.points[:3]), region, models)
    assert np.array_equal(both.values[3:], first.values)
    fewer_bins = first.take(np.arange(3)).on(smooth(3, 2, 6).runs(rng, 1).binning)
    rounded = replace(fewer_bins, values=fewer_bins.values.astype("f4").astype(float))
    assert len(prof_hm.with_reused(rounded, region, models)) == 8
