"""Fitting on a folder of Parquet files, which the workers read as a single file would be read."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hornbeam.cli.cluster import Cluster
from hornbeam.cli.column_notes import list_columns
from hornbeam.cli.errors import reworded
from hornbeam.cli.identifiers import is_missing
from hornbeam.cli.options import Roles
from hornbeam.cli.recipe import Recipe
from hornbeam.cli.training import Training
from hornbeam.cli.training_file import MOST_NUMBERED_CLASSES, choose_task, understand
from hornbeam.data.files.columnar import scan_parquet
from hornbeam.data.files.layout import Batch
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.reader import type_columns
from hornbeam.data.files.text import match_names, match_target
from hornbeam.data.targets import MAX_CLASSES
from hornbeam.export.wording import counted
from hornbeam.runtime.errors import InputError

_CELLS_A_PIECE = 2**23
_SAMPLED_PIECES = 8
_SAMPLED_CELLS = 2**21


class _Piece(NamedTuple):
    path: Path
    start: int
    n_rows: int

    def read(self, columns: Sequence[str]) -> Batch:
        cells = scan_parquet(self.path).select(map(pl.selectors.by_name, columns))
        return Batch.starting_at(self.start + 1, cells.slice(self.start, self.n_rows).collect(), typed=True)


@dataclass(frozen=True)
class _Reader:
    """From a piece to its rows that have a target."""

    reading: ReadOptions
    target: str
    text: Sequence[str]
    number: Sequence[str]
    classify: bool = False

    def cells(self, piece: _Piece, columns: Sequence[str]) -> pl.DataFrame:
        names = list(dict.fromkeys([*columns, self.target]))
        text, number, lower = (
            [name for name in told if name in names] for told in (self.text, self.number, self.reading.lower)
        )
        with _naming(piece.path):
            table = type_columns(piece.read(names), replace(self.reading, lower=lower), text, number, ())
        table = table.filter(~is_missing(table[self.target]))
        return table.with_columns(narrow(table[self.target])) if self.classify else table

    def frame(self, piece: _Piece, columns: Sequence[str]) -> Any:
        """Dask passes only the columns that it needs."""
        table = self.cells(piece, columns).cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        return table.to_pandas(use_pyarrow_extension_array=True)[list(columns)]

    def count_targets(self, piece: _Piece, most: int) -> tuple[int, Counter[Any]]:
        """The rows that have one, and how often each of the first few values occurs."""
        y = self.cells(piece, ())[self.target]
        return len(y), Counter(dict(y.rename("value").value_counts().head(most).iter_rows()))


def fit_folder(
    files: list[Path],
    roles: Roles,
    reading: ReadOptions,
    recipe: Recipe,
    cluster: Cluster,
    say: Callable[[str], None],
) -> tuple[Training, Any]:
    """A sample of the rows, and the fitted estimator. How the table was understood is said first."""
    import hornbeam.dask
    from hornbeam.dask.support import check_estimator

    import dask.dataframe as dd  # isort: skip  # After ours, which says what to install.

    if roles.exposure or roles.offset:
        raise ValueError(f"{'--exposure' if roles.exposure else '--offset'} is not supported on a cluster.")
    if roles.group or roles.time:
        raise ValueError("--group and --time are not supported on a cluster.")
    names, pieces = _cut(files)
    target = match_target(roles.target, names)
    sample = _sample(pieces, names, target)
    training = understand(sample, roles, reading, recipe, whole=False)
    try:
        foreseen = training.estimator(recipe)
    except ValueError:
        pass  # The sample may lack classes that a flag names, or suggest the wrong task. All rows will tell.
    else:
        check_estimator(foreseen)  # Before the cluster starts.
    text = match_names([*roles.text, *recipe.categorical(names)], names)
    weight = [] if training.weights is None else [training.weights.name]
    number = match_names([*roles.number, *weight, *([target] if roles.task == "regression" else [])], names)
    reading = replace(reading, lower=match_names(reading.lower, names))
    reader = _Reader(reading, target, text, number)
    columns = list(dict.fromkeys([*training.X.columns, *weight, target]))
    with cluster.connect() as client:
        training, n_rows = _settle_task(client, reader, pieces, training, roles)
        estimator = training.estimator(recipe)
        reader = replace(reader, classify=training.task == "classification")
        say(f"{list_columns(training)!r}\n\nThe counts are of a sample of {counted(len(training.X), 'row')}.")
        say(training.summary(n_rows))
        meta = reader.frame(pieces[0]._replace(n_rows=0), columns)
        rows = dd.from_map(reader.frame, pieces, columns=columns, meta=meta, enforce_metadata=False)
        with reworded(None, target):
            weights = rows[weight[0]] if weight else None
            hornbeam.dask.fit(estimator, rows[training.X.columns], rows[target], weights)
    if (history := estimator.model_.history).cv_rows:
        say(
            f"Pruning: by the error on {counted(history.cv_rows, 'held-out row')}, one fold of cross-validation."
        )
    elif history.cv_errors is not None:
        say(f"Pruning: by {estimator.cv}-fold cross-validation.")
    return training, estimator


def _cut(files: list[Path]) -> tuple[list[str], list[_Piece]]:
    """The first file's columns, which all must have, and pieces that a worker can hold many of."""
    names = list[str]()
    pieces = list[_Piece]()
    for path in files:
        with _naming(path):
            scan = scan_parquet(path)
            own = scan.collect_schema().names()
            n_rows = scan.select(pl.len()).collect().item()
            if differing := sorted(set(own) ^ set(names := names or own)):
                raise ValueError(f"Of it and {files[0].name}, only one has the column {differing[0]!r}.")
        n_pieces = min(-(-n_rows * len(names) // _CELLS_A_PIECE), n_rows)
        size = -(-n_rows // max(n_pieces, 1))
        pieces += [_Piece(path, start, min(size, n_rows - start)) for start in range(0, n_rows, size or 1)]
    if not pieces:
        raise ValueError("The files have no rows.")
    return names, pieces


def _sample(pieces: list[_Piece], names: list[str], target: str) -> Batch:
    """The first rows that have a target, in some pieces from all over the table."""
    n_rows = max(_SAMPLED_CELLS // _SAMPLED_PIECES // len(names), 100)
    parts = list[pl.DataFrame]()
    stride = max(len(pieces) // _SAMPLED_PIECES, 1)
    for first in range(stride):  # Further ones only until a target is found.
        for piece in pieces[first::stride]:
            with _naming(piece.path):
                cells = piece.read(names).cells
                parts.append(cells.filter(~is_missing(cells[target])).head(n_rows).rechunk())
        if any(map(len, parts)):
            return Batch.starting_at(1, pl.concat(parts, how="vertical_relaxed"), typed=True)
    raise ValueError(f"The target {target!r} is empty in every row.")


def _settle_task(
    client: Any, reader: _Reader, pieces: list[_Piece], training: Training, roles: Roles
) -> tuple[Training, int]:
    """By the whole target, since a sample of sorted rows may lack classes. Also returns the count of rows."""
    labels = roles.task == "classification" or not training.y.dtype.is_numeric()
    count = functools.partial(
        reader.count_targets, most=(MAX_CLASSES if labels else MOST_NUMBERED_CLASSES) + 1
    )
    sizes, counts = zip(*client.gather(client.map(count, pieces, pure=False)), strict=True)
    recurring = sum(counts, Counter[Any]()).items()
    stand_ins = [value for value, n in recurring for _ in range(min(n, 2 * MOST_NUMBERED_CLASSES))]
    y = pl.Series(reader.target, stand_ins, strict=False)
    task = roles.task or choose_task(y)
    n_unlabelled = sum(piece.n_rows for piece in pieces) - sum(sizes)
    y = narrow(y) if task == "classification" else y
    return replace(training, y=y, task=task, n_unlabelled=n_unlabelled), sum(sizes)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise InputError("{path}: {error}", path=path, error=error) from None
