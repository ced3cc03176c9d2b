"""Many trees in one call of a kernel, without copying them.

A kernel cannot take a list of arrays. So it takes a table of their addresses, and makes each array anew.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic

from hornbeam.model.tree import NODE, PAIR, Tree

_FIELDS = ("nodes", "values", "pairs", "n_nodes", "n_slots", "n_pairs", "samples", "n_samples")
_ENTRY = np.dtype([(name, np.int64) for name in _FIELDS])


def directory(trees: Sequence[Tree]) -> np.ndarray:
    """An entry for each tree. The caller must keep the trees for as long as it uses the entries."""
    return np.array(list(map(_entry, trees)), _ENTRY)


def _entry(tree: Tree) -> tuple[int, ...]:
    addresses = tree.nodes.ctypes.data, tree.values.ctypes.data, tree.pairs.ctypes.data
    samples = (0, 0) if tree.samples is None else (tree.samples.ctypes.data, len(tree.samples))
    return *addresses, *tree.values.shape, len(tree.pairs), *samples


def _array_at(address: str, dtype: np.dtype, *shape: str) -> Any:
    """An intrinsic from an entry to the array whose address and shape are in these of its fields."""
    kind = types.Array(from_dtype(dtype), len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.int64)
        fields = builder.bitcast(arguments[0], word.as_pointer())
        data, *sizes = (
            builder.load(builder.gep(fields, [word(_FIELDS.index(f))])) for f in (address, *shape)
        )
        array, item = context.make_array(kind)(context, builder), word(dtype.itemsize)
        strides = [*(builder.mul(size, item) for size in sizes[1:]), item]
        data = builder.inttoptr(data, array.data.type)
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda _, entry: (kind(entry), generate))


nodes_at = _array_at("nodes", NODE, "n_nodes")
values_at = _array_at("values", np.dtype(np.float64), "n_nodes", "n_slots")
samples_at = _array_at("samples", np.dtype(np.float64), "n_samples")
pairs_at = _array_at("pairs", PAIR, "n_pairs")
