"""A query as a chain of steps, and long expressions that parsers still accept."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from hornbeam.export.sql.dialects import Dialect

_GROUP = 40  # SQLite allows a function 127 arguments, and an expression a depth of 1,000.


class Steps:
    """Each step works out new columns from those before it, row by row: nothing is joined or grouped."""

    def __init__(self, dialect: Dialect, table: str, kept: dict[str, str], first: dict[str, str]) -> None:
        self._dialect = dialect
        self._source = f"{table} AS src"
        self._parts = defaultdict[int, dict[str, str]](dict)
        self._part_numbers = itertools.count()
        self._selects: list[str] = []
        self._kept: list[str] = []
        self._names: list[str] = []
        self.replace(kept | first or {"one": "1"})
        self._kept = list(kept)

    def replace(self, columns: dict[str, str]) -> list[str]:
        """Go on with only these columns, and those that the user keeps. Returns their names."""
        return self._step(self._kept, columns)

    def add(self, columns: dict[str, str]) -> list[str]:
        return self._step(self._names, columns)

    def keep(self, name: str, sql: str) -> str:
        """Add a column that every later step carries along. Returns its name."""
        self.add({name: sql})
        self._kept.append(name)
        return name

    def set_aside(self, sql: str, stage: int) -> str:
        """Make part of an expression a column, and return what stands for it. It may use parts of lower stages."""
        name = f"part_{next(self._part_numbers)}"
        self._parts[stage][name] = sql
        return self._dialect.part(name)

    def add_parts(self) -> None:
        """Work out what has been set aside, a stage in each step."""
        for stage in sorted(self._parts):
            self.add(self._parts.pop(stage))

    def shorten_sum(self, terms: list[str]) -> list[str]:
        """Terms with the same sum that fit in one expression. Their own parts must have been added."""
        groups: list[list[str]] = [[]]
        length = 0
        for term in terms:
            if groups[-1] and length + len(term) > self._dialect.longest_expression:
                groups.append([])
                length = 0
            groups[-1].append(term)
            length += len(term)
        return [self.set_aside(total(group), 0) for group in groups] if groups[1:] else terms

    def finish(self, columns: Sequence[tuple[str, str]]) -> str:
        steps = [
            f"hornbeam_{number} AS (\n{select}\n{self._dialect.fence}".rstrip() + "\n)"
            for number, select in enumerate(self._selects, 1)
        ]
        return "WITH " + ", ".join(steps) + "\n" + self._select([f"{sql} AS {name}" for name, sql in columns])

    def _step(self, carried: list[str], columns: dict[str, str]) -> list[str]:
        self._selects.append(self._select(carried + [f"{sql} AS {name}" for name, sql in columns.items()]))
        self._source = f"hornbeam_{len(self._selects)}"
        self._names = [*carried, *columns]
        return list(columns)

    def _select(self, items: list[str]) -> str:
        if len(items) > self._dialect.most_columns:
            raise ValueError(
                f"This model needs {len(items):,} columns in one step of its query, but {self._dialect.title} "
                f"allows {self._dialect.most_columns:,}."
            )
        return "SELECT\n  " + ",\n  ".join(items) + f"\nFROM {self._source}"


def total(terms: Sequence[str], gap: str = " ") -> str:
    return _grouped(terms, lambda group: f"({f'{gap}+ '.join(group)})")


def extreme(function: str, terms: Sequence[str]) -> str:
    return _grouped(terms, lambda group: f"{function}({', '.join(group)})")


def _grouped(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = [terms[start : start + _GROUP] for start in range(0, len(terms), _GROUP)]
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]
