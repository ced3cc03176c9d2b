"""What pruning and the ensembles need from a way of growing trees."""

from typing import Protocol

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.model.tree import Tree


class Learner(Protocol):
    """A table keyed once, from which any number of trees are grown under different row weights."""

    table: Table
    targets: Targets

    def grow(
        self, weights: np.ndarray, seed: int, n_jobs: int | None, columns: np.ndarray | None = None
    ) -> Tree:
        """A tree on the rows whose weight is not zero, and on `columns` if given. Threads may call this at once."""
