"""The settings that limit a tree, as numbers for one table."""

import numbers

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.table import find_columns
from hornbeam.learn.boosting.histogram.workspace import NO_INTERACTIONS, Interactions, Limits
from hornbeam.learn.cart.learner import count_features, count_of
from hornbeam.learn.settings import BoostingSettings, CartSettings, ColumnSets
from hornbeam.runtime.errors import InputError

_LEAST_LEAF_HESSIAN = 1e-3  # Below it, a step would be mostly rounding.
_CATEGORY_ROWS = 5
_USUAL_LEAF_ROWS = 20
_COLUMNS_ON_A_PATH = {"no_interactions": 1, "pairwise": 2}


def read_limits(
    settings: BoostingSettings, n_rows: int, n_columns: int, n_all_rows: int, loss_scale: float
) -> Limits:
    """`n_rows` count, of `n_all_rows`, and `n_columns` vary. `loss_scale` is `Loss.scale`."""
    columns_per_tree = count_features(settings.max_features_per_tree, max(n_columns, 1))
    return Limits(
        max_leaves=most_leaves(settings, n_rows),
        max_depth=int(min(settings.max_depth or n_rows, n_rows)),
        min_leaf_rows=min_leaf_rows(settings, n_rows),
        min_leaf_hessian=max(float(settings.min_child_weight) * loss_scale, _LEAST_LEAF_HESSIAN),
        min_category_rows=min_category_rows(settings, n_rows),
        min_gain=float(settings.min_split_gain) * loss_scale,
        l1=float(settings.l1_regularization) * loss_scale,
        l2=float(settings.l2_regularization) * loss_scale,
        columns_per_tree=columns_per_tree,
        columns_per_node=count_features(settings.max_features, columns_per_tree),
        count_bits=n_all_rows.bit_length(),
    )


def min_leaf_rows(settings: BoostingSettings | CartSettings, n_rows: int) -> int:
    if settings.min_samples_leaf != "auto":
        return count_of(settings.min_samples_leaf, n_rows)
    # Small leaves of one class soon claim certainty, so a classifier's reach their usual size sooner.
    classifies = isinstance(settings, BoostingSettings) and settings.loss == "log_loss"
    return int(np.interp(n_rows, [30, 100 if classifies else 200], [1, _USUAL_LEAF_ROWS]))


def min_category_rows(settings: BoostingSettings, n_rows: int) -> int:
    return min(min_leaf_rows(settings, n_rows), _CATEGORY_ROWS)


def most_leaves(settings: BoostingSettings | CartSettings, n_rows: int) -> int:
    by_size = n_rows // min_leaf_rows(settings, n_rows)
    by_depth = 2 ** int(min(settings.max_depth or 32, 32))
    return int(max(min(settings.max_leaf_nodes or n_rows, by_size, by_depth), 1))


def read_interactions(interaction_cst: ColumnSets, schema: Schema, positions: np.ndarray) -> Interactions:
    """For the columns at these positions in the table. Those that no set names form one more."""
    if interaction_cst is None:
        return NO_INTERACTIONS
    n_columns = len(schema.columns)
    sets = (
        []
        if isinstance(interaction_cst, str)
        else [_read_set(columns, schema) for columns in interaction_cst]
    )
    sets.append(set(range(n_columns)).difference(*sets))
    index_of = {position: index for index, position in enumerate(positions.tolist())}
    members = [[index_of[position] for position in own if position in index_of] for own in sets]
    return Interactions(
        starts=np.cumsum([0, *map(len, members)], dtype=np.int64),
        members=np.array([index for own in members for index in own], np.int64),
        max_columns=_COLUMNS_ON_A_PATH[interaction_cst] if isinstance(interaction_cst, str) else n_columns,
    )


def _read_set(columns: object, schema: Schema) -> set[int]:
    if not isinstance(columns, list | tuple | set | frozenset | range | np.ndarray):
        raise InputError("{interaction_cst} must hold lists of columns, not {value!r}.", value=columns)
    positions = set()
    for column in columns:
        if isinstance(column, str):
            positions.update(find_columns([column], schema.names, "interaction_cst: X"))
        elif isinstance(column, numbers.Integral) and 0 <= int(column) < len(schema.columns):
            positions.add(int(column))
        else:
            raise InputError(
                "{interaction_cst} holds {value!r}, which is no column's name, nor a position from 0 to {last}.",
                value=column,
                last=len(schema.columns) - 1,
            )
    return positions
