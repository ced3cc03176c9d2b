"""LightGBM's rules.

It compares doubles with `<=`, after making any value within 1e-35 of zero a zero. Each split says whether NaN,
or NaN and zero, take its default branch; where neither does, NaN counts as zero. Listed categories go left, and
all else, missing values too, goes right. The base score is part of the first trees.
"""

from typing import Any

import numpy as np

from hornbeam.converters.columns import Columns, Example
from hornbeam.converters.errors import Unsupported, expect
from hornbeam.converters.layout import LEFT, RIGHT, CategoryTest, SourceTree, codes_tested, lay_out
from hornbeam.converters.lightgbm_files import (
    NAN_MISSING,
    NO_MISSING,
    ZERO_MISSING,
    LightModel,
    LightTree,
    read_text,
)
from hornbeam.converters.outputs import boosted_model
from hornbeam.data.conventions import Conventions
from hornbeam.model.ensemble import Link
from hornbeam.model.model import Model

_NEAR_ZERO = float(np.float32(1e-35))
_LINKS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Link.IDENTITY),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], Link.IDENTITY),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    **dict.fromkeys(["binary", "cross_entropy"], Link.LOGISTIC),
    "multiclass": Link.SOFTMAX,
    "multiclassova": Link.SIGMOID,
}
_WITH_CLASSES = ("binary", "multiclass", "multiclassova")


def from_lightgbm_object(source: Any, example: Example | None) -> Model:
    """Up to its best iteration, as it predicts."""
    if hasattr(source, "fit") and not source.__sklearn_is_fitted__():
        raise Unsupported("it is not fitted")
    booster = getattr(source, "booster_", source)
    if not hasattr(booster, "dump_model"):
        raise Unsupported("it is not one model. Give a Booster, or a fitted estimator")
    found = read_text(booster.model_to_string())
    classifies = hasattr(source, "classes_") if hasattr(source, "fit") else None
    return from_lightgbm(found, example, classifies, source.classes_ if classifies else None)


def from_lightgbm(
    found: LightModel, example: Example | None, classifies: bool | None = None, labels: Any = None
) -> Model:
    name, *words = found.objective.split()
    settings = dict(word.partition(":")[::2] for word in words)
    if name not in _LINKS:
        raise Unsupported(f"Hornbeam does not have the objective {name!r}")
    if "sqrt" in settings:
        raise Unsupported("it predicts the square of its trees' sum (reg_sqrt)")
    tables = _category_tables(found, example)
    zero_is_missing = _is_zero_missing(found.trees)
    sources = [_restate(tree, tables) for tree in found.trees]
    codes = {position: set(seen) for position, seen in found.codes.items()}
    for position, tested in codes_tested(sources).items():
        codes[position] = tested | codes.get(position, set())
    categories = {position: {code: code for code in seen if code >= 0} for position, seen in codes.items()}
    categories |= {position: dict(enumerate(values)) for position, values in tables.items()}
    named = found.names != [f"Column_{position}" for position in range(len(found.names))]
    conventions = Conventions(
        missing_range=(-_NEAR_ZERO, _NEAR_ZERO) if zero_is_missing else None,
        underscores_for_spaces=named and example is None,
    )
    names = found.names if named else None
    columns = Columns(len(found.names), names, categories, example, conventions=conventions)
    trees = lay_out(sources, columns, average_splits=True)
    expect(found.n_scores > 0 and len(trees) % found.n_scores == 0, "its last round lacks some trees")
    weight = float(settings.get("sigmoid", 1)) / (len(trees) // found.n_scores if found.averaged else 1)
    return boosted_model(
        columns.schema,
        trees,
        weights=np.full(len(trees), weight),
        base=np.zeros(found.n_scores),
        link=_LINKS[name],
        objective=name,
        classifies=name in _WITH_CLASSES if classifies is None else classifies,
        labels=labels,
    )


def _restate(tree: LightTree, tables: dict[int, list[Any]]) -> SourceTree:
    """The splits first, and then the leaves."""
    n_splits = len(tree.left)
    n_leaves = len(tree.leaf_value)
    expect(n_leaves == n_splits + 1, "a tree's lists differ in length")

    def by_split(array: np.ndarray, in_leaves: float = 0) -> np.ndarray:
        expect(len(array) == n_splits, "a tree's lists differ in length")
        return np.concatenate([array, np.full(n_leaves, in_leaves, array.dtype)])

    def by_leaf(array: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(n_splits, array.dtype), array])

    def children(numbers: np.ndarray) -> np.ndarray:
        expect(np.all(numbers < n_splits), "a split's child is not in its tree")
        return by_split(np.where(numbers < 0, n_splits + ~numbers, numbers), -1)

    threshold = tree.threshold.copy()
    at_zero = np.abs(threshold) <= _NEAR_ZERO  # All that counts as zero goes one way.
    threshold[at_zero] = np.where(threshold[at_zero] >= 0, _NEAR_ZERO, np.nextafter(-_NEAR_ZERO, -1))
    missing_left = np.where(tree.missing == NO_MISSING, threshold >= 0, tree.default_left)
    missing_left[list(tree.left_codes)] = False
    tests = {split: CategoryTest(codes, LEFT, RIGHT) for split, codes in tree.left_codes.items()}
    for split, position in enumerate(tree.column.tolist() if tables else []):
        # An ordered category, whose codes it takes for numbers.
        if position in tables and split not in tests:
            goes_left = np.arange(len(tables[position])) <= threshold[split]
            if tree.missing[split] == ZERO_MISSING:
                goes_left[0] = missing_left[split]
            left_codes = np.flatnonzero(goes_left).tolist()
            tests[split] = CategoryTest(left_codes, LEFT, LEFT if missing_left[split] else RIGHT)
    return SourceTree(
        left=children(tree.left),
        right=children(tree.right),
        column=by_split(tree.column),
        threshold=by_split(threshold),
        missing_left=by_split(missing_left),
        saw_missing=by_split(tree.missing != NO_MISSING),
        category_tests=tests,
        weight=by_leaf(tree.leaf_count),
        n_rows=by_leaf(tree.leaf_count),
        value=by_leaf(tree.leaf_value)[:, None],
        gain=by_split(tree.gain),
    )


