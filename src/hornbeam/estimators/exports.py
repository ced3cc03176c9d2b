"""A fitted model for other languages and tools. Each exporter is imported when it is first used."""

from collections.abc import Callable, Sequence
from typing import Any

from hornbeam.data.table import Table
from hornbeam.model.ensemble import Model


class WithExports:
    """Each export predicts as the model does. Where a target cannot, the method raises ValueError and says why."""

    _read: Callable[[Any], Table]

    @property
    def _model(self) -> Model:
        raise NotImplementedError

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        keep: str | Sequence[str] = (),
        probabilities: bool = True,
    ) -> str:
        """One query that scores each row of a table with the raw columns.

        Parameters
        ----------
        table : str or list of str
            A table or view. A name with its schema is a list, such as `["sales", "orders"]`.
        dialect : str
            "duckdb", "sqlite", "postgresql" or "mysql". With sqlglot installed, also "athena", "bigquery",
            "databricks", "presto", "snowflake", "spark" or "trino".
        keep : str or list of str
            Columns to copy through, such as the table's key. They come before the column `prediction`.
        probabilities : bool
            Whether a classifier also gives a column `probability_<class>` for each class.
        """
        from hornbeam.export.sql.query import to_sql

        return to_sql(self._model, table, dialect, keep, probabilities)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` in double precision, whose first output is the prediction.

        Fitted on a table, it has one `[n, 1]` input for each column, and otherwise one matrix `X`. Empty text and
        NaN are missing, and times are microseconds. It needs the `onnx` extra.
        """
        from hornbeam.export.onnx.model import to_onnx

        return to_onnx(self._model)

    def to_python(self) -> str:
        """The source of a module with `predict(row)` and `predict_proba(row)`, on the standard library alone."""
        from hornbeam.export.python.module import to_python

        return to_python(self._model)

    def to_json(self) -> str:
        """The whole model as JSON, for other programs to read. Use `save` for a file that Hornbeam loads."""
        from hornbeam.export.json import to_json

        return to_json(self._model)

    def to_sklearn(self, X: Any = None) -> Any:
        """This tree or forest on numeric columns as a fitted scikit-learn estimator.

        scikit-learn rounds its input to float32. Given X, this checks that no row of it changes its leaf by that.
        Without X it warns, if the model splits on fractional numbers.
        """
        from hornbeam.export.sklearn import to_sklearn

        return to_sklearn(self._model, None if X is None else self._read(X), getattr(self, "criterion", None))
