"""The two ways in which a conversion fails: the model cannot be expressed, or it is damaged."""

import contextlib
import struct
from collections.abc import Iterator


class Unsupported(Exception):
    """Its text is the reason, which follows "Cannot convert ...: "."""


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


@contextlib.contextmanager
def damage_reported(name: str) -> Iterator[None]:
    """A reader takes each field to be there and of its type, so any error of lookup or type means damage."""
    try:
        yield
    except Unsupported as reason:
        raise ValueError(f"Cannot convert {name}: {reason}.") from None
    except KeyError as error:
        raise ValueError(f"Cannot convert {name}, which is damaged: it lacks {error}.") from error
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise ValueError(f"Cannot convert {name}, which is damaged: {str(error).rstrip('.')}.") from error
