"""Gradient boosting's passes over rows, on a worker.

The driver may try a split before it knows that the tree will have it. So rows are not kept by node but by
*span*: the driver gives a number to each side of each split that it tries. The root's is 0.
"""

import copy
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hornbeam.dask.blocks import Block
from hornbeam.dask.quantiles import weigh_value
from hornbeam.dask.sampling import RowSampler
from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.fill import add_rows, write_histogram
from hornbeam.learn.boosting.histogram.partition import partition
from hornbeam.learn.boosting.histogram.sums import Sums, Totals, add_up, round_rows
from hornbeam.learn.boosting.histogram.workspace import new_code_sums
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.runtime.arrays import with_room
from hornbeam.runtime.jit import kernel, signed
from hornbeam.runtime.random import draw_fraction

SPLIT = np.dtype([("span", np.int64), ("column", np.int64), ("left_span", np.int64)])
_HUGE = 1e300


class Start(NamedTuple):
    """What the driver works out from the weights, before the first round."""

    loss: Loss
    base: np.ndarray
    mean_weight: float
    training_weight: float  # In units of that mean.
    held_out_weight: float


@dataclass
class _Rows:
    """One block, as boosting keeps it."""

    block: Block
    bins: Bins
    rows: np.ndarray  # In order by span.
    spans: np.ndarray  # Each one's start and stop in `rows`.
    row_sums: np.ndarray  # Until they are rounded: all gradients and then all hessians, as floats.
    scores: np.ndarray = field(init=False)
    loss: Loss = field(init=False)


def exact(number: float) -> Fraction:
    """Fractions add up to the same in any order. A loss that has overflowed stays too large."""
    return Fraction(float(number) if abs(number) < _HUGE else _HUGE)


