"""Whether rows are those that a model was fitted on. The model keeps no rows, but its leaves keep counts."""

from enum import Enum

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.forest.sampling import row_sampler
from hornbeam.model.model import Model

_TREES_CHECKED = 10


class Origin(Enum):
    TRAINING = "These are the training rows, so the model looks better here than it will on new rows."
    OVERLAPPING = (
        "The model cannot tell whether these include its training rows. If they do, it looks better here than it "
        "will on new rows."
    )
    OTHER = (
        "These are not the training rows. If none of them was used in fitting, the figures show how the model "
        "does on new rows."
    )


def find_origin(model: Model, table: Table) -> Origin:
    drawn = _first_sample(model, table.n_rows)
    trees = model.ensemble.trees[:_TREES_CHECKED]
    surpluses = np.concatenate([_surplus(model.member(index), table) for index in range(len(trees))])
    if drawn is not None and not _surplus(model.member(0), table.take(np.unique(drawn))).any():
        surpluses = np.minimum(surpluses, 0)
    if surpluses.min() < 0:
        return Origin.OTHER
    return Origin.TRAINING if not surpluses.any() and trees[0].n_leaves > 1 else Origin.OVERLAPPING


def _first_sample(model: Model, n_rows: int) -> np.ndarray | None:
    """The rows drawn for the first tree, if they were drawn from a table of this length."""
    history = model.history
    if history.sampling is None or history.seeds is None or history.sampling.n_rows != n_rows:
        return None
    return row_sampler(history.sampling).drawn(int(history.seeds[0]))


def _surplus(model: Model, table: Table) -> np.ndarray:
    """How many more of these rows each leaf gets than it had in training."""
    (tree,) = model.ensemble.trees
    _, ends, shares = model.predictor.arrivals(table)
    surplus = (np.bincount(ends, shares, tree.node_count) - tree.nodes["n_rows"])[tree.is_leaf]
    return np.where(np.abs(surplus) < 1, 0, surplus)  # Shares of rows were counted to the nearest row.
