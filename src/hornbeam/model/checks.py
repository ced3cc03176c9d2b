"""Checking a model that came from outside. Kernels check no bounds, so nothing unchecked may reach them."""

import numpy as np

from hornbeam.data.schema import Kind
from hornbeam.model.ensemble import Link, Model
from hornbeam.model.tree import STOP, Tree


def check_model(model: Model) -> None:
    """Raise ValueError, with the reason, unless the model is sound."""
    columns, outputs, ensemble = model.schema.columns, model.outputs, model.ensemble
    names = model.schema.names
    _require(
        all(isinstance(name, str) for name in names) and 0 < len(names) == len(set(names)), "column names"
    )
    for column in columns:
        plain = all(isinstance(level, str | int | float) for level in column.levels)
        _require(plain and len(set(column.levels)) == len(column.levels), "categories")
    _require(len(outputs.names) > 0 and len(outputs.classes) in (0, len(outputs.names)), "outputs")
    _require(all(isinstance(c, np.ndarray) and c.ndim == 1 and len(c) for c in outputs.classes), "classes")
    n_slots = outputs.first_slots[-1]
    _require(len(ensemble.trees) > 0 and _floats(ensemble.weights, len(ensemble.trees)), "tree weights")
    links = (Link.LOGISTIC, Link.SOFTMAX) if outputs.classes else (Link.EXP, Link.MEDIAN)
    plain = ensemble.link is Link.IDENTITY
    _require(plain or (ensemble.link in links and len(outputs.names) == 1), "link and outputs")
    n_scores = n_slots - 1 if ensemble.link is Link.LOGISTIC and n_slots == 2 else n_slots
    _require(_floats(ensemble.base, n_scores), "base values")
    width = ensemble.trees[0].values.shape[1]
    _require(width == n_scores or (width == 1 and ensemble.link is Link.SOFTMAX), "node values")
    _require(not ensemble.votes or (len(outputs.classes) > 0 and width == n_slots), "votes")
    _require(model.costs is None or _floats(model.costs, n_slots, n_slots), "costs")
    n_codes = np.array([len(column.levels) + 1 if column.kind is Kind.CATEGORY else 0 for column in columns])
    for tree in [*ensemble.trees, *([model.grown] if model.grown else [])]:
        _require(_floats(tree.values, tree.node_count, width), "node values")
        _check_tree(tree, n_codes)


def _check_tree(tree: Tree, n_codes: np.ndarray) -> None:
    leaves, splits = tree.nodes[tree.is_leaf], tree.nodes[~tree.is_leaf]
    _require(not (leaves["column"] | leaves["first_child"] | leaves["n_pairs"]).any(), "leaves")
    _require(np.all(np.isfinite(tree.nodes["weight"]) & (tree.nodes["weight"] >= 0)), "node weights")

    # The families, in order, must tile all nodes but the root.
    order = np.argsort(splits["first_child"])
    ends = np.cumsum(np.append(1, splits["n_children"][order]))
    _require(np.array_equal(ends, np.append(splits["first_child"][order], tree.node_count)), "children")

    _require(np.all((splits["column"] >= 0) & (splits["column"] < len(n_codes))), "split columns")
    lookup = np.isnan(splits["threshold"])
    _require(np.all(np.where(lookup, n_codes[splits["column"]] > 0, splits["n_children"] == 2)), "tests")
    for field in ("missing_slot", "unlisted_slot"):
        _require(np.all((splits[field] >= STOP) & (splits[field] < splits["n_children"])), "slots")

    first, counts = splits["first_pair"].astype(np.int64), splits["n_pairs"]
    inside = (first >= 0) & (counts >= 0) & (first + counts <= len(tree.pairs))
    _require(inside.all() and counts.sum() <= len(tree.pairs) and not counts[~lookup].any(), "category lists")
    owner = np.repeat(np.arange(len(splits)), counts)
    pairs = tree.pairs[(first - np.cumsum(counts) + counts)[owner] + np.arange(len(owner))]
    _require(np.all((pairs["slot"] >= 0) & (pairs["slot"] < splits["n_children"][owner])), "category slots")
    known = (pairs["category"] >= 0) & (pairs["category"] < n_codes[splits["column"]][owner])
    ascending = (np.diff(pairs["category"]) > 0) | (np.diff(owner) > 0)
    _require(known.all() and ascending.all(), "category codes")


def _floats(array: object, *shape: int) -> bool:
    sound = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.shape == shape
    return sound and bool(np.isfinite(array).all())  # type: ignore[call-overload]


def _require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(f"its {what} are not valid.")
