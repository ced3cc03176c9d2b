"""Monotonic constraints, for every learner.

A column's *direction* is 1 if predictions must not fall as it rises, -1 if they must not rise, and 0 if they
are free. A split on such a column must have its children's values in that order. It then passes a bound down
each side, so that no later split undoes the order. With direction 1:

                 bounds (-inf, inf)
                /                  \\
         value 3                    value 7         The middle is 5,
    bounds (-inf, 5)           bounds (5, inf)      so no leaf on the left exceeds one on the right.
"""

from hornbeam.runtime.jit import inline
from hornbeam.runtime.lanes import Lanes


@inline
def clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


@inline
def in_order(direction: Lanes, left: Lanes, right: Lanes, slack: float) -> Lanes:
    """Whether the children's values follow the direction, or miss it by no more than `slack`."""
    return (right - left) * direction >= -slack


@inline
def child_bounds(lower: float, upper: float, middle: float, direction: int, side: int) -> tuple[float, float]:
    """The bounds of the left (0) or right (1) child. `middle` is half way between the children's values."""
    if direction == 0:
        return lower, upper
    middle = clip(middle, lower, upper)
    is_higher_child = (direction > 0) == (side == 1)
    return (middle, upper) if is_higher_child else (lower, middle)
