"""What a person can say about a file that does not speak for itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`read_table` describes each. None leaves it to the file."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    lower: Sequence[str] = ()
    note: Callable[[str], None] = lambda message: None
    """Is told of the rows that are passed over."""

    def __post_init__(self) -> None:
        for name, allowed in [("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS)]:
            if (value := getattr(self, name)) not in (None, *allowed):
                raise ValueError(f"{name} must be one of {allowed}, not {value!r}.")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, such as ';', not {self.separator!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise ValueError(f"header_row counts from 1, so it cannot be {self.header_row}.")
