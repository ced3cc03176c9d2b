"""Telling copied rows from rows that repeat by chance.

A held-out row whose copy was trained on tests nothing, so copies must be held out together. But a table of
few-valued columns repeats rows by chance, and there each repeat is evidence, as it will be among new rows.
Rows count as copies on any of three grounds:

- Their cells are too rare to have met by chance, and such rows also agree on the target.
- They share, besides their cells, a numeric target that is too rare to have met by chance.
- Every row of the table comes a multiple of some number of times.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.data.distinct import number_all
from hornbeam.data.ranking import rank
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.runtime.jit import inline, kernel, signed
from hornbeam.runtime.random import draw

_NEGLIGIBLE = 0.01  # A share of the rows. Fewer copies than this mislead no validation.
_UNLIKELY = 0.05
_MANY_VALUES = 100
_FEWEST_FOR_A_PATTERN = 20  # Distinct rows. The counts of so many share no factor by chance.
_MOST_DISAGREEMENT = 1 / 3  # Of that between unrelated rows.


class _Sets(NamedTuple):
    """Rows, sorted into sets of equal ones."""

    of_row: np.ndarray
    firsts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray) -> "_Sets":
        firsts, of_row = (array.astype(np.intp) for array in number_all(hashes[None]))
        return cls(of_row, firsts, np.bincount(of_row))


def find_copies(table: Table, targets: Targets, sampled: float = 1.0) -> np.ndarray | None:
    """For each row, a group number from 0 that it shares only with its copies. None if hardly any has one.

    The table may be a share, `sampled`, of a larger one, if each row in it came with its copies.
    """
    rows = targets.rows.astype(np.intp)
    by_cells = hash_rows(table)[rows]
    if _are_few(len(rows) - 1 - np.count_nonzero(np.diff(np.sort(by_cells))), len(rows)):
        return None
    by_target = np.zeros(len(rows), np.int64)
    _hash_columns(targets.y.T.take(rows, axis=1), -targets.y.shape[1], by_target)
    cells = _Sets.of(by_cells)
    whole = _Sets.of(by_cells + by_target)
    labels = _Sets.of(by_target)
    is_mixed = np.bincount(cells.of_row[whole.firsts]) > 1

    leaders = _leaders_of_multiples(whole)
    if not targets.outputs.classes and is_mixed.sum() > _UNLIKELY * np.count_nonzero(cells.sizes > 1):
        chance = _chance_of_target(cells, whole, labels)
        leaders = np.where(chance < _UNLIKELY, whole.firsts[whole.of_row], leaders)
    is_rare = _find_rare(_chance_repeats(table, rows, cells) / sampled, cells.sizes > 1)
    unrelated_differ = 1 - np.square(labels.sizes / len(rows)).sum()
    if is_mixed[is_rare].sum() <= _MOST_DISAGREEMENT * unrelated_differ * is_rare.sum():
        # Also those that disagree. To part only these would make a row's repeats mislead about it.
        leaders = np.where(is_rare[cells.of_row], cells.firsts[cells.of_row], leaders)

    follows = leaders != np.arange(len(rows))
    if _are_few(np.count_nonzero(follows), len(rows)) or np.count_nonzero(~follows) < 2:
        return None
    groups = np.arange(table.n_rows)
    groups[rows] = rows[leaders]
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


def _are_few(n_copies: int | np.integer, n_rows: int) -> bool:
    return bool(n_copies <= _NEGLIGIBLE * n_rows)


def times_repeated(sizes: np.ndarray) -> int:
    """How often a whole table was repeated, from each distinct row's count. A tiled truth table counts as once."""
    times = int(np.gcd.reduce(sizes))
    return times if len(sizes) >= _FEWEST_FOR_A_PATTERN and times < sizes.max() else 1


def _leaders_of_multiples(whole: _Sets) -> np.ndarray:
    """Each row's first copy, if the whole table was repeated."""
    leaders = np.arange(len(whole.of_row))
    if (times := times_repeated(whole.sizes)) > 1:
        runs = np.argsort(whole.of_row, kind="stable").reshape(-1, times)
        leaders[runs] = runs[:, :1]
    return leaders


