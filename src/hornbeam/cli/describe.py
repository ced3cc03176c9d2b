"""A fitted model in a screenful of text."""

from collections.abc import Iterator

import numpy as np

from hornbeam.explain.curves import learning_curves
from hornbeam.explain.worksheet import Figure
from hornbeam.export.listing import Listing
from hornbeam.export.text import depth_within, to_text
from hornbeam.export.wording import counted, size_in_words, target_name
from hornbeam.model.conditions import printable
from hornbeam.model.model import Model

_READABLE_LINES = 60
_TOP_COLUMNS = 15


def describe(model: Model, max_depth: int | None = None, number_splits: bool = False) -> str:
    """A single tree down to `max_depth`, or else as deep as is readable. For an ensemble, how it did and why."""
    name = model.name
    if model.is_one_tree:
        text, cut = _tree(name, model, max_depth, number_splits)
        return f"{text}\n\n{_importances(model)}".rstrip() if cut else text
    heading = f"{name}: {size_in_words(model)}."
    return "\n\n".join([heading, *_progress(model), _importances(model)]).rstrip()


def describe_member(member: Model, index: int, n_trees: int, max_depth: int | None) -> str:
    return _tree(f"Tree {index} of {n_trees:,}, for {printable(target_name(member))}", member, max_depth)[0]


def _tree(name: str, model: Model, max_depth: int | None, number_splits: bool = False) -> tuple[str, bool]:
    """The text, and whether it is cut short."""
    (tree,) = model.ensemble.trees
    if max_depth is None:
        max_depth = depth_within(tree, _READABLE_LINES)
    leaves = counted(tree.n_leaves, "leaf", "leaves")
    cut = max_depth < tree.max_depth
    text = f"{name}: {leaves}, depth {tree.max_depth}.\n\n{to_text(model, max_depth, number_splits)}"
    if cut:
        text += f"\n\nCut at depth {max_depth}: `hornbeam show MODEL --full` prints it all."
    return text, cut


def _progress(model: Model) -> Iterator[str]:
    """How the error or the loss went as trees were added, and why that ended."""
    if not (learning := learning_curves(model)):
        return
    history = model.history
    parameters = history.estimator["parameters"] if history.estimator else {}
    curves = learning.curves
    kept = model.ensemble.n_rounds
    asked = parameters.get("n_estimators", kept)
    if history.coefficients is not None:
        curves["coefficient"] = history.coefficients
    yield _curves(learning.steps, curves, kept)
    if history.errors is not None and kept < asked:
        why = "perfect" if history.errors[kept - 1] == 0 else "no better than chance"
        yield f"It ended after {kept:,} of {asked:,} rounds, at a tree that was {why}."
    elif history.train_loss is not None and parameters.get("early_stopping"):
        more = " More rounds may do better: raise --n-estimators." if kept == asked else ""
        yield f"Early stopping kept {kept:,} of the {counted(len(history.train_loss), 'round')} grown.{more}"


def _curves(unit: str, curves: dict[str, np.ndarray], kept: int) -> str:
    """Their values after 1, 2, 5, 10, 20, ... steps, at the step that was kept, and at the last."""
    last = len(next(iter(curves.values())))
    round_counts = (lead * 10**power for power in range(len(str(last))) for lead in (1, 2, 5))
    counts = sorted({kept, last, *(count for count in round_counts if count < last)})
    return repr(
        Listing({unit: n} | {name: Figure(curve[n - 1], 4) for name, curve in curves.items()} for n in counts)
    )


def _importances(model: Model) -> str:
    """Ranked by held-out rows where any were scored, since the training gain favours columns of many values."""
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
