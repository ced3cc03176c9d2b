"""Weka's ARFF files, dense or sparse, with the types that they declare.

liac-arff parses them. It knows no dates, cuts the fractions off INTEGER, and is stricter than Weka about spaces and
comments, so it is given each declaration in a standard form.
"""

import datetime
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import arff
import polars as pl

from hornbeam.data.files.header import choose_names
from hornbeam.data.files.layout import BATCH_CELLS, Batch
from hornbeam.data.files.numbers import narrow
from hornbeam.data.files.options import ReadOptions
from hornbeam.runtime.errors import InputError, Row

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_VALUE = re.compile(rf"{_QUOTED}|[^\s,]+")
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>\{{|[a-z]+)\s*(?P<rest>.*)", re.I
)
_ISO_8601 = "yyyy-MM-dd'T'HH:mm:ss"
_JAVA_DATES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"},
    **{"EEEE": "%A", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    declared: str
    """As liac-arff is told: NUMERIC, STRING, or a list of categories."""
    date_format: str | None = None


def read_arff(lines: Iterable[str], options: ReadOptions) -> Iterator[Batch]:
    content = _numbered_content(lines)
    attributes = _read_attributes(content)
    names = choose_names([attribute.name for attribute in attributes], options)
    schema = {
        name: pl.Float64 if attribute.declared == "NUMERIC" else pl.String
        for name, attribute in zip(names, attributes, strict=True)
    }
    step = max(BATCH_CELLS // len(names), 1)
    rows = list(itertools.islice(content, step))
    while True:
        row_numbers = pl.Series([number for number, _ in rows], dtype=pl.Int64)
        cells = pl.DataFrame(_parse(rows, attributes), schema=schema, orient="row")
        columns = [
            _read_dates(values, attribute.date_format, row_numbers)
            if attribute.date_format
            else narrow(values)
            for values, attribute in zip(cells, attributes, strict=True)
        ]
        yield Batch(pl.DataFrame(columns), row_numbers, typed=True)
        if not (rows := list(itertools.islice(content, step))):
            return


def _numbered_content(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if content := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip().strip("\x1a"):
            yield number, content


def _read_attributes(content: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Takes the lines up to @data. A declaration may go on over several."""
    declarations: list[tuple[int, str]] = []
    for number, line in content:
        if line.lower().startswith("@data"):
            break
        if line.startswith("@") or not declarations:
            declarations.append((number, line))
        else:
            declarations[-1] = (declarations[-1][0], f"{declarations[-1][1]} {line}")
    else:
        raise ValueError("The ARFF file has no @data line.")
    attributes = [_declared(*pair) for pair in declarations if pair[1].lower().startswith("@attribute")]
    if not attributes:
        raise ValueError("The ARFF file declares no @attribute.")
    return attributes


def _declared(number: int, line: str) -> _Attribute:
    if found := _ATTRIBUTE.match(line):
        name = _unquoted(found["name"])
        rest = found["rest"]
        match found["type"].lower():
            case "numeric" | "real" | "integer":
                return _Attribute(name, "NUMERIC")
            case "string":
                return _Attribute(name, "STRING")
            case "date":
                return _Attribute(name, "STRING", _unquoted(rest) or _ISO_8601)
            case "{" if rest.endswith("}") and (categories := _VALUE.findall(rest[:-1])):
                return _Attribute(name, "{" + ",".join(categories) + "}")
    raise ValueError(
        f"Row {number} of the ARFF file declares no numeric, nominal, string or date attribute: {line[:60]!r}."
    )


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if re.fullmatch(_QUOTED, word) else word


def _parse(rows: list[tuple[int, str]], attributes: list[_Attribute]) -> list[list[float | str | None]]:
    header = [
        "@relation table",
        *(f"@attribute a{i} {a.declared}" for i, a in enumerate(attributes)),
        "@data",
    ]
    # Weka takes spaces or tabs for commas, and passes over a comma at the end.
    lines = (line if line[0] == "{" or ",," in line else ",".join(_VALUE.findall(line)) for _, line in rows)
    parsed = []
    try:
        for values in arff.load(itertools.chain(header, lines), return_type=arff.DENSE_GEN)["data"]:
            parsed.append(values)
    except (arff.ArffException, ValueError) as error:
        if not rows:
            raise ValueError(f"The ARFF file's attributes cannot be read: {error}") from None
        number, line = rows[len(parsed)]
        fault = {
            arff.BadNominalValue: "has a category that its attribute does not declare",
            arff.BadNumericalValue: "has text for a numeric attribute",
        }.get(type(error), f"is not one value for each of the {len(attributes)} attributes")
        raise InputError(
            "{row} of the ARFF file {fault}: {line!r}.",
            row=Row(number, in_file=True),
            fault=fault,
            line=line[:60],
        ) from None
    return parsed


def _read_dates(cells: pl.Series, java_format: str, row_numbers: pl.Series) -> pl.Series:
    def translate(part: re.Match[str]) -> str:
        return part[1] if part[1] is not None else _JAVA_DATES.get(part[0], part[0])

    spelling = re.sub(r"'([^']*)'|([a-zA-Z])\2*", translate, java_format)
    if "%p" not in spelling:
        spelling = spelling.replace("%I", "%H")
    distinct = cells.drop_nulls().unique().to_list()
    moments = pl.Series([_moment(cell, spelling) for cell in distinct])
    values = cells.replace_strict(distinct, moments, default=None) if distinct else cells.cast(pl.Datetime)
    if values.null_count() > cells.null_count():
        place = (values.is_null() & cells.is_not_null()).arg_true()[0]
        raise InputError(
            "{row}, {column}: {cell!r} is not a date of the declared form {form!r}.",
            row=Row(row_numbers[place], in_file=True),
            column=cells.name,
            cell=cells[place],
            form=java_format,
        )
    return values.cast(pl.Date) if "%H" not in spelling and "%I" not in spelling else values


def _moment(cell: str, spelling: str) -> datetime.datetime | None:
    """Python, like Java and unlike Polars, fills in the parts that a format leaves out."""
    try:
        moment = datetime.datetime.strptime(cell, spelling)
    except ValueError:
        return None
    return moment.astimezone(datetime.UTC) if moment.tzinfo else moment
