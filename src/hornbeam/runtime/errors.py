"""The error for bad input. It keeps what it names as data, so that each interface can word it for its user.

    InputError("{y} has {count:,} gaps, the first in {row}. Set {pruning=}.", count=5, row=0, pruning=None)

    in Python:            y has 5 gaps, the first in row 0. Set pruning=None.
    on the command line:  The target 'price' has 5 gaps, the first in row 2. Set --pruning none.

A message that reads the same in both can be a plain ValueError.
"""

import functools
import inspect
import itertools
import string
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, LiteralString


@dataclass(frozen=True)
class Row:
    number: int
    """Counted from 0 among the rows that were passed, unless it is `in_file`."""
    in_file: bool = False
    """Whether it is already numbered as a spreadsheet would show its file."""

    def __str__(self) -> str:
        return f"row {self.number}"


@dataclass(frozen=True)
class ColumnName:
    name: str

    def __str__(self) -> str:
        return f"column {self.name!r}"


@dataclass(frozen=True)
class Parameter:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Setting(Parameter):
    """A parameter with a value. The value `...` stands for one of the user's choice."""

    value: object

    def __str__(self) -> str:
        return f"{self.name}={'...' if self.value is ... else repr(self.value)}"


@dataclass(frozen=True)
class Phrase:
    """Words that differ between the interfaces in some other way."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


Term = Row | ColumnName | Parameter | Phrase


class InputError(ValueError):
    """The template is as for `str.format`, and never an f-string, since a user's text may hold braces.

    {row}, {column}     The row and the column, from `row=3` and `column="age"`.
    {max_depth}, {X}    A field that is given no value: the parameter or argument of that name.
    {max_depth=}        That parameter, with the value given for it, if any.
    {count:,}           Any other value. It may be a term, or another error, whose terms are kept.
    """

    def __init__(self, template: LiteralString, /, **values: Any) -> None:
        self._template = template
        self._values = values
        self.parts = list(_parts(template, values))
        super().__init__(self.worded(str))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._values), (self._template,)

    @property
    def row(self) -> int | None:
        return next((part.number for part in self.parts if isinstance(part, Row)), None)

    @property
    def column(self) -> str | None:
        return next((part.name for part in self.parts if isinstance(part, ColumnName)), None)

    @property
    def parameters(self) -> list[Parameter]:
        return [part for part in self.parts if isinstance(part, Parameter)]

    def worded(self, word: Callable[[Term], str]) -> str:
        """The message, with each term as `word` gives it."""
        message = ""
        for part in self.parts:
            if isinstance(part, str):
                message += part
                continue
            words = word(part)
            is_code = isinstance(part, Parameter) and words == str(part)
            opens_sentence = not message or message.endswith(". ")
            message += words[:1].upper() + words[1:] if opens_sentence and not is_code else words
        return message


class InputWarning(InputError, UserWarning):
    """For `warnings.warn`, where the work can go on. It is worded for each interface as the error is."""


class ConstantModelWarning(InputWarning):
    """A fit ended with no split, so its model predicts the same for every row."""


def warn_caller(warning: Warning) -> None:
    """Warn at the first line outside this package, however many of its functions lie between."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    n_ours = len(list(itertools.takewhile(lambda name: name.startswith("hornbeam."), modules)))
    warnings.warn(warning, stacklevel=n_ours + 1)


def _parts(template: str, values: dict[str, Any]) -> Iterator[str | Term]:
    formatter = string.Formatter()
    for text, field, specification, conversion in formatter.parse(template):
        yield text
        if field is None:
            continue
        if field.endswith("="):
            yield Setting(field[:-1], values.get(field[:-1], ...))
        elif field not in values:
            yield Parameter(field)
        elif isinstance(value := values[field], InputError):
            yield from value.parts
        elif isinstance(value, Term):
            yield value
        elif field == "row":
            yield Row(int(value))
        elif field == "column":
            yield ColumnName(value)
        else:
            yield format(formatter.convert_field(value, conversion), specification or "")
