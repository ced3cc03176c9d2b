"""The training table as bins, packed so that one 64-bit word holds a row's bins for a group of columns.

A word has eight *fields* of 8 bits, or four of 16. Columns of few bins share a field, and then cost a row no more
than one column would. Here `age` has 200 bins, `month` 12, `day` 7 and `paid` 2:

    word    ... |  field 1               |  field 0
    bits        |  15-12   11-9   8      |  7-0
    column      |  month   day    paid   |  age

A field's value is its *code*. Rows are added up by code, and the columns are taken apart afterwards.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.jit import inline

MAX_BINS = 2**16 - 2

COLUMN = np.dtype(
    [
        ("position", np.int64),  # In the table.
        ("group", np.int64),
        ("field", np.int64),
        ("shift", np.int64),  # Where its bin lies in the group's word.
        ("mask", np.int64),
        ("first_bin", np.int64),  # In a histogram.
        ("n_bins", np.int64),
        ("has_missing", np.int64),  # If so, its first bin is for missing values.
        ("categorical", np.int64),  # If so, its last bin pools the categories too rare to split on.
    ]
)
GROUP = np.dtype(
    [
        ("first_column", np.int64),
        ("n_columns", np.int64),
        ("n_fields", np.int64),  # 0 in a sparse table.
        ("bits", np.int64),  # Of each field.
    ]
)


class SparseBins(NamedTuple):
    """A sparse table's stored cells, as bins of a histogram, both by column and by row."""

    zero_bins: np.ndarray = np.empty(0, np.int64)  # By column: which of its own bins holds zero.
    column_starts: np.ndarray = np.empty(0, np.int64)
    column_rows: np.ndarray = np.empty(0, np.uint32)
    column_bins: np.ndarray = np.empty(0, np.uint32)
    row_starts: np.ndarray = np.empty((0, 0), np.int64)  # By group and row.
    row_bins: np.ndarray = np.empty(0, np.uint32)


class Copies(NamedTuple):
    """How a table's rows were merged with those that have the same bins."""

    merged_rows: np.ndarray = np.empty(0, np.uint32)  # By row of the table.
    shard_starts: np.ndarray = np.empty(0, np.int64)  # Among the merged rows.


class Bins(NamedTuple):
    columns: np.ndarray  # Those that vary, field by field, and within a field from the top bits down.
    groups: np.ndarray
    words: np.ndarray  # By group and row. For a sparse table, room to unpack one column.
    meanings: np.ndarray  # By bin: its upper edge, or its category's code.
    sparse: SparseBins = SparseBins()
    copies: Copies = Copies()  # If there are any, `words` are those of the merged rows.


@inline
def is_sparse(bins: Bins) -> bool:
    return len(bins.sparse.zero_bins) > 0


@inline
def is_merged(bins: Bins) -> bool:
    return len(bins.copies.merged_rows) > 0