class BoostingShard:
    """The blocks of one thread."""

    def __init__(self, bins: Bins, subsample: RowSampler | None, blocks: list[Block]) -> None:
        bins = copy.deepcopy(bins)  # They may arrive read-only.
        self._subsample = subsample
        self._histogram_size = 2 * len(bins.meanings)
        self._code_sums = new_code_sums(bins, 1)[0]
        self._all = [
            _Rows(
                block,
                bins._replace(words=block.codes),
                np.empty(len(block.y), np.uint32),
                np.zeros((64, 2), np.int64),
                np.empty(2 * len(block.y), np.int64),
            )
            for block in blocks
        ]
        # Dask has the allocator give all memory back at once, so that each new array would cost its page faults.
        longest = max(len(block.y) for block in blocks)
        self._ones = np.ones(longest)
        self._y = np.empty(longest)
        self._scratch = np.empty(longest)
        self._pair_scratch = np.empty(2 * longest)
        self._spare_rows = np.empty(longest, np.uint32)
        self._round_seed = 0

    # Changes.

    def start(self, start: Start) -> None:
        self._start = start
        for own in self._all:
            own.scores = np.repeat(start.base[:, None], len(own.rows), axis=1)

    def begin_round(self, round_seed: int) -> None:
        """Measure the loss, and derive it for the first score."""
        self._round_seed = round_seed
        self._training_loss = self._held_out_loss = Fraction()
        self._totals = [Fraction()] * len(Totals._fields)
        start = self._start
        for own in self._all:
            n_rows = len(own.rows)
            # With several scores the loss is needed until the last is derived, so it cannot borrow.
            borrows = len(start.base) == 1
            y, scratch = (self._y[:n_rows], self._scratch[:n_rows]) if borrows else np.empty((2, n_rows))
            y[:] = own.block.y
            if len(own.block.held_out):
                weights = self._weights(own, True, start.mean_weight)
                held_out = start.loss.on_rows(y, weights, start.held_out_weight, scratch)
                self._held_out_loss += exact(held_out.move_to(own.scores))
            weights = self._weights(own, False, start.mean_weight)
            own.loss = start.loss.on_rows(y, weights, start.training_weight, scratch)
            self._training_loss += exact(own.loss.move_to(own.scores))
            self._derive(own, 0)
            if borrows:
                del own.loss

    def derive(self, score: int) -> None:
        self._totals = [Fraction()] * len(Totals._fields)
        for own in self._all:
            self._derive(own, score)

    def round_sums(self, growth: np.ndarray, count_bits: int, dither: bool) -> None:
        self._root = np.zeros(2, np.int64)
        for own in self._all:
            derivatives = self._pair_scratch[: len(own.row_sums)]
            derivatives[:] = own.row_sums.view(np.float64)
            gradients, hessians = derivatives.reshape(2, -1)
            self._root += _round(
                growth, count_bits, gradients, hessians, own.row_sums, dither, own.block.start
            )

    def begin_tree(self) -> None:
        for own in self._all:
            _put_in_root(own.rows, own.spans)

    def split(self, splits: np.ndarray, goes_right: np.ndarray) -> None:
        n_spans = splits["left_span"].max() + 2
        for own in self._all:
            own.spans = with_room(own.spans, n_spans)
            _split(own.bins, splits, goes_right, own.rows, self._spare_rows, own.spans)

    def add_steps(self, score: int, chosen: np.ndarray, steps: np.ndarray) -> None:
        for own in self._all:
            _add_steps(own.rows, own.spans, chosen, steps, own.scores[score])

    # Questions. `chosen` are the numbers of some spans.

    def weigh(self, n_classes: int) -> tuple[np.ndarray, ...]:
        """For the training rows and those held out: how many count, and their weight by class or with its y."""
        counts = np.zeros(2, np.int64)
        sums = np.full((2, n_classes or 2), Fraction())
        for own in self._all:
            y = own.block.y
            for part, held_out in enumerate([False, True] if len(own.block.held_out) else [False]):
                weights = self._weights(own, held_out, 1.0)
                found = (
                    np.bincount(y, weights, n_classes) if n_classes else (weights.sum(), (weights * y).sum())
                )
                counts[part] += np.count_nonzero(weights)
                sums[part] += list(map(exact, found))
        return counts, sums

    def losses(self) -> tuple[Fraction, Fraction]:
        return self._training_loss, self._held_out_loss

    def totals(self) -> tuple[Fraction, ...]:
        return tuple(self._totals)

    def root(self) -> np.ndarray:
        return self._root

    def histograms(self, chosen: np.ndarray, fields: np.ndarray) -> np.ndarray:
        found = np.zeros((len(chosen), self._histogram_size), np.int64)
        part = np.zeros_like(found)
        fields = fields.copy()  # It may arrive read-only.
        for own in self._all:
            _fill(own.bins, fields, own.row_sums, own.rows, own.spans, chosen, self._code_sums, part)
            found += part
        return found

    def weights(self, chosen: np.ndarray) -> np.ndarray:
        """The weight that this round has drawn in each span."""
        found = np.full(len(chosen), Fraction())
        sums = np.empty(len(chosen))
        for own in self._all:
            _add_weights(own.rows, own.spans, chosen, self._drawn(own, self._weights(own, False, 1.0)), sums)
            found += list(map(exact, sums))
        return found

    def weigh_errors(self, drawn: bool, chosen: np.ndarray, prefixes: np.ndarray, shift: int) -> np.ndarray:
        """A step of `select`, for the errors in each span: of all training rows, or of those `drawn`."""
        found = np.zeros((len(chosen), 2, 256), np.int64)
        scale = 2.0 ** (61 - np.frexp(self._start.training_weight)[1])
        for own in self._all:
            weights = self._weights(own, False, self._start.mean_weight)
            weights = self._drawn(own, weights) if drawn else weights
            errors = np.subtract(own.block.y, own.scores[0], out=self._scratch[: len(own.rows)])
            _weigh_errors(own.rows, own.spans, chosen, errors, weights, scale, prefixes, shift, found)
        return found

    def _derive(self, own: _Rows, score: int) -> None:
        gradients, hessians = own.row_sums.view(np.float64).reshape(2, -1)
        own.loss.derive(score, self._drawn(own, own.loss.weights), gradients, hessians)
        for index, total in enumerate(_add_up(gradients, hessians)):
            self._totals[index] += exact(total)

    def _weights(self, own: _Rows, held_out: bool, unit: float) -> np.ndarray:
        weights = own.block.weights if len(own.block.weights) else self._ones[: len(own.rows)]
        weights = weights if unit == 1 else weights / unit
        return weights * (own.block.held_out == held_out) if len(own.block.held_out) else weights

    def _drawn(self, own: _Rows, weights: np.ndarray) -> np.ndarray:
        if self._subsample is None:
            return weights
        return weights * self._subsample.counts(self._round_seed, own.block.start, len(weights))


