"""A tree or a forest as scikit-learn's own estimator, for tools that take nothing else."""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, _tree, _utils

from hornbeam.data.schema import Kind
from hornbeam.data.table import Table
from hornbeam.data.targets import one_or_list
from hornbeam.export.tree_arrays import TreeArrays
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE, Tree

_WHOLE_IN_FLOAT32 = 2**24
_CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson")
_HAS_CATEGORIES = "split_kind" in _tree.NODE_DTYPE.names  # Since scikit-learn 1.10.


def to_sklearn(model: Model, table: Table | None) -> Any:
    """A fitted scikit-learn tree or forest. If `table` is given, its rows are checked to end in the same leaves."""
    if reason := _obstacle(model):
        raise ValueError(f"scikit-learn cannot express this model: {reason}")
    classifies = bool(model.outputs.classes)
    trees = model.ensemble.trees
    parameters = {"criterion": model.criterion} if model.criterion in _CRITERIA else {}
    kind = DecisionTreeClassifier if classifies else DecisionTreeRegressor
    members = [_fitted(kind(**parameters), model, tree_=_convert(model, tree)) for tree in trees]
    if table is None:
        _check_thresholds(model)
    else:
        _check_rows(model, table, members)
    if len(members) == 1:
        estimator = members[0]
    else:
        forest = (RandomForestClassifier if classifies else RandomForestRegressor)(len(members), **parameters)
        estimator = _fitted(forest, model, estimators_=members, estimator_=kind(**parameters))
    if model.schema.named:
        estimator.feature_names_in_ = np.array(model.schema.names, object)
    return estimator


def _obstacle(model: Model) -> str | None:
    ensemble = model.ensemble
    if not ensemble.is_mean:
        return "it is boosted, and only a tree or a forest can be converted."
    if model.costs is not None:
        return "its trees have no cost matrix."
    for position in model.used_columns:
        if (column := model.schema.columns[position]).kind.scale is not Kind.NUMBER:
            article = "an" if column.kind is Kind.ORDERED else "a"
            return (
                f"its trees split only on numbers, and column {column.name!r} is {article} {column.kind}. "
                "Encode it as numbers before fitting."
            )
    if any(np.any(tree.nodes["missing_branch"] < 0) for tree in ensemble.trees):
        return "its trees send a missing value to one child, while C4.5 spreads it and ID3 stops."
    return None


def _fitted(estimator: Any, model: Model, **attributes: Any) -> Any:
    classes = list(model.outputs.classes)
    n_columns = len(model.schema.columns)
    vars(estimator).update(attributes, n_features_in_=n_columns, n_outputs_=len(model.outputs.names))
    if classes:
        estimator.classes_ = one_or_list(classes)
        estimator.n_classes_ = one_or_list(list(map(len, classes)))
    if _HAS_CATEGORIES:
        estimator.is_categorical_ = None
    if "tree_" in attributes:
        estimator.max_features_ = n_columns
    return estimator


def _convert(model: Model, tree: Tree) -> Any:
    """In preorder, so that `apply` gives the same ids."""
    arrays = TreeArrays(tree.nodes, _values(model, tree), tree.pairs, model.outputs)
    nodes = np.zeros(tree.node_count, _tree.NODE_DTYPE)
    nodes["left_child"] = arrays.children_left
    nodes["right_child"] = arrays.children_right
    nodes["threshold"] = _for_float32(arrays.threshold)
    for field in ("feature", "missing_go_to_left", "impurity", "n_node_samples", "weighted_n_node_samples"):
        nodes[field] = getattr(arrays, field)
    sizes = np.diff(model.outputs.first_slots).astype(np.intp)
    n_columns = len(model.schema.columns)
    if _HAS_CATEGORIES:
        nodes["split_kind"] = np.where(arrays.feature < 0, _utils.SPLIT_LEAF, _utils.SPLIT_NUMERIC)
        converted = _tree.Tree(n_columns, sizes, len(sizes), np.full(n_columns, -1, np.intp))
    else:
        converted = _tree.Tree(n_columns, sizes, len(sizes))
    converted.__setstate__(
        {"max_depth": tree.max_depth, "node_count": len(nodes), "nodes": nodes, "values": arrays.value}
    )
    return converted


def _values(model: Model, tree: Tree) -> np.ndarray:
    """scikit-learn takes the largest probability as it is, so the first of equals is given a lead over rounding."""
    if not model.outputs.classes:
        return tree.values
    values = model.as_votes(tree.values) if model.ensemble.votes else tree.values.copy()
    for part in model.outputs.split(values):
        if len(model.ensemble.trees) > 1 or np.any(model.choose(part) != part.argmax(axis=1)):
            part *= 1 - TIE * np.arange(part.shape[1]) / part.shape[1]
    return values


def _for_float32(thresholds: np.ndarray) -> np.ndarray:
    """scikit-learn rounds each value to float32, so all that round like a threshold must go to one side. That is
    made the side of the shortest decimal among them: 0.1 stays left of the threshold 0.1, though it rounds up."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        shortest = nearest.astype(str).astype(np.float64)
        below = np.nextafter(nearest, -np.float32(np.inf))
    moved = np.where(shortest <= thresholds, np.maximum(thresholds, nearest), np.minimum(thresholds, below))
    from_float32 = np.ascontiguousarray(thresholds).view(np.uint64) % 2**16 == 0  # Such data is not rounded.
    return np.where(from_float32 | ((nearest <= thresholds) == (shortest <= thresholds)), thresholds, moved)


def _check_thresholds(model: Model) -> None:
    splits = np.concatenate([tree.nodes[~tree.is_leaf] for tree in model.ensemble.trees])
    splits = splits[splits["threshold"] < np.inf]
    if len(coarse := splits[np.abs(splits["threshold"]) >= _WHOLE_IN_FLOAT32]):
        raise ValueError(
            f"scikit-learn rounds X to float32, which merges whole numbers around the threshold "
            f"{coarse['threshold'][0]} of column {model.schema.names[coarse['column'][0]]!r}. "
            "Pass your rows to `to_sklearn`, to convert if none of them is affected."
        )
    if any(model.schema.columns[position].kind is Kind.NUMBER for position in np.unique(splits["column"])):
        warnings.warn(
            "scikit-learn rounds X to float32, so a value that agrees with a threshold to about 7 digits can "
            "take the other branch. Pass your rows to `to_sklearn` to have them checked.",
            stacklevel=4,
        )


def _check_rows(model: Model, table: Table, members: list[Any]) -> None:
    with np.errstate(over="ignore"):
        matrix = table.as_matrix(model.used_columns).values.astype(np.float32)
    differs = np.isinf(matrix).any(axis=1)  # scikit-learn refuses these.
    for tree, member, ends in zip(
        model.ensemble.trees, members, model.predictor.leaves(table).T, strict=True
    ):
        differs |= member.tree_.apply(matrix) != tree.ids[ends]
    if differs.any():
        raise ValueError(
            f"scikit-learn rounds X to float32, which makes {np.count_nonzero(differs)} of these rows infinite or "
            f"sends them down another branch; the first is row {differs.argmax()}. Centre or round the columns."
        )
