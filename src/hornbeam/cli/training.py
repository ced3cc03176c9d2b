"""The rows and columns to learn from, and how an estimator is given them."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.options import flag_name
from hornbeam.cli.recipe import Recipe
from hornbeam.data.table import training_table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.data.texts import is_text
from hornbeam.export.wording import counted
from hornbeam.learn.copies import find_copies


@dataclass(frozen=True)
class Training:
    X: pl.DataFrame
    y: pl.Series
    task: str
    left_out: dict[str, str]
    """Why each of the file's other columns is not used."""
    n_unlabelled: int
    row_numbers: pl.Series
    """Those of X's rows in the file."""
    weights: pl.Series | None = None
    exposure: pl.Series | None = None
    offset: pl.Series | None = None
    groups: pl.Series | None = None
    times: pl.Series | None = None
    repeating_ids: tuple[pl.Series, ...] = ()
    """Whether or not they are in X. There, they are categories."""

    def reworded(self) -> AbstractContextManager[None]:
        return reworded(self.row_numbers, self.y.name)

    @cached_property
    def targets(self) -> Targets:
        with self.reworded():
            return read_targets(self.y, self.weights, len(self.y), self.task == "classification")

    @cached_property
    def copies(self) -> np.ndarray | None:
        """A number that each row shares with its copies, if there are any."""
        with self.reworded():
            return find_copies(training_table(self.X), self.targets)

    @cached_property
    def rates(self) -> Targets:
        """What a model predicts: the targets, for one unit of any exposure."""
        if self.exposure is None:
            return self.targets
        return self.targets.per_exposure(self.exposure.to_numpy().astype(np.float64))

    @property
    def labels(self) -> list[Any]:
        return self.y.unique().sort().to_list() if self.task == "classification" else []

    @property
    def shifts(self) -> dict[str, pl.Series]:
        """The columns that shift each row's prediction, by the name of `fit`'s argument."""
        columns = {"exposure": self.exposure, "offset": self.offset}
        return {role: cells for role, cells in columns.items() if cells is not None}

    @property
    def roles(self) -> dict[str, str]:
        """The columns that a saved model remembers, to find them again in other files."""
        columns = {"weight": self.weights, "group": self.groups, **self.shifts}
        return {role: cells.name for role, cells in columns.items() if cells is not None}

    @property
    def numbered_ids(self) -> list[str]:
        """The columns of X that hold numbers, but are repeating ids and so must be taken as categories."""
        return [cells.name for cells in self.repeating_ids if cells.name in self.X and not is_text(cells)]

    def take(self, rows: np.ndarray) -> "Training":
        """Enough to fit on."""
        columns = {
            name: getattr(self, name) for name in ("X", "y", "row_numbers", "weights", "groups", *self.shifts)
        }
        return replace(self, **{name: cells[rows] for name, cells in columns.items() if cells is not None})

    def estimator(self, recipe: Recipe) -> Any:
        estimator = recipe.build(self.task, self.X.columns, self.labels)
        for role in self.shifts:
            if not takes(estimator, role):
                able = "Trees, forests and boosting do" if role == "exposure" else "Only boosting does"
                raise ValueError(f"--model {recipe.model} takes no {flag_name(role)}. {able}.")
        if self.exposure is not None:
            objective = "loss" if hasattr(estimator, "loss") else "criterion"
            if objective not in recipe.words:
                estimator.set_params(**{objective: "poisson"})
        if numbered := self.numbered_ids:
            given = estimator.categorical_features
            estimator.categorical_features = [*numbered, *(given if isinstance(given, list) else [])]
        return estimator

    def arguments(self, method: Callable[..., Any]) -> dict[str, Any]:
        """For `fit` or `trace`. Only a model that holds rows out itself takes the groups."""
        takes_groups = self.groups is not None and "groups" in inspect.signature(method).parameters
        groups = {"groups": self.groups} if takes_groups else {}
        return {"X": self.X, "y": self.y, "sample_weight": self.weights, **groups, **self.shifts}

    def fit(self, estimator: Any, **options: Any) -> Any:
        with self.reworded():
            return estimator.fit(**self.arguments(estimator.fit), **options)

    def summary(self, n_rows: int | None = None) -> str:
        task = f"{self.task} of {self.y.name!r}"
        if self.task == "classification":
            task += f", {counted(self.y.n_unique(), 'class', 'classes')}"
        if self.exposure is not None:
            task += f" for one unit of {self.exposure.name!r}"
        text = f"Task: {task}, from {counted(n_rows or len(self.y), 'row')}."
        if self.n_unlabelled:
            text += f" Left out: {counted(self.n_unlabelled, 'row')} with no target."
        return text


def takes(estimator: Any, argument: str) -> bool:
    return argument in inspect.signature(estimator.fit).parameters
