"""Thresholds for libraries that round each value to float32 before they compare it.

Rounding keeps the order of numbers, so those whose float32 passes a test are still all the doubles up to some
limit. With that limit as the threshold, nothing needs rounding: `float32(x) <= 2.5` is `x <= 2.5000001192092896`.
"""

import numpy as np

_BEYOND_FLOAT32 = 2.0**128  # What infinity stands for when a number is rounded.


def last_at_most(thresholds: np.ndarray) -> np.ndarray:
    """The greatest doubles whose float32 is at most the thresholds."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        low = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        high = np.nextafter(low, np.float32(np.inf))
        ends = np.clip([low, high], -_BEYOND_FLOAT32, _BEYOND_FLOAT32, dtype=np.float64)
        middle = (ends[0] + ends[1]) / 2
        limits = np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))
    return np.where(thresholds == np.inf, np.inf, limits)


def last_below(thresholds: np.ndarray) -> np.ndarray:
    """The greatest doubles whose float32 is less than the thresholds."""
    return last_at_most(np.nextafter(thresholds.astype(np.float64), -np.inf))
