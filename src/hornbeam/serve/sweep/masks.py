"""For up to 512 rows, the mask of each test: a bit for each row, set if the row goes right."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at
from hornbeam.runtime.bits import count_ones
from hornbeam.runtime.jit import Record, inline, routine, signed, unsigned
from hornbeam.runtime.lanes import bits_of, lane_numbers, lanes, minimum, octet
from hornbeam.runtime.simd import load, load_octet, store, stretch, take
from hornbeam.serve.blocks import Block
from hornbeam.serve.sweep.plan import MASK_ROWS, MASK_WORDS, WINDOW, Plan, bin_of

_MASK_BYTES = unsigned(MASK_ROWS // 8)
COLUMNS_COPIED = 4
COLUMN_ROOM = MASK_ROWS + 8  # So that the columns do not compete for the same places in the cache.
_ONE = unsigned(1)
_EIGHT = unsigned(8)


class Masks(NamedTuple):
    """Each array of masks is here twice: as words, and as bytes."""

    by_test: np.ndarray
    test_bytes: np.ndarray
    by_value: np.ndarray  # The rows of each rank or category of one column. All zeros between columns.
    value_bytes: np.ndarray
    missing: np.ndarray
    missing_bytes: np.ndarray
    values: np.ndarray  # The rows' values in COLUMNS_COPIED columns.
    ranks: np.ndarray  # In one column, or their categories.


@routine
def make_masks(plan: Plan, block: Block, first_row: int, n_rows: int, masks: Masks) -> None:
    """The bits beyond the rows are arbitrary."""
    n_bytes = unsigned((n_rows + 7) // 8)
    for number in range(len(plan.groups)):
        if number % COLUMNS_COPIED == 0:
            _copy_columns(
                plan.groups[number : number + COLUMNS_COPIED], block, first_row, n_rows, masks.values
            )
        group = plan.groups[number]
        values = stretch(masks.values, number % COLUMNS_COPIED * COLUMN_ROOM, MASK_ROWS)
        if not (group.n_codes or group.n_bins):
            _compare(plan, group, values, n_bytes, masks)
            continue
        for byte in range(n_bytes):
            eight = load_octet(values, byte * _EIGHT)
            masks.missing_bytes[byte] = ~bits_of(eight == eight)
        if group.n_codes:
            _look_up_categories(plan, group, values, n_bytes, masks)
        else:
            _rank(plan, group, values, n_bytes, masks)


@inline
def _copy_columns(groups: np.ndarray, block: Block, first_row: int, n_rows: int, values: np.ndarray) -> None:
    """A few at a time, since a row's neighbouring cells share a cache line. Some value fills up the last octet."""
    if block.row_step == 1:
        for number in range(len(groups)):
            column = block.cells[block.places[groups[number].column] + first_row :]
            copy = values[number * COLUMN_ROOM :]
            for row in range(unsigned(n_rows)):
                copy[row] = column[row]
            store(copy, n_rows, octet(0.0))
        return
    for first in range(0, n_rows, 8):
        offsets = (minimum(lane_numbers() + first, n_rows - 1) + first_row) * block.row_step
        for number in range(len(groups)):
            cells = take(block.cells, block.places[groups[number].column], offsets)
            store(values, number * COLUMN_ROOM + first, cells)


@inline
def _compare(plan: Plan, group: Record, values: np.ndarray, n_bytes: int, masks: Masks) -> None:
    for number in range(group.first_test, group.end_test):
        threshold = plan.tests[number].threshold
        mask = masks.test_bytes[number * signed(_MASK_BYTES) :]
        if plan.tests[number].missing_right:
            for byte in range(n_bytes):
                mask[byte] = ~bits_of(load_octet(values, byte * _EIGHT) <= threshold)
        else:
            for byte in range(n_bytes):
                mask[byte] = bits_of(load_octet(values, byte * _EIGHT) > threshold)


@inline
def _rank(plan: Plan, group: Record, values: np.ndarray, n_bytes: int, masks: Masks) -> None:
    """A value's rank is the number of thresholds below it. A test passes the rows of all ranks above its own."""
    ranks = masks.ranks
    thresholds = plan.thresholds[group.first_threshold :]
    bin_ranks = plan.bin_ranks[group.first_bin :]
    n_rows = n_bytes * _EIGHT
    lowest = group.lowest
    bins_a_unit = group.bins_a_unit
    n_bins = group.n_bins
    for row in range(unsigned(0), n_rows, _EIGHT):
        store(ranks, row, bin_of(load_octet(values, row), lowest, bins_a_unit, n_bins))
    for row in range(n_rows):
        ranks[row] = bin_ranks[ranks[row]]
    jump = unsigned(group.first_jump)
    while jump >= unsigned(WINDOW):
        for row in range(n_rows):
            ranks[row] += jump * unsigned(thresholds[ranks[row] + jump - _ONE] < values[row])
        jump >>= _ONE
    for row in range(n_rows):
        below = bits_of(load(thresholds, ranks[row]) < values[row])
        ranks[row] += count_ones(below)
    _mark_rows(masks, n_bytes)

    by_value = masks.by_value
    missing = load_octet(masks.missing, 0)
    above = missing & 0
    for number in range(group.end_test - 1, group.first_test - 1, -1):
        test = plan.tests[unsigned(number)]
        above |= load_octet(by_value, (test.rank + 1) * MASK_WORDS)
        store(masks.by_test, number * MASK_WORDS, above | (missing & -signed(test.missing_right)))
    _clear(by_value, plan.tests[group.end_test - 1].rank + 2)


@inline
def _mark_rows(masks: Masks, n_bytes: int) -> None:
    """Set each row's bit in the mask of its rank."""
    value_bytes = masks.value_bytes
    for byte in range(n_bytes):
        ranks = lanes(load_octet(masks.ranks, byte * _EIGHT))
        for bit in range(8):
            value_bytes[unsigned(ranks[bit]) * _MASK_BYTES + byte] |= 1 << bit


@inline
def _look_up_categories(plan: Plan, group: Record, values: np.ndarray, n_bytes: int, masks: Masks) -> None:
    """Start from all rows going where an unlisted category does, and turn those that go the other way."""
    by_value = masks.by_value
    for row in range(n_bytes * _EIGHT):
        masks.ranks[row] = np.int32(minimum(values[row], float(group.n_codes)))  # Missing comes last.
    _mark_rows(masks, n_bytes)
    missing = load_octet(masks.missing, 0)
    for number in range(group.first_test, group.end_test):
        tree = plan.trees[plan.tests[number].tree]
        node = nodes_at(tree)[plan.tests[number].node]
        unlisted = signed(node.unlisted_branch)
        right = (missing & -(node.missing_branch ^ unlisted)) ^ -unlisted
        for pair in pairs_at(tree)[node.first_pair : node.first_pair + node.n_pairs]:
            right ^= load_octet(by_value, pair.category * MASK_WORDS) & -(pair.branch ^ unlisted)
        store(masks.by_test, number * MASK_WORDS, right)
    _clear(by_value, group.n_codes + 1)


@inline
def _clear(masks: np.ndarray, count: int) -> None:
    for word in range(unsigned(count * MASK_WORDS)):
        masks[word] = 0
