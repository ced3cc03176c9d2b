"""The cells that a sparse column stores for a node's rows. `work` lends `places` and `entries`."""

from typing import Any

import numpy as np

from hornbeam.data.keys import Keys, key_of_code
from hornbeam.learn.sorting import entry
from hornbeam.runtime.jit import inline, routine, signed, unsigned


@inline
def note_places(work: Any, rows: np.ndarray) -> None:
    """Once for each node, so that a stored cell can tell whether its row is there."""
    for i in range(len(rows)):
        work.places[rows[i]] = i


@routine
def list_stored(keys: Keys, work: Any, position: int, rows: np.ndarray) -> int:
    """Write an entry of each such cell's key and its row's place. Returns how many there are."""
    column, entries, places, n = keys.columns[position], work.entries, work.places, unsigned(0)
    stored_rows, words = keys.sparse_rows, keys.words
    for at in range(unsigned(column.start), unsigned(column.start + column.n_stored)):
        place = min(places[stored_rows[at]], len(rows) - 1)
        entries[n] = entry(key_of_code(words[at]), place)
        n += unsigned(rows[unsigned(place)] == stored_rows[at])
    return signed(n)
