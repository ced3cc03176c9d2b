"""Trees as lists of 64-bit words that are mostly small, with no bit lost.

Most of what a split holds follows from its children, to within rounding. So each such number is stored as
the difference of its bits from those of a guess. Leaves and splits have lists of their own, a list to a field.
"""

import numpy as np

from hornbeam.model.directory import nodes_at, pairs_at, samples_at, values_at
from hornbeam.model.tree import part_nodes
from hornbeam.runtime.jit import Record, inline, kernel, signed, unsigned

N_LISTS = 16
_N_CHILDREN = 0
_PAIRS = 1
_LEAF = 2
_SPLIT = 8  # The first of the lists of each, from which these count:
_GAPS, _VALUES, _THRESHOLD, _WEIGHT, _IMPURITY, _ROWS = range(6)
_SAMPLE = _THRESHOLD  # A leaf has no threshold, and may have a sample.
_TEST = _SPLIT + 6
_PAIR_RANGE = _SPLIT + 7
_LOW = 2**32 - 1
_SLOTS_IN_IMPURITY = 4  # A longer sum would cost more time than it saves space.


def room_for(groups: list[np.ndarray]) -> np.ndarray:
    """A row for each list, long enough for any of these directories. Pages that are not written cost nothing."""
    longest = max(max(trees["n_nodes"] @ trees["n_slots"], trees["n_pairs"].sum()) for trees in groups)
    return np.empty((N_LISTS, longest // 8 * 8 + 8), np.uint64)


def to_words(trees: np.ndarray, words: np.ndarray, sampled: bool) -> np.ndarray:
    """Fill the rows of `words` from a directory of trees, and return each list's length."""
    counts = np.zeros(N_LISTS, np.int64)
    _encode(trees, words, counts, *_scratch(trees), sampled)
    return _completed(counts)


def from_words(words: np.ndarray, counts: np.ndarray, trees: np.ndarray, sampled: bool) -> None:
    """Fill the trees of a directory, which are all zeros."""
    taken = np.zeros(N_LISTS, np.int64)
    if (
        not _decode(words, counts, trees, taken, *_scratch(trees), sampled)
        or (_completed(taken) != counts).any()
    ):
        raise ValueError("a node's children or values are out of place.")


def _completed(counts: np.ndarray) -> np.ndarray:
    """Of lists that are always equally long, the kernels count only one."""
    for first, stop in [(_LEAF, _SPLIT), (_SPLIT, N_LISTS)]:
        counts[first + _GAPS] = counts[first + _VALUES]
        counts[first + _THRESHOLD : stop] = counts[first + _ROWS]
    return counts


def _scratch(trees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((2, trees["n_nodes"].max()), np.uint32), np.empty(trees["n_slots"].max())


@inline
def _bits(number: float) -> int:
    return signed(np.float64(number).view(np.int64))


@inline
def _difference(number: float, guess: float) -> int:
    """Of their bits, with its sign in the lowest bit."""
    difference = _bits(number) - _bits(guess if guess == guess else 0.0)
    return difference << 1 ^ difference >> 63


@inline
def _restore(word: int, guess: float) -> float:
    difference = signed(unsigned(word) >> unsigned(1)) ^ -(signed(word) & 1)
    return signed(_bits(guess if guess == guess else 0.0) + difference).view(np.float64)


@inline
def _float(word: int) -> float:
    return unsigned(word).view(np.float64)


@inline
def _guess(
    nodes: np.ndarray, values: np.ndarray, split: Record, means: np.ndarray
) -> tuple[int, float, float]:
    """A split's rows, weight and impurity, and in `means` its values, as its children suggest them."""
    first = unsigned(split.first_child)
    n_slots = values.shape[1]
    children = range(first, first + unsigned(split.n_children))
    n_rows = 0
    weight = 0.0
    cost = 0.0
    for child in children:
        share = nodes[child].weight
        n_rows = n_rows + nodes[child].n_rows
        weight = weight + share
        cost = cost + share * nodes[child].impurity
        if n_slots == 1:  # As below, without the cost of starting a loop.
            means[0] = share * values[child, 0] + (means[0] if child > first else 0.0)
            continue
        for slot in range(n_slots):
            means[slot] = share * values[child, slot] + (means[slot] if child > first else 0.0)
    for slot in range(n_slots):
        means[slot] /= weight
    for slot in range(min(n_slots, _SLOTS_IN_IMPURITY)):
        for child in children:
            apart = values[child, slot] - means[slot]
            cost += nodes[child].weight * (apart * apart)
    return n_rows, weight, cost / weight


@inline
def _append(words: np.ndarray, kind: int, count: int, gap: int, word: int) -> tuple[int, int]:
    """Values of 0 are left out, and each other is listed with the number left out before it."""
    words[kind + _GAPS, unsigned(count)] = gap
    words[kind + _VALUES, unsigned(count)] = word
    return count + (word != 0), (gap + 1) * (word == 0)


@kernel
def _encode(
    trees: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    parts: np.ndarray,
    means: np.ndarray,
    sampled: bool,
) -> None:
    """If leaves are `sampled`, a leaf's value is the guess at its sample."""
    leaf_gap = split_gap = 0
    for tree in trees:
        nodes = nodes_at(tree)
        values = values_at(tree)
        pairs = pairs_at(tree)
        samples = samples_at(tree)
        n_leaves, n_splits = part_nodes(nodes, parts)
        listed = words[_N_CHILDREN, counts[_N_CHILDREN] :]
        for index in range(len(nodes)):
            listed[index] = nodes[index].n_children
        listed = words[_PAIRS, counts[_PAIRS] :]
        for index in range(len(pairs)):
            listed[index] = pairs[index].category | pairs[index].branch << 32

        at = unsigned(counts[_LEAF + _ROWS])
        count = counts[_LEAF + _VALUES]
        for index in parts[0][:n_leaves]:
            leaf = nodes[index]
            words[_LEAF + _SAMPLE, at] = _difference(samples[index], values[index, 0]) if sampled else 0
            words[_LEAF + _WEIGHT, at] = _bits(leaf.weight)
            words[_LEAF + _IMPURITY, at] = _bits(leaf.impurity)
            words[_LEAF + _ROWS, at] = leaf.n_rows
            for slot in range(tree.n_slots):
                count, leaf_gap = _append(words, _LEAF, count, leaf_gap, _bits(values[index, slot]))
            at += unsigned(1)
        counts[_LEAF + _VALUES] = count

        at = unsigned(counts[_SPLIT + _ROWS])
        count = counts[_SPLIT + _VALUES]
        for index in parts[1][:n_splits]:
            split = nodes[index]
            n_rows, weight, impurity = _guess(nodes, values, split, means)
            others = split.unlisted_branch & 255 | (split.missing_branch & 255) << 8 | split.saw_missing << 16
            words[_SPLIT + _THRESHOLD, at] = _bits(split.threshold)
            words[_SPLIT + _WEIGHT, at] = _difference(split.weight, weight)
            words[_SPLIT + _IMPURITY, at] = _difference(split.impurity, impurity)
            words[_SPLIT + _ROWS, at] = (n_rows - split.n_rows) & _LOW | others << 32
            words[_TEST, at] = split.column | (split.first_child - index) << 32
            words[_PAIR_RANGE, at] = split.first_pair | split.n_pairs << 32
            for slot in range(tree.n_slots):
                word = _difference(values[index, slot], means[slot])
                count, split_gap = _append(words, _SPLIT, count, split_gap, word)
            at += unsigned(1)
        counts[_SPLIT + _VALUES] = count
        _count_tree(counts, tree, n_leaves)


@inline
def _count_tree(counts: np.ndarray, tree: Record, n_leaves: int) -> None:
    counts[_N_CHILDREN] += tree.n_nodes
    counts[_PAIRS] += tree.n_pairs
    counts[_LEAF + _ROWS] += n_leaves
    counts[_SPLIT + _ROWS] += tree.n_nodes - n_leaves


@inline
def _scatter(
    words: np.ndarray,
    kind: int,
    counts: np.ndarray,
    taken: np.ndarray,
    owners: np.ndarray,
    values: np.ndarray,
    cell: int,
) -> int:
    """Write the listed values of some nodes, counting from `cell`. Returns the cell for the next tree to count from."""
    at = taken[kind + _VALUES]
    n_slots = unsigned(values.shape[1])
    n_cells = len(owners) * values.shape[1]
    while at < counts[kind + _VALUES]:
        place = cell + signed(words[kind + _GAPS, unsigned(at)] & unsigned(2**56 - 1))
        if place >= n_cells or place < 0:
            break
        owner = unsigned(place) // n_slots
        values[owners[owner], unsigned(place) - owner * n_slots] = _float(words[kind + _VALUES, unsigned(at)])
        at = at + 1
        cell = place + 1
    taken[kind + _VALUES] = at
    return cell - n_cells


@kernel
def _decode(
    words: np.ndarray,
    counts: np.ndarray,
    trees: np.ndarray,
    taken: np.ndarray,
    parts: np.ndarray,
    means: np.ndarray,
    sampled: bool,
) -> bool:
    """Returns whether every child lies after its parent and within its tree.

    `words` has room for the trees, so that whatever the counts are, nothing is read from beyond it.
    """
    leaf_cell = split_cell = 0
    for tree in trees:
        nodes = nodes_at(tree)
        values = values_at(tree)
        pairs = pairs_at(tree)
        samples = samples_at(tree)
        listed = words[_N_CHILDREN, taken[_N_CHILDREN] :]
        for index in range(len(nodes)):
            nodes[index].n_children = listed[index]
        listed = words[_PAIRS, taken[_PAIRS] :]
        for index in range(len(pairs)):
            pairs[index].category = listed[index]
            pairs[index].branch = listed[index] >> unsigned(32)
        n_leaves, n_splits = part_nodes(nodes, parts)
        leaves = parts[0][:n_leaves]
        splits = parts[1][:n_splits]
        leaf_cell = _scatter(words, _LEAF, counts, taken, leaves, values, leaf_cell)
        split_cell = _scatter(words, _SPLIT, counts, taken, splits, values, split_cell)

        for place in range(n_leaves):
            leaf = nodes[leaves[place]]
            at = unsigned(taken[_LEAF + _ROWS] + place)
            if len(samples):
                guess = values[leaves[place], 0] if sampled else 0.0
                samples[leaves[place]] = _restore(words[_LEAF + _SAMPLE, at], guess)
            leaf.weight = _float(words[_LEAF + _WEIGHT, at])
            leaf.impurity = _float(words[_LEAF + _IMPURITY, at])
            leaf.n_rows = words[_LEAF + _ROWS, at]

        for place in range(n_splits - 1, -1, -1):  # Children first.
            index = splits[unsigned(place)]
            at = unsigned(taken[_SPLIT + _ROWS] + place)
            split = nodes[index]
            test = signed(words[_TEST, at])
            rows = signed(words[_SPLIT + _ROWS, at])
            first = index + (test >> 32)
            if split.n_children < 0 or first <= index or first + split.n_children > len(nodes):
                return False
            split.threshold = _float(words[_SPLIT + _THRESHOLD, at])
            split.column = test
            split.first_child = first
            split.first_pair = words[_PAIR_RANGE, at]
            split.n_pairs = words[_PAIR_RANGE, at] >> unsigned(32)
            split.unlisted_branch = rows >> 32
            split.missing_branch = rows >> 40
            split.saw_missing = rows >> 48
            n_rows, weight, impurity = _guess(nodes, values, split, means)
            split.n_rows = n_rows - rows
            split.weight = _restore(words[_SPLIT + _WEIGHT, at], weight)
            split.impurity = _restore(words[_SPLIT + _IMPURITY, at], impurity)
            for slot in range(tree.n_slots):
                values[index, slot] = _restore(_bits(values[index, slot]), means[slot])
        _count_tree(taken, tree, n_leaves)
    return True
