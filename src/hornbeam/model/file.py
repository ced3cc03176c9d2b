"""The model file. docs/file-format.md describes it."""

import io
import itertools
import json
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import zstandard

from hornbeam.data.schema import Column, Kind, Schema, measure
from hornbeam.data.targets import Outputs
from hornbeam.model.checks import check_outputs, check_trees
from hornbeam.model.directory import directory
from hornbeam.model.ensemble import Ensemble, Link, Model
from hornbeam.model.parts import open_parts, require, write_parts
from hornbeam.model.planes import from_planes, to_planes
from hornbeam.model.tree import NODE, PAIR, Tree
from hornbeam.model.words import from_words, room_for, to_words

_NODES_A_GROUP = 2**13  # Enough to outweigh Python's part, and few enough to stay in the cache.
_SHORTEST_BLOCK = 256
_MOST_BYTES_A_NODE, _MOST_BYTES_A_VALUE = 14, 1.8  # Beyond these, a group is compressed harder.


def write_model(path: str | os.PathLike[str], model: Model, estimator: dict[str, Any]) -> None:
    """Save a model, with whatever plain data its estimator needs to be rebuilt."""
    write_parts(path, model.schema, _parts(model, estimator))


def read_model(path: str | os.PathLike[str]) -> tuple[Model, dict[str, Any]]:
    """A saved model, checked so that no kernel can stray outside it, and its estimator's data."""
    with open_parts(path) as (schema, parts):
        return _parse(schema, parts)


def _parts(model: Model, estimator: dict[str, Any]) -> Iterator[bytes]:
    """The header and then each group of trees, compressed."""
    ensemble, arrays = model.ensemble, list[np.ndarray]()
    trees = [*ensemble.trees, *([model.grown] if model.grown else [])]
    entries, last = directory(trees), trees[0].nodes[-64:]
    sampled = not model.outputs.classes and bool(last["threshold"][last["n_children"] == 0].any())
    header = {
        "outputs": list(model.outputs.names),
        "classes": list(model.outputs.classes),
        "costs": model.costs,
        "weights": ensemble.weights,
        "base": ensemble.base,
        "link": ensemble.link.value,
        "votes": ensemble.votes,
        "trees": np.column_stack([entries["n_nodes"], entries["n_pairs"]]),
        "slots": trees[0].values.shape[1],
        "sampled": sampled,
        "estimator": estimator,
    }
    header = {key: _to_json(value, arrays) for key, value in header.items()}
    quick, thorough = zstandard.ZstdCompressor(level=-300), zstandard.ZstdCompressor(level=1)
    yield thorough.compress(b"".join([json.dumps(header).encode(), b"\n", *map(np.ndarray.tobytes, arrays)]))
    for group, words in _groups(entries):
        data, ends = to_planes(words, to_words(group, words, sampled))
        part = quick.compress(data.data)
        if len(part) > group["n_nodes"] @ (_MOST_BYTES_A_NODE + _MOST_BYTES_A_VALUE * group["n_slots"]):
            part = _compress_by_plane(thorough, data, ends)
        yield part


def _compress_by_plane(compressor: zstandard.ZstdCompressor, data: np.ndarray, ends: np.ndarray) -> bytes:
    """A block for each, so that it is coded by the frequencies of its own bytes."""
    stream, pieces, start = compressor.compressobj(len(data)), [], 0
    for end in ends.tolist():
        if end - start >= _SHORTEST_BLOCK:
            pieces += [stream.compress(data[start:end].data), stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)]
            start = end
    return b"".join([*pieces, stream.compress(data[start:].data), stream.flush()])


def _groups(entries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of trees that begin in the same stretch of nodes, each with room for its words."""
    stretches = (np.cumsum(entries["n_nodes"]) - entries["n_nodes"]) // _NODES_A_GROUP
    groups = np.split(entries, np.flatnonzero(np.diff(stretches)) + 1)
    return zip(groups, itertools.repeat(room_for(groups)))


def _parse(schema: Schema, parts: Iterator[bytes]) -> tuple[Model, dict[str, Any]]:
    stream = io.BytesIO(next(parts))
    header = {key: _from_json(value, stream) for key, value in dict(json.loads(stream.readline())).items()}
    trees, n_members = _blank_trees(header["trees"], header["slots"]), len(header["weights"])
    model = Model(
        schema,
        Outputs(tuple(header["outputs"]), tuple(header["classes"])),
        Ensemble(
            trees[:n_members], header["weights"], header["base"], Link(header["link"]), bool(header["votes"])
        ),
        header["costs"],
        *trees[n_members:],
    )
    check_outputs(model)
    for group, words in _groups(directory(trees)):
        from_words(words, from_planes(next(parts), words), group, bool(header["sampled"]))
        check_trees(group, schema)
    return model, header["estimator"]


def _blank_trees(sizes: Any, n_slots: int) -> tuple[Tree, ...]:
    """In one allocation for each kind of array, which the system can give in large pages."""
    sizes = np.asarray(sizes, np.int64)
    require(sizes.shape[1:] == (2,) and np.all((sizes >= [1, 0]) & (sizes < 2**31)), "trees' sizes")
    n_nodes, n_pairs = sizes.sum(axis=0).tolist()
    nodes, values, pairs = np.zeros(n_nodes, NODE), np.zeros((n_nodes, n_slots)), np.zeros(n_pairs, PAIR)
    bounds = itertools.pairwise([(0, 0), *sizes.cumsum(axis=0).tolist()])
    return tuple(Tree(nodes[a:b], values[a:b], pairs[c:d]) for (a, c), (b, d) in bounds)


def _to_json(value: Any, arrays: list[np.ndarray]) -> Any:
    """What JSON lacks becomes an object with one key that names its type. Numeric arrays go after the header."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OUST":
            return {"labels": [value.dtype.kind == "O", _to_json(value.tolist(), arrays)]}
        arrays.append(value.astype(value.dtype.newbyteorder("<"), copy=False))
        return {"array": [arrays[-1].dtype.str, value.shape]}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_to_json(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _to_json(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_to_json(list(item), arrays) for item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    kind, number = measure(value)
    return str(value) if kind is Kind.CATEGORY else {"measure": [kind.value, number]}


def _from_json(value: Any, stream: io.BytesIO) -> Any:
    match value:
        case list():
            return [_from_json(item, stream) for item in value]
        case {"labels": [as_objects, labels]}:
            return np.array(_from_json(labels, stream), object if as_objects else None)
        case {"array": [str(dtype), shape]}:
            size = math.prod(shape) * np.dtype(dtype).itemsize
            return np.frombuffer(stream.read(size), dtype).reshape(shape).copy()
        case {"tuple": items}:
            return tuple(_from_json(items, stream))
        case {"dict": items}:
            return dict(_from_json(items, stream))
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"measure": [kind, number]}:
            return Column("", Kind(kind)).decode(number)
        case dict():
            raise ValueError(f"it holds a value of the unknown type {list(value)}.")
    return value
