"""Where a threshold goes, in the gap between two neighbouring training values.

Every point of the gap parts the training rows alike. The published algorithms take its middle. A tree that is
meant to be read takes the roundest point, so that what it prints is both short and exact:

    41.3722 | 41.3875   41.38      the fewest digits
    43.3    | 43.4      43.35      never a training value, which rounding to float32 could carry across
    17      | 18        17         unless the column holds integers, which float32 keeps as they are
    09:47   | 13:05     11:00      a whole day, hour, minute or second
"""

import math

import numpy as np

from hornbeam.data.keys import midpoint
from hornbeam.data.schema import KINDS, Kind, Schema
from hornbeam.runtime.jit import inline, routine

MIDPOINT = 0
DECIMAL = 1
INTEGER = 2
CLOCK = 3

_ROUNDINGS = {Kind.NUMBER: DECIMAL, Kind.INTEGER: INTEGER} | dict.fromkeys(
    (Kind.DATETIME, Kind.INSTANT, Kind.TIME, Kind.DURATION), CLOCK
)
_CLOCK_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)  # In microseconds.
_FLOAT32_STEP = 2.0**-23
_FLOAT32_INTEGERS = 2.0**24


def column_roundings(schema: Schema, short: bool) -> np.ndarray:
    """For each column, the `rounding` that `threshold_between` takes."""
    by_kind = np.array([_ROUNDINGS.get(kind, MIDPOINT) if short else MIDPOINT for kind in KINDS], np.uint8)
    return by_kind[np.frombuffer(schema.kinds, np.uint8)]


@inline
def threshold_between(low: float, high: float, rounding: int) -> float:
    """At least `low`, and below `high`."""
    return midpoint(low, high) if rounding == MIDPOINT else _roundest(low, high, rounding)


@routine
def _roundest(low: float, high: float, rounding: int) -> float:
    if not 1e-300 < high - low < 1e300:
        return midpoint(low, high)
    if rounding == CLOCK:
        return _roundest_time(low, high)
    decimal = _shortest_decimal(low, high)
    if rounding == INTEGER and abs(decimal) < _FLOAT32_INTEGERS:
        return max(np.floor(decimal), low)
    return decimal


@inline
def _shortest_decimal(low: float, high: float) -> float:
    """Of equally short ones, the nearest to the middle."""
    middle = midpoint(low, high)
    gap = high - low
    margin = min(gap / 4, _FLOAT32_STEP * max(abs(low), abs(high)))
    # The gap holds at most one multiple of the first power of ten, and its middle half holds one of the last.
    coarsest = math.ceil(math.log10(gap))
    for exponent in range(coarsest, coarsest - 3, -1):
        power = math.pow(10.0, float(abs(exponent)))
        decimal = np.rint(middle / power) * power if exponent > 0 else np.rint(middle * power) / power
        if low + margin < decimal < high - margin:
            return decimal + 0.0
    return middle


@inline
def _roundest_time(low: float, high: float) -> float:
    middle = midpoint(low, high)
    for step in _CLOCK_STEPS:
        time = np.rint(middle / step) * step
        if low < time < high:
            return time + 0.0
    return middle
