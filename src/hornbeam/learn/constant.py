"""Why a fit ended with no split, and what to try."""

import functools
from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.learn.cart.learner import count_of
from hornbeam.learn.copies import hash_rows
from hornbeam.learn.settings import AdaBoostSettings, ForestSettings, Settings, TreeSettings
from hornbeam.model.model import Model
from hornbeam.runtime.errors import ConstantModelWarning, InputError, Phrase, Setting

_FEW_ROWS = 100
_LIMITS: dict[str, Any] = {
    "pruning": None,
    "ccp_alpha": 0,
    "min_samples_leaf": 1,
    "min_samples_split": 2,
    "min_weight_fraction_leaf": 0,
    "min_child_weight": 0,
    "min_impurity_decrease": 0,
    "min_gain": 0,
    "min_split_gain": 0,
    "l1_regularization": 0,
    "monotonic_cst": None,
    "category_penalty": 0,
    "variant": "textbook",  # Release 8 charges for each threshold, and drops splits that save no mistake.
}
"""The parameters that can keep a tree from splitting, each with the value at which it does not."""


def explain_constant(
    model: Model, settings: Settings, table: Table | None, targets: Targets | None
) -> ConstantModelWarning | None:
    """None if the model has a split. Without the rows, which may be on a cluster, it can tell less."""
    if any(tree.node_count > 1 for tree in model.ensemble.trees):
        return None
    tree = settings.tree if isinstance(settings, ForestSettings | AdaBoostSettings) else settings
    n_rows = int(model.ensemble.trees[0].nodes["n_rows"][0]) if targets is None else len(targets.rows)
    cause = _in_the_data(table, targets) if table and targets else None
    cause = cause or _too_few_rows(tree, n_rows) or _pruned_away(model, tree, n_rows) or _limited(model, tree)
    return ConstantModelWarning("The model predicts the same for every row. {cause}", cause=cause)


def _in_the_data(table: Table, targets: Targets) -> InputError | None:
    rows = targets.rows
    which = "" if len(rows) == table.n_rows else " that has weight"
    if len(rows) == 1:
        return InputError("There is only one row{which}. Give it more rows.", which=which)
    if (targets.y[rows] == targets.y[rows[0]]).all():
        return InputError(
            "{y} has the same {value} in every row{which}. Check that it is the column that you meant.",
            value="class" if targets.outputs.classes else "value",
            which=which,
        )
    hashes = hash_rows(table)[rows]
    if (hashes == hashes[0]).all():
        return InputError("No column of {X} varies, so no rows can be told apart. Add a column that does.")
    return None


def _too_few_rows(settings: Settings, n_rows: int) -> InputError | None:
    for name, n_sides in (("min_samples_leaf", 2), ("min_samples_split", 1)):
        size: Any = getattr(settings, name, "auto")
        if not isinstance(size, str) and (needed := n_sides * count_of(size, n_rows)) > max(n_rows, 2):
            return InputError(
                "With {setting}, a split needs {needed:,} rows or more, and there are {n_rows:,}. Lower it.",
                setting=Setting(name, size),
                needed=needed,
                n_rows=n_rows,
            )
    return None


def _pruned_away(model: Model, settings: Settings, n_rows: int) -> InputError | None:
    if not isinstance(settings, TreeSettings) or settings.ccp_alpha:
        return None
    if model.grown is None or model.grown.node_count == 1:
        return None
    if model.costs is not None:
        return InputError(
            "Cross-validation found no split that lowers the cost of the mistakes. To rank the rows by their "
            "risk, leave out {cost_matrix}."
        )
    if model.outputs.classes and model.history.cv_metric is None:
        return InputError(
            "Cross-validation found no split that lowers the number of mistakes. To rank the rows by their "
            "risk, set {cv_metric=}.",
            cv_metric="brier",
        )
    if settings.pruning == "cv-1se":
        return InputError(
            "Cross-validation found no tree that is better by a standard error. Try {pruning=}.", pruning="cv"
        )
    if n_rows < _FEW_ROWS:
        return InputError(
            "On only {n_rows} rows, cross-validation found no split that helps on rows held out. To see the "
            "tree that fits these rows, set {pruning=}.",
            n_rows=n_rows,
            pruning=None,
        )
    return InputError(
        "Cross-validation found no split that helps on rows held out, so the columns may say little about "
        "{y}. Try {forest}, or see the grown tree with {pruning=}.",
        forest=Phrase("a random forest", "--model forest"),
        pruning=None,
    )


def _limited(model: Model, settings: Settings) -> InputError:
    limits = {name: getattr(settings, name, free) for name, free in _LIMITS.items()}
    if not model.schema.categorical.any():
        del limits["category_penalty"]
    if limits["variant"] == "id3":
        del limits["variant"]
    given = [name for name, value in limits.items() if not _is_one_of(value, _LIMITS[name], "auto")]
    if not given:
        return InputError("No split of any one column helps to predict {y}. Add columns that say more.")
    return InputError(
        "No split is good enough under {limits}. Try {remedy}.",
        limits=_listed([Setting(name, limits[name]) for name in given], "and"),
        remedy=_listed([Setting(name, _LIMITS[name]) for name in given], "or"),
    )


def _is_one_of(value: Any, *choices: Any) -> bool:
    return not isinstance(value, np.ndarray) and value in choices


def _listed(settings: list[Setting], word: str) -> InputError:
    first, *others = (InputError("{setting}", setting=setting) for setting in settings)
    return functools.reduce(lambda a, b: InputError("{a} {word} {b}", a=a, word=word, b=b), others, first)
