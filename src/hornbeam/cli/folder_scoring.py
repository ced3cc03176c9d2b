"""Scoring a folder of Parquet files on a cluster: each file is one task, done as it would be here."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hornbeam.cli.cluster import Cluster
from hornbeam.cli.table_writer import write_table
from hornbeam.data.atomic import fill_folder, is_draft
from hornbeam.model.model import Model

Scorer = Callable[[Model, str], Iterator[Any]]
"""From a model and a file to a result for each batch of its rows."""


def write_folder(
    score: Scorer, model: Model, files: list[Path], data: str, output: str, cluster: Cluster
) -> None:
    """A Parquet file for each of the input's, under the same name. The folder appears whole or not at all."""
    root = Path(data).absolute()
    target = Path(output).resolve()
    if target.exists() and (target.is_file() or not all(map(is_draft, target.iterdir()))):
        raise ValueError(f"{output} exists. On a cluster, -o names a new or empty folder.")
    if target.is_relative_to(root.resolve()):
        raise ValueError(
            f"{output} is inside the input, where it would be taken for data. Choose another folder."
        )
    names = [Path(f.name) if f == root else f.relative_to(root) for f in files]
    with fill_folder(output) as draft, cluster.connect() as client:
        outputs = [draft / name for name in names]
        for path in outputs:
            path.parent.mkdir(parents=True, exist_ok=True)
        list(_on_each(client, functools.partial(_write, score), model, files, outputs))


def collect(cluster: Cluster, files: list[Path], score: Scorer, model: Model) -> Iterator[Any]:
    """All files' results, in order."""
    with cluster.connect() as client:
        for results in _on_each(client, functools.partial(_list, score), model, files):
            yield from results


def _on_each(client: Any, work: Callable[..., Any], model: Model, *paths: list[Path]) -> Iterator[Any]:
    import dask

    shared = dask.delayed([model], traverse=False, pure=False)  # One copy in the graph, for all files.
    task = dask.delayed(functools.partial(_naming_the_file, work), pure=False)
    futures = client.compute([task(shared, *map(str, own)) for own in zip(*paths, strict=True)])[::-1]
    while futures:
        yield futures.pop().result()


def _naming_the_file(work: Callable[..., Any], held: list[Model], path: str, *others: str) -> Any:
    try:
        return work(held[0], path, *others)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _write(
    score: Callable[[Model, str], Iterator[pl.DataFrame]], model: Model, path: str, output: str
) -> None:
    write_table(score(model, path), output)


def _list(score: Scorer, model: Model, path: str) -> list[Any]:
    return list(score(model, path))
