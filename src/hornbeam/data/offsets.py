"""Numbers that come with each row and shift its prediction: offsets and exposures."""

import numpy as np
from numpy.typing import ArrayLike

from hornbeam.data.targets import MAX_TARGET
from hornbeam.runtime.errors import InputError, Parameter


def read_offset(offset: ArrayLike, n_rows: int, n_scores: int, name: str = "offset") -> np.ndarray:
    """(rows, scores). One column serves every score, and one number every row."""
    try:
        values = np.asarray(offset, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("{name} must hold numbers ({error}).", name=Parameter(name), error=error) from None
    if values.shape not in ((), (n_rows,), (n_rows, 1), (n_rows, n_scores)):
        raise InputError(
            "{name} has the shape {shape}, but needs {wanted}: a row for each of X's.",
            name=Parameter(name),
            shape=values.shape,
            wanted=(n_rows,) if n_scores == 1 else (n_rows, n_scores),
        )
    values = np.broadcast_to(values[:, None] if values.ndim == 1 else values, (n_rows, n_scores))
    if len(wrong := np.argwhere(~(np.abs(values) <= MAX_TARGET))):
        raise InputError(
            "{name} is {value} in {row}; it must be finite.",
            name=Parameter(name),
            value=values[tuple(wrong[0])],
            row=wrong[0, 0],
        )
    return values


def read_exposure(exposure: ArrayLike, n_rows: int, name: str = "exposure") -> np.ndarray:
    """(rows,): how long, or over how much, each row's events were counted."""
    amounts = read_offset(exposure, n_rows, 1, name)[:, 0]
    if (empty := amounts <= 0).any():
        raise InputError(
            "{name} is {value} in {row}; it must be above 0. Leave out the rows that have none.",
            name=Parameter(name),
            value=amounts[empty.argmax()],
            row=empty.argmax(),
        )
    return amounts
