"""Lists of 64-bit words in few bytes.

A list is stored in planes: every word's first byte, then every word's second, and so on. Planes of zeros are left
out, and the others, each of like bytes, compress well.
"""

import numpy as np

from hornbeam.runtime.jit import kernel, unsigned


def to_planes(words: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes for lists that lie in rows of `words`, and where each plane ends among them."""
    head = np.zeros(len(counts), "<u8")
    data = np.empty(head.nbytes + 8 * counts.sum(), np.uint8)
    _split(words, counts, head, data[head.nbytes :])
    data[: head.nbytes] = head.view(np.uint8)
    ends = head.nbytes + np.cumsum(counts.repeat(np.bitwise_count(head & 255)))
    return data[: ends[-1] if len(ends) else head.nbytes], ends


def from_planes(data: bytes | memoryview, words: np.ndarray) -> np.ndarray:
    """Fill the rows of `words`, and return each list's length."""
    head = np.frombuffer(data, "<u8", len(words)).copy()
    counts = (head >> 8).astype(np.int64)
    planes = np.frombuffer(data, np.uint8, offset=head.nbytes)
    if counts.max() > words.shape[1] or counts @ np.bitwise_count(head & 255) != len(planes):
        raise ValueError("its trees' sizes are not valid.")
    _join(planes, head, words)
    return counts


@kernel
def _split(words: np.ndarray, counts: np.ndarray, head: np.ndarray, planes: np.ndarray) -> None:
    """A list's head is its length, and below that a byte with a bit for each plane that is stored."""
    start = 0
    for row in range(len(counts)):
        listed = words[row, : counts[row]]
        anywhere = unsigned(0)
        for at in range(len(listed)):
            anywhere |= listed[at]
        head[row] = len(listed) << 8
        for byte in range(8):
            shift = unsigned(8 * byte)
            plane = planes[start:]
            if anywhere >> shift & unsigned(255):
                for at in range(len(listed)):
                    plane[at] = listed[at] >> shift
                head[row] |= 1 << byte
                start += len(listed)


@kernel
def _join(planes: np.ndarray, head: np.ndarray, words: np.ndarray) -> None:
    start = 0
    for row in range(len(head)):
        listed = words[row, : head[row] >> 8]
        for at in range(len(listed)):
            listed[at] = 0
        for byte in range(8):
            shift = unsigned(8 * byte)
            plane = planes[start:]
            if head[row] >> byte & 1:
                for at in range(len(listed)):
                    listed[at] |= unsigned(plane[at]) << shift
                start += len(listed)
