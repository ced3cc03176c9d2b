"""Reading a table from text or bytes, by way of a file."""

import tempfile
from pathlib import Path

import hornbeam as hb


def read_frame(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table[1].csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hb.read_table(path, **options)


def read(content, **options):
    return read_frame(content, **options).to_dict(as_series=False)
