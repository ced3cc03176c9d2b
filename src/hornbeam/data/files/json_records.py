"""JSON lines, or a JSON list of objects. Each object is a row, and the keys of a nested one are columns."""

import codecs
import io
import json

import polars as pl

from hornbeam.data.files.layout import Batch

_NOT_RECORDS = (
    "The file is JSON, but neither an object on each line nor a list of objects. "
    "pandas writes a table so with to_json(orient='records')."
)


def read_json(content: bytes) -> Batch:
    """From UTF-8."""
    content = content.removeprefix(codecs.BOM_UTF8)
    is_list = content.lstrip().startswith(b"[")
    try:
        read = pl.read_json if is_list else pl.read_ndjson
        table = read(content, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        table = _read_loosely(content.decode(), is_list)
    if not is_list and table.height == 1 and any(map(_is_whole_column, table.dtypes)):
        raise ValueError(_NOT_RECORDS)
    try:
        while nested := [name for name, dtype in table.schema.items() if dtype == pl.Struct]:
            table = table.unnest(nested, separator=".")
    except pl.exceptions.DuplicateError as error:
        raise ValueError(f"Two keys of the JSON would give their columns one name: {error}") from None
    return Batch.starting_at(1, table)


def _read_loosely(text: str, is_list: bool) -> pl.DataFrame:
    """Polars refuses the NaN that Python writes, and keys whose type varies, and cannot say in which line."""
    records = []
    for number, line in enumerate([text] if is_list else io.StringIO(text, newline=None)):
        try:
            if line.strip():
                records.append(json.loads(line.rstrip(), parse_constant=_constant))
        except json.JSONDecodeError as error:
            if line.strip() == "{":
                raise ValueError(_NOT_RECORDS) from None
            raise ValueError(f"Line {number + error.lineno} is not valid JSON: {error.msg}.") from None
    records = records[0] if is_list else records
    if not all(isinstance(record, dict) for record in records):
        raise ValueError(_NOT_RECORDS)
    cells = json.dumps(list(map(_as_text, records)))
    return pl.read_json(io.StringIO(cells), infer_schema_length=None)


def _constant(word: str) -> float | None:
    return None if word == "NaN" else float(word)


def _as_text(record: dict[str, object], prefix: str = "") -> dict[str, str | None]:
    """Flat, and with each value as a CSV would hold it."""
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= _as_text(value, f"{prefix}{key}.")
        else:
            cells[prefix + key] = value if value is None or isinstance(value, str) else json.dumps(value)
    return cells


def _is_whole_column(dtype: pl.DataType) -> bool:
    """Whether a value is a list, or an object by row number, as other layouts of a table have."""
    return dtype == pl.List or (isinstance(dtype, pl.Struct) and all(f.name.isdigit() for f in dtype.fields))