def _chance_of_target(cells: _Sets, whole: _Sets, labels: _Sets) -> np.ndarray:
    """For each row, how many others with its cells would have its target by chance."""
    n_distinct = len(whole.firsts)
    with_cells = np.bincount(cells.of_row[whole.firsts])[cells.of_row]
    elsewhere = labels.sizes[labels.of_row] - whole.sizes[whole.of_row]
    return with_cells * elsewhere / n_distinct


def _chance_repeats(table: Table, rows: np.ndarray, cells: _Sets) -> np.ndarray:
    """For each set, how many rows would have its cells if the columns were independent."""
    logs = np.full(len(cells.sizes), np.log(len(rows)))
    all_unstored = 0.0  # Of a sparse table: the log of the chance that a row is all zeros.
    for position, held, values in _columns(table.take(rows[cells.firsts])):
        sizes = cells.sizes[held]
        places, levels = rank(values)
        alike = np.bincount(places, sizes)
        unstored = np.log(max(1 - sizes.sum() / len(rows), 1 / len(rows))) if table.is_sparse else 0.0
        if len(levels) >= _MANY_VALUES and not table.schema.categorical[position]:
            # A measurement is not made common by its own copies.
            logs[held] += np.log(np.maximum(alike.take(places) - sizes, 1e-6) / len(rows)) - unstored
        else:
            logs[held] += (np.log(alike / len(rows)) - unstored).take(places)
        all_unstored += unstored
    return np.exp(logs + all_unstored)


def _columns(table: Table) -> Iterator[tuple[int, np.ndarray | slice, np.ndarray]]:
    """Each column's position, the rows that it stores, and their values."""
    if not table.is_sparse:
        for position in range(len(table.schema.columns)):
            yield position, slice(None), table.column(position)
        return
    matrix = table.values.tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    for position in np.flatnonzero(np.diff(matrix.indptr)).tolist():
        stored = slice(matrix.indptr[position], matrix.indptr[position + 1])
        yield position, matrix.indices[stored], matrix.data[stored]


def _find_rare(chance_repeats: np.ndarray, is_repeated: np.ndarray) -> np.ndarray:
    """The repeated sets that copying, at the rate that the table shows, explains better than chance does."""
    is_scarce = chance_repeats < 1
    if not is_scarce.any():
        return is_scarce
    # Of the sets that chance fills at a low rate m, about m / 2 get a second row.
    chance = chance_repeats / 2
    copying_rate = np.mean(is_repeated[is_scarce] - chance[is_scarce])
    return is_repeated & is_scarce & (chance < copying_rate)


def hash_rows(table: Table) -> np.ndarray:
    """64 bits for each row: a sum over its cells, to which a zero adds nothing."""
    hashes = np.zeros(table.n_rows, np.int64)
    if table.is_sparse:
        matrix = table.values.tocoo()
        _hash_stored(matrix.row, matrix.col, matrix.data.astype(np.float64), hashes)
    elif isinstance(table.values, np.ndarray):
        step = 2**16 // table.values.shape[1] + 1
        for start in range(0, table.n_rows, step):
            block = np.ascontiguousarray(table.values[start : start + step].T, np.float64)
            _hash_columns(block, 0, hashes[start : start + step])
    else:
        for position, values in table.values.items():
            _hash_columns(np.ascontiguousarray(values, np.float64)[None], position, hashes)
    return hashes


@inline
def _hash_cell(position: int, value: float) -> int:
    bits = signed(np.float64(value).view(np.int64)) if value == value else -1
    return draw(bits ^ draw(0, position), 0) if value != 0 else 0


@kernel
def _hash_columns(columns: np.ndarray, first_position: int, hashes: np.ndarray) -> None:
    for column in range(len(columns)):
        for row in range(len(hashes)):
            hashes[row] += _hash_cell(first_position + column, columns[column, row])


@kernel
def _hash_stored(rows: np.ndarray, positions: np.ndarray, values: np.ndarray, hashes: np.ndarray) -> None:
    for at in range(len(values)):
        hashes[rows[at]] += _hash_cell(positions[at], values[at])
