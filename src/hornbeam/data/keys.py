"""The training table as integer keys, which is all that the learners see of it.

A value's key is its rank in its column, or its bin. So every column is sorted once, and no comparison loses
a digit. A cell holds a *code*, which is its key plus one or 0 if it is missing, in as few bits as its column
needs. Neighbouring columns share 64-bit words, and a row's words lie side by side in *tiles*, so that one load
reads many columns:

    column   its values in order     this row's   key       code   bits
    age      19, 23, 40, 41, 67      40           2         3      011
    colour   blue, red               missing      MISSING   0      00
    size     0.5, 1.2, 3.0           3.0          2         3      11

    this row's word:  ... 11 00 011      size has the shift 5 and the mask 11
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline, routine, unsigned

MISSING = 2**31 - 1
"""The key of a missing value, above all others."""


COLUMN = np.dtype(
    [
        ("start", np.int64),  # The word that holds its first code.
        ("shift", np.int32),  # Where in a word the code lies.
        ("mask", np.int32),
        ("n_stored", np.int64),  # How many codes it has: fewer than the rows if the table is sparse.
        ("has_missing", np.int64),
        ("n_keys", np.int64),
        ("first_level", np.int64),  # Where its values begin among the levels; -1 if they were not kept.
        ("categorical", np.int64),
    ]
)


class Keys(NamedTuple):
    columns: np.ndarray
    n_rows: int
    words: np.ndarray
    stride: int  # From a row's word to the next row's.
    lows: np.ndarray  # The least and the greatest value that has each key. They differ only in bins.
    highs: np.ndarray
    binned: bool
    sparse_rows: np.ndarray  # The row of each code of a sparse table.
    zero_key: int  # The key of a sparse table's other cells; -1 for a dense table.
    values: np.ndarray = np.empty(0)  # If not empty, the table, row after row: see `packing.with_values`.


@inline
def key_of_code(code: int) -> int:
    return (code - 1) & MISSING


@routine
def gather(keys: Keys, position: int, rows: np.ndarray, found: np.ndarray) -> None:
    """Write the keys that these rows have in a column. For a sparse table they must ascend or descend."""
    column = keys.columns[position]
    words = keys.words
    stride = keys.stride
    at = column.start
    shift = column.shift & 63
    mask = column.mask
    if keys.zero_key < 0:
        for i in range(len(rows)):
            found[i] = key_of_code(words[unsigned(at + rows[i] * stride)] >> shift & mask)
        return
    stop = at + column.n_stored
    descending = len(rows) > 0 and rows[0] > rows[-1]
    for turn in range(len(rows)):
        i = unsigned(len(rows) - 1 - turn if descending else turn)
        at = seek(keys.sparse_rows, at, stop, rows[i])
        stored = at < stop and keys.sparse_rows[at] == rows[i]
        found[i] = key_of_code(words[at]) if stored else keys.zero_key


@inline
def seek(ordered: np.ndarray, start: int, stop: int, value: float) -> int:
    """The first place in start..stop that holds `value` or more, in time logarithmic in the distance."""
    step = 1
    while start + step <= stop and ordered[start + step - 1] < value:
        start += step
        step *= 2
    while step > 1:
        step //= 2
        if start + step <= stop and ordered[start + step - 1] < value:
            start += step
    return start


@inline
def midpoint(low: float, high: float) -> float:
    """The threshold between two values: half way, or `low` if that would not be below `high`."""
    middle = low / 2 + high / 2
    return middle if (low <= middle) & (middle < high) else low
