"""The methods of `Model` that export it. Each predicts as the model does, or raises ValueError and says why not."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from hornbeam.model.parts import File
from hornbeam.runtime.extras import import_extra

if TYPE_CHECKING:
    from hornbeam.model.model import Model


def to_sql(
    model: "Model",
    table: str | Sequence[str],
    dialect: str = "duckdb",
    *,
    keep: str | Sequence[str] = (),
    probabilities: bool = True,
    segment: bool = False,
    offset: str | Sequence[str] | Literal[0] | None = None,
) -> str:
    """One query that scores each row of a table with the raw columns.

    Parameters
    ----------
    table : str or list of str
        A table or view. A name with its schema is a list, such as `["sales", "orders"]`.
    dialect : str
        "duckdb", "sqlite", "postgresql" or "mysql". With sqlglot installed, also "athena", "bigquery",
        "databricks", "presto", "snowflake", "snowflake-quoted", "spark" or "trino".
    keep : str or list of str
        Columns to copy through, such as the table's key. They come before the column `prediction`.
    probabilities : bool
        Whether a classifier also gives a column `probability_<class>` for each class.
    segment : bool
        Whether a single tree also gives the column `segment`: the leaf's number, as `apply` gives it.
    offset : str, list of str or 0
        For gradient boosting: the column that holds each row's offset, or one for each score. 0 leaves it out.
    """
    from hornbeam.export.sql.query import to_sql

    return to_sql(model, table, dialect, keep, probabilities, segment, model.offset_or_zero(offset))


def to_xlsx(
    model: "Model", file: File, X: Any = None, y: Any = None, *, event: Any = None, exposure: Any = None
) -> None:
    """Write a single tree as a workbook: its `segments` on these rows, and a sheet whose formulas score a row.

    `file` is a path or a binary file object. It needs the `xlsx` extra.
    """
    import_extra("xlsxwriter", "xlsx", "Writing a workbook")
    from hornbeam.export.xlsx.workbook import write_workbook

    model = model.with_event(event)
    write_workbook(file, model, model.segments(X, y, exposure=exposure))


def to_onnx(model: "Model", *, offset: bool | Literal[0] | None = None) -> Any:
    """An `onnx.ModelProto` in double precision, whose first output is the prediction.

    Fitted on a table, it has one `[n, 1]` input for each column, and otherwise one matrix `X`. Empty text and
    NaN are missing, and times are microseconds. It needs the `onnx` extra.

    For gradient boosting, `offset=True` adds the input `offset`, with a column for each score. 0 leaves it out.
    """
    from hornbeam.export.onnx.model import to_onnx

    _check_offset(model, offset, True, 0)
    return to_onnx(model, bool(offset))


def to_python(model: "Model", *, offset: Literal[0] | None = None) -> str:
    """The source of a module with `predict(row)` and `predict_proba(row)`, on the standard library alone.

    Both take the row's `offset` too, which is 0 by default. `offset=0` here accepts that default with no warning.
    """
    from hornbeam.export.python.module import to_python

    _check_offset(model, offset, 0)
    return to_python(model)


def to_json(model: "Model") -> str:
    """The whole model as JSON, for other programs to read. Use `save` for a file that Hornbeam loads."""
    from hornbeam.export.json import to_json

    return to_json(model.for_sharing())


def to_dot(model: "Model", max_depth: int | None = None, *, event: Any = None, tree: int = 0) -> str:
    """The tree in Graphviz's DOT language, down to `max_depth` if given."""
    from hornbeam.export.dot import to_dot

    return to_dot(model.chosen_tree(tree, event), max_depth)


def to_sklearn(model: "Model", X: Any = None) -> Any:
    """A tree or an average of trees, on numeric columns, as a fitted scikit-learn estimator.

    scikit-learn rounds its input to float32. Given X, this checks that no row of it changes its leaf by that.
    Without X it warns, if the model splits on fractional numbers.
    """
    from hornbeam.export.sklearn import to_sklearn

    return to_sklearn(model, None if X is None else model.read(X))


def _check_offset(model: "Model", offset: object, *choices: int) -> None:
    """For an export that is given the offsets as it predicts. Any that were given now would be ignored."""
    offset = model.offset_or_zero(offset)
    if offset is not None and not (isinstance(offset, int) and offset in choices):
        raise ValueError(
            f"offset must be {' or '.join(map(str, choices))} here. "
            "The exported model takes each row's own when it predicts."
        )
