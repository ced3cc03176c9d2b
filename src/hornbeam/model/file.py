"""The model file. docs/file-format.md describes it."""

import io
import json
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from hornbeam.data.atomic import replace_file
from hornbeam.data.schema import Column, Kind, Schema, measure
from hornbeam.data.targets import Outputs
from hornbeam.model.checks import check_model
from hornbeam.model.ensemble import Ensemble, Link, Model
from hornbeam.model.planes import from_planes, planes_size, to_planes

FORMAT_VERSION = 1
_MAGIC = b"HORNBEAM"
_WORD = struct.Struct("<I")
_LARGEST_READ = 1 << 26

Reader = Callable[[int], bytes]


def write_model(path: str | os.PathLike[str], model: Model, estimator: dict[str, Any]) -> None:
    """Save a model, with whatever plain data its estimator needs to be rebuilt."""
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    with replace_file(path) as file:
        checksum = 0

        def write(data: bytes) -> None:
            nonlocal checksum
            checksum = zlib.crc32(data, checksum)
            file.write(data)

        write(_MAGIC + _WORD.pack(FORMAT_VERSION))
        for part in _parts(model, estimator):
            write(compressor.compress(part))
        write(compressor.flush())
        write(_WORD.pack(checksum))


def read_model(path: str | os.PathLike[str]) -> tuple[Model, dict[str, Any]]:
    """A saved model, checked so that no kernel can stray outside it, and its estimator's data."""
    with open(path, "rb") as file:
        if not file.read(len(_MAGIC)) == _MAGIC:
            raise ValueError(f"{path} is not a Hornbeam model file.")
    data = memoryview(Path(path).read_bytes())
    start = len(_MAGIC) + _WORD.size
    if len(data) < start + _WORD.size:
        raise ValueError(f"{path} is damaged: it is cut short.")
    (version,) = _WORD.unpack_from(data, len(_MAGIC))
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this Hornbeam reads up to {FORMAT_VERSION}. "
            "Upgrade Hornbeam."
        )
    if _WORD.pack(zlib.crc32(data[: -_WORD.size])) != data[-_WORD.size :]:
        raise ValueError(f"{path} is damaged: it was cut short or changed after it was saved.")
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(data[start : -_WORD.size])
        return _parse(io.BufferedReader(stream))
    except (
        ArithmeticError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        zstandard.ZstdError,
    ) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _parts(model: Model, estimator: dict[str, Any]) -> Iterator[Any]:
    ensemble, arrays = model.ensemble, list[np.ndarray]()
    trees = [*ensemble.trees, *([model.grown] if model.grown else [])]
    header = {
        "columns": [[column.name, column.kind.value, list(column.levels)] for column in model.schema.columns],
        "named": model.schema.named,
        "outputs": list(model.outputs.names),
        "classes": list(model.outputs.classes),
        "costs": model.costs,
        "weights": ensemble.weights,
        "base": ensemble.base,
        "link": ensemble.link.value,
        "votes": ensemble.votes,
        "trees": [[*tree.values.shape, len(tree.pairs)] for tree in trees],
        "estimator": estimator,
    }
    yield json.dumps({key: _to_json(value, arrays) for key, value in header.items()}).encode() + b"\n"
    yield from (array.tobytes() for array in arrays)
    yield from map(to_planes, trees)


def _parse(stream: io.BufferedReader) -> tuple[Model, dict[str, Any]]:
    def read(size: int) -> bytes:
        """In pieces, so that a false size ends at the data's end, and not in a huge allocation."""
        pieces = []
        while size > 0:
            pieces.append(stream.read(min(size, _LARGEST_READ)))
            if not pieces[-1]:
                raise ValueError("its data end early.")
            size -= len(pieces[-1])
        return b"".join(pieces)

    header = {key: _from_json(value, read) for key, value in dict(json.loads(stream.readline())).items()}
    columns = tuple(Column(name, Kind(kind), tuple(levels)) for name, kind, levels in header["columns"])
    trees = tuple(from_planes(read(planes_size(*sizes)), *sizes) for sizes in header["trees"])
    n_members = len(header["weights"])
    model = Model(
        Schema.of(columns, bool(header["named"])),
        Outputs(tuple(header["outputs"]), tuple(header["classes"])),
        Ensemble(
            trees[:n_members], header["weights"], header["base"], Link(header["link"]), bool(header["votes"])
        ),
        header["costs"],
        *trees[n_members:],
    )
    check_model(model)
    return model, header["estimator"]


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


def _from_json(value: Any, read: Reader) -> Any:
    match value:
        case list():
            return [_from_json(item, read) for item in value]
        case {"labels": [as_objects, labels]}:
            return np.array(_from_json(labels, read), object if as_objects else None)
        case {"array": [str(dtype), shape]}:
            size = math.prod(shape) * np.dtype(dtype).itemsize
            return np.frombuffer(read(size), dtype).reshape(shape).copy()
        case {"tuple": items}:
            return tuple(_from_json(items, read))
        case {"dict": items}:
            return dict(_from_json(items, read))
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"measure": [kind, number]}:
            return Column("", Kind(kind)).decode(number)
        case dict():
            raise ValueError(f"it holds a value of the unknown type {list(value)}.")
    return value
