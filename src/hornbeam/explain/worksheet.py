"""A worked solution as sections of text and tables, for a terminal or a notebook."""

import html
import math
import textwrap
from dataclasses import dataclass, field
from typing import Self

from hornbeam.export.listing import Listing, display_width

_WIDTH = 100
_STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "td,th{padding:.15em .7em;text-align:right;border-bottom:1px solid #ddd}"
    "tr>:first-child,tr>:last-child{text-align:left}"
)


class Figure(float):
    """A number that prints with a fixed count of decimals, so that columns line up. NaN prints as nothing."""

    decimals: int

    def __new__(cls, value: float, decimals: int = 6) -> Self:
        figure = super().__new__(cls, value)
        figure.decimals = decimals
        return figure

    def __format__(self, _: str) -> str:
        value = float(self)
        plain = value == 0 or 10.0 ** -max(self.decimals - 1, 3) <= abs(value) < 1e12
        return "" if math.isnan(value) else f"{value:z.{self.decimals}{'f' if plain else 'e'}}"


class Verbatim(str):
    """Text whose lines and spaces matter, such as a tree."""


@dataclass
class Section:
    title: str
    parts: list[str | Listing] = field(default_factory=list)
    """Paragraphs, verbatim text and tables. Names from the data must have been made `printable`."""

    @property
    def tables(self) -> list[Listing]:
        return [part for part in self.parts if isinstance(part, Listing)]


@dataclass(repr=False)
class Worksheet:
    """Prints as text, and shows as HTML in a notebook. The tables in its `sections` hold the exact numbers."""

    sections: list[Section]

    def __repr__(self) -> str:
        blocks = []
        for section in self.sections:
            rule = "-" * min(display_width(section.title), _WIDTH)
            blocks.append("\n".join([section.title, rule, *map(_as_text, section.parts)]).rstrip())
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<section><h4>{html.escape(section.title)}</h4>{''.join(map(as_html, section.parts))}</section>"
            for section in self.sections
        )

    def to_html(self) -> str:
        """A whole page, which needs no other file."""
        head = f'<meta charset="utf-8"><title>{html.escape(self.sections[0].title)}</title><style>{_STYLE}</style>'
        return f"<!DOCTYPE html>\n<html><head>{head}</head><body>\n{self._repr_html_()}\n</body></html>\n"


def _as_text(part: str | Listing) -> str:
    if isinstance(part, Listing):
        return f"\n{textwrap.indent(repr(part), '  ')}\n"
    if isinstance(part, Verbatim):
        return part
    return textwrap.fill(part, _WIDTH, break_long_words=False, break_on_hyphens=False)


def as_html(part: str | Listing) -> str:
    if isinstance(part, Listing):
        return part._repr_html_()
    tag = "pre" if isinstance(part, Verbatim) else "p"
    return f"<{tag}>{html.escape(part)}</{tag}>"
