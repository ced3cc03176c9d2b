"""A small table of results that prints aligned and shows in a notebook."""

import html
import unicodedata
from typing import Any

from hornbeam.model.conditions import printable


class Listing(list[dict[str, Any]]):
    """A list of rows, each a dict. `pandas.DataFrame(listing)` and `polars.DataFrame(listing)` take it."""

    def __repr__(self) -> str:
        lines = self._cells()
        numeric = [isinstance(value, int | float) for value in self[0].values()] if self else []
        widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(_pad, line, widths, numeric)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in line)
            for tag, line in zip(["th"] + ["td"] * len(self), self._cells(), strict=False)
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    def _cells(self) -> list[list[str]]:
        return [list(map(_cell, row)) for row in [self[0], *(row.values() for row in self)]] if self else []


def display_width(text: str) -> int:
    """Columns on a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def _pad(text: str, width: int, right: bool) -> str:
    gap = " " * (width - display_width(text))
    return gap + text if right else text + gap
