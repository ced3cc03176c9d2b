"""The trees, restated for a sweep: their distinct tests by column, and their splits as ranges of leaves."""

from typing import NamedTuple

import numpy as np

from hornbeam.model.directory import nodes_at, values_at
from hornbeam.runtime.jit import Record, inline, kernel
from hornbeam.runtime.lanes import Lanes, convert, maximum, minimum
from hornbeam.serve.sweep.lists import add_list_hashes, unmark_equal_lists

MASK_ROWS = 512
MASK_WORDS = MASK_ROWS // 64
TREES_A_PASS = 8
"""So many trees' values are added to a row's sum while it is in a register."""
SPLITS_AHEAD = 16
"""A test's mask is fetched so many splits before it is needed."""
WINDOW = 4
"""So many thresholds are compared with a value at once."""

_MOST_SPLITS = 2**16 // MASK_WORDS - 2
_MOST_SLOTS_IN_PASSES = 8
_SPLITS_SWEPT_WHOLE = 700  # In an average tree.
_LEAST_SWEPT = 1 / 64  # In larger trees, it is cheaper to walk through a split that fewer of the rows reach.
_MOST_COMPARED = 16  # With more tests than this in a column, it is quicker to rank its values.
_BINS_A_THRESHOLD = 2

SPLIT = np.dtype([("test", "u4"), ("first", "u2"), ("end", "u2")])
"""Each field is where a mask begins, in words. A tree's masks are nobody's, everybody's, and then each split's."""
NOBODY = 0
EVERYBODY = MASK_WORDS
FIRST_SPLIT = 2 * MASK_WORDS

TEST = np.dtype(
    [
        ("threshold", "f8"),  # NaN for a test of categories, which only its node describes.
        ("rank", "i4"),  # Of the threshold, among the distinct ones of its column.
        ("column", "i4"),
        ("tree", "i4"),
        ("node", "i4"),
        ("missing_right", "u1"),
    ],
    align=True,
)

GROUP = np.dtype(
    [
        *((name, "i8") for name in ("column", "first_test", "end_test")),
        ("n_codes", "i8"),  # For tests of categories.
        # For thresholds that are ranked: bins of equal width, each with the rank at which a search begins.
        *((name, "i8") for name in ("first_threshold", "first_bin", "n_bins")),
        ("lowest", "f8"),
        ("bins_a_unit", "f8"),
        ("first_jump", "i8"),  # Of the binary search that leaves at most a window.
    ]
)
"""A column's tests of one kind."""


class Plan(NamedTuple):
    trees: np.ndarray
    groups: np.ndarray
    tests: np.ndarray
    thresholds: np.ndarray  # Each ranked group's, in order, and then infinities to search into.
    bin_ranks: np.ndarray
    splits: np.ndarray  # Tree after tree, level after level, and then SPLITS_AHEAD blank ones.
    first_splits: np.ndarray  # With the end of the last tree's.
    from_leaf: np.ndarray  # Beside them, for each leaf but the first: the mask of the rows from it on.
    leaves: np.ndarray  # (trees, codes): the node that each code stands for.
    swept_depths: np.ndarray  # By tree: the levels swept for the mean row. Empty if all are.
    turns: np.ndarray  # (scores, a multiple of TREES_A_PASS): the trees that add to each score, and then -1.
    addends: np.ndarray  # By turn and code: the weighted value. Empty unless trees are added up in passes.


class _Numbering(NamedTuple):
    first_splits: np.ndarray
    splits: np.ndarray
    tests: np.ndarray
    from_leaf: np.ndarray
    leaves: np.ndarray
    swept_depths: np.ndarray
    # For the swept part of one tree, breadth first.
    nodes: np.ndarray
    lefts: np.ndarray  # The place of each node's left child, or 0 if the sweep ends there.
    n_leaves: np.ndarray
    first_leaves: np.ndarray


