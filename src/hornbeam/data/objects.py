"""The distinct objects in a NumPy array of them, told apart by address.

Whatever reads a file or converts a column tends to make each distinct text once, and put it in many cells. Comparing
their addresses takes a twentieth of the time that looking each cell up in a dict does.
"""

from typing import Any

import numpy as np

from hornbeam.data.distinct import number_rows

_LEAST_SHARING = 4  # Cells for each object. With fewer, it is quicker to look at every cell.
_MOST_OBJECTS = 2**14
_WORTH_A_GLANCE = 200  # Cells.
_WORTH_A_TRY = 2_000


def shared_objects(values: np.ndarray) -> tuple[list[Any], np.ndarray] | None:
    """The objects of a flat array and each cell's place among them, or None if few cells share theirs."""
    if len(values) < _WORTH_A_GLANCE:
        return None
    packed = values.tobytes()
    if len(values) < _WORTH_A_TRY and packed.find(packed[:8], 1, 512) < 0:  # A glance: does the first recur?
        return None
    addresses = np.frombuffer(packed, np.intp)
    found = number_rows(addresses[None], min(len(values) // _LEAST_SHARING, _MOST_OBJECTS))
    return (values.take(found.firsts).tolist(), found.numbers) if found else None
