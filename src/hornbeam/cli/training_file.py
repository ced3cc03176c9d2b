"""Reading a file to learn from: which columns play which part, and which are left out."""

import polars as pl

from hornbeam.cli.column_notes import kind_in_words
from hornbeam.cli.identifiers import is_free_text, is_missing, is_named_id, is_repeating_id, is_row_counter
from hornbeam.cli.options import Roles, flag_name
from hornbeam.cli.recipe import Recipe
from hornbeam.cli.training import Training
from hornbeam.data.files.convert import is_opaque
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.reader import read_cells, type_columns
from hornbeam.data.files.text import match_names, match_target
from hornbeam.runtime.errors import InputError

MOST_NUMBERED_CLASSES = 10
_LISTED_ROLES = ("weight", "exposure", "offset", "group", "time")
_AMOUNTS = ("weight", "exposure", "offset")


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
    given = _role_columns(roles, target, names)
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
    has_target = _rows_with_target(table[target])
    labelled = table.filter(has_target)
    left_out = _with_useless(left_out, labelled.drop(target), wanted, whole)
    X = labelled.drop(target, *left_out, strict=False)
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
        check_roles(by_role)
    return training


def _role_columns(roles: Roles, target: str, names: list[str]) -> dict[str, str]:
    """By role, such as "weight", the column that was named for it."""
    given = {role: match_names([name], names)[0] for role in _LISTED_ROLES if (name := getattr(roles, role))}
    for role, name in given.items():
        if name == target:
            raise ValueError(f"{target!r} is the target, so it cannot be the {flag_name(role)} column too.")
    return given


def _rows_with_target(y: pl.Series) -> pl.Series:
    if y.is_empty():
        raise ValueError("The table has a header but no rows.")
    if is_opaque(y) or y.dtype.is_temporal():
        raise ValueError(
            f"The target {y.name!r} must hold numbers or classes, but its kind is: {kind_in_words(y)}."
        )
    if not (has_target := ~is_missing(y)).any():
        raise ValueError(f"The target {y.name!r} is empty in every row.")
    return has_target


def _with_useless(
    left_out: dict[str, str], table: pl.DataFrame, wanted: set[str], whole: bool
) -> dict[str, str]:
    """`left_out`, and the columns that are no use to predict from, each with the reason."""
    reasons = {cells.name: _why_useless(cells, whole) for cells in table if cells.name not in wanted}
    left_out = left_out | {name: why for name, why in reasons.items() if why}
    kept = table.drop(list(left_out), strict=False)
    counters = [cells.name for cells in kept if cells.name not in wanted and is_row_counter(cells)]
    if len(counters) == kept.width:  # Alone, a counter is what the person means to predict from.
        return left_out
    return left_out | dict.fromkeys(counters, "a row counter; --use keeps it")


def check_roles(by_role: dict[str, pl.Series]) -> None:
    for role, cells in by_role.items():
        if role == "time" and not (cells.dtype.is_temporal() or cells.dtype.is_numeric()):
            raise ValueError(
                f"--time needs dates or numbers, but {cells.name!r} holds {kind_in_words(cells)}."
            )
        faulty = is_missing(cells)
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
                found="none" if is_missing(cells.filter(faulty))[0] else cells.filter(faulty)[0],
                column=cells.name,
                row=faulty.arg_true()[0],
            )


def choose_task(y: pl.Series) -> str:
    if not y.dtype.is_numeric():
        return "classification"
    few = y.n_unique() <= min(MOST_NUMBERED_CLASSES, max(len(y) // 2, 2))
    return "classification" if few and narrow(y).dtype.is_integer() else "regression"


def _why_useless(cells: pl.Series, whole: bool) -> str | None:
    if is_opaque(cells):
        return "holds lists, records or bytes"
    if whole and is_missing(cells).all():
        return "empty"
    if is_free_text(cells):
        return "an id or free text; --use keeps it"
    return None
