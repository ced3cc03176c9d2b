"""The columns that a model was fitted on."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.column import Column, Kind, Level, as_level, is_missing, measure
from hornbeam.data.conventions import Conventions

__all__ = ["KINDS", "Column", "Kind", "Level", "Schema", "as_level", "is_missing", "measure"]

KINDS = tuple(Kind)
_NUMBERS = bytes(place for place, kind in enumerate(KINDS) if kind.scale is Kind.NUMBER)


def name_key(name: str) -> str:
    """What the ways of typing a column's name have in common."""
    return " ".join(name.casefold().replace("_", " ").split())


def numbers_among(texts: Iterable[str]) -> list[float]:
    numbers = []
    for text in texts:
        with contextlib.suppress(ValueError):
            numbers.append(float(text))
    return list(filter(math.isfinite, numbers))


@dataclass(frozen=True)
class Schema:
    """Held so that a million columns of numbers need no million objects."""

    kinds: bytes
    """Each column's place in KINDS."""
    given_names: list[str] | None = None
    """Without them the names are x0, x1, ... and columns match by position."""
    levels: dict[int, tuple[Level, ...]] = field(default_factory=dict)
    """By position, for categories and ordered categories."""
    missing: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    """These two are the options with which the command line read the training file. Any other rows get them too."""
    level_kinds: dict[int, Kind] = field(default_factory=dict)
    """By position, for the columns whose levels are the text of dates or datetimes."""
    conventions: Conventions = field(default=Conventions())

    @classmethod
    def of(cls, columns: Sequence[Column], named: bool) -> "Schema":
        return cls(
            bytes(KINDS.index(column.kind) for column in columns),
            [column.name for column in columns] if named else None,
            {place: column.levels for place, column in enumerate(columns) if column.levels},
            level_kinds={
                place: column.level_kind for place, column in enumerate(columns) if column.level_kind
            },
        )

    @classmethod
    def alike(cls, kind: Kind, n_columns: int, names: list[str] | None = None) -> "Schema":
        return cls(bytes([KINDS.index(kind)]) * n_columns, names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, tuple(getattr(self, part.name) for part in fields(self))  # Nothing cached.

    @property
    def named(self) -> bool:
        return self.given_names is not None

    @cached_property
    def names(self) -> list[str]:
        return self.given_names or [f"x{position}" for position in range(len(self.kinds))]

    @cached_property
    def columns(self) -> Sequence[Column]:
        return _Columns(replace(self))  # A copy, since a cycle would wait for the collector.

    @cached_property
    def categorical(self) -> np.ndarray:
        """Marks the columns that are split by subsets. To a learner an ordered category is a number."""
        return np.frombuffer(self.kinds, np.uint8) == KINDS.index(Kind.CATEGORY)

    @cached_property
    def has_levels(self) -> np.ndarray:
        """Marks the categories, ordered or not."""
        return self.categorical | (np.frombuffer(self.kinds, np.uint8) == KINDS.index(Kind.ORDERED))

    @cached_property
    def n_levels(self) -> np.ndarray:
        """For each `categorical` column, and 0 for the others."""
        counts = np.zeros(len(self.kinds), np.int64)
        counts[list(self.levels)] = list(map(len, self.levels.values()))
        return counts * self.categorical

    @cached_property
    def all_numbers(self) -> bool:
        return not self.kinds.strip(_NUMBERS)

    @cached_property
    def missing_numbers(self) -> list[float]:
        return numbers_among(self.missing)


class _Columns(Sequence[Column]):
    """Each is made when it is first asked for."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._made: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._schema.kinds)

    def __getitem__(self, position: Any) -> Any:
        if position not in self._made:
            self._made[position] = self._make(range(len(self))[position])
        return self._made[position]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

    def _make(self, place: int) -> Column:
        schema = self._schema
        column = Column(
            schema.given_names[place] if schema.given_names else f"x{place}",
            KINDS[schema.kinds[place]],
            schema.levels.get(place, ()),
            schema.level_kinds.get(place),
            schema.conventions.missing_range if schema.kinds[place] in _NUMBERS else None,
        )
        return self._with_reading_options(column) if schema.missing or schema.lower else column

    def _with_reading_options(self, column: Column) -> Column:
        """A value that training kept as a category stays one."""
        schema = self._schema
        holds_numbers = column.kind in (Kind.NUMBER, Kind.INTEGER) or (column.levels and not column.has_text)
        markers: list[str | float] = [
            *schema.missing,
            *(schema.missing_numbers if holds_numbers else []),
        ]
        return replace(
            column,
            missing_values=tuple(marker for marker in markers if marker not in column.codes),
            ignores_case=column.is_text and name_key(column.name) in map(name_key, schema.lower),
        )

    @cached_property
    def _all(self) -> list[Column]:
        return [self[position] for position in range(len(self))]
