"""Laying out other libraries' binary trees as `Tree`s. All the trees go together, a level at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hornbeam.converters.columns import Columns
from hornbeam.converters.errors import Unsupported, expect
from hornbeam.model.tree import NODE, PAIR, Tree

LEFT, RIGHT = range(2)
"""The two branches."""


class CategoryTest(NamedTuple):
    codes: Sequence[int]
    """The source's own codes."""
    branch: int
    """Where they go. Its other categories go to the other child."""
    unseen_branch: int


@dataclass(kw_only=True)
class SourceTree:
    """Arrays by node, in any order that begins with the root. Nodes that nothing leads to are left out."""

    left: np.ndarray
    """-1 for a leaf."""
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    """A row goes left if its value is at most this."""
    missing_left: np.ndarray
    saw_missing: np.ndarray | None = None
    category_tests: dict[int, CategoryTest] = field(default_factory=dict)
    weight: np.ndarray
    """What the library's SHAP values weigh a leaf by. A split gets the sum of its children's, here and in `n_rows`."""
    n_rows: np.ndarray | None = None
    value: np.ndarray
    """(nodes, slots)."""
    impurity: np.ndarray | None = None
    gain: np.ndarray | None = None


def lay_out(sources: Sequence[SourceTree], columns: Columns, average_splits: bool) -> tuple[Tree, ...]:
    """With `average_splits`, a split's value is the weighted mean of its leaves', whatever the source has there."""
    expect(sources, "it has no trees")
    sizes = np.array([len(source.left) for source in sources])
    expect(sizes.all(), "a tree has no nodes")
    joined = _Joined(sources, sizes)
    levels = joined.levels()
    weight, n_rows, values = _summaries(joined, levels, average_splits)

    # Within a tree, level after level puts children after their parent, and siblings side by side.
    order = np.concatenate(levels)
    order = order[np.argsort(joined.owner[order], kind="stable")]
    ends = np.bincount(joined.owner[order]).cumsum()
    starts = np.append(0, ends[:-1])
    places = np.full(len(joined.left), -1)
    places[order] = np.arange(len(order))

    splits = joined.left >= 0
    missing_right = splits & (joined.array("missing_left", bool) == 0)
    # A reader is told that missing values take the heavier branch unless a test names them.
    lighter = np.where(missing_right, -1, 1) * (weight[joined.left] - weight[joined.right]) <= 0
    fields = {
        "threshold": np.where(splits, joined.array("threshold", np.float64), 0),
        "weight": weight,
        "impurity": joined.array("impurity", np.float64),
        "n_rows": n_rows,
        "column": np.where(splits, joined.array("column", np.int64), 0),
        "first_child": np.where(splits, places[joined.left] - starts[joined.owner], 0),
        "n_children": np.where(splits, 2, 0),
        "missing_branch": missing_right,
        "saw_missing": splits & (joined.array("saw_missing", bool) | lighter),
    }
    tested = fields["column"][order]
    expect(np.all((tested >= 0) & (tested < len(columns.schema.kinds))), "a split tests no column")
    nodes = np.zeros(len(order), NODE)
    for name, array in fields.items():
        nodes[name] = array[order]
    values = values[order]
    gains = np.where(splits, joined.array("gain", np.float64), 0)[order]
    gains = np.nan_to_num(gains, posinf=0).clip(0)

    trees = []
    for source, first, start, end in zip(sources, joined.firsts, starts.tolist(), ends.tolist(), strict=True):
        tests = {
            int(places[first + node]) - start: test
            for node, test in source.category_tests.items()
            if places[first + node] >= 0 and splits[first + node]
        }
        pairs = _list_categories(nodes[start:end], tests, columns)
        own_gains = None if source.gain is None else gains[start:end]
        trees.append(Tree(nodes[start:end], values[start:end], pairs, gains=own_gains))
    by_threshold = (nodes["n_children"] > 0) & ~np.isnan(nodes["threshold"])
    expect(
        not columns.schema.categorical[nodes["column"][by_threshold]].any(),
        "a threshold is put to categories",
    )
    return tuple(trees)


