"""XGBoost's rules.

It rounds a value to float32, and goes left if that is less than the threshold. Listed categories go right, and
all others left. Each split has a default branch for missing values, as a cell that a sparse matrix does not
store is too. The base score is kept after the link.
"""

import itertools
import json
import math
import warnings
from typing import Any

import numpy as np

from hornbeam.converters import ubjson
from hornbeam.converters.columns import Columns, Example
from hornbeam.converters.errors import Unsupported, expect
from hornbeam.converters.layout import LEFT, RIGHT, CategoryTest, SourceTree, codes_tested, lay_out
from hornbeam.converters.outputs import boosted_model
from hornbeam.converters.rounding import last_at_most, last_below
from hornbeam.data.conventions import Conventions
from hornbeam.data.schema import Kind
from hornbeam.model.ensemble import Link
from hornbeam.model.model import Model

_LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:linear", "reg:squaredlogerror"], Link.IDENTITY),
    **dict.fromkeys(["reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror"], Link.IDENTITY),
    **dict.fromkeys(["binary:logitraw", "rank:pairwise", "rank:ndcg", "rank:map"], Link.IDENTITY),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"], Link.EXP),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], Link.LOGISTIC),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Link.SOFTMAX),
}
_WITH_CLASSES = ("binary:logistic", "multi:softprob", "multi:softmax")
_KINDS = {"int": Kind.INTEGER, "i": Kind.BOOLEAN}
_FIRST_TO_SORT_QUANTILES = [3, 4]
_FIRST_WITH_WHOLE_TEXT = [3, 4]  # Earlier versions count a category's characters, and save as many bytes.


def from_xgboost_object(source: Any, example: Example | None) -> Model:
    if hasattr(source, "save_raw"):
        return from_xgboost(ubjson.decode(bytes(source.save_raw("ubj"))), example, estimator="")
    if not hasattr(source, "get_booster"):
        raise Unsupported("it is not a model. Give a Booster, or a fitted estimator")
    if not source.__sklearn_is_fitted__():
        raise Unsupported("it is not fitted")
    document = ubjson.decode(bytes(source.get_booster().save_raw("ubj")))
    estimator = "classifier" if hasattr(source, "predict_proba") else "regressor"
    return from_xgboost(document, example, estimator, source.missing)


def from_xgboost(
    document: dict[str, Any],
    example: Example | None,
    estimator: str | None = None,
    missing: float | None = None,
) -> Model:
    """`estimator` is the kind of scikit-learn estimator that holds it: "" for none, or None for what the file says.
    An estimator predicts with the rounds up to the best, and a Booster with all."""
    learner = document["learner"]
    attributes = learner.get("attributes", {})
    if estimator is None:
        saved = json.loads(attributes.get("scikit_learn", "{}"))
        estimator = saved.get("_estimator_type", "")
        missing = saved.get("missing")
    objective = learner["objective"]["name"]
    if objective not in _LINKS:
        raise Unsupported(f"Hornbeam does not have the objective {objective!r}")
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise Unsupported(f"its booster is {booster['name']!r}, which has no trees")
    forest = booster.get("gbtree", booster)["model"]
    shape = learner["learner_model_param"]
    n_scores = max(int(shape.get("num_class", 0)), int(shape.get("num_target", 1)))
    n_rounds = int(attributes["best_iteration"]) + 1 if estimator and "best_iteration" in attributes else None
    chosen = _choose_trees(forest, n_scores, n_rounds)
    sources = _restate_all([forest["trees"][index] for index in chosen])
    columns = _columns(document, forest, sources, example, missing)
    dropped = booster.get("weight_drop", forest.get("weight_drop", []))  # DART's weights.
    link = _LINKS[objective]
    has_quantiles = objective == "reg:quantileerror" and n_scores > 1
    if has_quantiles and list(document["version"]) >= _FIRST_TO_SORT_QUANTILES:
        link = Link.SORTED
    return boosted_model(
        columns.schema,
        lay_out(sources, columns, average_splits=True),
        weights=_floats(dropped)[chosen] if len(dropped) else np.ones(len(chosen)),
        base=_base(shape["base_score"], n_scores, link),
        link=link,
        objective=objective,
        classifies=estimator == "classifier" if estimator else objective in _WITH_CLASSES,
    )


def _choose_trees(forest: dict[str, Any], n_scores: int, n_rounds: int | None) -> list[int]:
    """The trees of the first rounds, in an order that takes each score in its turn."""
    trees = forest["trees"]
    settings = forest["gbtree_model_param"]
    scores = np.array(forest["tree_info"], int)
    expect(len(trees) == len(scores) == int(settings["num_trees"]), "some of its trees are missing")
    expect(trees and n_scores > 0, "it has no trees")
    n_turns = 1 if _width(trees[0]) > 1 else n_scores
    expect(
        n_turns <= len(trees) and _width(trees[0]) * n_turns == n_scores, "its trees do not fit its outputs"
    )
    if n_rounds is not None:
        expect(n_rounds > 0, "its best iteration is negative")
        scores = scores[: n_rounds * n_turns * int(settings.get("num_parallel_tree", 1))]
    counts = np.bincount(scores.clip(-1, n_turns), minlength=n_turns)
    expect(len(counts) == n_turns and len(set(counts)) == 1, "its outputs do not have equally many trees")
    return np.argsort(scores, kind="stable").reshape(n_turns, -1).T.ravel().tolist()


