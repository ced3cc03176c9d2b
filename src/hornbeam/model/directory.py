"""Many trees in one call of a kernel, without copying them.

A kernel cannot take a list of arrays. So it takes a table of their addresses, and makes each array anew.
"""

from collections.abc import Sequence

import numpy as np

from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.runtime.memory import ArrayAt

_FIELDS = ("nodes", "values", "pairs", "n_nodes", "n_slots", "n_pairs", "samples", "n_samples")
_ENTRY = np.dtype([(name, np.int64) for name in _FIELDS])


def directory(trees: Sequence[Tree]) -> np.ndarray:
    """An entry for each tree. The caller must keep the trees for as long as it uses the entries."""
    return np.array(list(map(_entry, trees)), _ENTRY)


def _entry(tree: Tree) -> tuple[int, ...]:
    addresses = tree.nodes.ctypes.data, tree.values.ctypes.data, tree.pairs.ctypes.data
    samples = (0, 0) if tree.samples is None else (tree.samples.ctypes.data, len(tree.samples))
    return *addresses, *tree.values.shape, len(tree.pairs), *samples


nodes_at = ArrayAt("nodes", NODE, ("n_nodes",))
values_at = ArrayAt("values", np.dtype(np.float64), ("n_nodes", "n_slots"))
samples_at = ArrayAt("samples", np.dtype(np.float64), ("n_samples",))
pairs_at = ArrayAt("pairs", PAIR, ("n_pairs",))
