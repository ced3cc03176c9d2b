"""Numba's environment variables, read without importing it."""

import os


def _is_on(name: str) -> bool:
    return os.environ.get(name, "") not in ("", "0")


INTERPRETED = _is_on("NUMBA_DISABLE_JIT")


def checks_bounds() -> bool:
    return _is_on("NUMBA_BOUNDSCHECK")
