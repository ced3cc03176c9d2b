"""Universal Binary JSON, as XGBoost writes it. An array of one type of number becomes a NumPy array."""

import struct
from typing import Any

import numpy as np

from hornbeam.converters.errors import expect

_INTEGERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q"}
_FORMATS = {marker: struct.Struct(code) for marker, code in (_INTEGERS | {b"d": ">f", b"D": ">d"}).items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def is_ubjson(content: bytes) -> bool:
    """An object's first key begins with its length, where in JSON it begins with a quote."""
    return content[:1] == b"{" and content[1:2] in _INTEGERS


def decode(content: bytes) -> Any:
    return _Reader(content).value()


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._position = 0

    def value(self) -> Any:
        marker = self._take(1)
        if number := _FORMATS.get(marker):
            return number.unpack(self._take(number.size))[0]
        if marker == b"{":
            return self._object()
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        expect(marker in _CONSTANTS, f"byte {self._position - 1:,} begins no value")
        return _CONSTANTS[marker]

    def _object(self) -> dict[str, Any]:
        members = {}
        while not self._skip(b"}"):
            key = self._text()
            members[key] = self.value()
        return members

    def _array(self) -> np.ndarray | list[Any]:
        if self._skip(b"$"):
            number = _FORMATS[self._take(1)]
            expect(self._skip(b"#"), "an array has no length")
            return np.frombuffer(self._take(self._length() * number.size), number.format)
        if self._skip(b"#"):
            return [self.value() for _ in range(self._length())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value())
        return items

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        length = self.value()
        expect(isinstance(length, int) and length >= 0, "a length is not a count")
        return length

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._position)
        if found:
            self._position += 1
        return found

    def _take(self, size: int) -> bytes:
        start = self._position
        self._position += size
        expect(self._position <= len(self._content), "it is cut short")
        return self._content[start : self._position]
