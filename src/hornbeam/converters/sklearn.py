"""scikit-learn's rules.

Its trees round a value to float32 and compare with `<=`; those of histogram boosting compare doubles. A category
that was never seen is a missing value.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hornbeam.converters.columns import Columns, Example, set_bits
from hornbeam.converters.errors import Unsupported
from hornbeam.converters.layout import LEFT, RIGHT, CategoryTest, SourceTree, lay_out
from hornbeam.converters.outputs import boosted_model
from hornbeam.converters.rounding import last_at_most
from hornbeam.data.targets import Outputs
from hornbeam.model.ensemble import Ensemble, Link
from hornbeam.model.history import Objective
from hornbeam.model.model import Model

_BY_SET = 1  # A kind of split on categories, since scikit-learn 1.10. The next kind splits by a hash.
_LINKS = {"IdentityLink": Link.IDENTITY, "LogLink": Link.EXP, "MultinomialLogit": Link.SOFTMAX}
_LINKS |= dict.fromkeys(["LogitLink", "HalfLogitLink"], Link.LOGISTIC)


def from_sklearn(source: Any, example: Example | None) -> Model:
    for base, converter in _CONVERTERS.items():
        if _is(source, base):
            if not hasattr(source, "n_features_in_"):
                raise Unsupported("it is not fitted")
            return converter(source, example)
    if hasattr(source, "best_estimator_"):
        raise Unsupported("it is a search. Convert its best_estimator_")
    if hasattr(source, "steps"):
        raise Unsupported(
            "it has other steps than trees. Convert its last step, and give that the others' output"
        )
    raise Unsupported("it is not a tree, a forest, bagging, AdaBoost or gradient boosting")


def _is(estimator: Any, base: str) -> bool:
    return any(kind.__name__ == base for kind in type(estimator).__mro__)


def _from_trees(source: Any, example: Example | None) -> Model:
    """One tree, a forest, bagging or AdaBoost."""
    members = getattr(source, "estimators_", [source])
    if not _is(members[0], "BaseDecisionTree"):
        raise Unsupported(f"its members are not trees but {type(members[0]).__name__}s")
    if members[0] is not source and getattr(members[0], "_preprocessor", None) is not None:
        raise Unsupported("each of its trees has its own codes for the categories")
    columns = _columns(source, example, getattr(source, "_categorical_encoder", None))
    classes = getattr(source, "classes_", [])
    classes = tuple(map(np.array, classes if isinstance(classes, list) else [classes]))
    outputs = Outputs((None,) * members[0].n_outputs_, classes)
    sources = [_restate(member.tree_, _values(member, source, outputs), columns) for member in members]
    for tree, drawn in zip(sources, getattr(source, "estimators_features_", []), strict=False):
        tree.column = drawn[tree.column.clip(0)]
    trees = lay_out(sources, columns, average_splits=False)
    if _is(source, "BaseWeightBoosting"):
        coefficients = source.estimator_weights_[: len(trees)].copy()
        ensemble = Ensemble.of_adaboost(trees, coefficients, len(classes[0]) if classes else 0)
    else:
        ensemble = Ensemble.average(trees)
    criterion = members[0].criterion
    objective = (
        Objective(criterion.replace("friedman_mse", "squared_error")) if isinstance(criterion, str) else None
    )
    return Model.checked(columns.schema, outputs, ensemble, objective=objective)


def _values(member: Any, source: Any, outputs: Outputs) -> np.ndarray:
    """(nodes, slots), from (nodes, outputs, classes)."""
    values = member.tree_.value
    if not outputs.classes:
        return values[:, :, 0]
    if _is(source, "BaseBagging"):  # Each tree knows only the classes that it drew, by their numbers.
        drawn = values
        values = np.zeros((len(drawn), 1, len(source.classes_)))
        values[:, :, member.classes_.astype(int)] = drawn
    return np.hstack([values[:, output, : len(labels)] for output, labels in enumerate(outputs.classes)])


def _restate(tree: Any, values: np.ndarray, columns: Columns) -> SourceTree:
    nodes = tree.__getstate__()["nodes"]
    tests = {}
    for index in np.flatnonzero(nodes["split_kind"] >= _BY_SET).tolist() if columns.codes else []:
        node = nodes[index]
        if node["split_kind"] == _BY_SET:
            codes = set_bits(node["left_cat_bitset"])
        else:
            codes = _hashed_left(node["left_cat_bitset"][0], list(columns.codes[node["feature"]]))
        tests[index] = CategoryTest(codes, LEFT, LEFT if node["missing_go_to_left"] else RIGHT)
    return SourceTree(
        left=nodes["left_child"],
        right=nodes["right_child"],
        column=nodes["feature"],
        threshold=last_at_most(nodes["threshold"]),
        missing_left=nodes["missing_go_to_left"],
        saw_missing=nodes["threshold"] == np.inf,
        category_tests=tests,
        weight=nodes["weighted_n_node_samples"],
        n_rows=nodes["n_node_samples"],
        value=values,
        impurity=nodes["impurity"],
    )


def _hashed_left(seed: np.uint32, codes: Sequence[int]) -> list[int]:
    """A random split keeps only a seed, and sends a category left if the two hash to an odd number (lowbias32)."""
    mixed = np.array(codes, np.uint32) ^ seed
    for shift, factor in [(16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)]:
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return np.array(codes)[mixed % 2 == 1].tolist()


def _from_gradient_boosting(source: Any, example: Example | None) -> Model:
    start = source.init_
    if not isinstance(start, str) and (source.init is not None and not _is(start, "DummyRegressor")):
        raise Unsupported(
            f"it starts from the predictions of a {type(start).__name__} (init), not from a constant"
        )
    columns = _columns(source, example, getattr(source, "_categorical_encoder", None))
    members = source.estimators_.ravel()
    sources = [_restate(member.tree_, member.tree_.value[:, :, 0], columns) for member in members]
    for tree in sources:
        loss = tree.weight * tree.impurity
        tree.gain = loss - loss[tree.left] - loss[tree.right]
    return _boosted(source, sources, columns, source.learning_rate, _start_of(source))


def _start_of(source: Any) -> np.ndarray:
    """The scores before the first tree, which are the same for any row."""
    row = np.zeros((1, source.n_features_in_), np.float32)
    if isinstance(source.init_, str):
        return np.zeros(source.n_trees_per_iteration_)
    if not hasattr(source, "classes_"):
        return source.init_.predict(row).astype(np.float64)
    least = np.finfo(np.float64).eps
    prior = source.init_.predict_proba(row).clip(least, 1 - least)
    return source._loss.link.link(prior[:, 1] if source.n_trees_per_iteration_ == 1 else prior).ravel()


def _from_histogram_boosting(source: Any, example: Example | None) -> Model:
    positions = np.arange(source.n_features_in_)
    encoder = None
    if source.is_categorical_ is not None:  # Its trees count the categorical columns first.
        positions = np.argsort(~source.is_categorical_, kind="stable")
        encoder = source._preprocessor.named_transformers_["encoder"]
    sources = [_restate_binned(tree, positions) for trees in source._predictors for tree in trees]
    columns = _columns(source, example, encoder)
    return _boosted(source, sources, columns, 1.0, source._baseline_prediction.ravel())


def _restate_binned(tree: Any, positions: np.ndarray) -> SourceTree:
    nodes = tree.nodes
    splits = nodes["is_leaf"] == 0
    tests = {
        index: CategoryTest(
            set_bits(tree.raw_left_cat_bitsets[nodes["bitset_idx"][index]]),
            LEFT,
            LEFT if nodes["missing_go_to_left"][index] else RIGHT,
        )
        for index in np.flatnonzero(splits & (nodes["is_categorical"] > 0)).tolist()
    }
    return SourceTree(
        left=np.where(splits, nodes["left"].astype(np.int64), -1),
        right=nodes["right"],
        column=positions[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        saw_missing=nodes["num_threshold"] == np.inf,
        category_tests=tests,
        weight=nodes["count"],
        n_rows=nodes["count"],
        value=nodes["value"][:, None],
        gain=nodes["gain"],
    )


def _boosted(
    source: Any, sources: list[SourceTree], columns: Columns, rate: float, base: np.ndarray
) -> Model:
    link = type(source._loss.link).__name__
    if link not in _LINKS:
        raise Unsupported(f"Hornbeam does not have the link of its loss, {link}")
    scale = 2 if link == "HalfLogitLink" else 1  # The exponential loss's score is half the log-odds.
    return boosted_model(
        columns.schema,
        lay_out(sources, columns, average_splits=True),
        weights=np.full(len(sources), scale * rate),
        base=scale * base,
        link=_LINKS[link],
        objective=source.loss if isinstance(source.loss, str) else type(source.loss).__name__,
        classifies=hasattr(source, "classes_"),
        labels=getattr(source, "classes_", None),
    )


def _columns(source: Any, example: Example | None, encoder: Any) -> Columns:
    """`encoder` numbered the categories, if there are any. It lists NaN last, and does not number it."""
    categories = {}
    if encoder is not None:
        for position, values in zip(np.flatnonzero(source.is_categorical_), encoder.categories_, strict=True):
            categories[int(position)] = {code: value for code, value in enumerate(values) if value == value}
    names = source.feature_names_in_.tolist() if hasattr(source, "feature_names_in_") else None
    return Columns(source.n_features_in_, names, categories, example)


_CONVERTERS: dict[str, Callable[[Any, Example | None], Model]] = {
    **dict.fromkeys(["BaseDecisionTree", "ForestClassifier", "ForestRegressor"], _from_trees),
    **dict.fromkeys(["BaggingClassifier", "BaggingRegressor", "BaseWeightBoosting"], _from_trees),
    "BaseGradientBoosting": _from_gradient_boosting,
    "BaseHistGradientBoosting": _from_histogram_boosting,
}
