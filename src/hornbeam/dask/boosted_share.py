"""Gradient boosting's passes over rows, on a worker.

The driver may try a split before it knows that the tree will have it. So rows are not kept by node but by
*place*, a number that the driver gives to each side of each split that it tries. The root's is 0.
"""

import copy
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hornbeam.dask.blocks import Block, Lottery
from hornbeam.dask.selection import weigh_value
from hornbeam.learn.boosting.bins import Bins
from hornbeam.learn.boosting.losses import Loss
from hornbeam.learn.boosting.rows import drain_tallies, gather, measure, partition, round_rows, tally_group
from hornbeam.learn.boosting.state import new_tallies
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import kernel, signed
from hornbeam.runtime.random import draw_fraction

SPLIT = np.dtype([("place", np.int64), ("column", np.int64), ("left", np.int64)])
_HUGE = 1e300


class Sampling(NamedTuple):
    seed: int
    held_out: Lottery | None
    subsample: Lottery | None


class Aim(NamedTuple):
    """What the driver works out from the weights."""

    loss: Loss
    base: np.ndarray
    mean_weight: float
    totals: tuple[float, float]  # Of the training rows, in units of that mean, and of those held out.


@dataclass
class _Rows:
    block: Block
    bins: Bins
    held_out: np.ndarray | None
    rows: np.ndarray  # In order by place.
    spans: np.ndarray  # By place: its stretch of `rows`.
    cells: np.ndarray  # First as floats, all residuals and then all curvatures. Then rounded, row by row.
    scores: np.ndarray = field(init=False)
    loss: Loss = field(init=False)


def exact(number: float) -> Fraction:
    """Fractions add up to the same in any order. A loss that has overflowed stays too large."""
    return Fraction(float(number) if abs(number) < _HUGE else _HUGE)


class BoostedShare:
    def __init__(self, bins: Bins, sampling: Sampling, blocks: list[Block]) -> None:
        self._sampling, self._size = sampling, 2 * len(bins.meanings)
        bins = copy.deepcopy(bins)  # They may arrive read-only.
        self._tallies = new_tallies(bins, 1)[0]
        self._all = [
            _Rows(
                block,
                bins._replace(words=block.codes),
                sampling.held_out.counts(sampling.seed, block) > 0 if sampling.held_out else None,
                np.empty(len(block.y), np.uint32),
                np.zeros((64, 2), np.int64),
                np.empty(2 * len(block.y), np.int64),
            )
            for block in blocks
        ]
        # Dask has the allocator give all memory back at once, so that each new array would cost its page faults.
        longest = max(len(block.y) for block in blocks)
        self._ones, self._y, self._errors = np.ones(longest), np.empty(longest), np.empty(longest)
        self._floats, self._spare_rows = np.empty(2 * longest), np.empty(longest, np.uint32)
        self._round_seed = 0

    # Changes.

    def aim(self, aim: Aim) -> None:
        self._aim = aim
        for own in self._all:
            own.scores = np.repeat(aim.base[:, None], len(own.rows), axis=1)

    def move(self, round_seed: int) -> None:
        """Begin a round: measure the loss, and derive it for the first score."""
        self._round_seed, self._losses = round_seed, [Fraction(), Fraction()]
        self._sums, n_scores = [Fraction()] * 3, len(self._aim.base)
        for own in self._all:
            n_rows = len(own.rows)
            # With several scores the loss is needed until the last is derived, so it cannot borrow.
            y, errors = (self._y[:n_rows], self._errors[:n_rows]) if n_scores == 1 else np.empty((2, n_rows))
            y[:] = own.block.y
            for held in (True, False) if own.held_out is not None else (False,):
                weights = self._weights(own, held, self._aim.mean_weight)
                own.loss = self._aim.loss.part(y, weights, self._aim.totals[held], errors)
                self._losses[held] += exact(own.loss.move_to(own.scores))
            self._derive(own, 0)
            if n_scores == 1:
                del own.loss

    def derive(self, score: int) -> None:
        self._sums = [Fraction()] * 3
        for own in self._all:
            self._derive(own, score)

    def round_cells(self, job: np.ndarray, count_bits: int, dither: bool) -> None:
        self._root = np.zeros(2, np.int64)
        for own in self._all:
            floats = self._floats[: len(own.cells)]
            floats[:] = own.cells.view(np.float64)
            residuals, curvatures = floats.reshape(2, -1)
            self._root += _round(job, count_bits, residuals, curvatures, own.cells, dither, own.block.start)

    def plant(self) -> None:
        for own in self._all:
            _plant(own.rows, own.spans)

    def split(self, splits: np.ndarray, goes_right: np.ndarray) -> None:
        n_places = splits["left"].max() + 2
        for own in self._all:
            own.spans = with_room(own.spans, n_places)
            _split(own.bins, splits, goes_right, own.rows, self._spare_rows, own.spans)

    def step(self, score: int, places: np.ndarray, steps: np.ndarray) -> None:
        for own in self._all:
            _step(own.rows, own.spans, places, steps, own.scores[score])

    # Questions.

    def weigh(self, n_classes: int) -> tuple[np.ndarray, ...]:
        """For the training rows and those held out: how many count, and their weight by class or with its y."""
        counts, sums = np.zeros(2, np.int64), np.full((2, n_classes or 2), Fraction())
        for own in self._all:
            for held in range(1 + (own.held_out is not None)):
                y, weights = own.block.y, self._weights(own, bool(held), 1.0)
                found = (
                    np.bincount(y, weights, n_classes) if n_classes else (weights.sum(), (weights * y).sum())
                )
                counts[held] += np.count_nonzero(weights)
                sums[held] += list(map(exact, found))
        return counts, sums

    def losses(self) -> tuple[Fraction, ...]:
        return tuple(self._losses)

    def measures(self) -> tuple[Fraction, ...]:
        return tuple(self._sums)

    def root(self) -> np.ndarray:
        return self._root

    def histograms(self, places: np.ndarray) -> np.ndarray:
        found, gathered = np.zeros((len(places), self._size), np.int64), self._floats.view(np.int64)
        part = np.empty_like(found)
        for own in self._all:
            _fill(own.bins, own.cells, own.rows, own.spans, places, gathered, self._tallies, part)
            found += part
        return found

    def sizes(self, places: np.ndarray) -> np.ndarray:
        """The weight that this round has drawn in each place."""
        found, sums = np.full(len(places), Fraction()), np.empty(len(places))
        for own in self._all:
            _add_weights(own.rows, own.spans, places, self._drawn(own, self._weights(own, False, 1.0)), sums)
            found += list(map(exact, sums))
        return found

    def weigh_errors(self, drawn: bool, places: np.ndarray, prefixes: np.ndarray, shift: int) -> np.ndarray:
        """A step of `select`, for the errors in each place: of all training rows, or of those `drawn`."""
        found = np.zeros((len(places), 2, 256), np.int64)
        scale = 2.0 ** (61 - np.frexp(self._aim.totals[0])[1])
        for own in self._all:
            weights = self._weights(own, False, self._aim.mean_weight)
            weights = self._drawn(own, weights) if drawn else weights
            errors = np.subtract(own.block.y, own.scores[0], out=self._errors[: len(own.rows)])
            _weigh_errors(own.rows, own.spans, places, errors, weights, scale, prefixes, shift, found)
        return found

    def _derive(self, own: _Rows, score: int) -> None:
        residuals, curvatures = own.cells.view(np.float64).reshape(2, -1)
        own.loss.derive(score, self._drawn(own, own.loss.weights), residuals, curvatures)
        self._sums = [
            total + exact(part)
            for total, part in zip(self._sums, _measure(residuals, curvatures), strict=True)
        ]

    def _weights(self, own: _Rows, held: bool, unit: float) -> np.ndarray:
        weights = own.block.weights if len(own.block.weights) else self._ones[: len(own.rows)]
        weights = weights if unit == 1 else weights / unit
        return weights if own.held_out is None else weights * (own.held_out == held)

    def _drawn(self, own: _Rows, weights: np.ndarray) -> np.ndarray:
        lottery = self._sampling.subsample
        return weights * lottery.counts(self._round_seed, own.block) if lottery else weights


