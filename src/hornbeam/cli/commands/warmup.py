"""`hornbeam warmup`."""

import time

import click

from hornbeam.cli.options import note
from hornbeam.parameters.catalogue import MODELS


@click.command()
def warmup() -> None:
    """Compile every kernel now, for images and CI.

    Otherwise each is compiled when it is first needed. Either way it is kept on disk.

    \b
    Example, in a Dockerfile:
      RUN hornbeam warmup
    """
    from hornbeam.cli.exercise import exercise

    for model, tasks in MODELS.items():
        start = time.perf_counter()
        for task in tasks:
            exercise(model, task)
        note(f"{model}: ready in {time.perf_counter() - start:.1f} s")