def _is_zero_missing(trees: list[LightTree]) -> bool:
    """Zero can then be read as missing at every split: those with no rule send a missing value where zero goes."""
    kinds: set[int] = set()
    for tree in trees:
        kinds.update(np.delete(tree.missing, list(tree.left_codes)).tolist())
    expect(kinds <= {NO_MISSING, ZERO_MISSING, NAN_MISSING}, "a split has an unknown rule for missing values")
    if {ZERO_MISSING, NAN_MISSING} <= kinds:
        raise Unsupported("only some of its trees were fitted with zero_as_missing")
    return ZERO_MISSING in kinds


def _category_tables(found: LightModel, example: Example | None) -> dict[int, list[Any]]:
    """By position, the values behind the codes of each column that was a pandas category."""
    tables = found.pandas_categories
    if not tables:
        return {}
    if example and len(example.categories) == len(tables):
        return dict(zip(example.categories, tables, strict=True))
    placings = _placings(found)
    if len(placings) != 1:
        raise Unsupported(
            "LightGBM did not record which of its columns were pandas categories, and they cannot be told from "
            "the others. Pass the pandas table that it was fitted on: hb.convert(model, like=X)"
        )
    return dict(zip(placings[0], tables, strict=True))


def _placings(found: LightModel) -> list[tuple[int, ...]]:
    """Which columns the lists of pandas categories could belong to, in order: no way, one, or two of several.

    They belong to the categorical columns, if there are enough of those. Otherwise some belong to ordered
    categories, which LightGBM took for numbers, or to columns that it never used.
    """
    tables = found.pandas_categories
    enough = len(found.codes) >= len(tables)

    def fits(position: int, n_codes: int) -> bool:
        if position in found.codes:
            return max(found.codes[position]) < n_codes
        low, high = found.ranges.get(position, (0, 0))
        return not enough and 0 <= low <= high < n_codes and low % 1 == high % 1 == 0

    ways: dict[int, list[tuple[int, ...]]] = {0: [()]}  # By how many tables have been given out.
    for position in range(len(found.names)):
        needs_one = position in found.codes and not enough
        following = {} if needs_one else dict(ways)
        for n_given, some in ways.items():
            if n_given < len(tables) and fits(position, len(tables[n_given])):
                longer = [(*way, position) for way in some]
                following[n_given + 1] = (following.get(n_given + 1, []) + longer)[:2]
        ways = following
    return ways.get(len(tables), [])
