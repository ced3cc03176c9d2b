"""A file as the rows and columns to learn from, and an account of how it was understood."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hornbeam.cli.errors import reworded
from hornbeam.cli.options import Roles
from hornbeam.cli.recipe import Recipe
from hornbeam.cli.scoring import target_column
from hornbeam.data.files.convert import Converter, is_opaque
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.reader import read_cells, type_columns
from hornbeam.data.files.text import match_names, match_target, means_missing
from hornbeam.data.table import training_table
from hornbeam.data.targets import Targets, read_targets
from hornbeam.export.listing import Listing
from hornbeam.export.wording import counted

MOST_NUMBERED_CLASSES = 10
_ROWS_TO_TELL_AN_ID = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid)$|^id[\W_]|^(index|row|rownames|no\.?|#|column 1|unnamed: 0)$)|[a-z](Id|ID)$|编号|序号"
)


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

    def reworded(self) -> AbstractContextManager[None]:
        return reworded(self.row_numbers, self.y.name)

    def targets(self) -> Targets:
        with self.reworded():
            return read_targets(self.y, None, len(self.y), self.task == "classification")

    def estimator(self, recipe: Recipe) -> Any:
        labels = self.y.unique().sort().to_list() if self.task == "classification" else []
        return recipe.build(self.task, self.X.columns, labels)

    def summary(self, n_rows: int | None = None) -> str:
        classes = f", {counted(self.y.n_unique(), 'class', 'classes')}" * (self.task == "classification")
        text = f"Task: {self.task} of {self.y.name!r}{classes}, from {counted(n_rows or len(self.y), 'row')}."
        if self.n_unlabelled:
            text += f" Left out: {counted(self.n_unlabelled, 'row')} with no target."
        return text

    def columns(self) -> Listing:
        used = [
            {"column": c.name, "kind": _kind(c), "missing": _n_missing(c), "note": _remark(c)}
            for c in [*self.X, self.y]
        ]
        used[-1]["note"] = "; ".join(filter(None, ["target", _remark(self.y)]))
        unused = [
            {"column": name, "kind": "left out", "missing": "", "note": why}
            for name, why in self.left_out.items()
        ]
        return Listing(used + unused)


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
    text = [*roles.text, *(recipe.categorical(names) if recipe else [])]
    number = [*roles.number, *[target] * (roles.task == "regression")]
    wanted = set(match_names([*roles.use, *text, *roles.number], names))
    # An id is known by its name before its cells are read, since they may well mix numbers and text.
    left_out = dict.fromkeys(ignored, "--ignore") | {
        cells.name: "an id; --use keeps it"
        for cells in batch.cells.drop(target, *ignored)
        if cells.name not in wanted and _is_named_id(cells, batch.has_header)
    }
    table = type_columns(batch, reading, text, number, list(left_out))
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
    X, y = labelled.drop(target, *left_out, strict=False), labelled[target]
    if not X.width:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise ValueError(f"There is no column to predict {target!r} from.{reasons}")
    task = roles.task or choose_task(y)
    y = narrow(y) if task == "classification" else y
    return Training(
        X, y, task, left_out, table.height - labelled.height, batch.row_numbers.filter(has_target)
    )


def read_validation(path: str, training: Training, reading: ReadOptions) -> tuple[pl.DataFrame, pl.Series]:
    """X and y from another file, read with the types that the training columns have."""
    with training.reworded():
        inputs = training_table(training.X).schema.columns
    target = target_column(training.y.name, training.targets().outputs)
    batch, columns = read_cells(path, reading), [*inputs, target]
    names = match_names([column.name for column in columns], batch.cells.columns)
    spelt = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    table = Converter(spelt, reading).convert(batch)
    table.columns = [column.name for column in columns]
    labelled = table.filter(has_target := ~missing(table[target.name]))
    if labelled.is_empty():
        raise ValueError(f"The table has no row with a value of {target.name!r}.")
    y, numbers = labelled[target.name], batch.row_numbers.filter(has_target)
    if target.levels and (
        new := [label for label in y.unique(maintain_order=True) if label not in target.levels]
    ):
        row = numbers[y.index_of(new[0]) or 0]
        raise ValueError(f"Row {row} has the class {new[0]!r}, which no training row has.")
    replace(training, y=y, row_numbers=numbers).targets()  # So that a fault is told by this file's rows.
    return labelled.drop(target.name), y


def choose_task(y: pl.Series) -> str:
    if not y.dtype.is_numeric():
        return "classification"
    few = y.n_unique() <= min(MOST_NUMBERED_CLASSES, max(len(y) // 2, 2))
    return "classification" if few and narrow(y).dtype.is_integer() else "regression"


def _is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_named_id(cells: pl.Series, has_header: bool) -> bool:
    if not _ID_NAME.search(cells.name) or not (_is_text(cells) or cells.dtype.is_integer()):
        return False
    present = cells.drop_nulls().cast(pl.String)
    numbers = present.cast(pl.Float64, strict=False)
    if not has_header and numbers.count() and not (numbers.diff() == 1).all():
        return False  # Its name is then only its place, so numbers must count the rows to be taken for an id.
    return (
        present.n_unique() == len(present) > 1 and not present.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any()
    )


def _why_useless(cells: pl.Series, whole: bool) -> str | None:
    if is_opaque(cells):
        return "holds lists, records or bytes"
    if whole and missing(cells).all():
        return "empty"
    if _is_text(cells) and cells.n_unique() >= 0.95 * len(cells) >= 0.95 * _ROWS_TO_TELL_AN_ID:
        return "an id or free text; --use keeps it"
    return None


def missing(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.is_nan().fill_null(True)
    return (cells == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _n_missing(cells: pl.Series) -> int:
    return int(missing(cells).sum())


def _kind(cells: pl.Series) -> str:
    if _is_text(cells):
        return counted(cells.drop_nulls().n_unique(), "category", "categories")
    return "number" if cells.dtype.is_numeric() else cells.dtype.base_type().__name__.lower()


def _remark(cells: pl.Series) -> str:
    """Points out categories that the person may have meant otherwise."""
    if not _is_text(cells):
        return ""
    levels = cells.unique().drop_nulls().cast(pl.String).sort()
    if len(numbers := levels.filter(levels.cast(pl.Float64, strict=False).is_finite())):
        return f"{numbers[0]} is read as text, not as a number"
    if len(gaps := levels.filter(means_missing(levels) & (levels != ""))):
        return f"{gaps[0]} is a category; --missing makes it missing"
    bare = levels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(repeated := bare.filter(bare.is_duplicated())):
        alike = levels.filter(bare == repeated[0])
        remedy = "; --lower joins them" * (alike[0].lower() == alike[1].lower())
        return f"{alike[0]} and {alike[1]} are different categories{remedy}"
    return ""
