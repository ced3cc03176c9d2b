"""Importing a package that is installed only with one of Hornbeam's extras."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """Its message says what to install."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"{purpose} needs {module}: pip install 'hornbeam[{extra}]'") from error
