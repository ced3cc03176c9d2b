"""Tables for the cluster tests, and comparing the models that come of them."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

FEATURES = ["a", "b", "few", "gaps", "colour", "shop", "day", "flag", "same"]


def mixed_table(n_rows, seed=0):
    """Every kind of column, missing values, several targets and weights."""
    rng = np.random.default_rng(seed)
    a, b, gaps = rng.normal(size=(3, n_rows))
    colour, shop = rng.integers(5, size=n_rows), rng.integers(40, size=n_rows)
    absent, few = rng.random(n_rows) < 0.2, rng.integers(6, size=n_rows)
    signal = a + b * (few > 2) + np.where(absent, 1, gaps) + np.sin(shop) + (colour == 1)
    signal += rng.normal(size=n_rows)
    return pd.DataFrame(
        {
            "a": a,
            "b": b.astype(np.float32),
            "few": few,
            "gaps": np.where(absent, np.nan, gaps),
            "colour": pd.Series(np.array(["red", "green", "blue", "grey", None])[colour], dtype="str"),
            "shop": pd.Series([f"shop {number}" for number in shop], dtype="str"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n_rows), "D"),
            "flag": rng.random(n_rows) < 0.3,
            "same": 1.0,
            "number": signal + 1000,
            "count": rng.poisson(np.exp(signal / 3)),
            "two": np.where(signal > 0.5, "yes", "no"),
            "four": np.digitize(signal, [-1, 0.5, 2]) * 10,
            "weight": rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.9),
        }
    )


def partitioned(frame, ends=(0.1, 0.1, 0.45, 0.8)):
    """Uneven partitions, of which by default the second is empty."""
    cuts = [0, *(int(end * len(frame)) for end in ends), len(frame)]
    pieces = [frame.iloc[start:stop] for start, stop in itertools.pairwise(cuts)]
    return dd.from_map(lambda piece: piece, pieces, meta=frame.iloc[:0])


def assert_same_model(found, expected):
    """The same splits, and the same numbers but for rounding. Nodes may be stored in another order."""
    ours, theirs = found.model_, expected.model_
    assert ours.schema == theirs.schema
    assert ours.outputs.names == theirs.outputs.names
    for labels, their_labels in zip(ours.outputs.classes, theirs.outputs.classes, strict=True):
        assert_array_equal(labels, their_labels, strict=True)
    assert_allclose(ours.ensemble.base, theirs.ensemble.base, atol=1e-12)
    for tree, other in zip(ours.ensemble.trees, theirs.ensemble.trees, strict=True):
        nodes, their_nodes = tree.nodes[tree.preorder], other.nodes[other.preorder]
        for field in ("n_rows", "column", "n_children", "missing_branch", "unlisted_branch", "saw_missing"):
            assert_array_equal(nodes[field], their_nodes[field], field)
        splits = nodes["n_children"] > 0
        assert_array_equal(nodes["threshold"][splits], their_nodes["threshold"][splits])
        for node, their_node in zip(tree.preorder[splits], other.preorder[splits], strict=True):
            assert tree.pairs_of(node).tolist() == other.pairs_of(their_node).tolist()
        for field in ("weight", "impurity"):
            assert_allclose(nodes[field], their_nodes[field], 1e-7, 1e-9, err_msg=field)
        assert_allclose(tree.values[tree.preorder], other.values[other.preorder], 1e-9, 1e-9)


def assert_identical(found, expected):
    """Bit for bit."""
    assert_array_equal(found.model_.ensemble.base, expected.model_.ensemble.base)
    for tree, other in zip(found.model_.ensemble.trees, expected.model_.ensemble.trees, strict=True):
        for part in ("nodes", "values", "pairs"):
            assert getattr(tree, part).tobytes() == getattr(other, part).tobytes()
