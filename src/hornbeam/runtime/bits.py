"""Counting an integer's bits, in one instruction. It is taken to have 64, whatever its type."""

_ALL = 2**64 - 1


def leading_zeros(word: int) -> int:
    return 64 - (int(word) & _ALL).bit_length()


def trailing_zeros(word: int) -> int:
    """The place of the lowest bit that is set, or 64 if none is."""
    bits = int(word) | 1 << 64
    return (bits & -bits).bit_length() - 1


def count_ones(word: int) -> int:
    return (int(word) & _ALL).bit_count()
