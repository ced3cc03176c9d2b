"""The functions that compiled code may call, noted as their modules are imported."""

import linecache
from collections.abc import Callable
from typing import Any, NamedTuple


class Routine(NamedTuple):
    function: Callable[..., Any]
    force_inline: bool
    module_lines: list[str]  # As imported: the file may be replaced while the process runs.


ROUTINES: dict[Callable[..., Any], Routine] = {}


def add(function: Callable[..., Any], called_as: Callable[..., Any], force_inline: bool = False) -> None:
    path = function.__code__.co_filename
    linecache.checkcache(path)
    routine = Routine(function, force_inline, linecache.getlines(path, function.__globals__))
    ROUTINES[function] = routine
    ROUTINES[called_as] = routine
