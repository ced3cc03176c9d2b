"""A file's format, from how it begins. One that is known but not read is refused by name."""

import re
from enum import Enum, auto


class Format(Enum):
    TEXT = auto()
    ARFF = auto()
    JSON = auto()
    WORKBOOK = auto()
    PARQUET = auto()
    ARROW = auto()
    GZIP = auto()
    BZIP2 = auto()
    XZ = auto()


_READ_BYTES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": Format.WORKBOOK,
    rb"PAR1\x15": Format.PARQUET,
    rb"ARROW1\0|FEA1.*\0|\xff\xff\xff\xff": Format.ARROW,
    rb"\x1f\x8b": Format.GZIP,
    rb"BZh[1-9]1AY&SY": Format.BZIP2,
    rb"\xfd7zXZ\0": Format.XZ,
}
_REFUSED_BYTES = {
    rb"HORNBEAM.\0": ("a saved model", None),
    rb"%PDF-": ("a PDF document", None),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a picture", None),
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|\x1f\x9d|.{257}ustar\b": (
        "an archive that must be unpacked first",
        None,
    ),
    rb"SQLite format 3\0": ("an SQLite database", "polars.read_database"),
    rb"\x89HDF": ("an HDF5 file", "pandas.read_hdf"),
    rb"\x93NUMPY": ("a NumPy array", "numpy.load"),
    rb"\x80[\x02-\x05]": ("a Python pickle", None),
    rb"RD[ABX][23]\n|X\n\0\0\0": ("an R data file", "pyreadr.read_r"),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", "scipy.io.loadmat"),
    rb"\$FL[23]@": ("an SPSS file", "pandas.read_spss"),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": ("a Stata file", "pandas.read_stata"),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", "pandas.read_sas"),
    rb"ORC[\0-\x08\n\x11]": ("an ORC file", "pandas.read_orc"),
    rb"Obj\x01": ("an Avro file", "polars.read_avro"),
}
_READ_TEXT = {
    r"(?i)@(?:relation|attribute)\s": Format.ARFF,
    r'\{\s*(?:"[^"]*"\s*:|\})|\[\s*(?:\{|\[\s*["\d-])': Format.JSON,
}
_REFUSED_TEXT = {
    r"(?:[-+\d.]+ *\n)*(?:[-+\d.,eE]+[ \t]+)?(?:qid:\d+ +)?(?:\d+:[-+\d.eE]+(?:[ \t]+|(?=\n)|$))+(?:#.*)?(?:\n|$)": (
        "LIBSVM text",
        "sklearn.datasets.load_svmlight_file",
    ),
    r"(?i)<(?:!doctype html|html|table)\b": ("an HTML page", "pandas.read_html"),
    r"<\?xml|<[\w:]+(?: [^<>]*)?>\s*<": ("XML", "pandas.read_xml"),
    r"(?:---\s+)?(?:[\w ]+:\s+)?- \w+: ": ("YAML", None),
    r".*\t.*\n(?:(?:[dcst]|discrete|continuous|string|time)(?:\t|\n))+.*\b(?:class|meta)\b": (
        "an Orange table, with three rows of header",
        "Orange.data.Table",
    ),
    r"\{\\rtf": ("a rich text document", None),
    r"version https://git-lfs": ("a Git LFS pointer, which `git lfs pull` replaces with the data", None),
}
_CLOCK = re.compile(r"(?:\S+\s+)?\d\d?:\d\d(?:\s+\d\d?:\d\d)*\s*")


def format_of_bytes(start: bytes) -> Format:
    for pattern, (name, reader) in _REFUSED_BYTES.items():
        if re.match(pattern, start, re.DOTALL):
            raise _refusal(name, reader)
    return next((found for pattern, found in _READ_BYTES.items() if re.match(pattern, start)), Format.TEXT)


def format_of_text(lines: list[str]) -> Format:
    """TEXT stands for delimited text."""
    content = [line.lstrip() for line in lines if not is_comment(line)]
    start = "".join(content[:3])
    if not all(map(_CLOCK.fullmatch, content)):  # Times of day look like LIBSVM.
        for pattern, (name, reader) in _REFUSED_TEXT.items():
            if re.match(pattern, start):
                raise _refusal(name, reader)
    return next((found for pattern, found in _READ_TEXT.items() if re.match(pattern, start)), Format.TEXT)


def is_comment(line: str) -> bool:
    """Or blank, or a Markdown fence."""
    return not line.strip() or line.lstrip().startswith(("#", "%", "//", "```"))


def _refusal(name: str, reader: str | None) -> ValueError:
    advice = (
        f" In Python, {reader} reads it: fit on the result, or save that as CSV or Parquet." if reader else ""
    )
    return ValueError(f"The file is {name}. Hornbeam does not read that as a table.{advice}")
