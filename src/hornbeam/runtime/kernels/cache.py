"""Machine code on disk, in files that are named by the fingerprint of what they hold.

A file never goes out of date, and is compressed with a checksum. So one that is damaged, or that another
process is still writing, merely counts as absent.
"""

import contextlib
import os
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

_GZIP = 31  # Selects the format with a CRC-32.
_PACKAGE = Path(__file__).parents[2]
SHIPPED = _PACKAGE / "machine_code"
"""Filled when a wheel is built."""


class MachineCode(NamedTuple):
    imports: list[str]  # The functions outside it that it calls.
    object_file: bytes


def read(name: str) -> MachineCode | None:
    for folder in [SHIPPED, *_folders()]:
        with contextlib.suppress(OSError, zlib.error):
            imports, _, object_file = zlib.decompress((folder / name).read_bytes(), _GZIP).partition(b"\n")
            return MachineCode(imports.decode().split(), object_file)
    return None


def write(name: str, code: MachineCode) -> bool:
    """To the first folder that will take it. If none will, the next process compiles it again."""
    content = zlib.compress(" ".join(code.imports).encode() + b"\n" + code.object_file, wbits=_GZIP)
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            return True
    return False


def _folders() -> list[Path]:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    first = Path(chosen, "hornbeam") if chosen else _PACKAGE / "__pycache__" / "machine_code"
    return [first, _users_cache() / "hornbeam"]


def _users_cache() -> Path:
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, "~/.cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual))