def make_plan(trees: np.ndarray, n_codes: np.ndarray, weights: np.ndarray, n_scores: int) -> Plan:
    """For a directory of binary trees. `n_scores` is 0 if their values are not plainly added up."""
    sizes = trees["n_nodes"] // 2
    is_whole = sizes.mean() <= _SPLITS_SWEPT_WHOLE and sizes.max() <= _MOST_SPLITS
    sizes = sizes.clip(max=_MOST_SPLITS if is_whole else _SPLITS_SWEPT_WHOLE)
    first_splits = np.zeros(len(trees) + 1, np.int64)
    splits = np.zeros(sizes.sum() + SPLITS_AHEAD, SPLIT)
    tests = np.zeros(sizes.sum(), TEST)
    from_leaf = np.empty(sizes.sum(), np.uint16)
    leaves = np.zeros((len(trees), 1 << int(sizes.max()).bit_length()), np.uint32)
    swept_depths = np.zeros(0 if is_whole else len(trees))
    room = np.empty((4, 2 * sizes.max() + 1), np.int64)
    _number_leaves(
        trees, sizes, _Numbering(first_splits, splits, tests, from_leaf, leaves, swept_depths, *room)
    )
    splits = splits[: first_splits[-1] + SPLITS_AHEAD]
    tests = tests[: first_splits[-1]]

    tests, numbers = _distinct(tests, trees)
    splits["test"][: len(numbers)] = numbers * MASK_WORDS
    groups = _group(tests, n_codes)
    n_thresholds = tests["rank"][groups["end_test"] - 1] + 1
    ranked = (groups["end_test"] - groups["first_test"] > _MOST_COMPARED) & (groups["n_codes"] == 0)
    groups["n_bins"] = np.where(ranked, _BINS_A_THRESHOLD * n_thresholds, 0)
    groups["first_bin"] = groups["n_bins"].cumsum() - groups["n_bins"]
    padded = np.where(ranked, 3 * n_thresholds + WINDOW, 0)
    groups["first_threshold"] = padded.cumsum() - padded
    thresholds = np.full(padded.sum(), np.inf)
    bin_ranks = np.zeros(groups["n_bins"].sum(), np.uint32)
    _make_bins(groups, tests, thresholds, bin_ranks)

    n_slots = int(trees["n_slots"][0])
    adds_in_passes = is_whole and leaves.shape[1] <= 256 and n_slots <= _MOST_SLOTS_IN_PASSES
    turns = _turns(len(trees), n_scores if adds_in_passes else 0, n_slots)
    addends = np.full(turns.size * leaves.shape[1], -0.0)  # Which, unlike 0, changes no sum.
    plan = Plan(
        trees,
        groups,
        tests,
        thresholds,
        bin_ranks,
        splits,
        first_splits,
        from_leaf,
        leaves,
        swept_depths,
        turns,
        addends,
    )
    _weigh_leaves(plan, weights)
    return plan


