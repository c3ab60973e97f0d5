"""Learn a block's beliefs from its runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, ratio
from prof_hm.core.parallel import Item, Result, parallel_map, processes_for
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import DEGREE, Kernel
from prof_hm.surrogates.emulator.kernel_fit import Updates
from prof_hm.surrogates.emulator.kernel_prior import KernelPrior
from prof_hm.surrogates.emulator.scaled import Scaled, principal_axes
from prof_hm.surrogates.emulator.start import Guess
from prof_hm.surrogates.emulator.transform import IDENTITY
from prof_hm.surrogates.emulator.update import Balance, Update
from prof_hm.surrogates.emulator.wild import gross, wild_values
from prof_hm.surrogates.siblings import Siblings

MOST_RANK = 1200
"""Beliefs are adjusted by at most this many combinations of the runs."""

_FIRST_STEPS, _MOST_STEPS = 1, 8  # of the kernel search, before and after the scale is chosen
_SWITCH = 3.0  # a gain in log-likelihood that noise does not give: odds of 20 to 1
_FITTED = 3  # numbers that the noise of such weights would enter: a level and its slopes
_POOLED_BINS = 3  # on each side; rare large weights fall in neighbouring bins about as often
_MOST_LEVERAGE = 0.4  # its estimate is linear, and would diverge with few runs
_LOOSE = 2.0  # a fitted number both errs itself, and hides as much of the noise
_CHANCE = 2.0  # standard deviations of a measured noise, within which it is no excess
_TAUGHT = 0.5  # of the weights in a kernel's sums; the prior holds the rest
_TIE = 1e-6  # of the noise; it orders the axes without any response, or rounding would
_WEAKEST = 0.1  # of the combinations kept; if these are mostly noise, so are those left out


def fit_block(
    points: Floats,
    values: Floats,
    errors: Floats,
    spike: Bools,
    doubted: Bools,
    bins: Ints,
    prior: KernelPrior,
    powers: Sequence[float],
    siblings: Siblings | None = None,
    guess: Guess | None = None,
) -> tuple[Beliefs, Update]:
    """Choose the scale, the kernel and the components of a block, and set wild values aside.

    The ``doubted`` runs are judged by a fit that they take no part in. A ``guess`` for these
    inputs is kept while it serves, and is otherwise where the search starts.
    """
    scales = [Scaled.of(values, errors, spike, power, siblings) for power in powers]
    parameters = points[:, : len(prior.warp) - prior.drivers(points)]
    rows = scales[0].sample(parameters, siblings)
    suspects = gross(values) & ~spike | doubted[:, None]
    some = [one.take(rows) for one in scales]
    updates = Updates(points[rows], siblings and siblings.take(rows))
    plain = powers.index(IDENTITY) if IDENTITY in powers else 0
    fits = guess and guess.scale in powers and len(guess.kernel.warp) == len(prior.warp)
    start = (powers.index(guess.scale), guess.kernel) if guess and fits else None
    if guess and start and guess.serves(scales[start[0]].precision):
        (choice, kernel), searched = start, guess.searched
    else:
        start = start if start and start[1].amplitude[DEGREE] else None  # a bare one has no slope
        choice, kernel, suspects[rows] = _choose(
            updates, values[rows], suspects[rows], some, plain, prior, start
        )
        searched = float(scales[choice].precision.sum())
    scaled = scales[choice]
    if siblings:
        siblings = scaled.likeliest(siblings, kernel, points, scaled.outputs(), suspects)
        update = _sufficient_update(
            scaled, partial(update_of, kernel, points, scaled.precision, siblings)
        )
    elif len(rows) == len(points) <= MOST_RANK:
        update = updates.of(kernel, scaled.precision)
    else:
        matrix = kernel.matrix(points)
        update = _sufficient_update(scaled, lambda n: Update.of(matrix, scaled.precision, rank=n))
    wild = wild_values(scaled, update, kernel.scaled(points), suspects)
    beliefs = _beliefs(scaled, scaled.filled(update, wild), wild, kernel, update, bins)
    if siblings:
        beliefs = replace(beliefs, drift=siblings.drift, jitter=siblings.jitter)
    lacking = _lacking_weights(values, errors, spike) * scaled.transform.forward(values)[1] ** 2
    nugget = beliefs.nugget + column_mean(lacking) / beliefs.unit**2
    return replace(beliefs, nugget=nugget, searched=searched), replace(update)  # without its caches


def across_cores(
    fit: Callable[[Item], Result], items: Sequence[Item], runs: int
) -> Iterator[Result]:
    """Yield the result for each item, of a ``fit`` that calls `fit_block` with so many runs."""
    seconds, vectors = 0.005 + (runs / 1200) ** 2, 8 * runs * min(runs, MOST_RANK)  # bytes
    return parallel_map(fit, items, processes_for(len(items) * seconds), lambda _: 2 * vectors)


def _lacking_weights(values: Floats, errors: Floats, spike: Bools) -> Floats:
    """Return the variance of each bin's average that comes from the large weights which its
    neighbours show, and which its own runs happen to lack."""
    level = np.abs(column_mean(values))
    own = ratio(column_mean(np.where(spike, errors**2, 0 * values)), level**2)
    near = np.abs(np.subtract.outer(*2 * [np.arange(len(own))])) <= _POOLED_BINS
    # A weight is no larger than it was where it was seen, however full this bin is.
    pooled = np.minimum(near @ own * level**2, near @ (own * level**2)) / near.sum(axis=1)
    return _FITTED * np.maximum(pooled - own * level**2, 0.0) / np.isfinite(values).sum(axis=0)


def _sufficient_update(scaled: Scaled, of_rank: Callable[[int], Update]) -> Update:
    """Of many runs, use only half of `MOST_RANK` combinations if the rest are mostly noise."""
    if len(scaled.z) > MOST_RANK:
        half = of_rank(MOST_RANK // 2)
        balance = half.balance(scaled.outputs(), scaled.prior_runs)
        if (balance.signal * balance.noise).max() * np.quantile(half.values, _WEAKEST) < 1:
            return half
    return of_rank(MOST_RANK)


def _choose(
    updates: Updates,
    values: Floats,
    suspects: Bools,
    scales: list[Scaled],
    plain: int,
    prior: KernelPrior,
    start: tuple[int, Kernel] | None,
) -> tuple[int, Kernel, Bools]:
    """Return which of the scales to use, the kernel, and the values that look wild.

    ``plain`` is the scale on which a bare polynomial is tried. The ``suspects`` take no part.
    A ``start`` is a scale and a kernel that suits it, and that has beaten the others before.
    """
    first, kernel = start or (0, prior)
    scaled = scales[first]

    def mended(scaled: Scaled, kernel: Kernel, earlier: Bools) -> tuple[Floats, Bools]:
        update = updates.of(kernel, scaled.precision)
        wild = suspects | wild_values(scaled, update, kernel.scaled(updates.points), earlier)
        return scaled.filled(update, wild), wild

    def miss(scaled: Scaled, kernel: Kernel) -> float:
        return _miss(scaled, updates.of(kernel, scaled.precision), values, wild, weight)

    if prior.slant.size and not start:
        kernel = scaled.evidence(updates, scaled.clipped()).aimed(prior)
    z, wild = mended(scaled, kernel, suspects)
    if not start:
        kernel = scaled.evidence(updates, z).fit(prior, _FIRST_STEPS, kernel)
    # Each miss counts by its own deviation, or runs with huge responses would choose for all.
    expected, deviation, _ = scaled.left_out(update := updates.of(kernel, scaled.precision), z)
    usual = np.maximum(scaled.transform.back(expected)[0], 0.0)
    weight = (scaled.transform.forward(usual)[1] / scaled.unit / deviation) ** 2
    # The first scale is left only for a clear gain. The others weigh the runs much as it does, so
    # only one that may then win needs an update of its own.
    handicap = _SWITCH * np.sqrt(values.shape[1]) * (np.arange(len(scales)) > 0)
    costs = [_miss(one, update, values, wild, weight) for one in scales]
    for k, other in enumerate(scales):
        unlike = np.log(ratio(other.precision, scaled.precision, 1.0)).var() * values.size / 2
        hoped = costs[k] + handicap[k] - (0 if start else unlike)
        if k != first and hoped < costs[first] + handicap[first]:
            costs[k] = miss(other, kernel)
    choice = int(np.argmin(costs + handicap))
    scaled = scales[choice]
    z, wild = mended(scaled, kernel, wild)
    evidence = scaled.evidence(updates, z)
    kernel = evidence.searched(prior, _MOST_STEPS, kernel)
    kernel = evidence.prune(prior, kernel)

    # A bare polynomial of the values themselves is taken, if it predicts as well. Runs that
    # are left out whole are too blunt a test of that for the precise differences within them.
    hopeful = costs[plain] <= costs[choice] + (0 if kernel.slant.size else handicap.max())
    if start or updates.siblings or not hopeful:
        return choice, kernel, wild
    best, least = (choice, kernel), miss(scaled, kernel)
    for degree in 2, 1:
        amplitude = np.where(np.arange(len(kernel.amplitude)) < degree, kernel.amplitude, 0.0)
        bare = replace(kernel, warp=0 * kernel.warp, amplitude=amplitude)
        cost = miss(scales[plain], bare) if amplitude.any() else np.inf
        if cost > least + _SWITCH * values.shape[1]:
            break
        best, least = ((plain, bare), cost) if cost <= least else (best, least)
    return *best, wild


def _miss(scaled: Scaled, update: Update, values: Floats, wild: Bools, weight: Floats) -> float:
    """Return the leave-one-out error in the bins' own units, as a negative log-likelihood.

    Each value has a ``weight``, the same on every scale.
    """
    expected, _, noise = scaled.left_out(update, scaled.filled(update, wild))
    mean = replace(scaled.transform, bias=noise * scaled.unit**2).back(expected)[0]
    square = np.where(wild, np.nan, (values - mean) ** 2 * weight)
    return float(update.tests / 2 * np.log(column_mean(square) + 1e-30).sum())


def _beliefs(
    scaled: Scaled, z: Floats, wild: Bools, kernel: Kernel, update: Update, bins: Ints
) -> Beliefs:
    def balance_of(outputs: Floats) -> Balance:
        likeliest = update.balance(outputs, scaled.prior_runs)
        return update.checked(outputs, likeliest, scaled.prior_runs)

    used, runs = scaled.precision > 0, update.worth()
    by_bin = balance_of(bare := scaled.outputs(z))
    # Half of each bin's measured noise is believed, since the estimate is itself noisy.
    size = np.sqrt(by_bin.noise) ** np.where(scaled.stated, 0.5, 1.0)
    fitted = z - update.noise(update.solve(bare, by_bin)) * scaled.unit
    outputs = scaled.outputs(scaled.transform.unbiased(z, fitted)) / size
    rotation, shaped = _components(replace(scaled, unit=scaled.unit * size), outputs, update)
    balance = balance_of(outputs @ rotation)
    noise = rotation**2 @ balance.noise

    # Each component that carries signal costs every bin one fitted loading, and the kernel's own
    # numbers are shared among those components.
    strength = update.values.sum() * balance.signal
    strong = strength / (strength + len(bins))
    loadings = strong.sum() * (1 - strong.sum() / len(bins)) * shaped
    slanted = _TAUGHT * np.count_nonzero(kernel.slant)
    numbers = (np.count_nonzero(kernel.relevance) + 2 + slanted) / len(bins)
    leverage = min((loadings + numbers) / runs, _MOST_LEVERAGE)

    # Scatter that the stated errors cannot account for may be structure that the kernel missed.
    excess = noise * size**2 - scaled.stated * (1 + _CHANCE * np.sqrt(2 / update.tests))
    gaps = (wild | np.isnan(scaled.z)) & used[:, None]
    return Beliefs(
        bins,
        kernel,
        scaled.transform,
        scaled.unit * size,
        scaled.precision,
        rotation,
        balance.signal,
        balance.noise,
        nugget=np.maximum(excess, 0.0) / size**2,
        inflation=used.sum() / (used.sum() - gaps.sum(axis=0)),
        imputed=np.column_stack([*np.nonzero(gaps), z[gaps]]),
        overfit=1 / (1 - leverage),
        rank=len(update.values),
        loadings=_LOOSE * leverage * runs,
        tangents=True,
        widening=1 + min(slanted / runs, _MOST_LEVERAGE),
        finest=max(1.0, float(update.average @ scaled.precision)),
    )


def _components(scaled: Scaled, outputs: Floats, update: Update) -> tuple[Floats, float]:
    """Return the principal axes of the fitted response, the strongest first, and the share of
    their entries that was fitted.

    Neighbouring bins mostly respond alike. The response is then fitted as smooth shapes, of which
    the rougher hold only noise and drop out, so that the axes are smooth too.
    """
    bases = scaled.smooth_axes(), np.eye(outputs.shape[1])
    fits = [(axes, update.balance(outputs @ axes, scaled.prior_runs)) for axes in bases]
    axes, balance = min(fits, key=lambda fit: fit[1].cost.sum())
    shapes = outputs @ axes
    spread = update.spread(shapes - update.noise(update.solve(shapes, balance)))
    turn = principal_axes(spread + np.diag(np.linspace(_TIE, 0, len(spread))))
    return axes @ turn, float((1 - update.damping(balance.signal)[-1]).mean())
