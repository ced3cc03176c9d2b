"""The names of a table's columns, and the row where its data begin, from the top rows of its file."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hornbeam.data.files.first_row import Role, is_number, role_of_first_row
from hornbeam.data.files.options import ReadOptions
from hornbeam.data.files.text import clean_words, name_keys
from hornbeam.runtime.errors import InputError, Row, Setting

TOP_ROWS = 100
"""How many rows show what a file is like."""

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_rows: int
    """How many rows of the file come before the data."""
    width: int
    """How many cells a row must have. Any more names are those of a trailing separator."""
    in_file: bool = True
    has_row_names: bool = False
    """As from R, whose header names every column but the first."""


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def are_numbered(names: Sequence[str]) -> bool:
    """Whether all are names that `unnamed` gives."""
    return bool(names) and all(name[:7] == "column " and name[7:].isdigit() for name in names)


def find_header(top: Rows, options: ReadOptions, may_have_row_names: bool = False) -> Header:
    if not any(map(_is_filled, top)):
        raise ValueError("The file is empty.")
    if (options.header_row or 0) > len(top):
        raise ValueError(f"The header cannot be row {options.header_row}: the file has only {len(top)}.")
    if options.header_row:
        return _named_by(top, options.header_row - 1, options, may_have_row_names)
    rows = _without_comments(top)
    first = _first_row_of_table(rows)
    if options.header_row == 0 or not _holds_names(rows, first, options, may_have_row_names):
        header = _without_names(rows, first, options)
        first = header.n_rows
    else:
        header = _named_by(rows, first, options, may_have_row_names)
    if any(map(_is_filled, top[:first])):
        begins = "header is" if header.in_file else "data begin in"
        options.note(f"The {begins} row {first + 1}; the rows above it are passed over.")
    return header


def choose_names(own: Sequence[str], options: ReadOptions) -> list[str]:
    """The names that the person gave, or else the file's own."""
    if options.names and len(options.names) != len(own):
        raise InputError(
            "{names} lists {n_names:,}, but the file has {n_columns:,} columns.",
            n_names=len(options.names),
            n_columns=len(own),
        )
    names = [name or unnamed(position) for position, name in enumerate(options.names or own)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                "The table has {count} columns named {name!r}. Rename one, or give all their {names=}.",
                count=count,
                name=name,
            )
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise ValueError(f"Rename the column {name!r}: Polars would take that name for a pattern.")
    return names


def _named_by(top: Rows, index: int, options: ReadOptions, may_have_row_names: bool) -> Header:
    words = clean_words(top[index])
    below = top[index + 1 :]
    has_row_names = may_have_row_names and _have_row_names(words, below)
    if has_row_names:
        words = ["", *words]
    width = filled_width([words])
    n_columns = min(max(width, filled_width(below)), len(words)) if options.names else len(words)
    names = choose_names(words[:n_columns], options) + list(map(unnamed, range(n_columns, len(words))))
    n_rows = index + 2 if below and _is_underline(below[0]) else index + 1
    return Header(names, n_rows, width, has_row_names=has_row_names)


def _without_names(top: Rows, first: int, options: ReadOptions) -> Header:
    n_cells = _usual_length(top[first:])
    regular = [row for row in top[first:] if len(row) == n_cells]
    # A row of data with many gaps looks like a title, but for its values.
    values = {(place, cell) for row in regular for place, cell in enumerate(row) if cell} if first else set()
    for index in reversed(range(first)):
        row = top[index]
        has_values = any(map(is_number, row)) or not values.isdisjoint(enumerate(row))
        if len(row) == n_cells and _is_filled(row) and (has_values or options.header_row == 0):
            first = index
    width = filled_width(regular)
    n_columns = n_cells if len(options.names) == n_cells else width
    names = choose_names([""] * n_columns, options) + list(map(unnamed, range(n_columns, n_cells)))
    if options.header_row is None and not options.names and not are_numbered(options.model_columns):
        options.note(
            f"The file has no header, so its columns are {names[0]!r} to {names[width - 1]!r}. --names names them."
        )
    return Header(names, first, width, in_file=False)


def _holds_names(top: Rows, index: int, options: ReadOptions, may_have_row_names: bool) -> bool:
    row = top[index]
    below = [other for other in top[index + 1 :] if _is_filled(other)]
    known = options.names or options.model_columns
    if known and 2 * len(set(name_keys(known)).intersection(name_keys(row))) > len(known):
        return True
    if may_have_row_names and _have_row_names(row, below):
        below = [other[1:] for other in below]
    role = role_of_first_row(row, below, expect_data=are_numbered(options.model_columns))
    if role is Role.EITHER:
        raise InputError(
            "{row} could be the names of the columns, or data: {cells}. "
            "Use {header_row=} if it is names, or {no_header} if it is data.",
            row=Row(index + 1, in_file=True),
            cells=", ".join(repr(cell[:20]) for cell in row[:4]) + (" and more" if row[4:] else ""),
            header_row=index + 1,
            no_header=Setting("header_row", 0),
        )
    return role is Role.NAMES


def _without_comments(top: Rows) -> Rows:
    """With the opening lines of # emptied. One as wide as the table stays: it is a header, as NumPy writes it."""
    rows = list(top)
    n_comments = sum(1 for _ in itertools.takewhile(lambda row: not row or row[0].startswith("#"), top))
    if 0 < n_comments < len(top):
        n_cells = _usual_length(top[n_comments:])
        rows[:n_comments] = [[]] * n_comments
        last = top[n_comments - 1]
        names = last[1:] if len(last) == n_cells + 1 and last[0] == "#" else last
        if len(names) == n_cells and (names is last or any(map(is_number, top[n_comments]))):
            rows[n_comments - 1] = names
    return rows


def _first_row_of_table(top: Rows) -> int:
    """Titles and group names leave gaps. A header has none, but perhaps over a column of row labels."""
    if len(top[0]) == max(map(len, top)) and all(map(str.strip, top[0])):
        return 0
    filled = [{place for place, cell in enumerate(row) if cell.strip()} for row in top]
    counts = Counter(place for places in filled for place in places)
    used = {place for place, count in counts.items() if count > 1} or set(counts)
    needed = used - {min(used)} or used
    full = next((index for index, places in enumerate(filled) if needed <= places), None)
    wide = next((index for index, places in enumerate(filled) if 2 * len(places) > len(used)), None)
    if full is None or wide is None or full <= wide:
        first_filled = next(index for index, places in enumerate(filled) if places)
        return next(index for index in (full, wide, first_filled) if index is not None)
    # Either `wide` is a header that lacks a name and `full` is data, or `wide` is a title.
    below = {(place, cell) for row in top[full + 1 :] for place, cell in enumerate(row) if cell.strip()}
    return wide if any(map(is_number, top[full])) or below.intersection(enumerate(top[full])) else full


def _have_row_names(header: Sequence[str], below: Rows) -> bool:
    rows = list(filter(_is_filled, below))
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _is_filled(row: Sequence[str]) -> bool:
    return any(map(str.strip, row))


def _is_underline(row: Sequence[str]) -> bool:
    """As Markdown and database shells draw under a header."""
    return _is_filled(row) and all(not cell or (len(cell) > 2 and not cell.strip("-=:+ ")) for cell in row)


def _usual_length(rows: Rows) -> int:
    lengths = Counter(len(row) for row in rows if _is_filled(row))
    return max(lengths, key=lengths.__getitem__, default=0)


def filled_width(rows: Iterable[Sequence[str]]) -> int:
    """Up to the last cell that is not blank."""
    ends = (next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0) for row in rows)
    return max(ends, default=0)
