"""The nodes that rows pass, as scikit-learn's `decision_path` gives them."""

import numpy as np
import scipy.sparse

from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.runtime.jit import kernel, unsigned


def path_matrix(model: Model, table: Table, n_jobs: int | None) -> scipy.sparse.csr_matrix:
    """(rows, nodes). A tree's ids count on from those of the trees before it."""
    trees = model.ensemble.trees
    ends = model.predictor.leaves(table, n_jobs).T
    lengths = np.array([tree.depths.take(nodes) + 1 for tree, nodes in zip(trees, ends, strict=True)])
    starts = np.append(0, lengths.sum(axis=0, dtype=np.int64).cumsum())
    ids = np.empty(starts[-1], np.int32)
    reached = starts[:-1].copy()
    first_id = 0
    for tree, nodes, length in zip(trees, ends, lengths, strict=True):
        _list_paths(tree.parents, tree.ids + first_id, np.ascontiguousarray(nodes), length, reached, ids)
        first_id += tree.node_count
    return scipy.sparse.csr_matrix((np.ones(len(ids), np.intp), ids, starts), (table.n_rows, first_id))


@kernel
def _list_paths(
    parents: np.ndarray,
    ids: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    reached: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Write each row's path from its end backward, after the place that its earlier paths have `reached`."""
    for row in range(len(ends)):
        node = unsigned(ends[row])
        start = reached[row]
        reached[row] += lengths[row]
        for at in range(reached[row] - 1, start - 1, -1):
            paths[unsigned(at)] = ids[node]
            node = unsigned(parents[node])
