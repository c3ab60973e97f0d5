"""How far a table's printed bin edges may lie from the true ones."""

import numpy as np

from prof_hm.core.arrays import Floats

_NOISE = 1e-6  # of a bin's place: YODA prints seven digits, and a float32 holds as many
_COARSEST = 0.4  # of a bin's width: edges in coarser steps, such as 0, 1, 2, were chosen as such
_UNSEEN = 0.002  # of a bin's width: what the trailing zeros of such edges may hide


def edge_tolerance(low: Floats, high: Floats) -> Floats:
    """Return the rounding error that each low and high edge may have, of shape ``(2, n_bins)``.

    The precision is read off the numbers, since converting a table pads its digits with zeros.
    If neighbours fail to meet by about that much, centres and half-widths were what was rounded.
    """
    finite = np.isfinite(low) & np.isfinite(high)
    edges = np.nan_to_num([low, high], posinf=0.0, neginf=0.0)
    room = np.where(finite, edges[1] - edges[0], 0.0)
    if not room.any() and len(low) > 1:  # points have as much room as lies between them
        steps = np.abs(np.diff(edges[0]))
        room = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    room = np.where(room > 0, room, 0.1 * np.abs(edges).max(axis=0))
    noise = _NOISE * np.abs(edges).max(axis=0)
    unit = _last_digit(edges, noise, room)
    halves = np.array([edges[1] + edges[0], edges[1] - edges[0]]) / 2
    doubled = np.maximum(unit, _last_digit(halves, noise, room).mean(axis=0))
    gaps = np.abs(edges[0, 1:] - edges[1, :-1])
    ragged = (gaps > 2 * noise[1:]) & (gaps <= doubled[0, 1:] + doubled[1, :-1] + noise[1:])
    return np.maximum(doubled if ragged.any() else unit / 2, _UNSEEN * room) + noise


def _last_digit(numbers: Floats, noise: Floats, room: Floats) -> Floats:
    """Return the unit of each number's last digit, or 0 if the numbers do not look rounded.

    They may share a count of decimals or of significant digits; the coarser reading holds.
    """
    shown = np.abs(numbers) > noise
    found = np.zeros_like(numbers)
    if not shown.any():
        return found
    leading = 10 ** np.floor(np.log10(np.where(shown, np.abs(numbers) + noise, 1.0))) * shown
    for first in (np.full_like(numbers, leading.max()), leading):
        for unit in (first / 10**digits for digits in range(12)):
            counts = np.round(np.divide(numbers, unit, out=np.zeros_like(unit), where=shown))
            if (np.abs(numbers - counts * unit) <= noise).all():
                step = np.gcd.reduce(counts.astype(np.int64), axis=None)
                step = step if step <= 10 or step % 5 == 0 else 1  # 0, 1.57, 3.14 are not round
                coarse = step * unit > _COARSEST * room
                if coarse[shown].mean() < 0.5:
                    # A round 20 or 300 is a whole number, and not a single significant digit.
                    two_digits = np.where(unit > 1, np.minimum(unit, leading / 10), unit)
                    found = np.maximum(found, two_digits)
                break
    return found
