"""How wide text is, and where it breaks. No font file is read, so a picture is the same on every machine."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator

from hornbeam.export.listing import display_width
from hornbeam.model.conditions import printable

FONT = "Helvetica, Arial, 'Liberation Sans', Arimo, sans-serif"
WIDE_FONT = "'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"

# The named fonts share these widths, in ems.
_REGULAR = {
    0.21: "'ijl",
    0.278: "| !,./:;I[\\]ft·",
    0.333: '()-`r{}"*²',
    0.5: "^Jcksvxyz",
    0.556: "#$0123456789?L_abdeghnopqu≤≥±–",
    0.6: "+<=>~FTZ−",
    0.667: "&ABEKPSVXY",
    0.722: "CDHNRUw",
    0.778: "GOQ",
    0.85: "Mm%",
    1.0: "W@…—",
}
_BOLD = {
    0.278: "' ,./I\\ijl|·",
    0.333: "!()-:;[]`ft²",
    0.389: "*r{}",
    0.5: 'z"',
    0.556: "#$0123456789J_aceksvxy≤≥±–",
    0.611: "+<=>^~?FLTZbdghnopqu−",
    0.667: "EPSVXY",
    0.722: "&ABCDHKNRU",
    0.778: "GOQw",
    0.88: "M%m",
    1.0: "W@…—",
}
_WIDTHS = {
    (character, table is _BOLD): width
    for table in (_REGULAR, _BOLD)
    for width, characters in table.items()
    for character in characters
}
_WORD = re.compile(r"[^\s\u2e80-\ud7ff]+\s*|.[\s,，。、）]*")  # Each Chinese character is one.
_WORD_PART = re.compile(r"[^_/-]+[_/-]*|.")


def text_width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(map(_WIDTH_OF[bold], text))


def has_known_width(text: str) -> bool:
    """Whether `text_width` is the true width in the named fonts, and not a generous guess."""
    return text.isascii() or all(_known_width(character, False) for character in text)


@functools.cache
def _known_width(character: str, bold: bool) -> float | None:
    """An accented letter is as wide as its base, and a Chinese character is a square."""
    if display_width(character) == 2 and unicodedata.category(character) != "So":
        return 1.0
    return _WIDTHS.get((unicodedata.normalize("NFD", character)[0], bold))


def _character_width(character: str, bold: bool) -> float:
    """Symbols and other scripts get room to spare."""
    if known := _known_width(character, bold):
        return known
    if unicodedata.category(character) == "So":
        return 1.3
    guess = (0.95 if character.isupper() else 0.75) * display_width(character)
    return guess * 1.1 if bold else guess


_WIDTH_OF = {bold: functools.cache(functools.partial(_character_width, bold=bold)) for bold in (False, True)}


def shorten(text: str, width: float, size: float) -> str:
    """One line, with an ellipsis if it would be wider than `width`."""
    text = printable(text)
    if text_width(text, size) <= width:
        return text
    ends = itertools.accumulate(text_width(character, size) for character in text)
    return text[: sum(1 for end in ends if end <= width - size)] + "…"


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
