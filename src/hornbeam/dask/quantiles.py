"""Weighted quantiles of values that lie on many workers: exact, and found a byte at a time.

A float's bits, with the sign turned round, sort as it does. For each group the workers weigh the values that
begin with the bytes found so far, by their next byte. In decimal digits, for the third of 12, 15, 31, 34, 38:

    by first digit            1: 2    3: 3            two lie below 3, so it begins with 3
    those with 3, by second   1: 1    4: 1    8: 1    so it is 31
"""

from collections.abc import Callable

import numpy as np

from hornbeam.learn.boosting.leaf_quantiles import SLACK
from hornbeam.runtime.jit import inline, unsigned

_SIGN = np.uint64(1 << 63)


def select(weigh: Callable[[np.ndarray, int], np.ndarray], n_groups: int, level: float) -> np.ndarray:
    """Each group's quantile. Where two values would do, the point between them: so two are sought for each.

    `weigh(prefixes, shift)` takes (groups, 2) prefixes, and gives (groups, 2, 256) integer weights.
    """
    prefixes = np.zeros((n_groups, 2), np.uint64)
    below = np.zeros((n_groups, 2, 1), np.int64)
    for shift in range(56, -1, -8):
        weights = weigh(prefixes, shift)
        through = below + np.cumsum(weights, axis=2)
        if shift == 56:
            totals = through[:, :, -1:]
            wanted = np.clip(
                np.ceil(totals * (level + np.array([[-SLACK], [SLACK]]))).astype(np.int64), 1, totals
            )
        byte = np.argmax(through >= wanted, axis=2, keepdims=True)
        below = np.take_along_axis(through - weights, byte, axis=2)
        prefixes = prefixes << np.uint64(8) | byte[:, :, 0].astype(np.uint64)
    return np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64).mean(axis=1)


@inline
def weigh_value(value: float, weight: int, prefixes: np.ndarray, shift: int, weights: np.ndarray) -> None:
    """Add a value's weight to its group's (2, 256) weights."""
    bits = np.float64(value + 0.0).view(np.int64)  # Adding zero drops the sign of -0.
    key = (unsigned(bits) ^ (unsigned(bits >> 63) | _SIGN)) >> unsigned(shift)
    for side in range(2):
        if key >> unsigned(8) == prefixes[side]:
            weights[side, key & unsigned(255)] += weight
