"""What a person can say about a file that does not speak for itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hornbeam.runtime.errors import InputError, Parameter

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`read_table` describes each. None leaves it to the file."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    names: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    lower: Sequence[str] = ()
    model_columns: Sequence[str] = ()
    """When scoring, the names that the model knows. They help to tell a header from data."""
    note: Callable[[str], None] = lambda message: None
    """Tells the command line's user how the file was understood."""

    def __post_init__(self) -> None:
        for name, allowed in [("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS)]:
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(
                    "{name} must be one of {allowed}, not {value!r}.",
                    name=Parameter(name),
                    allowed=allowed,
                    value=value,
                )
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(
                "{separator} must be one character, such as ';', not {value!r}.", value=self.separator
            )
        if self.header_row is not None and self.header_row < 0:
            raise InputError("{header_row} counts from 1, so it cannot be {value}.", value=self.header_row)
