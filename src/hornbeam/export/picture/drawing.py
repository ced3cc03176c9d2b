"""Shapes and text as SVG elements. ElementTree writes them out, so text can never become markup."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree import ElementTree

from hornbeam.export.listing import display_width
from hornbeam.export.picture.fonts import FONT, WIDE_FONT, has_known_width, text_width, wrap
from hornbeam.model.conditions import printable

INK = "#1c2430"
GREY = "#56606e"
RULE = "#b9c0ca"
PAPER = "#ffffff"
_LEADING = 1.3


class Style(NamedTuple):
    size: float
    colour: str = INK
    bold: bool = False


SMALL = Style(12, GREY)
PLAIN = Style(13)
STRONG = Style(14, bold=True)
TITLE = Style(16, bold=True)


@dataclass
class Drawing:
    """A group of shapes, with its top left corner at the origin."""

    width: float = 0.0
    height: float = 0.0
    group: ElementTree.Element = field(default_factory=lambda: ElementTree.Element("g"))

    def add(self, tag: str, tip: str = "", **attributes: Any) -> ElementTree.Element:
        """A shape, with a `tip` that shows under the pointer."""
        element = ElementTree.SubElement(self.group, tag, _attributes(attributes))
        if tip:
            ElementTree.SubElement(element, "title").text = printable(tip)
        return element

    def rect(self, x: float, y: float, width: float, height: float, fill: str, **attributes: Any) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **attributes)

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **attributes: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **attributes)

    def text(self, x: float, y: float, text: str, style: Style, anchor: str = "middle") -> None:
        """One line, whose middle is at the height `y`. A reader's other font is held to the width laid out."""
        text = printable(text)
        is_held = len(text) > 1 and has_known_width(text)
        self.add(
            "text",
            x=x,
            y=y + 0.35 * style.size,
            text_anchor=anchor,
            fill=style.colour,
            font_size=style.size,
            font_weight="bold" if style.bold else None,
            font_family=WIDE_FONT if display_width(text) > len(text) else None,
            textLength=text_width(text, style.size, style.bold) if is_held else None,
            lengthAdjust="spacingAndGlyphs" if is_held else None,
        ).text = text

    def place(self, part: "Drawing", x: float, y: float, **attributes: Any) -> None:
        """Put another drawing in this one, which grows to hold it."""
        self.add("g", transform=f"translate({x:.1f} {y:.1f})", **attributes).extend(part.group)
        self.width = max(self.width, x + part.width)
        self.height = max(self.height, y + part.height)

    def to_svg(self, **attributes: Any) -> str:
        size = {
            "width": self.width,
            "height": self.height,
            "viewBox": f"0 0 {self.width:.1f} {self.height:.1f}",
        }
        common = {"xmlns": "http://www.w3.org/2000/svg", "font_family": FONT, "xml:space": "preserve"}
        root = ElementTree.Element("svg", _attributes(common | size | attributes))
        root.extend(self.group)
        return ElementTree.tostring(root, "unicode")


def paragraph(text: str, style: Style, width: float, anchor: str = "middle") -> Drawing:
    """Text wrapped to at most `width`."""
    lines = wrap(text, width, style.size, style.bold)
    step = style.size * _LEADING
    drawing = Drawing(max(text_width(line, style.size, style.bold) for line in lines), len(lines) * step)
    x = drawing.width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
    for place, line in enumerate(lines):
        drawing.text(x, (place + 0.5) * step, line, style, anchor)
    return drawing


def stack(parts: list[Drawing], gap: float, centred: bool = True) -> Drawing:
    """One below another."""
    drawing = Drawing(max(part.width for part in parts))
    y = 0.0
    for part in parts:
        drawing.place(part, (drawing.width - part.width) / 2 if centred else 0, y)
        y += part.height + gap
    return drawing


def flow(parts: list[Drawing], gap: float, width: float) -> Drawing:
    """Side by side, in as many lines as `width` calls for."""
    drawing = Drawing()
    x = 0.0
    y = 0.0
    for part in parts:
        if x and x + part.width > width:
            x = 0.0
            y = drawing.height + 3
        drawing.place(part, x, y)
        x += part.width + gap
    return drawing


def framed(inside: Drawing, across: float, down: float, fill: str, **attributes: Any) -> Drawing:
    """A drawing on a rectangle that leaves these margins."""
    drawing = Drawing(inside.width + 2 * across, inside.height + 2 * down)
    drawing.rect(0, 0, drawing.width, drawing.height, fill, **attributes)
    drawing.place(inside, across, down)
    return drawing


def key(colour: str, name: str) -> Drawing:
    """One entry of a legend."""
    drawing = Drawing()
    drawing.rect(0, 2.5, 12, 12, colour, rx=3)
    drawing.place(paragraph(name, PLAIN, 320, "start"), 17, 0)
    return drawing


def _attributes(values: dict[str, Any]) -> dict[str, str]:
    return {
        _attribute_name(name): _decimal(value) if isinstance(value, float) else str(value)
        for name, value in values.items()
        if value is not None
    }


@functools.cache
def _attribute_name(keyword: str) -> str:
    return keyword.strip("_").replace("_", "-")


def _decimal(value: float) -> str:
    return f"{value:z.2f}".rstrip("0").removesuffix(".")
