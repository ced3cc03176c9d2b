"""The cells that a sparse column stores for a node's rows."""

from typing import Protocol

import numpy as np

from hornbeam.data.keys import Keys, key_of_code
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, routine, signed, unsigned


class CellSpace(Protocol):
    """The part of a learner's workspace that is used here."""

    @property
    def places(self) -> np.ndarray:
        """By row of the table."""

    @property
    def entries(self) -> np.ndarray: ...


@inline
def note_places(work: CellSpace, rows: np.ndarray) -> None:
    """Once for each node, so that a stored cell can tell whether its row is there."""
    for i in range(len(rows)):
        work.places[rows[i]] = i


@routine
def list_stored(keys: Keys, work: CellSpace, position: int, rows: np.ndarray) -> int:
    """Write an entry of each such cell's key and its row's place. Returns how many there are."""
    column = keys.columns[position]
    entries = work.entries
    places = work.places
    n = unsigned(0)
    stored_rows = keys.sparse_rows
    words = keys.words
    for at in range(unsigned(column.start), unsigned(column.start + column.n_stored)):
        place = min(places[stored_rows[at]], len(rows) - 1)
        entries[n] = entry(key_of_code(words[at]), place)
        n += unsigned(rows[unsigned(place)] == stored_rows[at])
    return signed(n)
