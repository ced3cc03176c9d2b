"""What a round needs from a way of growing trees, and the choice of one."""

import math
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from hornbeam.data.table import Table
from hornbeam.learn.boosting.draft import Draft
from hornbeam.learn.boosting.exact_grower import ExactGrower
from hornbeam.learn.boosting.histogram.binning import bin_table
from hornbeam.learn.boosting.histogram.bins import Bins
from hornbeam.learn.boosting.histogram.grower import HistogramGrower
from hornbeam.learn.boosting.histogram.merging import merge_copies
from hornbeam.learn.boosting.histogram.sparse_binning import bin_sparse
from hornbeam.learn.boosting.limits import min_category_rows, min_leaf_rows, read_interactions, read_limits
from hornbeam.learn.boosting.losses.base import Loss
from hornbeam.learn.settings import BoostingSettings
from hornbeam.runtime.threads import count_threads

_CELLS_WORTH_THREADS = 20_000
_CELLS_WORTH_A_TEAM = 60_000
_COLUMNS_PER_MEMBER = 4
_ROWS_PER_MEMBER = 16_000
_ROWS_LOST_PER_MEMBER = 8_000  # Keeping in step with each other member takes as long as so many rows do.
_SHARE_IN_TREES = 0.9  # Of a round. The rest is in measuring the loss.


class Grower(Protocol):
    gradients: np.ndarray
    hessians: np.ndarray
    """By row, for the caller to fill before each tree. A row whose hessian is 0 is not counted."""
    leaves: np.ndarray
    """Each row's node in the last tree, whether it counted or not."""

    def grow(self, seed: int) -> Draft: ...

    def team(self) -> AbstractContextManager[None]:
        """Within this block, other threads may help with every tree and every pass over rows."""


def make_growers(
    table: Table, loss: Loss, directions: np.ndarray, settings: BoostingSettings
) -> list[Grower]:
    """One grower, whose team shares each tree; or with several scores, perhaps a grower for each thread."""
    rows = np.flatnonzero(loss.weights > 0).astype(np.uint32)
    n_columns = len(table.schema.columns)
    n_threads = count_threads(settings.n_jobs) if len(rows) * n_columns >= _CELLS_WORTH_THREADS else 1
    n_growers = min(n_threads, loss.n_scores)
    if settings.max_bins is None:
        limits = read_limits(settings, len(rows), n_columns, table.n_rows, loss.scale)
        first = ExactGrower(table, loss.weights, settings, limits)
        return [first, *(first.twin() for _ in range(n_growers - 1))]
    team_size = _size_of_team(n_threads, len(rows), n_columns)
    if n_growers > 1:
        if _speed_up_of_team(team_size, len(rows)) >= _speed_up_of_growers(n_growers, loss.n_scores):
            n_growers = 1
        else:
            team_size = 1
    bins = make_bins(table, rows, settings, n_threads, team_size)
    limits = read_limits(settings, len(rows), len(bins.columns), table.n_rows, loss.scale)
    interactions = read_interactions(settings.interaction_cst, table.schema, bins.columns["position"])
    return [HistogramGrower(bins, limits, interactions, directions, team_size) for _ in range(n_growers)]


def _size_of_team(n_threads: int, n_rows: int, n_columns: int) -> int:
    if n_rows * n_columns < _CELLS_WORTH_A_TEAM:
        return 1
    return min(n_threads, max(n_columns // _COLUMNS_PER_MEMBER, n_rows // _ROWS_PER_MEMBER, 2))


def _speed_up_of_team(size: int, n_rows: int) -> float:
    return size * n_rows / (n_rows + _ROWS_LOST_PER_MEMBER * (size - 1))


def _speed_up_of_growers(n_growers: int, n_trees: int) -> float:
    """Three trees take two growers as long as four would."""
    return 1 / (1 - _SHARE_IN_TREES + _SHARE_IN_TREES * math.ceil(n_trees / n_growers) / n_trees)


def make_bins(
    table: Table, rows: np.ndarray, settings: BoostingSettings, n_threads: int, team_size: int
) -> Bins:
    assert settings.max_bins is not None
    max_bins = int(settings.max_bins)
    if table.is_sparse:
        return bin_sparse(table, rows, max_bins, min_leaf_rows(settings, len(rows)), team_size)
    bins = bin_table(table, rows, max_bins, min_category_rows(settings, len(rows)), n_threads)
    return merge_copies(bins, team_size)
