"""Generator cards of a tune and of its variations: their digits, comments and seeds."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from prof_hm.core.arrays import Ints
from prof_hm.core.binning import analysis_of
from prof_hm.core.errors import listing
from prof_hm.core.version import VERSION
from prof_hm.formats.run_writer import Files, Layout, run_number
from prof_hm.results.run_numbers import first_unused
from prof_hm.tuning.tune import Tune, solution_of

VARIATIONS, EIGENTUNES = 1, 1000
"""How far below the tune's ``{N}`` these start to count down."""

_OF_ERROR, _OF_RANGE = 0.1, 5e-4
"""The most that a card's last digit may be worth. The error is that with all other parameters
held, since rounding ignores correlations. `verify` knows a tune's run within 1e-3 of a range."""


def varying(tune: Tune) -> Ints:
    """Return the parameters that have an error and take any value."""
    fit = solution_of(tune)
    return np.flatnonzero(fit.extent.free & (np.diag(fit.covariance) > 0))


def decimals_of(tune: Tune) -> dict[str, int]:
    """Return the places after the point that mean something, for each parameter that varies."""
    space, moving = tune.space, varying(tune)
    covariance = tune.local_covariance[np.ix_(moving, moving)]
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(errors, errors)
    held = errors / np.sqrt(np.diag(np.linalg.inv(correlation + 1e-9 * np.eye(len(moving)))))
    worth = np.minimum(_OF_ERROR * held, _OF_RANGE * space.width[moving])
    return {space.names[i]: -math.floor(math.log10(x)) for i, x in zip(moving, worth, strict=True)}


def rounded(tune: Tune, values: Mapping[str, float]) -> dict[str, float]:
    """Drop the digits that mean nothing, staying within the bounds. Fixed values stay as given."""
    found, decimals = dict(values), decimals_of(tune)
    bounds = solution_of(tune).search.bounds(tune.space)
    for name, low, high in zip(tune.space.names, *bounds, strict=True):
        if (places := decimals.get(name)) is not None:
            near = (round(float(values[name]) + k * 10.0**-places, places) for k in (0, 1, -1))
            found[name] = next((x for x in near if low <= x <= high), values[name])
    return found


def last_number(tune: Tune) -> int:
    """Return the tune's ``{N}``: 9999, with more nines if those in use come near it."""
    runs = tune.model.runs
    numbers = (run_number(Path(name).name) for name in (runs.names if runs else ()))
    used = [first_unused([tune.model]) - 1, *(int(x) for x in numbers if x.isdecimal())]
    highest = max((x for x in used if x < 10**7), default=0)
    return 10 ** max(4, len(str(2 * highest))) - 1


def cards(
    tune: Tune, layout: Layout | None, values: Mapping[str, float], what: str, serial: int
) -> Files:
    """Return the files of a run that comes from a tune. Its cards say ``what`` it is.

    The comment holds no date or place, so that the same tune always gives the same card.
    """
    layout, paths, model = layout or Layout(), tune.fitted_histograms, tune.model
    analyses = list(dict.fromkeys(map(analysis_of, paths)))
    hashes = [sha[:12] for sha in model.origin.get("files", {}).values()]
    fit = (
        f"{'Its last stage' if tune.held else 'The tune'} has chi2 {tune.chi2:.1f} for {tune.ndof} "
        f"degrees of freedom. The fit is to {len(paths)} histograms of {listing(analyses, 20)}."
    )
    lines = [
        f"Written by prof_hm {VERSION}: {what}.",
        *textwrap.wrap(fit, 96),
        *[f"The SHA-256 of its ipol file starts with {listing(hashes)}."] * bool(hashes),
    ]
    fields = {"N": str(last_number(tune) - serial)}
    layout.files(values, fields)  # a faulty field is named by its line in the user's own file
    commented = [template.commented(lines) for template in layout.templates]
    return replace(layout, templates=commented).files(values, fields)


def cards_of_tune(tune: Tune, layout: Layout | None) -> Files:
    """Return the files of a run at the best fit."""
    return cards(tune, layout, rounded(tune, tune.parameters), "the central tune", 0)


def cards_of_variations(
    tune: Tune, layout: Layout | None, points: Mapping[str, Mapping[str, float]]
) -> Files:
    """Return the files of each variation's run, in a folder of its name."""
    files: Files = {}
    for i, (run, values) in enumerate(points.items()):
        what = f"the variation {run}; add the {len(points) // 2} pair(s) in quadrature"
        own = cards(tune, layout, values, what, VARIATIONS + i)
        files |= {f"{run}/{name}": file for name, file in own.items()}
    return files