@kernel
def _measure(residuals: np.ndarray, curvatures: np.ndarray) -> tuple[float, float, float]:
    return measure(residuals, curvatures)


@kernel
def _round(
    jobs: np.ndarray,
    count_bits: int,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    cells: np.ndarray,
    dither: bool,
    start: int,
) -> tuple[int, int]:
    """The count of very many rows leaves a curvature only a few bits. Rounded up or down by lot, it has no bias."""
    job = jobs[0]
    residual, packed = round_rows(job, count_bits, residuals, curvatures, cells)
    for row in range(len(curvatures) if dither else 0):
        added = (cells[2 * row + 1] >> count_bits) - curvatures[row] / job.curvature_unit
        unit = int(draw_fraction(~job.seed, start + row) < added) << count_bits
        cells[2 * row + 1], packed = cells[2 * row + 1] - unit, packed - unit
    return residual, packed


@kernel
def _plant(rows: np.ndarray, spans: np.ndarray) -> None:
    for row in range(len(rows)):
        rows[row] = row
    spans[0, 0], spans[0, 1] = 0, len(rows)


@kernel
def _split(
    bins: Bins,
    splits: np.ndarray,
    goes_right: np.ndarray,
    rows: np.ndarray,
    spare_rows: np.ndarray,
    spans: np.ndarray,
) -> None:
    for i in range(len(splits)):
        split = splits[i]
        partition(bins, split.column, goes_right[i], rows, spare_rows, spans, split.place, split.left)


@kernel
def _fill(
    bins: Bins,
    cells: np.ndarray,
    all_rows: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    gathered: np.ndarray,
    tallies: np.ndarray,
    found: np.ndarray,
) -> None:
    for i in range(len(places)):
        rows = all_rows[spans[places[i], 0] : spans[places[i], 1]]
        gather(cells, rows, gathered)
        for group in range(len(bins.groups)):
            tally_group(bins, group, rows, gathered, tallies)
            drain_tallies(bins, group, tallies, found[i])


@kernel
def _step(
    rows: np.ndarray, spans: np.ndarray, places: np.ndarray, steps: np.ndarray, scores: np.ndarray
) -> None:
    for i in range(len(places)):
        step = steps[i]
        for row in rows[spans[places[i], 0] : spans[places[i], 1]]:
            scores[row] += step


@kernel
def _weigh_errors(
    rows: np.ndarray,
    spans: np.ndarray,
    places: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    scale: float,
    prefixes: np.ndarray,
    shift: int,
    found: np.ndarray,
) -> None:
    for i in range(len(places)):
        for row in rows[spans[places[i], 0] : spans[places[i], 1]]:
            weigh_value(errors[row], signed(np.ceil(weights[row] * scale)), prefixes[i], shift, found[i])


@kernel
def _add_weights(
    rows: np.ndarray, spans: np.ndarray, places: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(places)):
        total = 0.0
        for row in rows[spans[places[i], 0] : spans[places[i], 1]]:
            total += weights[row]
        sums[i] = total
