"""What a report draws over each histogram's data."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from prof_hm import api
from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, announce, caution
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.likelihood.measures import PLAIN
from prof_hm.matching.wording import raised_level
from prof_hm.plots.canvas import BLUE, ORANGE, look
from prof_hm.plots.histograms import Layer, Picture, pictures
from prof_hm.plots.subject import Subject
from prof_hm.plots.view import View, views_of
from prof_hm.tuning.eigentunes import eigentunes, shifts_of
from prof_hm.tuning.tune import solution_of


def _band(given: Mapping[str, Histogram], binning: Binning) -> Floats:
    """Return central values and the two ends of their errors over a binning, as rows."""
    found = np.full((3, len(binning)), np.nan)
    for axis, at in binning:
        if h := given.get(axis.path):
            ends = np.array([h.value, h.value - h.down, h.value + h.up])
            found[:, at] = gather(ends, pair_bins(axis, h.axis))
    return found


def layers_of(subject: Subject) -> tuple[list[Layer], list[Layer]]:
    """Return the layers of the main figures, and those of the figures wave by wave."""
    likelihood, tune, match = subject.objective.likelihood, subject.tune, subject.match
    binning = likelihood.whole.binning
    best = likelihood.whole.surrogate.mean(subject.start[None])[0]
    # Envelopes are not normalised, so they take the best fit's factor.
    factor = likelihood.whole_factor(best)
    main, waves, best = [], [], best * factor
    if match and match.envelopes:
        bands = [_band(one, binning) * factor for one in match.envelopes]
        main.append(Layer(f"Region{raised_level(match.summary)}", ORANGE, None, *bands[-1][1:]))
        if match.fitting:
            _, low, high = _band(match.fitting, binning) * factor
            main.append(Layer("Part that fits", ORANGE, None, low, high, 0.6))
        shades = [to_hex(c) for c in colormaps["YlGnBu"](np.linspace(0.15, 0.55, len(bands)))]
        for k, (_, low, high) in enumerate(bands):
            waves.append(Layer(f"Wave {k + 1}", shades[k], None, low, high, 1.0))
    for k, (label, other) in enumerate(subject.others.items(), 2):
        band, (colour, dash) = _band(other, binning), look(k, 1)
        line, low, high = band * likelihood.whole_factor(band[0])
        main.append(Layer(label, colour, line, low, high, 0.6, dash, "////"))
    if tune:
        sides = np.zeros((2, 1, len(binning)))
        if solution_of(tune).extent.free.any():
            sides = shifts_of(tune, eigentunes(tune))
        down, up = np.linalg.norm(sides, axis=1)
        if tune.calibrated:
            rest = np.linalg.norm([*tune.other_errors().values()], axis=0)
            low, high = best - np.hypot(down, rest), best + np.hypot(up, rest)
            name = "68% band, with emulator and discrepancy"
            main.append(Layer(name, BLUE, None, low, high, 0.15))
        main.append(Layer("Best fit, with eigentunes", BLUE, best, best - down, best + up, 0.4))
    else:
        main.append(
            Layer("Best fit" if match and match.envelopes else "Best fit, ruled out", BLUE, best)
        )
    return main, waves if len(waves) > 1 else []


def subject_views(subject: Subject) -> list[View]:
    """Return the histograms of a report. A match leaves out the bins that it cannot trust."""
    objective, reference = subject.objective, None
    target = objective.target
    if not target.lineup and subject.data:  # a match stores the data of its own bins only
        try:
            reference = api.load_data(subject.data, target.binning.paths, pseudo=target.pseudo)
        except (InputError, OSError) as error:
            reason = f"are not drawn in the bins that were left out of the match: {error}"
            announce([caution("data", subject.data, reason)])
    plain = subject.measures[PLAIN]
    fitted, chi2 = plain.objective.target.bins, np.full(len(target.bins), np.nan)
    chi2[np.isin(target.bins, fitted)] = plain.terms
    return list(views_of(objective.likelihood, reference, chi2, fitted))


def histogram_pictures(
    subject: Subject, views: list[View], main: list[Layer], waves: list[Layer]
) -> Iterator[Picture]:
    """Yield the figures of a report's histograms."""
    whose = "at the best fit" if subject.match or subject.others else ""
    if subject.objective.likelihood.discrepancy.any():
        whose = "with discrepancy"
    yield from pictures(views, main, subject.data, "", whose)
    if waves:
        yield from pictures(views, waves, subject.data, "_waves", whose)
