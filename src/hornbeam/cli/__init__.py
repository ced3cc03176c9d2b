"""The command line.

Each module in `commands` defines the command of its own name. It imports NumPy, Numba, Polars and whatever
needs them inside that function, so that `--help` is quick.
"""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from typing import Any

import click

from hornbeam import __version__
from hornbeam.cli import commands
from hornbeam.runtime.extras import MissingExtraError

_INTERRUPTED = 130  # As a shell reports Ctrl-C.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        """Bad input raises ValueError or OSError throughout the library. Here it becomes a message."""
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _WarningNotes()
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        except (ValueError, OSError, MemoryError, MissingExtraError) as error:
            raise click.ClickException(_explain(error)) from error


class _WarningNotes:
    """Shows each of the library's warnings once, as a plain note with no file and line."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        from hornbeam.cli.errors import in_shell_terms
        from hornbeam.cli.options import note

        text = message if isinstance(message, str) else in_shell_terms(message)
        if text not in self._shown:
            self._shown.add(text)
            note(f"Note: {text}")


def _explain(error: Exception) -> str:
    from hornbeam.cli.errors import in_shell_terms
    from hornbeam.model.conditions import printable

    if isinstance(error, OSError) and error.strerror:
        return printable(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    return printable(in_shell_terms(error))


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="hornbeam")
def hornbeam() -> None:
    """Decision trees from a table file: CSV, Excel, Parquet, Arrow, JSON lines or ARFF.

    \b
    Examples:
      hornbeam fit penguins.csv --target species -o penguins.hb
      hornbeam predict penguins.hb new.csv --proba -o scored.csv
      hornbeam compare penguins.csv --target species
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin while the file is read.
    # Numba makes very many objects that live to the end, and searching them for garbage slows a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    hornbeam(prog_name="hornbeam")
