"""The bytes of a column of text, where pandas or Polars holds them: in one of Arrow's two layouts.

    cells      "no"     null     "not in the least"

    Strings    offsets  0 2 2 18                      data     nonot in the least
    Views      views    [2 no] [0] [16 not_ 0 0]      buffers  not in the least

A view takes 16 bytes: the length, and then either the text itself or its first bytes, buffer and start.
In both, `validity` has a bit for each cell, which is 0 for a null. It may be empty if there is no null.
"""

import ctypes
import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np

VIEW_BYTES = 16
BUFFER = np.dtype([("address", np.int64), ("size", np.int64)])
_NO_BYTES = np.empty(0, np.uint8)


class Strings(NamedTuple):
    n_cells: int
    first: int  # A slice of a column shares its buffers, and begins at this cell of theirs.
    validity: np.ndarray
    offsets: np.ndarray
    data: np.ndarray


class Views(NamedTuple):
    n_cells: int
    first: int
    validity: np.ndarray
    views: np.ndarray  # Four 32-bit integers each.
    buffers: np.ndarray  # Of BUFFER. The first is the views' own, and the one that a view calls 0 follows.


Chunk = Strings | Views


def chunk_of_list(texts: Sequence[str]) -> Strings:
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    offsets = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int64)
    return Strings(len(texts), 0, _NO_BYTES, offsets, np.frombuffer(b"".join(encoded), np.uint8))


def chunks_of_arrow(chunks: Any) -> Iterator[Strings]:
    """Of a pyarrow `ChunkedArray`, as pandas holds `str`."""
    if not sys.modules["pyarrow"].types.is_large_string(chunks.type):
        chunks = chunks.cast("large_string")
    for index in range(chunks.num_chunks):
        if n_cells := len(chunk := chunks.chunk(index)):
            validity, offsets, data = chunk.buffers()
            yield Strings(
                n_cells,
                chunk.offset,
                _NO_BYTES if validity is None else np.frombuffer(validity, np.uint8),
                np.frombuffer(offsets, np.int64, chunk.offset + n_cells + 1),
                _NO_BYTES if data is None else np.frombuffer(data, np.uint8),
            )


# Polars shows its buffers only through Arrow's C interface, and pyarrow, which could read that, is optional.


class _ArrowSchema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        ("name_to_dictionary", c_int64 * 6),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    )


class _ArrowArray(ctypes.Structure):
    _fields_ = (
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", POINTER(c_int64)),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    )


class _ArrowArrayStream(ctypes.Structure):
    _fields_ = (
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
    )


_Memory: Any = ctypes.c_char * sys.maxsize  # One type for all sizes, since ctypes is slow to make each.
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def chunks_of_polars(series: Any) -> Iterator[Views]:
    """Each chunk's memory is lent only until the next is asked for."""
    _require_views()
    is_string = isinstance(series.dtype, sys.modules["polars"].String)
    capsule = (series if is_string else series.cast(str)).__arrow_c_stream__()
    address = _open_capsule(capsule, b"arrow_array_stream")
    stream = _ArrowArrayStream.from_address(address)
    while True:
        array = _ArrowArray()
        _check(stream.get_next(address, ctypes.addressof(array)))
        if not array.release:
            return
        try:
            if array.length:
                yield _as_views(array)
        finally:
            array.release(ctypes.addressof(array))


@functools.cache
def _require_views() -> None:
    """To read any other layout as views would crash."""
    capsule = sys.modules["polars"].Series([""]).__arrow_c_stream__()
    address = _open_capsule(capsule, b"arrow_array_stream")
    schema = _ArrowSchema()
    _check(_ArrowArrayStream.from_address(address).get_schema(address, ctypes.addressof(schema)))
    layout = schema.format
    schema.release(ctypes.addressof(schema))
    if layout != b"vu":
        raise TypeError(f"This version of Polars holds text in the Arrow format {layout!r}, not as views.")


def _check(error_number: int) -> None:
    if error_number:
        raise OSError(error_number, "Polars could not hand over a column of text")


def _as_views(array: _ArrowArray) -> Views:
    validity, views, *data, sizes = array.buffers[: array.n_buffers]
    n_views = array.offset + array.length
    data_sizes = _array_at(sizes, np.int64, len(data)).tolist()
    return Views(
        array.length,
        array.offset,
        _array_at(validity, np.uint8, (n_views + 7) // 8 if validity else 0),
        _array_at(views, np.int32, 4 * n_views),
        np.array([(views, VIEW_BYTES * n_views), *zip(data, data_sizes, strict=True)], BUFFER),
    )


def _array_at(address: int, dtype: type, size: int) -> np.ndarray:
    return np.frombuffer(_Memory.from_address(address), dtype, size) if size else np.empty(0, dtype)
