"""Checks on an output path, made before the work begins."""

import contextlib
import os
import sys


def check_destination(path: str | None, *inputs: str | None) -> None:
    """Refuse a path in no folder, or one that leads to an input, by whatever link."""
    if path is None:
        return
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise ValueError(f"{path} cannot be written: there is no folder {folder}.")
    if not os.path.isfile(path):
        return
    for source in filter(None, inputs):
        with contextlib.suppress(OSError):  # Standard input need not be a file.
            if os.path.samestat(os.stat(path), os.stat(sys.stdin.fileno() if source == "-" else source)):
                raise ValueError(f"{path} is an input, so it will not be written over. Choose another name.")
