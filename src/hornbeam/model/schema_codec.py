"""A schema as the JSON that begins a model file."""

import json
import re
from dataclasses import asdict
from typing import Any

from hornbeam.data.conventions import Conventions
from hornbeam.data.schema import KINDS, Kind, Schema

_WRITTEN_TIMES = {
    Kind.INSTANT: re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?[+-]\d\d:\d\d"),
    Kind.DATETIME: re.compile(r"\d{4}-\d\d-\d\d 00:00:00"),
}


def schema_to_bytes(schema: Schema) -> bytes:
    fields = [
        schema.kinds.hex(),
        schema.given_names,
        list(schema.levels.items()),
        schema.missing,
        schema.lower,
        list(schema.level_kinds.items()),
        asdict(schema.conventions),
    ]
    return json.dumps(fields).encode()


def schema_from_bytes(part: bytes) -> Schema:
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


def require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(f"its {what} are not valid.")


def _parse_conventions(missing_range: list[float] | None, **flags: bool) -> Conventions:
    require(all(isinstance(flag, bool) for flag in flags.values()), "conventions")
    if missing_range is None:
        return Conventions(None, **flags)
    low, high = map(float, missing_range)
    return Conventions((low, high), **flags)


def _infer_level_kinds(levels: list[Any]) -> list[tuple[int, Kind]]:
    """Version 1 does not say which categories were times. These are the ones that plain text seldom resembles."""
    return [
        (place, kind)
        for place, listed in levels
        for kind, pattern in _WRITTEN_TIMES.items()
        if all(pattern.fullmatch(str(level)) for level in listed)
    ]
