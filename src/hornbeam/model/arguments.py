"""Checking the counts that a model's methods are given."""

import math
import numbers


def check_count(name: str, value: object, least: int, most: float = math.inf) -> None:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be an integer {limits}, not {value!r}.")
