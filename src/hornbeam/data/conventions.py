"""The habits of the library that fitted a converted model, where they change how a table is read."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Conventions:
    missing_range: tuple[float, float] | None = None
    """The least and the greatest double of a number that stands for a missing value, such as 0 or -999."""
    unstored_is_missing: bool = False
    """Whether a cell that a sparse matrix does not store is missing. Otherwise it is zero."""
    underscores_for_spaces: bool = False
    """Whether the names were recorded with an underscore for each space."""

    @property
    def unstored_value(self) -> float:
        """What a cell that a sparse matrix does not store stands for."""
        return math.nan if self.unstored_is_missing else float(self.mark_missing(np.zeros(())))

    def spell(self, name: object) -> str:
        """A column's name as the model would have recorded it."""
        return str(name).replace(" ", "_") if self.underscores_for_spaces else str(name)

    def mark_missing(self, numbers: np.ndarray) -> np.ndarray:
        """With NaN for the number that stands for it. The array is not changed."""
        if self.missing_range is None:
            return numbers
        low, high = np.array(self.missing_range)
        return np.where((numbers >= low) & (numbers <= high), np.nan, numbers)
