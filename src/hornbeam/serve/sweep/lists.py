"""Finding the tests that list the same categories, so that they share one mask."""

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at
from hornbeam.runtime.jit import kernel, signed
from hornbeam.runtime.random import draw


@kernel
def add_list_hashes(tests: np.ndarray, trees: np.ndarray, keys: np.ndarray) -> None:
    """Add a hash of its list to each test's key, so that equal ones sort side by side."""
    for number in range(len(tests)):
        if np.isnan(tests[number].threshold):
            tree = trees[tests[number].tree]
            node = nodes_at(tree)[tests[number].node]
            total = signed(node.unlisted_branch)
            for pair in pairs_at(tree)[node.first_pair : node.first_pair + node.n_pairs]:
                total += draw(pair.branch, pair.category) >> 32
            keys[number] += draw(total, 0) >> 3


@kernel
def unmark_equal_lists(
    tests: np.ndarray, trees: np.ndarray, new_column: np.ndarray, is_new: np.ndarray
) -> None:
    """Clear `is_new` for each test whose list is that of the test before it."""
    for number in range(1, len(tests)):
        test = tests[number]
        before = tests[number - 1]
        if new_column[number] or not (np.isnan(test.threshold) and np.isnan(before.threshold)):
            continue
        node = nodes_at(trees[test.tree])[test.node]
        other = nodes_at(trees[before.tree])[before.node]
        if node.n_pairs == other.n_pairs and node.unlisted_branch == other.unlisted_branch:
            pairs = pairs_at(trees[test.tree])[node.first_pair :]
            others = pairs_at(trees[before.tree])[other.first_pair :]
            differs = False
            for at in range(node.n_pairs):
                differs |= (pairs[at].category != others[at].category) | (
                    pairs[at].branch != others[at].branch
                )
            is_new[number] = differs
