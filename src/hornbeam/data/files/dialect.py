"""What divides the cells of a text file, and what quotes them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.errors import InputError, Setting

SPACES = " "
"""As a separator, any run of spaces and tabs."""

# Of equals the earlier wins: commas inside cells are commoner than tabs or semicolons.
_SEPARATORS = "\t;,|，"
_VALUE = r'(?:[-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?|NA|\?|"[^"]*")'
_SPACED_VALUES = re.compile(rf"(?:^|\s){_VALUE} +{_VALUE} +{_VALUE}(?:\s|$)")
_R_TABLE = re.compile(r'"[^"\n]*"(?:(?: +"[^"\n]*")+ *\n|\n"[^"\n]*" +[^\s,;])')  # Quoted names, then spaces.
_PADDING_TABS = re.compile(r"[,;|]\t+")
_SINGLE_CELL = re.compile(
    r"""".*"|[^:]*\d:\d\d(?::\d\d)?[\d .ZUTCAPMapm]*(?:[+-][\d:]+)?|(?:[^\s:=<>{}\[\]~^；、\x00-\x1f]+(?: +|$)){1,4}"""
)
_LONGEST_SINGLE_CELL = 80


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escapes_quotes: bool = False
    """Whether a quote within a cell follows a backslash, as from R's write.table."""

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        if self.separator == SPACES:
            lines = (line.replace("\t", " ").replace("\u3000", " ").rstrip() + "\n" for line in lines)
        if self.escapes_quotes:
            lines = (line.replace('\\"', '""') for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, strict=strict
        )


def find_dialect(lines: list[str], options: ReadOptions) -> Dialect:
    """From the top lines of a file."""
    filled = [line for line in lines if not line.isspace()]
    filled = [line for line in filled if not line.startswith("#")] or filled
    text = "".join(filled)
    quote = "'" if '"' not in text and _mostly_single_quoted(filled) else '"'
    separator = options.separator or _find_separator(filled, text, quote)
    if separator is None:
        _refuse_unless_one_column(filled, options)
    return Dialect(separator or ",", quote, escapes_quotes=separator == SPACES)


def _mostly_single_quoted(lines: list[str]) -> bool:
    """As Weka writes CSV."""
    quoted = [line for line in lines if "'" in line and re.search(r"(?:^|[,;\t]) ?'[^']*'(?:[,;\t]|$)", line)]
    return 2 * len(quoted) > len(lines)


def _find_separator(lines: list[str], text: str, quote: str) -> str | None:
    """The one that cuts the most rows into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        if quote in text:
            widths = Counter(map(len, Dialect(separator, quote).split(lines)))
        elif separator == SPACES:
            widths = Counter(len(line.split()) for line in lines)
        else:
            widths = Counter(line.count(separator) + 1 for line in lines)
        return max((n for width, n in widths.items() if width > 1 and 3 * n > widths[1]), default=0)

    if _R_TABLE.match(text):
        return SPACES
    agreeing = {separator: agreeing_rows(separator) for separator in _SEPARATORS if separator in text}
    if "\t" in agreeing and "\t" not in _PADDING_TABS.sub("", text):
        del agreeing["\t"]  # They only line up the cells after another separator.
    best = max(agreeing, key=agreeing.__getitem__, default=None)
    n_best = agreeing[best] if best else 0
    n_spaced = agreeing_rows(SPACES) if " " in text or "\u3000" in text or best == "\t" else 0
    if n_spaced < max(n_best, 1):
        return best if n_best else None
    # Cells hold spaces far more often than spaces divide cells, so spaces need more evidence than the others.
    if 2 * sum(1 for line in lines if _SPACED_VALUES.search(line)) > len(lines):
        return SPACES
    if n_best:
        return SPACES if best == "\t" and n_best < n_spaced == len(lines) else best
    is_regular = n_spaced >= max(0.9 * len(lines) - 1, min(len(lines), 2))
    return SPACES if is_regular and len(next(Dialect(SPACES, quote).split(lines))) > 1 else None


def _refuse_unless_one_column(lines: list[str], options: ReadOptions) -> None:
    """Lines that nothing divides are a column only if they are short and plain, as names and values are."""
    cells = [line.strip() for line in lines]
    odd = [cell for cell in cells if len(cell) > _LONGEST_SINGLE_CELL or not _SINGLE_CELL.fullmatch(cell)]
    wordy = [cell for cell in cells if len(cell.split()) > 2 and cell[0] != '"']
    if wordy[:1] == cells[:1] and 2 * len(wordy) > len(cells):  # Cells divided by spaces, but unevenly.
        odd = wordy
    if odd and cells[0] not in options.model_columns and (odd[0] == cells[0] or 2 * len(odd) >= len(cells)):
        raise InputError(
            "The file is not a table: no comma, tab, semicolon, bar or space divides lines such as {line!r} "
            "evenly. Name what does with {separator=}; for a table of one column, use {comma}.",
            line=odd[0][:60],
            comma=Setting("separator", ","),
        )