class _Joined:
    """The trees' nodes end to end, with children that count from the first tree's root."""

    def __init__(self, sources: Sequence[SourceTree], sizes: np.ndarray) -> None:
        self._sources = sources
        self._sizes = sizes
        self.firsts = sizes.cumsum() - sizes
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        left = self.array("left", np.int64)
        right = self.array("right", np.int64)
        within = (np.minimum(left, right) > 0) & (np.maximum(left, right) < sizes[self.owner])
        expect(np.all(within | (left == -1)), "a split's child is not in its tree")
        self.left = np.where(within, left + self.firsts[self.owner], -1)
        self.right = np.where(within, right + self.firsts[self.owner], -1)

    def array(self, name: str, dtype: type) -> np.ndarray:
        """Zeros, if the source does not have it."""
        parts = [getattr(source, name) for source in self._sources]
        if parts[0] is None:
            return np.zeros(len(self.owner), dtype)
        expect(list(map(len, parts)) == self._sizes.tolist(), "a tree's lists differ in length")
        return np.concatenate(parts).astype(dtype, copy=False)

    def levels(self) -> list[np.ndarray]:
        """The nodes at each depth."""
        levels = [self.firsts]
        n_reached = len(self.firsts)
        while len(splits := levels[-1][self.left[levels[-1]] >= 0]):
            levels.append(np.column_stack([self.left[splits], self.right[splits]]).ravel())
            n_reached += len(levels[-1])
            expect(n_reached <= len(self.left), "a node has two parents")
        expect(np.bincount(np.concatenate(levels)).max() == 1, "a node has two parents")
        return levels


def _summaries(
    joined: _Joined, levels: list[np.ndarray], average_splits: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's weight, rows and value, from the leaves up."""
    weight = joined.array("weight", np.float64)
    n_rows = joined.array("n_rows", np.int64)
    values = joined.array("value", np.float64)
    leaves = np.concatenate([level[joined.left[level] < 0] for level in levels])
    expect(np.all(np.isfinite(weight[leaves]) & (weight[leaves] >= 0)), "a leaf has no sound weight")
    expect(np.all(n_rows[leaves] >= 0) and np.isfinite(values[leaves]).all(), "a leaf has no sound value")
    weightless = np.bincount(joined.owner[leaves], weight[leaves]) == 0
    weight[weightless[joined.owner]] = 1
    for level in reversed(levels):
        splits = level[joined.left[level] >= 0]
        left = joined.left[splits]
        right = joined.right[splits]
        weight[splits] = total = weight[left] + weight[right]
        n_rows[splits] = n_rows[left] + n_rows[right]
        if average_splits:
            part = np.divide(weight[left], total, out=np.full(len(splits), 0.5), where=total > 0)[:, None]
            values[splits] = part * values[left] + (1 - part) * values[right]
    return weight, n_rows.clip(max=2**31 - 1), values


def _list_categories(nodes: np.ndarray, tests: dict[int, CategoryTest], columns: Columns) -> np.ndarray:
    """Make these nodes look up categories, and return their pairs: those that do not go where a new one does."""
    pairs: list[tuple[int, int]] = []
    for index, (listed, branch, unseen_branch) in sorted(tests.items()):
        node = nodes[index]
        position = int(node["column"])
        expect(position in columns.codes, "categories are put to a column of numbers")
        for code, blank in columns.blanks[position].items():
            if (branch if code in listed else 1 - branch) != node["missing_branch"]:
                raise Unsupported(
                    f"column {columns.schema.names[position]!r} has the category {blank!r}, which Hornbeam would "
                    "read as missing. Give that category a name, and fit again"
                )
        ours = columns.codes[position]
        named = ours.keys() - listed if branch == unseen_branch else ours.keys() & listed
        node["threshold"] = np.nan
        node["unlisted_branch"] = unseen_branch
        node["first_pair"] = len(pairs) if named else 0
        node["n_pairs"] = len(named)
        pairs += [(code, 1 - unseen_branch) for code in sorted(map(ours.__getitem__, named))]
    return np.array(pairs, PAIR)


def codes_tested(sources: Sequence[SourceTree]) -> dict[int, set[int]]:
    """By column, the codes that any test of categories names."""
    found: dict[int, set[int]] = {}
    for source in sources:
        for node, test in source.category_tests.items():
            found.setdefault(int(source.column[node]), set()).update(test.codes)
    return found
