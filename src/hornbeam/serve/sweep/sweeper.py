"""Sweeping blocks of rows, and what that costs."""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.arrays import aligned
from hornbeam.runtime.jit import inline, kernel, unsigned
from hornbeam.runtime.reference import by_reference
from hornbeam.serve.blocks import Block, idle_or_new
from hornbeam.serve.packed import Packed
from hornbeam.serve.results import Delivery, Results, deliver, make_delivery
from hornbeam.serve.sweep.leaves import place_of, read_codes, sweep_tree
from hornbeam.serve.sweep.masks import COLUMN_ROOM, COLUMNS_COPIED, Masks, make_masks
from hornbeam.serve.sweep.plan import EVERYBODY, MASK_ROWS, MASK_WORDS, TREES_A_PASS, Plan
from hornbeam.serve.walk import Starts, Walk, cost_of_walking


class _Room(NamedTuple):
    by_split: np.ndarray
    codes: np.ndarray  # For each tree of a pass, a byte for each row.
    code_words: np.ndarray
    ends: np.ndarray
    delivery: Delivery


class Sweeper:
    """Any number of threads may share one."""

    def __init__(self, plan: Plan, walk: Walk) -> None:
        self._plan = plan
        self._walk = walk
        groups = plan.groups
        self._n_values = int(max(groups["n_codes"].max(initial=0), plan.tests["rank"].max(initial=0))) + 2
        self._idle: list[tuple[Masks, _Room]] = []
        # In cycles, with 256-bit vectors.
        n_compared = (groups["end_test"] - groups["first_test"])[groups["n_bins"] + groups["n_codes"] == 0]
        self._cost_of_masks = int(
            6 * (len(plan.splits) + len(plan.tests)) + 3 * groups["n_codes"].sum() + 150 * len(plan.trees)
        )
        self._cost_of_a_row = float(
            7 * len(groups)
            + (0.25 * n_compared - 5).sum()
            + (1 if plan.addends.size else 4) * len(plan.trees)
        )
        self._depths_left = walk.packed.depths - plan.swept_depths if len(plan.swept_depths) else None
        self.cost_of_walking_on = 0.0 if self._depths_left is None else cost_of_walking(self._depths_left)

    def cost(self, n_rows: int) -> float:
        return self._cost_of_masks * -(-n_rows // MASK_ROWS) + self._cost_of_a_row * n_rows

    def sweep(self, block: Block, results: Results) -> None:
        masks, room = idle_or_new(self._idle, self._make_room)
        if self._depths_left is None:
            _sweep(self._plan, self._walk.packed, block, masks, room, results)
        else:
            tops = np.empty((len(self._plan.trees), block.n_rows), np.uint32)
            _sweep_tops(self._plan, block, masks, room, tops)
            self._walk.run(block, Starts(self._depths_left, tops), results)
        self._idle.append((masks, room))

    def _make_room(self) -> tuple[Masks, _Room]:
        def masks(count: int) -> tuple[np.ndarray, np.ndarray]:
            words = aligned(count * MASK_WORDS, np.int64, np.zeros)
            return words, words.view(np.uint8)

        by_row = aligned(COLUMNS_COPIED * COLUMN_ROOM), aligned(MASK_ROWS, np.uint32)
        code_words, codes = masks(8 * TREES_A_PASS)
        by_split, _ = masks(self._plan.leaves.shape[1] + 1)
        by_split[EVERYBODY : EVERYBODY + MASK_WORDS] = -1
        return (
            Masks(*masks(len(self._plan.tests)), *masks(self._n_values), *masks(1), *by_row),
            _Room(by_split, codes, code_words, np.empty(MASK_ROWS, np.uint32), make_delivery(MASK_ROWS)),
        )


@kernel
def _sweep(
    plan_fields: Plan, packed: Packed, block: Block, mask_fields: Masks, room: _Room, results: Results
) -> None:
    plan = by_reference(plan_fields)
    masks = by_reference(mask_fields)
    for first_row in range(0, block.n_rows, MASK_ROWS):
        n_rows = min(MASK_ROWS, block.n_rows - first_row)
        make_masks(plan, block, first_row, n_rows, masks)
        if len(plan.addends) and not len(results.ends):
            _add_in_passes(plan, masks.by_test, room, results.sums[first_row : first_row + n_rows])
            continue
        rows = room.delivery.in_order
        ends = room.ends[:n_rows]
        for index in range(len(plan.trees)):
            _find_ends(plan, index, masks.by_test, room, ends)
            nodes = packed.nodes[packed.roots[index] :]
            deliver(plan.trees, index, nodes, first_row, rows, ends, room.delivery, results)


@kernel
def _sweep_tops(plan_fields: Plan, block: Block, mask_fields: Masks, room: _Room, tops: np.ndarray) -> None:
    """Fills (trees, rows) `tops` with the nodes at which the swept parts end."""
    plan = by_reference(plan_fields)
    masks = by_reference(mask_fields)
    for first_row in range(0, block.n_rows, MASK_ROWS):
        n_rows = min(MASK_ROWS, block.n_rows - first_row)
        make_masks(plan, block, first_row, n_rows, masks)
        for index in range(len(plan.trees)):
            _find_ends(plan, index, masks.by_test, room, tops[index, first_row : first_row + n_rows])


@inline
def _find_ends(plan: Plan, index: int, by_test: np.ndarray, room: _Room, ends: np.ndarray) -> None:
    sweep_tree(plan, index, by_test, room.by_split)
    leaves = plan.leaves[index]
    read_codes(plan, index, room.by_split, 0, room.code_words)
    if plan.first_splits[index + 1] - plan.first_splits[index] < 256:
        for row in range(unsigned(len(ends))):
            ends[row] = leaves[room.codes[place_of(row)]]
        return
    read_codes(plan, index, room.by_split, 8, room.code_words[8 * MASK_WORDS :])
    high_codes = room.codes[MASK_ROWS:]
    for row in range(unsigned(len(ends))):
        ends[row] = leaves[room.codes[place_of(row)] + unsigned(256) * high_codes[place_of(row)]]


@inline
def _add_in_passes(plan: Plan, by_test: np.ndarray, room: _Room, sums: np.ndarray) -> None:
    """Each row's sum gets the trees in their order, so it has the same bits as by any other way."""
    n_scores, n_turns = plan.turns.shape
    n_codes = unsigned(plan.leaves.shape[1])
    codes = room.codes
    for first_turn in range(0, n_turns, TREES_A_PASS):
        for score in range(n_scores):
            for member in range(TREES_A_PASS):
                index = plan.turns[score, first_turn + member]
                is_swept = score > 0 and index == plan.turns[score - 1, first_turn + member]
                if index >= 0 and not is_swept:
                    sweep_tree(plan, index, by_test, room.by_split)
                    read_codes(plan, index, room.by_split, 0, room.code_words[member * 8 * MASK_WORDS :])
            addends = plan.addends[(score * n_turns + first_turn) * plan.leaves.shape[1] :]
            for row in range(unsigned(len(sums))):
                total = sums[row, unsigned(score)]
                for turn in range(unsigned(TREES_A_PASS)):
                    total += addends[turn * n_codes + codes[turn * unsigned(MASK_ROWS) + place_of(row)]]
                sums[row, unsigned(score)] = total
