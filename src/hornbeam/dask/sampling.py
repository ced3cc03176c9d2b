"""Random draws of rows, each on its own, so that no worker needs to know what the others drew."""

from typing import NamedTuple, Self

import numpy as np

from hornbeam.runtime.jit import kernel
from hornbeam.runtime.random import draw, draw_fraction


class RowSampler(NamedTuple):
    """How often each row is drawn, as a function of a seed and its position alone."""

    chances: np.ndarray  # Of being drawn at most 0, 1, 2, ... times.
    stream: int  # A position in the seed's random numbers.

    @classmethod
    def once(cls, fraction: float, stream: int) -> Self:
        return cls(np.array([1.0 - fraction]), stream)

    @classmethod
    def with_replacement(cls, rate: float, stream: int) -> Self:
        """Among many rows, a bootstrap's counts have Poisson's distribution."""
        from scipy.special import pdtr

        return cls(pdtr(np.arange(int(rate + 10 * rate**0.5) + 10), rate), stream)

    def counts(self, seed: int, start: int, n_rows: int) -> np.ndarray:
        """For the rows from the position `start` on."""
        counts = np.ones(n_rows, np.uint16)
        if self.chances[-1] > 0:
            _draw_counts(np.array(self.chances), seed, self.stream, start, counts)
        return counts

    def left_out(self, seed: int, positions: np.ndarray) -> np.ndarray:
        return draw_fractions(seed, self.stream, positions) < self.chances[0]


def draw_fractions(seed: int, stream: int, positions: np.ndarray) -> np.ndarray:
    fractions = np.empty(len(positions))
    _draw_fractions(seed, stream, positions, fractions)
    return fractions


@kernel
def _draw_fractions(seed: int, stream: int, positions: np.ndarray, fractions: np.ndarray) -> None:
    seed = draw(seed, stream)
    for at in range(len(positions)):
        fractions[at] = draw_fraction(seed, positions[at])


@kernel
def _draw_counts(chances: np.ndarray, seed: int, stream: int, start: int, counts: np.ndarray) -> None:
    seed = draw(seed, stream)
    for row in range(len(counts)):
        point = draw_fraction(seed, start + row)
        count = 0
        for chance in chances:
            count += point >= chance
        counts[row] = count
