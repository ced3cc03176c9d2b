"""The distinct objects in a NumPy array of them, told apart by address.

Whatever reads a file or converts a column tends to make each distinct text once, and put it in many cells. Comparing
their addresses takes a twentieth of the time that looking each cell up in a dict does.
"""

from typing import Any

import numpy as np

from hornbeam.runtime.jit import kernel, signed, unsigned
from hornbeam.runtime.random import draw

_LEAST_SHARING = 4  # Cells for each object. With fewer, it is quicker to look at every cell.
_MOST_OBJECTS = 2**14


def shared_objects(values: np.ndarray) -> tuple[list[Any], np.ndarray] | None:
    """The objects of a flat array and each cell's place among them, or None if few cells share theirs."""
    addresses = np.frombuffer(values.tobytes(), np.uintp)
    first_cells = np.empty(min(len(values) // _LEAST_SHARING, _MOST_OBJECTS), np.intp)
    table = np.zeros(2 << len(first_cells).bit_length(), np.uint16)
    places = np.empty(len(values), np.intp)
    count = _number_addresses(addresses, table, first_cells, places)
    return (values.take(first_cells[:count]).tolist(), places) if count else None


@kernel
def _number_addresses(
    addresses: np.ndarray, table: np.ndarray, first_cells: np.ndarray, places: np.ndarray
) -> int:
    """Returns how many are distinct, or 0 if `first_cells` cannot hold them. The hash `table` counts from 1."""
    last = unsigned(len(table) - 1)
    count = 0
    for cell in range(len(addresses)):
        address = addresses[cell]
        at = unsigned(draw(signed(address), 0)) & last
        while table[at] and addresses[first_cells[table[at] - 1]] != address:
            at = (at + unsigned(1)) & last
        if not table[at]:
            if count == len(first_cells):
                return 0
            first_cells[count] = cell
            count += 1
            table[at] = count
        places[cell] = table[at] - 1
    return count
