"""A model file as a checked series of compressed parts, of which the first is the schema.

Nothing here needs Numba, so a table can be read under the schema while that is still being imported.
"""

import contextlib
import io
import itertools
import json
import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import IO, Any

import zstandard

from hornbeam.data.atomic import replace_file
from hornbeam.data.conventions import Conventions
from hornbeam.data.schema import KINDS, Kind, Schema

File = str | os.PathLike[str] | IO[bytes]

FORMAT_VERSION = 2
_MAGIC = b"HORNBEAM"
_WORD = struct.Struct("<I")
_LENGTH = struct.Struct("<Q")
_WRITTEN_TIMES = {
    Kind.INSTANT: re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?[+-]\d\d:\d\d"),
    Kind.DATETIME: re.compile(r"\d{4}-\d\d-\d\d 00:00:00"),
}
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
    levels = list(schema.levels.items())
    level_kinds = list(schema.level_kinds.items())
    described = json.dumps(
        [
            schema.kinds.hex(),
            schema.given_names,
            levels,
            schema.missing,
            schema.lower,
            level_kinds,
            asdict(schema.conventions),
        ]
    )
    start = _MAGIC + _WORD.pack(FORMAT_VERSION)
    with open_to_write(target) as file:
        file.write(start)
        checksum = zlib.crc32(start)
        for part in itertools.chain([zstandard.compress(described.encode(), 1)], parts):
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
        yield version, _parse_schema(next(parts)), parts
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


def require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(f"its {what} are not valid.")


def _decompress(data: memoryview) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    while len(data) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
        yield decompressor.decompress(data[_LENGTH.size : end])
        data = data[end:]
    raise ValueError("its data end early.")


def _parse_conventions(missing_range: list[float] | None, **flags: bool) -> Conventions:
    require(all(isinstance(flag, bool) for flag in flags.values()), "conventions")
    if missing_range is None:
        return Conventions(None, **flags)
    low, high = map(float, missing_range)
    return Conventions((low, high), **flags)


def _parse_schema(part: bytes) -> Schema:
    kinds, names, levels, missing, lower, *later = json.loads(part)
    level_kinds = later[0] if later else _infer_level_kinds(levels)
    schema = Schema(
        bytes.fromhex(kinds),
        names,
        {place: tuple(listed) for place, listed in levels},
        tuple(missing),
        tuple(lower),
        {place: Kind(kind) for place, kind in level_kinds},
        _parse_conventions(**later[1]) if later[1:] else Conventions(),
    )
    require(set(map(type, [*missing, *lower])) <= {str}, "reading options")
    require(schema.kinds and not schema.kinds.strip(bytes(range(len(KINDS)))), "column kinds")
    if names is not None:
        texts = isinstance(names, list) and set(map(type, names)) == {str}
        require(texts and len(schema.kinds) == len(names) == len(set(names)), "column names")
    for place, listed in schema.levels.items():
        types = set(map(type, listed))
        require(type(place) is int and place >= 0 and schema.has_levels[place], "categories")
        require(types <= {str, int, float, bool} and len({*listed, ""}) > len(listed) > 0, "categories")
    for place, kind in schema.level_kinds.items():
        require(place in schema.levels and kind.scale in (Kind.DATETIME, Kind.INSTANT), "categories")
    return schema


def _infer_level_kinds(levels: list[Any]) -> list[tuple[int, Kind]]:
    """Version 1 does not say which categories were times. These are the ones that plain text seldom resembles."""
    return [
        (place, kind)
        for place, listed in levels
        for kind, pattern in _WRITTEN_TIMES.items()
        if all(pattern.fullmatch(str(level)) for level in listed)
    ]
