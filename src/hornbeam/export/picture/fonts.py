"""How wide text is, and where it breaks. No font file is read, so a picture is the same on every machine."""

import functools
import re
import unicodedata
from collections.abc import Iterator

from hornbeam.export.listing import display_width
from hornbeam.model.conditions import printable

FONT = "Helvetica, Arial, 'Liberation Sans', Arimo, sans-serif"
WIDE_FONT = "'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"

# The named fonts share these widths, in ems. Each is the upper end of its group.
_GROUPS = {
    0.23: "'ijl",
    0.28: "| !,./:;I[\\]ft",
    0.39: '()-`r{}"*',
    0.50: "^Jcksvxyz",
    0.56: "#$0123456789?L_abdeghnopqu",
    0.61: "+<=>~FTZ≤≥±−",
    0.67: "&ABEKPSVXY",
    0.78: "CDHNRUwGOQ",
    0.89: "Mm%",
    1.02: "W@…—",
}
_WIDTHS = {character: width for width, characters in _GROUPS.items() for character in characters}
_BOLD = 1.1
_WORD = re.compile(r"[^\s\u2e80-\ud7ff]+\s*|.[\s,，。、）]*")  # Each Chinese character is one.
_WORD_PART = re.compile(r"[^_/-]+[_/-]*|.")


def text_width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(map(_character_width, text)) * (_BOLD if bold else 1)


@functools.cache
def _character_width(character: str) -> float:
    """An accented letter is as wide as its base. Other scripts get room to spare."""
    if (base := unicodedata.normalize("NFD", character)[0]) in _WIDTHS:
        return _WIDTHS[base]
    if unicodedata.category(character) == "So":
        return 1.3
    return [0.0, 0.95 if character.isupper() else 0.75, 1.02][display_width(character)]


def wrap(text: str, width: float, size: float, bold: bool = False) -> list[str]:
    """Lines no wider than `width`, broken between words where possible, and wherever the text has a break."""
    if text.isprintable() and text_width(text.rstrip(), size, bold) <= width:
        return [text]

    def fits(part: str) -> bool:
        return text_width(part.rstrip(), size, bold) <= width

    def pieces(paragraph: str) -> Iterator[str]:
        for word in _WORD.findall(printable(paragraph)):
            for part in [word] if fits(word) else _WORD_PART.findall(word):
                yield from [part] if fits(part) else part

    lines = []
    for paragraph in re.split(r"\r?\n", text):
        lines.append("")
        for piece in pieces(paragraph):
            if lines[-1] and not fits(lines[-1] + piece):
                lines[-1:] = lines[-1].rstrip(), ""
            lines[-1] += piece
    return lines
