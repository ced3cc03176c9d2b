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

from hornbeam.data.distinct import may_repeat_often, number_rows
from hornbeam.data.keys import Keys
from hornbeam.learn.cart.problem import REPEATS
from hornbeam.runtime.jit import kernel

_FEWEST_ROWS = 2000
_MOST_DISTINCT = 0.75  # Of the rows. With more, merging costs about what it saves.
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
    compared = words.T if y is None else [*words.T, y.view(np.int64)]
    if not may_repeat_often(compared):
        return None
    if not (found := number_rows(compared, int(_MOST_DISTINCT * keys.n_rows))):
        return None
    distinct = np.append(words.take(found.firsts, axis=0), keys.words[words.size :])
    return MergedRows(keys._replace(n_rows=len(found.firsts), words=distinct), found.numbers)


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
