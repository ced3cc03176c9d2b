"""Python values as a line of JSON, followed by the bytes of their numeric arrays."""

import io
import json
import math
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Kind, as_level, measure
from hornbeam.model.history import RECORDS


def to_bytes(named: dict[str, Any]) -> bytes:
    arrays: list[np.ndarray] = []
    line = json.dumps({key: _to_json(value, arrays) for key, value in named.items()})
    return b"".join([line.encode(), b"\n", *map(np.ndarray.tobytes, arrays)])


def from_bytes(data: bytes) -> dict[str, Any]:
    stream = io.BytesIO(data)
    return {key: _from_json(value, stream) for key, value in dict(json.loads(stream.readline())).items()}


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
    if type(value) in RECORDS.values():
        fields = {name: item for name, item in vars(value).items() if item is not None}
        return {"record": [type(value).__name__, _to_json(fields, arrays)]}
    kind, number = measure(value)
    return as_level(value) if kind is Kind.CATEGORY else {"measure": [kind.value, number]}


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
        case {"record": [str(name), fields]}:
            return RECORDS[name](**_from_json(fields, stream))
        case {"measure": [kind, number]}:
            return Column("", Kind(kind)).decode(number)
        case dict():
            raise ValueError(f"it holds a value of the unknown type {list(value)}.")
    return value
