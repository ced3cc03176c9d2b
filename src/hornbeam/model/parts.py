"""A model file as a checked series of compressed parts, of which the first is the schema.

Nothing here needs Numba, so a table can be read under the schema while that is still being imported.
"""

import contextlib
import io
import itertools
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import zstandard

from hornbeam.data.atomic import replace_file
from hornbeam.data.schema import Schema
from hornbeam.model.schema_codec import schema_from_bytes, schema_to_bytes

File = str | os.PathLike[str] | IO[bytes]

FORMAT_VERSION = 2
_MAGIC = b"HORNBEAM"
_WORD = struct.Struct("<I")
_LENGTH = struct.Struct("<Q")
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    zstandard.ZstdError,
)


def write_parts(target: File, schema: Schema, parts: Iterable[bytes]) -> None:
    """Each of `parts` is a Zstandard frame."""
    start = _MAGIC + _WORD.pack(FORMAT_VERSION)
    with open_to_write(target) as file:
        file.write(start)
        checksum = zlib.crc32(start)
        for part in itertools.chain([zstandard.compress(schema_to_bytes(schema), 1)], parts):
            for data in (_LENGTH.pack(len(part)), part):
                file.write(data)
                checksum = zlib.crc32(data, checksum)
        file.write(_WORD.pack(checksum))


@contextlib.contextmanager
def open_parts(source: File) -> Iterator[tuple[int, Schema, Iterator[bytes]]]:
    """The version, the schema and the other parts. An error in making sense of them is reported as damage."""
    path = name_of(source)
    with open(source, "rb") if isinstance(source, str | os.PathLike) else _lent(source) as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError(f"{path} is not a Hornbeam model file.")
        data = memoryview(file.read())
    if len(data) < 2 * _WORD.size:
        raise ValueError(f"{path} is damaged: it is cut short.")
    (version,) = _WORD.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this Hornbeam reads up to {FORMAT_VERSION}. "
            "Upgrade Hornbeam."
        )
    if _WORD.pack(zlib.crc32(data[: -_WORD.size], zlib.crc32(_MAGIC))) != data[-_WORD.size :]:
        raise ValueError(f"{path} is damaged: it was cut short or changed after it was saved.")
    try:
        parts = _decompress(data[_WORD.size : -_WORD.size])
        yield version, schema_from_bytes(next(parts)), parts
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    except MemoryError:
        raise ValueError(f"{path} is damaged, or too large for this machine's memory.") from None


def read_schema(source: File) -> Schema:
    with open_parts(source) as (_, schema, _):
        return schema


def name_of(file: File) -> str:
    return str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "The file"))


def open_to_write(target: File) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A path is written whole or not at all."""
    return replace_file(target) if isinstance(target, str | os.PathLike) else _lent(target)


def _lent(file: IO[bytes]) -> contextlib.AbstractContextManager[IO[bytes]]:
    """The caller's own file, which stays open."""
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(
            f"A model file must be a path or a binary file object, such as io.BytesIO, not {type(file).__name__}."
        )
    return contextlib.nullcontext(file)


def _decompress(data: memoryview) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    while len(data) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
        yield decompressor.decompress(data[_LENGTH.size : end])
        data = data[end:]
    raise ValueError("its data end early.")