def _distinct(tests: np.ndarray, trees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct tests in order of column and threshold, and the place among them of each."""
    keys = np.unique(tests["threshold"], return_inverse=True)[1].astype(np.int64)
    add_list_hashes(tests, trees, keys)
    order = np.argsort(keys * 2 + tests["missing_right"])
    order = order[np.argsort(tests["column"][order], kind="stable")]
    ordered = tests[order]
    new_column = _changes(ordered["column"])
    new_threshold = new_column | _changes(ordered["threshold"])
    unmark_equal_lists(ordered, trees, new_column, new_threshold)
    new_test = new_threshold | _changes(ordered["missing_right"])
    counted = new_threshold.cumsum()
    ordered["rank"] = counted - np.maximum.accumulate(np.where(new_column, counted, 0))
    numbers = np.empty(len(tests), np.int64)
    numbers[order] = new_test.cumsum() - 1
    return ordered[new_test], numbers


def _group(tests: np.ndarray, n_codes: np.ndarray) -> np.ndarray:
    on_categories = np.isnan(tests["threshold"])
    starts = np.flatnonzero(_changes(tests["column"]) | _changes(on_categories))
    groups = np.zeros(len(starts), GROUP)
    groups["column"] = tests["column"][starts]
    groups["first_test"] = starts
    groups["end_test"] = np.append(starts, len(tests))[1:]
    groups["n_codes"] = np.where(on_categories[starts], n_codes[groups["column"]], 0)
    return groups


def _changes(values: np.ndarray) -> np.ndarray:
    """Marks the first value, and each that differs from the one before it."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _turns(n_trees: int, n_scores: int, n_slots: int) -> np.ndarray:
    if n_scores and n_slots > 1:  # Every tree adds to every score.
        return _turns(n_trees, 1, 1).repeat(n_scores, axis=0)
    if not n_scores or n_trees < n_scores * TREES_A_PASS // 2:
        return np.empty((0, 0), np.int64)
    n_passes = -(-n_trees // (n_scores * TREES_A_PASS))
    turns = np.arange(n_passes * TREES_A_PASS * n_scores).reshape(-1, n_scores).T
    return np.ascontiguousarray(np.where(turns < n_trees, turns, -1))


@inline
def bin_of(value: Lanes, lowest: float, bins_a_unit: float, n_bins: int) -> Lanes:
    """A greater value is never in a lower bin, and that is all that ranking relies on. NaN is in the first."""
    return convert(minimum(maximum((value - lowest) * bins_a_unit, 0.0), n_bins - 1.0), np.int32)


@kernel
def _number_leaves(trees: np.ndarray, most_splits: np.ndarray, numbering: _Numbering) -> None:
    lefts = numbering.lefts
    n_leaves = numbering.n_leaves
    first_leaves = numbering.first_leaves
    for number in range(len(trees)):
        n_swept = _choose_swept(trees[number], number, most_splits[number], numbering)
        for place in range(n_swept - 1, -1, -1):
            n_leaves[place] = n_leaves[lefts[place]] + n_leaves[lefts[place] + 1] if lefts[place] else 1
        first_leaves[0] = 0
        n_splits = first_split = numbering.first_splits[number]
        from_leaf = numbering.from_leaf[first_split:]
        for place in range(n_swept):
            index = numbering.nodes[place]
            first = first_leaves[place]
            left = lefts[place]
            if not left:
                numbering.leaves[number, first ^ (first >> 1)] = index
                continue
            first_leaves[left] = first
            first_leaves[left + 1] = first + n_leaves[left]
            split = numbering.splits[n_splits]
            end = first + n_leaves[place]
            split.first = from_leaf[first - 1] if first else EVERYBODY
            split.end = from_leaf[end - 1] if end < n_leaves[0] else NOBODY
            from_leaf[first + n_leaves[left] - 1] = FIRST_SPLIT + (n_splits - first_split) * MASK_WORDS
            node = nodes_at(trees[number])[index]
            test = numbering.tests[n_splits]
            test.threshold = node.threshold
            test.column = node.column
            test.tree = number
            test.node = index
            test.missing_right = node.missing_branch
            n_splits += 1
        numbering.first_splits[number + 1] = n_splits


@inline
def _choose_swept(tree: Record, number: int, most_splits: int, numbering: _Numbering) -> int:
    """List the nodes breadth first, so that a split seldom waits for the one before it. Returns how many."""
    nodes = nodes_at(tree)
    is_whole = len(numbering.swept_depths) == 0
    numbering.nodes[0] = 0
    n_listed = 1
    place = 0
    while place < n_listed:
        node = nodes[numbering.nodes[place]]
        numbering.lefts[place] = 0
        is_common = node.weight >= _LEAST_SWEPT * nodes[0].weight and n_listed < 2 * most_splits
        if node.n_children and (is_whole or is_common):
            numbering.lefts[place] = n_listed
            numbering.nodes[n_listed] = node.first_child
            numbering.nodes[n_listed + 1] = node.first_child + 1
            n_listed += 2
            if not is_whole:
                numbering.swept_depths[number] += node.weight / nodes[0].weight
        place += 1
    return n_listed


@kernel
def _make_bins(groups: np.ndarray, tests: np.ndarray, thresholds: np.ndarray, bin_ranks: np.ndarray) -> None:
    for group in groups:
        if not group.n_bins:
            continue
        own = thresholds[group.first_threshold :]
        for test in tests[group.first_test : group.end_test]:
            own[test.rank] = test.threshold
        n_thresholds = tests[group.end_test - 1].rank + 1
        # The outermost thresholds can be far from the rest, or infinite.
        group.lowest = own[2]
        group.bins_a_unit = group.n_bins / (own[n_thresholds - 3] - own[2])
        if not 0 < group.bins_a_unit < np.inf:
            group.lowest = 0.0
            group.bins_a_unit = 1.0
        rank = fullest = 0
        for number in range(group.n_bins):
            bin_ranks[group.first_bin + number] = first_rank = rank
            while (
                rank < n_thresholds
                and bin_of(own[rank], group.lowest, group.bins_a_unit, group.n_bins) == number
            ):
                rank += 1
            fullest = max(fullest, rank - first_rank)
        while max(2 * group.first_jump, WINDOW) < fullest:
            group.first_jump = max(2 * group.first_jump, WINDOW)


@kernel
def _weigh_leaves(plan: Plan, weights: np.ndarray) -> None:
    n_codes = plan.leaves.shape[1]
    for turn in range(plan.turns.size):
        index = plan.turns.flat[turn]
        if index >= 0:
            values = values_at(plan.trees[index])
            slot = turn // plan.turns.shape[1] if values.shape[1] > 1 else 0
            for code in range(n_codes):
                plan.addends[turn * n_codes + code] = weights[index] * values[plan.leaves[index, code], slot]
