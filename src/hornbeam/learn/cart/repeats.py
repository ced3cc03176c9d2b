"""Merging identical rows, which no split can part, so that each tree sorts them out once instead of at every node.

A census of a few short scales has thousands of rows to a combination. They become one row with their total
weight. Under squared error their targets may differ, and the merged row takes their mean:

    age  region  y     weight              age  region  y     weight   repeats   their cost
    30   north   10    1          ->       30   north   12    2        1         (10 - 12)^2 + (14 - 12)^2
    30   north   14    1

Every gain stays as it was, and `summary` adds the last two figures back to each node. So the tree is the same.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.data.keys import Keys
from hornbeam.learn.cart.problem import REPEATS
from hornbeam.runtime.jit import kernel, signed, unsigned
from hornbeam.runtime.random import draw

_FEWEST_ROWS = 2000
_MOST_DISTINCT = 0.75  # Of the rows. With more, merging costs about what it saves.
_MOST_DISTINCT_OF_AN_EIGHTH = 0.96  # Repeats are scarcer among fewer rows, but a glance saves time.
_MOST_WORDS = 2  # Rows of more keys than these hold hardly ever repeat.


class MergedRows(NamedTuple):
    keys: Keys  # Of the distinct rows.
    places: np.ndarray  # By row of the table: which of those it is.

    def merge(self, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The distinct rows' targets, weights and `REPEATS`; and how many of the table's rows have weight."""
        means = np.zeros(self.keys.n_rows)
        totals = np.zeros(self.keys.n_rows)
        repeats = np.zeros(self.keys.n_rows, REPEATS)
        return means, totals, repeats, _add_up(self.places, y, weights, means, totals, repeats)


def find_repeats(keys: Keys, y: np.ndarray | None) -> MergedRows | None:
    """Rows with the same keys, and the same `y` if given. None unless they are many."""
    if keys.n_rows < _FEWEST_ROWS or keys.zero_key >= 0 or len(keys.values):
        return None
    columns = keys.columns
    if columns["start"].max() >= _MOST_WORDS or columns["first_level"].min() < 0:
        return None
    words = keys.words[: keys.n_rows * keys.stride].reshape(keys.n_rows, -1)
    y = np.empty(0) if y is None else y
    is_promising = _distinct_rows(words[: keys.n_rows // 8], y, _MOST_DISTINCT_OF_AN_EIGHTH)
    if not (found := is_promising and _distinct_rows(words, y, _MOST_DISTINCT)):
        return None
    firsts, places = found
    distinct = np.append(words[firsts], keys.words[words.size :])
    return MergedRows(keys._replace(n_rows=len(firsts), words=distinct), places)


def _distinct_rows(words: np.ndarray, y: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The first row of each kind, and each row's kind. None if they are more than this share of the rows."""
    firsts = np.empty(int(share * len(words)), np.uint32)
    places = np.empty(len(words), np.uint32)
    slots = np.zeros(1 << (2 * len(firsts)).bit_length(), np.uint32)
    count = _number_rows(words, y, slots, firsts, places)
    return (firsts[:count], places) if count else None


@kernel
def _number_rows(
    words: np.ndarray, y: np.ndarray, slots: np.ndarray, firsts: np.ndarray, places: np.ndarray
) -> int:
    """By a hash table whose `slots` hold a number plus one. Returns how many differ, or 0 if `firsts` is full."""
    count = 0
    for row in range(len(words)):
        slot = signed(np.float64(y[row]).view(np.int64)) if len(y) else 0
        for word in words[row]:
            slot = draw(slot, word)
        while True:
            slot &= len(slots) - 1
            if not slots[unsigned(slot)]:
                if count == len(firsts):
                    return 0
                firsts[count] = row
                count += 1
                slots[unsigned(slot)] = count
            place = slots[unsigned(slot)] - 1
            first = firsts[unsigned(place)]
            same = not len(y) or y[first] == y[row]
            for at in range(words.shape[1]):
                same &= words[first, at] == words[row, at]
            if same:
                places[row] = place
                break
            slot += 1
    return count


@kernel
def _add_up(
    places: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    totals: np.ndarray,
    repeats: np.ndarray,
) -> int:
    """By Welford's update, under which equal targets keep exactly their value."""
    n_weighted = 0
    for row in range(len(places)):
        place = places[row]
        weight = weights[row]
        before = totals[place]
        totals[place] = before + weight
        repeats[place].count += int((weight > 0) & (before > 0))
        n_weighted += int(weight > 0)
        if y[row] != means[place]:
            deviation = y[row] - means[place]
            share = weight / (before + weight) if before else 1.0
            means[place] = means[place] + deviation * share if before else y[row]
            repeats[place].cost += before * share * deviation * deviation
    return n_weighted