def _width(tree: dict[str, Any]) -> int:
    return max(int(tree["tree_param"]["size_leaf_vector"]), 1)


def _floats(numbers: Any) -> np.ndarray:
    """JSON has the shortest decimal of each float32, which as a double is another number."""
    with np.errstate(over="ignore"):
        return np.asarray(numbers, np.float32).astype(np.float64)


def _restate_all(trees: list[dict[str, Any]]) -> list[SourceTree]:
    conditions = [_floats(tree["split_conditions"]) for tree in trees]
    bounds = np.cumsum(list(map(len, conditions)))[:-1]
    thresholds = np.split(last_below(np.concatenate(conditions)), bounds)
    return list(map(_restate, trees, conditions, thresholds))


def _restate(tree: dict[str, Any], conditions: np.ndarray, threshold: np.ndarray) -> SourceTree:
    left = np.asarray(tree["left_children"], np.int64)
    right = np.asarray(tree["right_children"], np.int64)
    if _width(tree) == 1:
        value = conditions[:, None]
    elif "leaf_weights" in tree:  # A leaf's right child is its row among these.
        value = _floats(tree["leaf_weights"]).reshape(-1, _width(tree))[np.where(left < 0, right, 0)]
    else:
        value = _floats(tree["base_weights"]).reshape(-1, _width(tree))
    listed = np.asarray(tree.get("categories", []), int).tolist()
    sets = zip(*(tree.get(f"categories_{part}", []) for part in ("nodes", "segments", "sizes")), strict=True)
    tests = {int(node): CategoryTest(listed[start : start + size], RIGHT, LEFT) for node, start, size in sets}
    expect(
        sum(len(test.codes) for test in tests.values()) == len(listed), "its sets of categories are cut short"
    )
    on_categories = np.flatnonzero(tree.get("split_type", []))
    expect(tests.keys() == set(on_categories.tolist()), "a split has no set of categories")
    return SourceTree(
        left=left,
        right=right,
        column=np.asarray(tree["split_indices"], np.int64),
        threshold=threshold,
        missing_left=np.asarray(tree["default_left"], bool),
        category_tests=tests,
        weight=_floats(tree["sum_hessian"]) if "sum_hessian" in tree else np.ones(len(left)),
        value=value,
        gain=_floats(tree["loss_changes"]) if "loss_changes" in tree else np.zeros(len(left)),
    )


def _base(text: str, n_scores: int, link: Link) -> np.ndarray:
    base = np.broadcast_to(_floats(text.strip("[]").split(",")), n_scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        if link is Link.LOGISTIC:
            return np.log(base / (1 - base))
        return np.log(base) if link is Link.EXP else base


def _columns(
    document: dict[str, Any],
    forest: dict[str, Any],
    sources: list[SourceTree],
    example: Example | None,
    missing: float | None,
) -> Columns:
    learner = document["learner"]
    names = learner.get("feature_names") or None
    types = dict(enumerate(learner.get("feature_types", [])))
    tested = {position: set[int]() for position, kind in types.items() if kind == "c"} | codes_tested(sources)
    categories = {position: {code: code for code in codes} for position, codes in tested.items()}
    recorded = forest.get("cats", {}).get("enc", [])
    for position in categories:
        table = _category_table(recorded[position], document["version"]) if recorded else []
        if not table and example:
            table = example.categories.get(position, [])
        if table is None:
            raise Unsupported(
                "this version of XGBoost cut short the categories that are not ASCII. Pass the pandas table "
                "that it was fitted on: hb.convert(model, like=X)"
            )
        if table:
            categories[position] = dict(enumerate(table))
    if tested and names and "cats" not in forest and not example:
        warnings.warn(
            "XGBoost before 3.1 recorded only the codes of categories, so the model takes those codes. If it was "
            "fitted on pandas categories, pass that table: hb.convert(model, like=X).",
            stacklevel=2,
        )
    missing_range = _rounding_to(missing)
    if missing_range and any(tested.values()):
        raise Unsupported(
            f"it would also take the code {missing:g} of a category for a missing value (missing)"
        )
    kinds = {position: _KINDS[kind] for position, kind in types.items() if kind in _KINDS}
    conventions = Conventions(missing_range, unstored_is_missing=True)
    n_columns = int(learner["learner_model_param"]["num_feature"])
    return Columns(n_columns, names, categories, example, kinds, conventions)


def _category_table(recorded: dict[str, Any], version: list[int]) -> list[Any] | None:
    """None if the text was not saved whole."""
    values = np.asarray(recorded["values"], np.int64)
    if "offsets" not in recorded:
        return values.tolist()
    content = values.astype(np.uint8).tobytes()
    if not content.isascii() and list(version) < _FIRST_WITH_WHOLE_TEXT:
        return None
    return [content[start:end].decode() for start, end in itertools.pairwise(recorded["offsets"])]


def _rounding_to(missing: float | None) -> tuple[float, float] | None:
    """The doubles that are the same float32 as an estimator's `missing`."""
    if missing is None or math.isnan(missing):
        return None
    rounded = _floats([missing])
    return math.nextafter(last_below(rounded)[0], math.inf), float(last_at_most(rounded)[0])
