"""A file as the rows and columns to learn from, and an account of how it was understood."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.identifiers import is_free_text, is_named_id, is_repeating_id, is_row_counter, is_text
from hornbeam.cli.model_flags import Recipe
from hornbeam.cli.model_rows import target_column
from hornbeam.cli.options import Roles, flag_name
from hornbeam.data.files.convert import Converter, is_opaque
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.reader import read_cells, type_columns
from hornbeam.data.files.text import match_names, match_target, means_missing
from hornbeam.data.schema import Column, Kind
from hornbeam.data.table import training_table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted
from hornbeam.learn.copies import find_copies
from hornbeam.runtime.errors import InputError

MOST_NUMBERED_CLASSES = 10
_LISTED_ROLES = ("weight", "exposure", "offset", "group", "time")
_AMOUNTS = ("weight", "exposure", "offset")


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
        return (
            self.targets
            if self.exposure is None
            else self.targets.per_exposure(self.exposure.to_numpy() * 1.0)
        )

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
        if numbered := [
            cells.name for cells in self.repeating_ids if cells.name in self.X and not is_text(cells)
        ]:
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

    def columns(self) -> Listing:
        used = [
            {"column": c.name, "kind": _kind(c), "missing": _n_missing(c), "note": _remark(c)}
            for c in [*self.X, self.y]
        ]
        ids = {cells.name: cells for cells in self.repeating_ids}
        for about in used[:-1]:
            if (cells := ids.get(str(about["column"]))) is not None and not is_text(cells):
                about.update(
                    kind=_kind(cells.cast(pl.String)), note="a repeating id; --number makes it a quantity"
                )
        used[-1]["note"] = "; ".join(filter(None, ["target", _remark(self.y)]))
        unused = [
            {"column": name, "kind": "left out", "missing": "", "note": why}
            for name, why in self.left_out.items()
        ]
        return Listing(used + unused)


def takes(estimator: Any, argument: str) -> bool:
    return argument in inspect.signature(estimator.fit).parameters


def read_training(path: str, roles: Roles, reading: ReadOptions, recipe: Recipe | None = None) -> Training:
    has_text = bool(roles.text) or bool(recipe and recipe.categorical(()))
    return understand(read_cells(path, reading, has_text), roles, reading, recipe, whole=True)


def understand(
    batch: Batch, roles: Roles, reading: ReadOptions, recipe: Recipe | None, whole: bool
) -> Training:
    """Unless the batch is the `whole` table, a column that is empty in it may have values elsewhere."""
    names = batch.cells.columns
    target = match_target(roles.target, names)
    ignored = match_names(roles.ignore, names)
    if target in ignored:
        raise ValueError(f"{target!r} is the target, so it cannot be ignored.")
    given = {role: match_names([name], names)[0] for role in _LISTED_ROLES if (name := getattr(roles, role))}
    for role, name in given.items():
        if name == target:
            raise ValueError(f"{target!r} is the target, so it cannot be the {flag_name(role)} column too.")
    text = [*roles.text, *(recipe.categorical(names) if recipe else [])]
    wanted = set(match_names([*roles.use, *text, *roles.number], names))
    if roles.exposure and roles.task == "classification":
        raise ValueError(
            "--exposure is for a target that counts events, so the task cannot be classification."
        )
    task = "regression" if roles.exposure else roles.task
    amounts = [given[role] for role in _AMOUNTS if role in given]
    number = [*roles.number, *amounts, *([target] if task == "regression" else [])]
    # An id is known by its name before its cells are read, since they may well mix numbers and text.
    left_out = dict.fromkeys(ignored, "--ignore") | {
        cells.name: "an id; --use keeps it"
        for cells in batch.cells.drop(target, *ignored)
        if cells.name not in wanted and is_named_id(cells, batch.has_header)
    }
    left_out |= {
        name: flag_name(role) for role, name in given.items() if role != "time" and name not in wanted
    }
    unread = [name for name in left_out if name not in (*amounts, given.get("time"))]
    table = type_columns(batch, reading, text, number, unread)
    if table.is_empty():
        raise ValueError("The table has a header but no rows.")
    if is_opaque(table[target]) or table[target].dtype.is_temporal():
        raise ValueError(
            f"The target {target!r} must hold numbers or classes, but its kind is: {_kind(table[target])}."
        )
    labelled = table.filter(has_target := ~missing(table[target]))
    if labelled.is_empty():
        raise ValueError(f"The target {target!r} is empty in every row.")
    for cells in labelled.drop(target):
        if cells.name not in wanted and (why := _why_useless(cells, whole)):
            left_out[cells.name] = why
    X = labelled.drop(target, *left_out, strict=False)
    counters = [cells.name for cells in X if cells.name not in wanted and is_row_counter(cells)]
    if len(counters) < X.width:  # Alone, it is what the person means to predict from.
        left_out |= dict.fromkeys(counters, "a row counter; --use keeps it")
        X = X.drop(counters)
    if not X.width:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise ValueError(f"There is no column to predict {target!r} from.{reasons}")
    y = labelled[target]
    task = task or choose_task(y)
    others = labelled.hstack([batch.cells[name].filter(has_target) for name in unread]).drop(target)
    quantities = set(match_names(roles.number, names))
    as_numbers = (y if task == "regression" else y.rank("dense")).cast(pl.Float64).to_numpy()
    by_role = {role: others[name] for role, name in given.items()}
    training = Training(
        X=X,
        y=narrow(y) if task == "classification" else y,
        task=task,
        left_out=left_out,
        n_unlabelled=table.height - labelled.height,
        row_numbers=batch.row_numbers.filter(has_target),
        weights=by_role.get("weight"),
        exposure=by_role.get("exposure"),
        offset=by_role.get("offset"),
        groups=by_role.get("group"),
        times=by_role.get("time"),
        repeating_ids=tuple(
            cells for cells in others if cells.name not in quantities and is_repeating_id(cells, as_numbers)
        ),
    )
    with training.reworded():
        _check_roles(by_role)
    return training


def _check_roles(by_role: dict[str, pl.Series]) -> None:
    for role, cells in by_role.items():
        if role == "time" and not (cells.dtype.is_temporal() or cells.dtype.is_numeric()):
            raise ValueError(f"--time needs dates or numbers, but {cells.name!r} holds {_kind(cells)}.")
        faulty = missing(cells)
        needs = "a value"
        if role in _AMOUNTS:
            needs, too_low = {
                "weight": ("a number of at least 0", cells < 0),
                "exposure": ("a number above 0", cells <= 0),
            }.get(role, ("a number", False))
            faulty |= ~cells.is_finite() | too_low
        if role != "time" and faulty.any():
            raise InputError(
                "{flag} needs {needs} in every row, but {column} has {found} in {row}.",
                flag=flag_name(role),
                needs=needs,
                found="none" if missing(cells.filter(faulty))[0] else cells.filter(faulty)[0],
                column=cells.name,
                row=faulty.arg_true()[0],
            )


def read_validation(path: str, training: Training, reading: ReadOptions) -> dict[str, Any]:
    """For `fit` or `trace`: the rows of another file, read with the types that the training columns have."""
    try:
        return _read_validation(path, training, reading)
    except ValueError as error:
        raise InputError("{path}: {error}", path=path, error=error) from None


def _read_validation(path: str, training: Training, reading: ReadOptions) -> dict[str, Any]:
    with training.reworded():
        inputs = training_table(training.X).schema.columns
    target = target_column(training.y.name, training.targets.outputs)
    batch = read_cells(path, reading)
    columns = [*inputs, target]
    columns += [
        Column(cells.name, Kind.NUMBER) for cells in training.shifts.values() if cells.name not in training.X
    ]
    names = match_names([column.name for column in columns], batch.cells.columns)
    spelt = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    table = Converter(spelt, reading).convert(batch)
    table.columns = [column.name for column in columns]
    labelled = table.filter(has_target := ~missing(table[target.name]))
    if labelled.is_empty():
        raise ValueError(f"The table has no row with a value of {target.name!r}.")
    y = labelled[target.name]
    numbers = batch.row_numbers.filter(has_target)
    if target.levels and (
        new := [label for label in y.unique(maintain_order=True) if label not in target.levels]
    ):
        row = numbers[y.index_of(new[0]) or 0]
        raise ValueError(f"Row {row} has the class {new[0]!r}, which no training row has.")
    validation = {"X_val": labelled[training.X.columns], "y_val": y}
    held = replace(training, y=y, row_numbers=numbers, weights=None)
    _ = held.targets  # So that a fault is told by this file's rows.
    shifts = {role: labelled[cells.name] for role, cells in training.shifts.items()}
    with held.reworded():
        _check_roles(shifts)
    return validation | {f"{role}_val": cells for role, cells in shifts.items()}


def choose_task(y: pl.Series) -> str:
    if not y.dtype.is_numeric():
        return "classification"
    few = y.n_unique() <= min(MOST_NUMBERED_CLASSES, max(len(y) // 2, 2))
    return "classification" if few and narrow(y).dtype.is_integer() else "regression"


def _why_useless(cells: pl.Series, whole: bool) -> str | None:
    if is_opaque(cells):
        return "holds lists, records or bytes"
    if whole and missing(cells).all():
        return "empty"
    if is_free_text(cells):
        return "an id or free text; --use keeps it"
    return None


def missing(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.is_nan().fill_null(True)
    return (cells == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _n_missing(cells: pl.Series) -> int:
    return int(missing(cells).sum())


def _kind(cells: pl.Series) -> str:
    if is_text(cells):
        return counted(cells.drop_nulls().n_unique(), "category", "categories")
    return "number" if cells.dtype.is_numeric() else cells.dtype.base_type().__name__.lower()


def _remark(cells: pl.Series) -> str:
    """Points out categories that the person may have meant otherwise."""
    if not is_text(cells):
        return ""
    levels = cells.unique().drop_nulls().cast(pl.String).sort()
    if len(numbers := levels.filter(levels.cast(pl.Float64, strict=False).is_finite())):
        return f"{numbers[0]} is read as text, not as a number"
    if len(gaps := levels.filter(means_missing(levels) & (levels != ""))):
        return f"{gaps[0]} is a category; --missing makes it missing"
    bare = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(repeated := bare.filter(bare.is_duplicated())):
        alike = levels.filter(bare == repeated[0])
        remedy = "; --lower joins them" if alike[0].lower() == alike[1].lower() else ""
        return f"{alike[0]} and {alike[1]} are different categories{remedy}"
    return ""
