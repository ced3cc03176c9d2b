"""Each tree's rows and columns, as a function of its seed, so that they need not be stored."""

from dataclasses import dataclass

import numpy as np

from hornbeam.runtime.jit import kernel
from hornbeam.runtime.random import draw, draw_below

ROW_DRAWS, COLUMN_DRAWS = -100, -101
"""Positions in a tree's random numbers that its nodes do not use."""


@dataclass(frozen=True)
class Urn:
    """`n_draws` uniform draws from `items`, which are some of `range(size)`."""

    items: np.ndarray
    size: int
    n_draws: int
    replace: bool
    position: int

    @property
    def takes_all(self) -> bool:
        return not self.replace and self.n_draws >= len(self.items)

    def counts(self, seed: int) -> np.ndarray:
        """How often each of `range(size)` is drawn."""
        counts = np.zeros(self.size)
        _draw(self.items, self.n_draws, self.replace, seed, self.position, counts)
        return counts

    def drawn(self, seed: int) -> np.ndarray:
        return np.repeat(np.arange(self.size), self.counts(seed).astype(np.intp))


def tree_seeds(seed: int, count: int) -> np.ndarray:
    """The first seeds do not depend on the count, so a forest grown in steps equals one grown at once."""
    seeds = np.empty(count, np.int64)
    _spawn(seed, seeds)
    return seeds


@kernel
def _spawn(seed: int, seeds: np.ndarray) -> None:
    for index in range(len(seeds)):
        seeds[index] = draw(seed, index)


@kernel
def _draw(
    items: np.ndarray, n_draws: int, replace: bool, seed: int, position: int, counts: np.ndarray
) -> None:
    seed = draw(seed, position)
    if replace:
        for turn in range(n_draws):
            counts[items[draw_below(seed, turn, len(items))]] += 1
        return
    for i in range(len(items)):  # Each is taken with the chance: draws left over items left.
        taken = draw_below(seed, i, len(items) - i) < n_draws
        counts[items[i]] = taken
        n_draws -= taken
