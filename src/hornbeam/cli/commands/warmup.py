"""`hornbeam warmup`."""

import time
import warnings

import click

from hornbeam.cli.options import note
from hornbeam.parameters.catalogue import MODELS
from hornbeam.runtime.kernels.processors import FAMILIES, Family, usable_families
from hornbeam.runtime.threads import count_threads

_FIRST = ("cart", "boosting", "id3")
"""Each has a grower of its own, so they start side by side. Further processes would only repeat their work."""


@click.command()
@click.option(
    "--processor",
    "processors",
    type=click.Choice([*(family.name for family in FAMILIES), "all"]),
    multiple=True,
    help="A family of processors to compile for, if not this machine's. Repeat it for several.",
)
def warmup(processors: tuple[str, ...]) -> None:
    """Compile every kernel that is not on disk yet, for images and CI.

    Otherwise each is compiled when it is first needed. A machine uses the fastest code that it can run.

    \b
    Example, in the Dockerfile of an image that may run on any processor:
      RUN hornbeam warmup --processor all
    """
    import joblib

    families = [family for family in FAMILIES if {family.name, "all"} & set(processors)]
    models = sorted(MODELS, key=lambda model: _FIRST.index(model) if model in _FIRST else len(_FIRST))
    n_processes = min(count_threads(None), len(models), len(_FIRST))
    jobs = (joblib.delayed(_warm_up)(model, families or usable_families()[:1]) for model in models)
    for message in joblib.Parallel(n_processes, batch_size=1, return_as="generator_unordered")(jobs):
        note(message)


def _warm_up(model: str, families: list[Family]) -> str:
    from hornbeam.cli.warmup_fits import reach_kernels
    from hornbeam.runtime.kernels.loader import compiling_for

    start = time.perf_counter()
    # What the small fits would say of their own tables is of no interest.
    with compiling_for(families), warnings.catch_warnings(action="ignore"):
        for task in MODELS[model]:
            reach_kernels(model, task)
    return f"{model}: ready in {time.perf_counter() - start:.1f} s"
