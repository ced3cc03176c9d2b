"""A small table of results that prints aligned and shows in a notebook."""

import html
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from hornbeam.model.conditions import printable


class Listing(list[dict[str, Any]]):
    """A list of rows, each a dict. `pandas.DataFrame(listing)` and `polars.DataFrame(listing)` take it."""

    def formatted(
        self,
        formats: Mapping[str, Callable[[Any], str]],
        titles: Mapping[str, str] | None = None,
        most: int | None = None,
    ) -> "Listing":
        """Its first rows, with some columns written by these functions, and some under other titles."""
        titles = titles or {}
        return Listing(
            {titles.get(name, name): _format(value, formats.get(name)) for name, value in row.items()}
            for row in self[:most]
        )

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, which line up on the right."""
        names = self[0] if self else ()
        firsts = (next((row[name] for row in self if row[name] is not None), None) for name in names)
        return [isinstance(value, int | float | Rounded) for value in firsts]

    def cells(self) -> list[list[str]]:
        """The titles, and then each row, as text."""
        return [list(map(_cell, row)) for row in [self[0], *(row.values() for row in self)]] if self else []

    def __repr__(self) -> str:
        lines = self.cells()
        is_numeric = self.is_numeric
        widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(_pad, line, widths, is_numeric)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        styles = ["" if numeric else ' style="text-align: left"' for numeric in self.is_numeric]
        rows: list[str] = []
        for line in self.cells():
            tag = "td" if rows else "th"
            pairs = zip(line, styles, strict=True)
            rows.append("".join(f"<{tag}{style}>{html.escape(cell)}</{tag}>" for cell, style in pairs))
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


class Rounded(str):
    """A number that has been written out."""


def display_width(text: str) -> int:
    """Columns on a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _format(value: Any, write: Callable[[Any], str] | None) -> Any:
    if write is None or value is None:
        return value
    return Rounded(write(value)) if isinstance(value, int | float) else write(value)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def _pad(text: str, width: int, right: bool) -> str:
    gap = " " * (width - display_width(text))
    return gap + text if right else text + gap
