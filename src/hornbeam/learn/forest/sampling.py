"""Each tree's rows and columns, as a function of its seed, so that they need not be stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hornbeam.model.history import RowSampling
from hornbeam.runtime.jit import kernel, unsigned
from hornbeam.runtime.random import draw, draw_below

ROW_DRAWS = -100
COLUMN_DRAWS = -101
"""Positions in a tree's random numbers that its nodes do not use."""

_SEEDS_AT_A_TIME = 1024


@dataclass(frozen=True)
class Sampler:
    """`n_draws` uniform draws from `items`, which are some of `range(size)`."""

    items: np.ndarray
    size: int
    n_draws: int
    replace: bool
    position: int
    members: np.ndarray | None = None
    """If given, `range(size)` are groups, and this is the group of each row, which is drawn with it."""

    @property
    def takes_all(self) -> bool:
        return not self.replace and self.n_draws >= len(self.items)

    def counts(self, seed: int) -> np.ndarray:
        """How often each of `range(size)` is drawn, or each of their members."""
        counts = np.zeros(self.size)
        _draw(self.items, self.n_draws, self.replace, seed, self.position, counts)
        return counts if self.members is None else counts[self.members]

    def drawn(self, seed: int) -> np.ndarray:
        counts = self.counts(seed).astype(np.intp)
        return np.repeat(np.arange(len(counts)), counts)


def row_sampler(sampling: RowSampling) -> Sampler:
    rows = np.delete(np.arange(sampling.n_rows, dtype=np.uint32), np.frombuffer(sampling.weightless, np.intp))
    if not sampling.copies:
        return Sampler(rows, sampling.n_rows, sampling.n_draws, sampling.replace, ROW_DRAWS)
    members = np.full(sampling.n_rows, sampling.n_rows)  # A last group, never drawn, has the weightless rows.
    members[rows] = np.frombuffer(sampling.copies, "<u4")[rows]
    groups = np.unique(members[rows]).astype(np.uint32)
    n_draws = max(sampling.n_draws * len(groups) // len(rows), 1)
    return Sampler(groups, int(members.max()) + 1, n_draws, sampling.replace, ROW_DRAWS, members)


def tree_seeds(seed: int, count: int, first: int = 0) -> np.ndarray:
    """A tree's seed does not depend on the count, so a forest grown in steps equals one grown at once."""
    seeds = np.empty(count, np.int64)
    _spawn(seed, first, seeds)
    return seeds


def round_seeds(seed: int, start: int, stop: int) -> Iterator[int]:
    """The same seeds, made as they are needed, since early stopping may need few."""
    for first in range(start, stop, _SEEDS_AT_A_TIME):
        yield from tree_seeds(seed, min(stop - first, _SEEDS_AT_A_TIME), first).tolist()


@kernel
def _spawn(seed: int, first: int, seeds: np.ndarray) -> None:
    for index in range(len(seeds)):
        seeds[index] = draw(seed, first + index)


@kernel
def _draw(
    items: np.ndarray, n_draws: int, replace: bool, seed: int, position: int, counts: np.ndarray
) -> None:
    seed = draw(seed, position)
    if replace:
        for turn in range(n_draws):
            place = unsigned(draw_below(seed, turn, len(items)))
            counts[place if len(items) == len(counts) else items[place]] += 1  # Spares a miss of the cache.
        return
    for i in range(len(items)):  # Each is taken with the chance: draws left over items left.
        taken = draw_below(seed, i, len(items) - i) < n_draws
        counts[items[i]] = taken
        n_draws -= taken
