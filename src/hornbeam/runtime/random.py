"""Random numbers as a pure function of a seed and a position (SplitMix64).

With no generator state to share, a node draws the same numbers whichever thread reaches it, and when.
"""

from hornbeam.runtime.jit import inline, signed, unsigned


@inline
def draw(seed: int, position: int) -> int:
    """63 random bits, which can seed further draws."""
    bits = unsigned(seed) + unsigned(position + 1) * unsigned(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return signed((bits ^ (bits >> unsigned(31))) >> unsigned(1))


@inline
def draw_below(seed: int, position: int, limit: int) -> int:
    """An integer in [0, limit), for a limit up to 2**31."""
    return ((draw(seed, position) >> 31) * limit) >> 32


@inline
def draw_fraction(seed: int, position: int) -> float:
    """A float in [0, 1)."""
    return (draw(seed, position) >> 10) * 2.0**-53
