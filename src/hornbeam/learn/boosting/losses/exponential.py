"""exp of whole arrays. Without AVX-512, NumPy takes their floats one at a time, four times as slowly."""

import math

import numpy as np

from hornbeam.runtime.jit import inline
from hornbeam.runtime.row_passes import row_pass

LARGEST_EXPONENT = 700.0

_LOG_2_HIGH = 0.693147180369123816490  # Its multiples are exact.
_LOG_2_LOW = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52  # Adding it leaves the nearest integer in a float's low bits.
_PER_LOG_2 = 1 / math.log(2)


@inline
def exp(x: float) -> float:
    """e^x = 2^k e^r, where k is the nearest multiple of log 2. It has no branch, so loops over it are vectorised.

    x counts as no further from 0 than LARGEST_EXPONENT.
    """
    x = x if x < LARGEST_EXPONENT else LARGEST_EXPONENT
    x = x if x > -LARGEST_EXPONENT else -LARGEST_EXPONENT
    rounded = x * _PER_LOG_2 + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    # Pade's quotient of two polynomials of degree 6, which differ only in the sign of their odd terms.
    r2 = r * r
    r4 = r2 * r2
    even = (1 + r2 * (5 / 44)) + r4 * (1 / 792 + r2 * (1 / 665280))
    odd = r * ((1 / 2 + r2 * (1 / 66)) + r4 * (1 / 15840))
    two_to_the_k = np.int64(np.float64(rounded).view(np.int64) + 1023 << 52).view(np.float64)
    return (even + odd) / (even - odd) * two_to_the_k


@row_pass
def write_exp(rows: range, exponents: np.ndarray, factor: float, out: np.ndarray) -> None:
    """out = exp(factor * exponents)"""
    for row in rows:
        out[row] = exp(factor * exponents[row])
