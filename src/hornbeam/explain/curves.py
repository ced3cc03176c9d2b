"""How a fit went: an ensemble's error as it grew, or a tree's as it was cut back."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hornbeam.export.listing import Listing
from hornbeam.learn.pruning.choice import pruning_columns
from hornbeam.model.history import History, Objective
from hornbeam.model.model import Model

if TYPE_CHECKING:
    from hornbeam.export.picture.picture import Picture


class LearningCurves(NamedTuple):
    title: str
    steps: str
    measure: str
    curves: dict[str, np.ndarray]

    def plot(self) -> "Picture":
        from hornbeam.export.picture.model_charts import loss_curve

        return loss_curve(self.curves, self.steps, self.measure)


def learning_curves(model: Model) -> LearningCurves | None:
    """An ensemble's, if its fit measured any."""
    history = model.history
    if history.train_loss is not None and model.objective:
        return _boosting_curves(history, model.objective)
    if history.errors is not None:
        measure = "weighted error of the round's tree"
        return LearningCurves(
            "Error by round", "rounds", measure, {measure: history.errors[: len(model.ensemble.trees)]}
        )
    if history.oob_errors is not None:
        measure = "out-of-bag " + ("share of mistakes" if model.outputs.classes else "mean squared error")
        return LearningCurves("Out-of-bag error", "trees", measure, {measure: history.oob_errors})
    return None


def _boosting_curves(history: History, objective: Objective) -> LearningCurves:
    # Of a user's function only the derivatives are known.
    loss = "change in loss" if objective.name.startswith("custom:") else "loss"
    metric = history.validation_metric
    curves = {f"training {loss}": history.train_loss, f"validation {metric or loss}": history.validation_loss}
    measured = {name: curve for name, curve in curves.items() if curve is not None and len(curve)}
    measure = f"{loss} ({objective.name.replace('_', ' ')})" + (f", and {metric}" if metric else "")
    return LearningCurves("Loss by round", "rounds", measure, measured)


def pruning_table(model: Model) -> Listing:
    columns = pruning_columns(model)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return Listing(dict(zip(columns, row, strict=True)) for row in rows)


def plot_pruning(model: Model) -> "Picture":
    from hornbeam.export.picture.model_charts import pruning_curve

    mistakes = "share of mistakes" if model.costs is None else "mean cost"
    if model.history.cv_metric == "brier":
        mistakes = "Brier score"
    error = mistakes if model.outputs.classes else f"mean {model.criterion}".replace("_", " ")
    return pruning_curve(pruning_table(model), model.ensemble.trees[0].n_leaves, error)


def charts_of_the_fit(model: Model) -> "dict[str, Picture]":
    """By title."""
    if model.is_one_tree:
        return {"Error by size of tree": plot_pruning(model)}
    found = learning_curves(model)
    return {found.title: found.plot()} if found else {}
