"""X, y and the weights as partitions that line up, and running a function on each."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.dask_expr.io import FromPandas
from distributed import Client, Future

from hornbeam.data.table import is_sparse
from hornbeam.runtime.errors import InputError


class Partitions:
    """Each is a lazy (X, y, weights). Nothing is kept, so each pass computes the collections again."""

    def __init__(self, client: Client, X: Any, y: Any, sample_weight: Any) -> None:
        self.client = client
        given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
        X = as_rows(X, "X")
        self.count = X.npartitions
        for name, collection in given.items():
            given[name] = collection = as_rows(collection, name)
            _refuse_objects_made_text(collection)
            if _has_known_chunks(X) and _has_known_chunks(collection):
                if len(collection) != len(X):
                    raise ValueError(
                        f"X has {len(X)} rows, but {name} has {len(collection)}: their lengths must be the same."
                    )
                given[name] = collection.rechunk({0: X.chunks[0]})
            elif collection.npartitions != self.count:
                raise ValueError(
                    f"X has {self.count} partitions, but {name} has {collection.npartitions}: "
                    "take both from one table."
                )
        X, *targets = given.values()
        self.n_columns = len(X.columns) if isinstance(X, dd.DataFrame) else X.shape[-1]
        self.n_outputs = 1 if y.ndim == 1 else len(y.columns) if isinstance(y, dd.DataFrame) else y.shape[1]
        self.is_sparse = is_sparse(X._meta)
        self.whole = _zip([X, *targets])
        self._targets = _zip(targets)

    def submit(self, work: Callable[..., Any], extras: dict[int, Any]) -> list[Future]:
        """Start `work(extra, X, y, weights)` on the partitions that have an extra."""
        return self._submit(work, self.whole, extras)

    def map(self, work: Callable[..., Any], extras: dict[int, Any]) -> list[Any]:
        return self.client.gather(self.submit(work, extras))

    def map_targets(self, work: Callable[..., Any]) -> list[Any]:
        """`work(None, y, weights)` on each partition. From Parquet, that reads no other column."""
        return self.client.gather(self._submit(work, self._targets, dict.fromkeys(range(self.count))))

    def _submit(self, work: Callable[..., Any], parts: Sequence[Any], extras: dict[int, Any]) -> list[Future]:
        shared = dask.delayed(_Sealed(work), pure=False)  # One copy in the graph, for all partitions.
        apply = dask.delayed(_apply, pure=False)
        return self.client.compute(
            [apply(shared, _Sealed(extra), index, parts[index]) for index, extra in extras.items()]
        )


class _Sealed:
    """Dask would search a container for collections, and rebuild it."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _apply(work: _Sealed, extra: _Sealed, index: int, part: tuple[Any, ...]) -> Any:
    try:
        return work.content(extra.content, *part)
    except ValueError as error:
        raise InputError("Partition {index}: {error}", index=index, error=error) from None


def as_rows(collection: Any, name: str) -> Any:
    """A collection whose partitions hold whole rows."""
    if not isinstance(collection, da.Array | dd.DataFrame | dd.Series):
        raise TypeError(f"{name} must be a Dask array or DataFrame, not {type(collection).__name__}.")
    if collection.ndim not in ((2,) if name == "X" else (1, 2)):
        raise ValueError(f"{name} cannot have {collection.ndim} dimensions: its rows must be the table's.")
    split = isinstance(collection, da.Array) and collection.ndim == 2 and collection.numblocks[1] > 1
    return collection.rechunk({1: -1}) if split else collection


def _refuse_objects_made_text(collection: Any) -> None:
    """`from_pandas` turns every column of Python objects into text, so dates and Decimals would become categories."""
    if isinstance(collection, da.Array):
        return
    types = collection.dtypes.items() if collection.ndim == 2 else [(collection.name, collection.dtype)]
    texts = {name for name, dtype in types if isinstance(dtype, pd.StringDtype)}
    for source in collection.expr.find_operations(FromPandas) if texts else ():
        given = source.operand("frame")._data
        for name, cells in given.items() if given.ndim == 2 else [(given.name, given)]:
            held = pd.api.types.infer_dtype(cells) if name in texts and cells.dtype == object else "string"
            if source.pyarrow_strings_enabled and held not in ("string", "empty", "mixed", "mixed-integer"):
                raise InputError(
                    "{column} holds Python objects ({held}), which from_pandas turns into text. Give it a type "
                    "first, as with pandas.to_datetime or astype(float).",
                    column=str(name),
                    held=held,
                )


def _has_known_chunks(collection: Any) -> bool:
    return isinstance(collection, da.Array) and not math.isnan(collection.shape[0])


def _zip(collections: list[Any]) -> list[Any]:
    # Dask would merge the partitions of a few columns read from Parquet, and those of many not.
    with dask.config.set({"optimization.tune.active": False}):
        if any(isinstance(collection, da.Array) for collection in collections):
            pieces = [
                c.to_delayed().ravel() if isinstance(c, da.Array) else c.to_delayed() for c in collections
            ]
            return list(map(dask.delayed(_together), *pieces))
        # In one expression they share their source, so a shuffle in it gives them all the same order.
        zipped = functools.partial(dd.map_partitions, enforce_metadata=False, transform_divisions=False)
        return zipped(_together, *collections, meta=(None, object)).to_delayed()


def _together(*pieces: Any) -> tuple[Any, ...]:
    return pieces
