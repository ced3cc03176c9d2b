"""How much a tree owes to chance: what other samples of the same rows would have chosen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.explain.worksheet import Section, Worksheet
from hornbeam.export.columns import values_of
from hornbeam.export.listing import Listing
from hornbeam.export.wording import brief, percent, value_text
from hornbeam.learn.editing.descent import find_branches
from hornbeam.learn.editing.resampling import resampled_fits
from hornbeam.learn.editing.rows import Columns, EditRows, columns_without
from hornbeam.model.arguments import check_count
from hornbeam.model.conditions import printable
from hornbeam.model.nodes import Branches
from hornbeam.model.tree import Tree

_UPPER_LEVELS = 3
_MIDDLE_NINE_TENTHS = (0.05, 0.95)


@dataclass(frozen=True, repr=False)
class Stability:
    """It prints as text, and shows as tables in a notebook."""

    columns: Listing
    """For each column, the share of fits in which it is `used`, and in which it is `at_root`."""
    splits: Listing
    """For each of the tree's upper splits, the share of fits that have `chosen` its column there and at every
    split above. Nine in ten of their thresholds are from `low` to `high`. `instead` is the commonest rival."""
    leaves: np.ndarray
    """Of each fit."""

    def _worksheet(self) -> Worksheet:
        low, middle, high = np.quantile(self.leaves, [0.05, 0.5, 0.95], method="nearest").tolist()
        sizes = f"Nine in ten have from {low:,} to {high:,} leaves. The median is {middle:,}."
        shares = dict.fromkeys(["used", "at_root", "chosen"], percent)
        chosen = Listing(row for row in self.columns if row["used"] or row["in_tree"])
        sections = [
            Section(f"{len(self.leaves):,} fits on resampled rows", [sizes]),
            Section("Columns", [chosen.formatted(shares)]),
            Section("Upper splits", [self.splits.formatted(shares)]),
        ]
        return Worksheet([section for section in sections if section.parts[0]])

    def __repr__(self) -> str:
        return repr(self._worksheet())

    def _repr_html_(self) -> str:
        return self._worksheet()._repr_html_()


def measure_stability(given: EditRows, n_resamples: int, leaves: int | None, exclude: Columns) -> Stability:
    check_count("n_resamples", n_resamples, 1)
    fits = resampled_fits(given, n_resamples, leaves, columns_without(given.table.schema, exclude))
    return Stability(
        _column_shares(given, fits),
        Listing(_upper_splits(given, fits, 0, given.targets.rows, dict.fromkeys(range(len(fits)), 0))),
        np.array([fit.n_leaves for fit in fits]),
    )


def _column_shares(given: EditRows, fits: list[Tree]) -> Listing:
    names = given.table.schema.names
    used = np.zeros((len(fits), len(names)), bool)
    for fit, marks in zip(fits, used, strict=True):
        fit.mark_columns(marks)
    shares = used.mean(axis=0)
    roots = Counter(fit.nodes["column"].item(0) for fit in fits if fit.node_count > 1)
    own = set(given.model.used_columns)
    return Listing(
        {
            "column": names[position],
            "used": shares.item(position),
            "at_root": roots[position] / len(fits),
            "in_tree": position in own,
        }
        for position in sorted(range(len(names)), key=lambda at: (-shares[at], -roots[at]))
    )


def _upper_splits(
    given: EditRows, fits: list[Tree], node: int, rows: np.ndarray, matches: dict[int, int]
) -> Iterator[dict[str, Any]]:
    """`matches` has, for each fit that agrees with the tree down to this node, its own node there."""
    tree = given.tree
    if not tree.children(node) or tree.depths[node] >= _UPPER_LEVELS:
        return
    position = tree.nodes["column"].item(node)
    column = given.table.schema.columns[position]
    tests = {fit: fits[fit].nodes[own] for fit, own in matches.items() if fits[fit].children(own)}
    agreeing = {fit: matches[fit] for fit, test in tests.items() if test["column"] == position}
    rivals = Counter(int(test["column"]) for fit, test in tests.items() if fit not in agreeing)
    thresholds = [tests[fit]["threshold"] for fit in agreeing if np.isfinite(tests[fit]["threshold"])]
    limits = np.quantile(thresholds, _MIDDLE_NINE_TENTHS, method="nearest").tolist() if thresholds else []
    if column.has_levels:  # The last level that passes.
        limits = np.floor(limits).tolist()
    low, high = (value_text(column, limit) for limit in limits) if limits else (None, None)
    conditions = Branches(given.model).of(node)
    yield {
        "node": tree.ids.item(node),
        "split": brief(conditions[0]) if len(conditions) == 2 else printable(column.name),
        "chosen": len(agreeing) / len(fits),
        "low": low,
        "high": high,
        "instead": given.table.schema.names[rivals.most_common(1)[0][0]] if rivals else None,
    }
    values = values_of(given.table, position, rows)
    branches = find_branches(tree, node, values)
    for branch, child in enumerate(tree.children(node)):
        is_below = branches == branch
        followed = {fit: _follow(fits[fit], own, values[is_below]) for fit, own in agreeing.items()}
        below = {fit: own for fit, own in followed.items() if own is not None}
        yield from _upper_splits(given, fits, child, rows[is_below], below)


def _follow(tree: Tree, node: int, values: np.ndarray) -> int | None:
    """The child that takes most of these values. Two fits may have the same categories on opposite sides."""
    branches = find_branches(tree, node, values)
    branches = branches[branches >= 0]
    return tree.children(node)[np.bincount(branches).argmax()] if len(branches) else None
