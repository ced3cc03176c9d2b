"""Numbering texts by a hash table over their bytes, with no Python object for a cell.

A text is hashed and compared in *pieces* of 32 bytes, each an octet of 32-bit words, with zeros after its end.
Nearly every category is one piece, so its length decides no branch, and the processor has none to guess wrongly:

    data     y e s n o n o y e s ...      32 bytes from the cell's start
    mask     1 1 1 0 0 0 0 0 0 0 ...      for its length
    piece    y e s 0 0 0 0 0 0 0 ...
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hornbeam.data.text_buffers import VIEW_BYTES, Chunk, Strings, Views
from hornbeam.runtime.jit import inline, kernel, signed, unsigned
from hornbeam.runtime.lanes import Lanes, bits_of, lane_sum, octet, where
from hornbeam.runtime.memory import ArrayAt
from hornbeam.runtime.simd import load_octet, store, stretch

NULL = -1
ABSENT = -2

_PIECE = 32  # Bytes.
_MASKS = np.tril(np.full((_PIECE + 1, _PIECE), -1, np.int8), -1).view(np.int32).ravel()
_FACTORS = np.array([pow(48271, power, 2**31 - 1) | 1 for power in range(2, 10)], np.int32)  # Any odd ones.
_LONGEST_IN_A_VIEW = 12
_FIRST_CAPACITY = 256
_CELLS_AT_A_TIME = 64
_ENTRY = np.dtype([("start", np.int64), ("length", np.int64)])  # In words, and in bytes.
_bytes_of = ArrayAt("address", np.dtype(np.uint8), ("size",))


class Dictionary(NamedTuple):
    """Texts, numbered from 0 as they were met."""

    slots: np.ndarray  # The hash table: a number plus one, or 0.
    entries: np.ndarray  # By number, and one more, which says where the next text would start.
    words: np.ndarray  # The texts' pieces.
    size: np.ndarray  # Its one item is how many texts there are.

    def texts(self) -> list[str]:
        entries = self.entries[: self.size[0] + 1]
        data = self.words[: entries["start"][-1]].tobytes()
        starts = self.words.itemsize * entries["start"][:-1]
        stops = starts + entries["length"][:-1]
        return [
            data[start:stop].decode() for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        ]

    def prefixes(self) -> np.ndarray:
        """Each text's first eight bytes as an integer. Where two differ, they are in the order of their texts."""
        return self.words.view(">u8")[self.entries["start"][: self.size[0]] // 2].astype(np.uint64)


def number_texts(chunks: Callable[[], Iterable[Chunk]], n_cells: int) -> tuple[Dictionary, np.ndarray]:
    """A column's distinct texts, and each cell's number among them, or NULL."""
    numbers = np.empty(n_cells, np.intp)
    capacity = _FIRST_CAPACITY
    while not _number_chunks(dictionary := _with_room(capacity, n_cells), chunks(), True, numbers):
        capacity *= 8
    return dictionary, numbers


def find_texts(dictionary: Dictionary, chunks: Iterable[Chunk], n_cells: int) -> np.ndarray:
    """Each cell's number, or NULL, or ABSENT. Threads may share the dictionary."""
    numbers = np.empty(n_cells, np.intp)
    _number_chunks(dictionary, chunks, False, numbers)
    return numbers


def _with_room(capacity: int, n_cells: int) -> Dictionary:
    """For so many texts of two pieces. Most slots stay free, since a collision costs as much as several cells."""
    n_texts = min(capacity, n_cells)
    return Dictionary(
        np.zeros(2 << max(n_texts, _FIRST_CAPACITY).bit_length(), np.uint32),
        np.zeros(n_texts + 1, _ENTRY),
        np.empty(16 * capacity, np.int32),
        np.zeros(1, np.int64),
    )


def _number_chunks(dictionary: Dictionary, chunks: Iterable[Chunk], adds: bool, numbers: np.ndarray) -> bool:
    """False as soon as a text finds no room."""
    scratch = np.empty(_PIECE, np.uint8)
    for chunk in chunks:
        number: Callable[..., bool] = _number_strings if type(chunk) is Strings else _number_views
        if not number(dictionary, chunk, adds, scratch, numbers):
            return False
        numbers = numbers[chunk.n_cells :]
    return True


def _numbering(locate: Callable[..., tuple[np.ndarray, int, int]]) -> Callable[..., bool]:
    """The kernel for one layout. The usual cells have a loop to themselves, whose values fit in registers."""

    @kernel
    def number_cells(
        dictionary: Dictionary, chunk: Chunk, adds: bool, scratch: np.ndarray, numbers: np.ndarray
    ) -> bool:
        for first in range(0, chunk.n_cells, _CELLS_AT_A_TIME):
            rows = range(unsigned(first), unsigned(min(first + _CELLS_AT_A_TIME, chunk.n_cells)))
            least = 0
            for row in rows:
                data, start, length = locate(chunk, unsigned(chunk.first) + row)
                numbers[row] = _find_quickly(dictionary, data, start, length)
                least = min(least, numbers[row])
            if least < 0 or len(chunk.validity):
                for row in rows:
                    if _is_null(chunk.validity, unsigned(chunk.first) + row):
                        numbers[row] = NULL
                    elif numbers[row] == ABSENT:
                        data, start, length = locate(chunk, unsigned(chunk.first) + row)
                        numbers[row] = _find(dictionary, data, start, length, adds, scratch)
                        if adds and numbers[row] == ABSENT:
                            return False
        return True

    return number_cells


@inline
def _locate_string(chunk: Strings, cell: int) -> tuple[np.ndarray, int, int]:
    """A cell's buffer, start and length."""
    start = chunk.offsets[cell]
    return chunk.data, start, chunk.offsets[cell + unsigned(1)] - start


@inline
def _locate_view(chunk: Views, cell: int) -> tuple[np.ndarray, int, int]:
    view = stretch(chunk.views, 4 * signed(cell), 4)
    length = signed(view[0])
    is_apart = length > _LONGEST_IN_A_VIEW
    buffer = where(is_apart, view[2] + 1, 0)
    start = where(is_apart, signed(view[3]), VIEW_BYTES * signed(cell) + 4)
    return _bytes_of(chunk.buffers[min(unsigned(buffer), unsigned(len(chunk.buffers) - 1))]), start, length


_number_strings = _numbering(_locate_string)
_number_views = _numbering(_locate_view)


@inline
def _is_null(validity: np.ndarray, cell: int) -> bool:
    byte = cell >> unsigned(3)
    return byte < unsigned(len(validity)) and not validity[byte] >> (cell & unsigned(7)) & unsigned(1)


@inline
def _find_quickly(dictionary: Dictionary, data: np.ndarray, start: int, length: int) -> int:
    """The number of a text of one piece that is in the first slot tried, and ABSENT for any other."""
    if unsigned(length) > unsigned(_PIECE) or not 0 <= start <= len(data) - _PIECE:
        return ABSENT
    piece = _load_piece(data, start, length)
    found = dictionary.slots[_first_slot(dictionary, _mix(piece), length)]
    if found:
        entry = dictionary.entries[found - unsigned(1)]
        if entry.length == length and _holds(dictionary, entry.start, piece):
            return signed(found) - 1
    return ABSENT


@inline
def _find(
    dictionary: Dictionary, data: np.ndarray, start: int, length: int, adds: bool, scratch: np.ndarray
) -> int:
    """The number of any text. A new one is ABSENT, unless this `adds` it and there is room."""
    if start < 0 or not 0 <= length <= len(data) - start:
        raise ValueError("A column of text is damaged: a cell lies outside its Arrow buffer.")
    n_pieces = max((length + _PIECE - 1) // _PIECE, 1)
    mixed = octet(0)
    for place in range(n_pieces):
        mixed = _mix(mixed ^ _piece(data, start, length, place, scratch))
    slot = _first_slot(dictionary, mixed, length)
    while dictionary.slots[slot]:
        number = signed(dictionary.slots[slot]) - 1
        entry = dictionary.entries[number]
        if entry.length == length:
            for place in range(n_pieces):
                if not _holds(
                    dictionary, entry.start + 8 * place, _piece(data, start, length, place, scratch)
                ):
                    break
            else:
                return number
        slot = (slot + unsigned(1)) & unsigned(len(dictionary.slots) - 1)

    number = dictionary.size[0]
    entry = dictionary.entries[number]
    stop = entry.start + 8 * n_pieces
    if not adds or number + 1 == len(dictionary.entries) or stop > len(dictionary.words):
        return ABSENT
    for place in range(n_pieces):
        store(dictionary.words, entry.start + 8 * place, _piece(data, start, length, place, scratch))
    entry.length = length
    dictionary.entries[number + 1].start = stop
    dictionary.slots[slot] = number + 1
    dictionary.size[0] = number + 1
    return number


@inline
def _piece(data: np.ndarray, start: int, length: int, place: int, scratch: np.ndarray) -> Lanes:
    """One of a text's pieces. Where a load would pass the buffer's end, its bytes are copied first."""
    at = start + _PIECE * place
    size = min(length - _PIECE * place, _PIECE)
    if at <= len(data) - _PIECE:
        return _load_piece(data, at, size)
    for byte in range(unsigned(size)):
        scratch[byte] = data[unsigned(at) + byte]
    return _load_piece(scratch, 0, size)


@inline
def _load_piece(data: np.ndarray, start: int, size: int) -> Lanes:
    return load_octet(stretch(data, start, _PIECE).view(np.int32), 0) & load_octet(_MASKS, 8 * size)


@inline
def _mix(piece: Lanes) -> Lanes:
    spread = piece * load_octet(_FACTORS, 0)
    return spread ^ (spread >> 15)


@inline
def _first_slot(dictionary: Dictionary, mixed: Lanes, length: int) -> int:
    hashed = unsigned(lane_sum(mixed) + length) * unsigned(0x9E3779B97F4A7C15)
    return hashed >> unsigned(32) & unsigned(len(dictionary.slots) - 1)


@inline
def _holds(dictionary: Dictionary, start: int, piece: Lanes) -> bool:
    return bits_of(load_octet(dictionary.words, start) != piece) == 0
