import os
from pathlib import Path

import numpy as np
from helpers import cli, read_points, refusal, write
from numpy.testing import assert_allclose


def sampled(ranges, *options):
    cli("sample", write("ranges", ranges), *options)
    return read_points("scan/points.dat")[1]


def test_latin_is_a_seeded_hypercube():
    points = sampled("a 0 1\nb 0 1", "--sampler", "latin", "-n", 10, "--seed", 3)
    assert (np.arange(10) == np.sort((10 * points).astype(int), axis=0).T).all()
    cli("sample", "ranges", "--sampler", "latin", "-n", 10, "--seed", 3, "-o", "again")
    assert Path("again/points.dat").read_text() == Path("scan/points.dat").read_text()


def test_grid_sampling():
    assert sampled("a 0 1\nb 2 4", "--sampler", "grid", "-n", 2).tolist() == [
        [0, 2],
        [0, 4],
        [1, 2],
        [1, 4],
    ]


def test_sobol_sampling():
    points = sampled("a 0 1\nb 0 1", "--sampler", "sobol", "-n", 13)
    assert (np.histogram2d(*points.T, 4, [[0, 1], [0, 1]])[0] == 1).all()


def test_normal_sampling():
    spec = f"{write('mean', '1 2')},{write('cov', '1 0.5' + chr(10) + '0.5 1')},0.1"
    points = sampled("a -9 9\nb -9 9", "--sampler", "normal", "--normal-spec", spec, "-n", 500)
    assert_allclose(points.mean(axis=0), [1, 2], atol=0.02)
    assert_allclose(np.cov(points.T), [[0.01, 0.005], [0.005, 0.01]], atol=0.002)


def test_vetoes_and_dependent_ranges():
    veto = write("veto.py", "def prof_sample_veto(p): return p['a'] < 0.3")
    points = sampled('{"a": [0, 1], "b": ["a", 1]}', "--veto", veto, "--hsphere", "-n", 50)
    assert len(points) == 50
    assert (
        (points[:, 0] >= 0.3)
        & (points[:, 1] >= points[:, 0])
        & (np.hypot(*(points - 0.5).T) <= 0.5)
    ).all()
    assert "KeyError" in refusal("sample", write("r", "x 0 1"), "--veto", veto, "-o", "other")


def test_patches_appending_and_extending():
    points = sampled("a 0 1 2\nb 0 1", "-n", 30, "--overlap-fraction", 0.2)
    assert len(np.unique(points[:, 1])) == 60
    assert 1 < points[::2, 0].max() <= 1.2
    first = Path("scan/0000.01/params.dat").read_text()
    assert len(np.unique(sampled("a 0 1 2\nb 0 1", "-n", 30)[:, 1])) == 120
    assert Path("scan/0000.01/params.dat").read_text() == first
    Path("scan/0000.00").rename("gone")
    write("job.sh.tmpl", "{N} {a:e}").chmod(0o755)
    cli("sample", "--extend", "-t", "job.sh.tmpl")
    assert Path("scan/0000.01/job.sh").read_text() == f"000001 {first.split()[1]}"
    assert os.access("scan/0000.01/job.sh", os.X_OK)
