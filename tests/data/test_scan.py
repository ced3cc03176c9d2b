"""The pass over a text file's bytes, against regular expressions."""

import csv
import io
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hornbeam.data.files import scan as scanning
from hornbeam.data.files.text import clean
from hornbeam.runtime.kernels.interpreter import interpret

CELLS = ["", "7", "0", "a b", "é", "0.5", "09:30", "007", " a", "a ", "a\u0301", "a\u00a0b", "a\t", "x" * 59]
QUOTED = ['""', '"a, b"', '"a\nb"', '"a""b"', '"a "', '"\r"', '"' + "x" * 61 + '"']
ROWS = st.lists(st.lists(st.sampled_from(CELLS + QUOTED), min_size=2, max_size=4), min_size=1, max_size=6)


def scan(text):
    return scanning.scan(np.frombuffer(text.encode(), np.uint8), ",", '"')


@settings(max_examples=300)
@given(ROWS, st.sampled_from(["\n", "\r\n"]))
def test_it_finds_what_a_reader_would(rows, end):
    text = end.join(map(",".join, rows))
    found = scan(text)
    assert found.n_rows == len(rows)
    assert found.n_separators == sum(len(row) - 1 for row in rows)
    assert found.n_returns == text.count("\r")
    assert not found.has_stray_quote
    assert found.has_empty_text == any('""' in row for row in rows)
    assert found.has_padded_digits == ("007" in text)
    cells = pl.Series(
        [cell or None for row in csv.reader(io.StringIO(text)) for cell in row], dtype=pl.String
    )
    assert found.is_clean == (clean(cells).equals(cells) and '"a\nb"' not in text)


@settings(max_examples=300)
@given(st.integers(0, 130), st.text('",a\n', max_size=8))
def test_a_stray_quote_is_found_wherever_windows_meet(n_before, tail):
    text = "," * n_before + tail
    cell = r'(?:"(?:[^"]|"")*"|[^",\n]*)'
    assert scan(text).has_stray_quote == (not re.fullmatch(rf"{cell}(?:[,\n]{cell})*", text))


def test_no_character_that_passes_for_clean_is_changed():
    characters = [chr(code) for code in range(0xD800) if chr(code) not in '",\r\n']
    passed = pl.Series([cell for c in characters if scan(cell := f"{c}e{c}").is_clean])
    assert {"éeé", "яeя", "路e路"} <= set(passed)
    assert clean(passed).equals(passed)


@pytest.mark.parametrize("n_before", [0, 58, 61, 64])
def test_plain_python_agrees(n_before):
    text = "x" * n_before + ',"a,\n""b",007\r\n' * 9 + ' é,""'
    arguments = (np.frombuffer(text.encode(), np.uint8), ord(","), ord('"'), np.empty(64, np.uint8))
    assert interpret(scanning._scan.__wrapped__)(*arguments) == scan(text)