@kernel
def _add_up(gradients: np.ndarray, hessians: np.ndarray) -> Totals:
    return add_up(gradients, hessians)


@kernel
def _round(
    growths: np.ndarray,
    count_bits: int,
    gradients: np.ndarray,
    hessians: np.ndarray,
    row_sums: np.ndarray,
    dither: bool,
    first_row: int,
) -> Sums:
    """The count of very many rows leaves a hessian only a few bits. Rounded up or down at random, it has no bias."""
    growth = growths[0]
    gradient, packed = round_rows(growth, count_bits, gradients, hessians, row_sums)
    if dither:
        for row in range(len(hessians)):
            rounded_up_by = (row_sums[2 * row + 1] >> count_bits) - hessians[row] / growth.hessian_unit
            if draw_fraction(~growth.seed, first_row + row) < rounded_up_by:
                row_sums[2 * row + 1] -= 1 << count_bits
                packed -= 1 << count_bits
    return Sums(gradient, packed)


@kernel
def _put_in_root(rows: np.ndarray, spans: np.ndarray) -> None:
    for row in range(len(rows)):
        rows[row] = row
    spans[0, 0] = 0
    spans[0, 1] = len(rows)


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
        partition(bins, split.column, goes_right[i], rows, spare_rows, spans, split.span, split.left_span)


@kernel
def _fill(
    bins: Bins,
    fields: np.ndarray,
    row_sums: np.ndarray,
    all_rows: np.ndarray,
    spans: np.ndarray,
    chosen: np.ndarray,
    code_sums: np.ndarray,
    histograms: np.ndarray,
) -> None:
    for i in range(len(chosen)):
        rows = all_rows[spans[chosen[i], 0] : spans[chosen[i], 1]]
        for group in range(len(bins.groups)):
            add_rows(bins, group, fields[group], rows, row_sums, code_sums)
            write_histogram(bins, group, fields[group], code_sums, histograms[i])


@kernel
def _add_steps(
    rows: np.ndarray, spans: np.ndarray, chosen: np.ndarray, steps: np.ndarray, scores: np.ndarray
) -> None:
    for i in range(len(chosen)):
        step = steps[i]
        for row in rows[spans[chosen[i], 0] : spans[chosen[i], 1]]:
            scores[row] += step


@kernel
def _weigh_errors(
    rows: np.ndarray,
    spans: np.ndarray,
    chosen: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    scale: float,
    prefixes: np.ndarray,
    shift: int,
    found: np.ndarray,
) -> None:
    for i in range(len(chosen)):
        for row in rows[spans[chosen[i], 0] : spans[chosen[i], 1]]:
            weigh_value(errors[row], signed(np.ceil(weights[row] * scale)), prefixes[i], shift, found[i])


@kernel
def _add_weights(
    rows: np.ndarray, spans: np.ndarray, chosen: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(chosen)):
        total = 0.0
        for row in rows[spans[chosen[i], 0] : spans[chosen[i], 1]]:
            total += weights[row]
        sums[i] = total
