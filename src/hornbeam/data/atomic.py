"""Writing a file or a folder so that it is either whole or as it was.

The work goes into a hidden draft, which is renamed at the end. A killed process leaves its draft behind, and
the next one to write in that folder removes it.
"""

import contextlib
import itertools
import os
import platform
import secrets
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_ANY_DRAFT = ".hornbeam-"
_OUR_DRAFT = f"{_ANY_DRAFT}{zlib.crc32(platform.node().encode()):08x}-"  # Made on this machine.
_DAY = 24 * 3600
_MOST_NAMES_SEEN = 5000  # Or filling a folder with files would take quadratic time.


@contextlib.contextmanager
def replace_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only once all of it is on disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must not be replaced.
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    only_in_place = os.access(target, os.W_OK) and not os.access(target.parent, os.W_OK)
    with _draft(Path(tempfile.gettempdir()) if only_in_place else target.parent, Path.touch, path) as draft:
        with open(draft, "wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            _flush(file)
        try:
            os.replace(draft, target)
        except OSError:
            if not target.is_file():
                raise
            _copy_over(draft, target)  # A file that is mounted, as by `docker run -v`, cannot be replaced.


@contextlib.contextmanager
def fill_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft of a new or empty folder, whose files appear in `path` only once all are written."""
    target = Path(path).resolve()
    exists = target.is_dir()  # Then it may be mounted, and can be neither replaced nor renamed into.
    with _draft(target if exists else target.parent, Path.mkdir, path) as draft:
        yield draft
        if exists:
            for entry in list(draft.iterdir()):
                entry.rename(target / entry.name)
        else:
            draft.rename(target)


def is_draft(path: Path) -> bool:
    return path.name.startswith(_ANY_DRAFT) and path.suffix == ".part"


def _copy_over(draft: Path, target: Path) -> None:
    try:
        with open(draft, "rb") as whole, open(target, "wb") as file:
            shutil.copyfileobj(whole, file)
            _flush(file)
    except BaseException as error:
        kept = draft.rename(draft.with_name(f"{secrets.token_hex(4)}-{target.name}"))
        if isinstance(error, OSError):
            raise OSError(
                error.errno, f"{error.strerror}. The result is kept in {kept}", str(target)
            ) from None
        print(f"{target} is incomplete. The result is kept in {kept}.", file=sys.stderr)
        raise


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


@contextlib.contextmanager
def _draft(folder: Path, create: Callable[[Path], None], known_as: str | os.PathLike[str]) -> Iterator[Path]:
    _remove_abandoned_drafts(folder)
    draft = folder / f"{_OUR_DRAFT}{secrets.token_hex(8)}.part"
    try:
        while True:
            create(draft)
            with _lock(draft, wait=True):
                if draft.exists():  # Until it was locked, another process could take it for abandoned.
                    yield draft
                    return
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(known_as)) from None
        raise
    finally:
        _remove(draft)


def _remove_abandoned_drafts(folder: Path) -> None:
    """Locks may not reach across machines, so another machine's draft must also be a day old."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        names = (entry.name for entry in itertools.islice(entries, _MOST_NAMES_SEEN))
        for draft in filter(is_draft, (folder / name for name in names if name.startswith("."))):
            with contextlib.suppress(OSError), _lock(draft, wait=False) as locked:
                is_ours = locked and draft.name.startswith(_OUR_DRAFT)
                if is_ours or draft.stat().st_mtime < time.time() - _DAY:
                    _remove(draft)


@contextlib.contextmanager
def _lock(path: Path, wait: bool) -> Iterator[bool]:
    """A lock that ends with its process. Gives False where there are none, and raises if another holds it."""
    with contextlib.ExitStack() as stack:
        locked = False
        try:
            if sys.platform != "win32":
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
                locked = True
        except BlockingIOError:
            raise
        except OSError:
            pass
        yield locked


def _remove(draft: Path) -> None:
    with contextlib.suppress(OSError):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()
