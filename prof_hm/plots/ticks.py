"""Round values along an axis, and how they are written."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from prof_hm.core.arrays import Floats
from prof_hm.plots.labels import plain_text

Ticks = tuple[Floats, list[str]]


def _power(value: float) -> str:
    digits, _, exponent = f"{value:.9e}".partition("e")
    text = plain_text(f"${float(digits):.10g}\\times10^{{{int(exponent)}}}$")
    return f"{value:g}" if value in (0, 1) else text.removeprefix("1×")


def linear_ticks(low: float, high: float, most: int, *, whole: bool = False) -> Ticks:
    """Return up to about ``most`` round values between two ends, with their texts."""
    locator = MaxNLocator(max(most, 2), steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole)
    values = np.array(locator.tick_values(low, high))
    step = values[1] - values[0]
    values = np.round(values[np.abs(values - np.clip(values, low, high)) < 1e-6 * step] / step)
    values, digits = values * step + 0.0, max(0, -int(np.floor(np.log10(1.001 * step))))
    plainly = 1e-3 <= max(abs(low), abs(high)) < 1e7
    texts = [f"{x:,.{digits}f}" if plainly else _power(x) for x in values]
    return values, [text.replace("-", "−") for text in texts]


def log_ticks(low: float, high: float, most: int) -> Ticks:
    """Return the same for a log axis. Minor ticks have no text."""
    if high < 5 * low:
        return linear_ticks(low, high, most)
    first, last = np.floor(np.log10([low, high])).astype(int)
    decades = np.log10(high) - np.log10(low)
    named = (1, 2, 5) if decades < max(1.3, most / 2.5) else (1, 3) if decades < 2 else (1,)
    stride = max(1, min(int(np.ceil(decades / most)), int(decades / 2)))
    plainly = low > 1e-3 and high < 1e7
    values, texts = [], []
    for exponent in range(first - first % stride, last + 1, stride):
        for digit in range(1, 10 if stride == 1 else 2):
            if low <= (x := float(f"{digit}e{exponent}")) <= high:
                values.append(x)
                texts.append((f"{x:,.10g}" if plainly else _power(x)) if digit in named else "")
    return np.array(values), texts
