"""A fitted model in a screenful of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.explain.curves import learning_curves
from hornbeam.explain.worksheet import Figure
from hornbeam.export.listing import Listing
from hornbeam.export.text import to_text
from hornbeam.export.walk import is_lone_tree
from hornbeam.export.wording import counted, target_name
from hornbeam.model.conditions import printable
from hornbeam.model.model import Model

_READABLE_LINES = 60
_TOP_COLUMNS = 15


def describe(estimator: Any, max_depth: int | None = None) -> str:
    """A single tree down to `max_depth`, or else as deep as is readable. For an ensemble, how it did and why."""
    name = type(estimator).__name__
    model = model_of(estimator)
    if is_single_tree(estimator):
        text, cut = _tree(name, model, max_depth)
        return f"{text}\n\n{_importances(estimator)}".rstrip() if cut else text
    trees = model.ensemble.trees
    leaves = counted(sum(tree.n_leaves for tree in trees), "leaf", "leaves")
    heading = f"{name}: {counted(len(trees), 'tree')}, {leaves}."
    return "\n\n".join([heading, *_course(estimator), _importances(estimator)]).rstrip()


def model_of(estimator: Any) -> Model:
    """A converted model has no estimator, and stands for itself."""
    return estimator if isinstance(estimator, Model) else estimator.model_


def is_single_tree(estimator: Any) -> bool:
    return is_lone_tree(estimator) if isinstance(estimator, Model) else hasattr(estimator, "get_n_leaves")


def describe_member(member: Model, index: int, n_trees: int, max_depth: int | None) -> str:
    return _tree(f"Tree {index} of {n_trees:,}, for {printable(target_name(member))}", member, max_depth)[0]


def _tree(name: str, model: Model, max_depth: int | None) -> tuple[str, bool]:
    """The text, and whether it is cut short."""
    (tree,) = model.ensemble.trees
    if max_depth is None:
        lines_down_to = np.cumsum(np.bincount(tree.depths)) - 1
        max_depth = max(int(np.searchsorted(lines_down_to, _READABLE_LINES, "right")) - 1, 1)
    leaves = counted(tree.n_leaves, "leaf", "leaves")
    cut = max_depth < tree.max_depth
    text = f"{name}: {leaves}, depth {tree.max_depth}.\n\n{to_text(model, max_depth)}"
    return text + f"\n\nCut at depth {max_depth}: `hornbeam show MODEL --full` prints it all." * cut, cut


def _course(estimator: Any) -> Iterator[str]:
    """How the error or the loss went as trees were added, and why that ended."""
    if not (course := learning_curves(model_of(estimator))):
        return
    curves = course.curves
    kept = getattr(estimator, "n_estimators_", len(model_of(estimator).ensemble.trees))
    if adaptive := hasattr(estimator, "estimator_weights_"):
        curves["coefficient"] = estimator.estimator_weights_
    yield _curves(course.steps, curves, kept)
    if adaptive and kept < estimator.n_estimators:
        why = "perfect" if estimator.estimator_errors_[kept - 1] == 0 else "no better than chance"
        yield f"It ended after {kept:,} of {estimator.n_estimators:,} rounds, at a tree that was {why}."
    elif getattr(estimator, "early_stopping", False):
        more = " More rounds may do better: raise --n-estimators." if kept == estimator.n_estimators else ""
        yield f"Early stopping kept {kept:,} of the {counted(len(estimator.train_score_), 'round')} grown.{more}"


def _curves(unit: str, curves: dict[str, np.ndarray], kept: int) -> str:
    """Their values after 1, 2, 5, 10, 20, ... steps, at the step that was kept, and at the last."""
    last = len(next(iter(curves.values())))
    round_counts = (lead * 10**power for power in range(len(str(last))) for lead in (1, 2, 5))
    counts = sorted({kept, last, *(count for count in round_counts if count < last)})
    return repr(
        Listing({unit: n} | {name: Figure(curve[n - 1], 4) for name, curve in curves.items()} for n in counts)
    )


def _importances(estimator: Any) -> str:
    """Ranked by held-out rows where any were scored, since the training gain favours columns of many values."""
    model = model_of(estimator)
    out_of_bag = model.history.oob_importances
    found = {
        "out-of-bag importance": out_of_bag,
        "held-out importance": model.history.held_out_importances if out_of_bag is None else None,
        "share of training gain": model.feature_importances_.round(3),
    }
    measures = {name: np.nan_to_num(amounts) for name, amounts in found.items() if amounts is not None}
    names = model.schema.names
    leading = next(iter(measures.values()))
    return repr(
        Listing(
            {"column": names[place]} | {name: Figure(amounts[place], 3) for name, amounts in measures.items()}
            for place in np.argsort(-leading, kind="stable")[:_TOP_COLUMNS]
            if any(amounts[place] for amounts in measures.values())
        )
    )
