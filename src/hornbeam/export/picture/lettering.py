"""How wide text is, and where it breaks. No font file is read, so a picture is the same on every machine."""

import functools
import re
import unicodedata

from hornbeam.export.listing import display_width
from hornbeam.model.conditions import printable

FONT = "Helvetica, Arial, 'Liberation Sans', Arimo, sans-serif"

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
_PIECE = re.compile(r"[^\s_/\u2e80-\ud7ff]+[\s_/]*|.[\s，。、）]*")  # A word, or one Chinese character.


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
    lines = []
    for paragraph in re.split(r"\r?\n", text):
        line = ""
        for piece in _PIECE.findall(printable(paragraph)):
            for part in [piece] if text_width(piece.rstrip(), size, bold) <= width else piece:
                if line and text_width((line + part).rstrip(), size, bold) > width:
                    lines.append(line.rstrip())
                    line = ""
                line += part
        lines.append(line)
    return lines
