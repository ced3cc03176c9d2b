"""Keeping rounding from deciding between classes of equal weight."""

import numpy as np

from hornbeam.model.tree import TIE


def with_exact_ties(proportions: np.ndarray) -> np.ndarray:
    """Of (nodes, classes): those that are a node's largest but for rounding are made equal to it."""
    largest = proportions.max(axis=1, keepdims=True)
    return np.where(proportions > largest * (1 - TIE), largest, proportions)
