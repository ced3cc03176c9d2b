"""One pass over the bytes of delimited text, for what Polars does not check or tell.

It looks at 64 bytes at once, as integers with a bit for each. Shifting one down lines each byte up with the next.

    bytes     1,"a,b",2
    quotes    001000100
    inside    001111000    Each bit is the exclusive or of the quotes up to it.
    bare      100000001    The bytes of cells without quotes. None may touch a quote.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.runtime.bits import count_ones
from hornbeam.runtime.jit import inline, kernel
from hornbeam.runtime.lanes import Lanes, bits_of
from hornbeam.runtime.simd import load_window

_WINDOW = 64
_STEP = _WINDOW - 3  # The last three bytes are only looked ahead to.
_NEWLINE, _RETURN, _SPACE, _COMMA, _DASH, _ZERO, _NINE, _COLON = b"\n\r ,-09:"
# In UTF-8, each character beyond ASCII begins with a byte from 0xC2 on. Lanes are signed, so those are negative.
_FIRST_BYTES = (0xC2 - 256, -1)
_LATIN = (0xC3 - 256, 0xCB - 256)
_CYRILLIC = (0xD0 - 256, 0xD1 - 256)
_CHINESE = (0xE4 - 256, 0xE9 - 256)


class Scan(NamedTuple):
    n_rows: int
    n_separators: int  # Outside quotes.
    n_returns: int
    has_stray_quote: bool  # One that neither begins nor ends a cell. A doubled quote does both.
    has_empty_text: bool
    has_padded_digits: bool  # A cell may be like 007, which as an integer loses its zeros.
    is_clean: bool  # It is certain that `text.clean` would change no cell.


def scan(codes: np.ndarray, separator: str, quote: str) -> Scan:
    """Of UTF-8 that ends without a newline."""
    return _scan(codes, ord(separator), ord(quote), np.empty(_WINDOW, np.uint8))


@kernel
def _scan(codes: np.ndarray, separator: int, quote: int, scratch: np.ndarray) -> Scan:
    n_rows = n_separators = n_returns = 0
    strays = empties = padded = unclean = 0
    still_inside = 0  # All bits, if a quote is open where the window begins.
    for start in range(-1, len(codes), _STEP):
        window = _window_at(codes, start, scratch)
        own = (1 << min(_STEP, len(codes) - start)) - 1
        quotes = bits_of(window == quote)
        inside = _running_parity(quotes) ^ still_inside
        still_inside = -(inside >> (_STEP - 1) & 1)
        separators = bits_of(window == separator) & ~inside
        newlines = bits_of(window == _NEWLINE) & ~inside
        returns = bits_of(window == _RETURN)
        n_rows += count_ones(newlines & own)
        n_separators += count_ones(separators & own)
        n_returns += count_ones(returns & own)

        edges = separators | newlines | returns & ~inside | quotes
        strays |= _touching(~(edges | inside), quotes) & own
        empties |= quotes & inside & quotes >> 1 & own
        padded |= _before_padded_digits(window, separators) & own
        spaces = bits_of(window == _SPACE) & ~separators
        unclean |= (_touching(spaces, edges) | _unusual(window) & ~edges) & own
    return Scan(
        n_rows, n_separators, n_returns, strays | still_inside != 0, empties != 0, padded != 0, unclean == 0
    )


@inline
def _window_at(codes: np.ndarray, start: int, scratch: np.ndarray) -> Lanes:
    """As if newlines went before and after the bytes."""
    if 0 <= start <= len(codes) - _WINDOW:
        return load_window(codes, start)
    for at in range(_WINDOW):
        scratch[at] = codes[start + at] if 0 <= start + at < len(codes) else _NEWLINE
    return load_window(scratch, 0)


@inline
def _running_parity(bits: int) -> int:
    for shift in (1, 2, 4, 8, 16, 32):
        bits ^= bits << shift
    return bits


@inline
def _touching(some: int, others: int) -> int:
    """The first byte of each pair that has one of both kinds."""
    return some & others >> 1 | others & some >> 1


@inline
def _within(window: Lanes, ends: tuple[int, int]) -> int:
    return bits_of((window >= ends[0]) & (window <= ends[1]))


@inline
def _before_padded_digits(window: Lanes, separators: int) -> int:
    """Such as 007, but not 09:30 or 01/02."""
    breaks = separators | _within(window, (0, _COMMA))  # Line ends, spaces, quotes and + too.
    digits = _within(window, (_ZERO, _NINE))
    date_marks = _within(window, (_DASH, _COLON)) & ~digits
    return breaks & bits_of(window == _ZERO) >> 1 & digits >> 2 & ~date_marks >> 3


@inline
def _unusual(window: Lanes) -> int:
    """Control characters, and those that may be odd spaces or loose accents."""
    letters = _within(window, _LATIN) | _within(window, _CYRILLIC) | _within(window, _CHINESE)
    return _within(window, (0, _SPACE - 1)) | _within(window, _FIRST_BYTES) & ~letters
