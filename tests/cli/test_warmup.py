"""The wheel holds the kernels that `warmup` reaches, so that must be all of them."""

import subprocess
import sys

UNREACHED = """
import importlib, pkgutil
import hornbeam
from hornbeam.cli.warmup_fits import reach_kernels
from hornbeam.learn.cart.problem import Problem
from hornbeam.parameters.catalogue import MODELS
from hornbeam.runtime import jit
from hornbeam.runtime.kernels.registry import ROUTINES

reached, given, load = set(), set(), jit.load_entry_point

def note_and_load(function, arguments):
    reached.add(function)
    given.update((function.__module__, function.__name__, type(argument)) for argument in arguments)
    return load(function, arguments)

jit.load_entry_point = note_and_load
for model, tasks in MODELS.items():
    for task in tasks:
        reach_kernels(model, task)
for module in pkgutil.walk_packages(hornbeam.__path__, "hornbeam."):
    if module.name != "hornbeam.__main__":
        importlib.import_module(module.name)
for form in [Problem, *Problem.__subclasses__()]:  # The grower is compiled apart for each.
    assert ("hornbeam.learn.cart.growth", "_grow", form) in given, form
kernels = {routine.function for called_as, routine in ROUTINES.items() if called_as is not routine.function}
print(len(kernels), *(f"{kernel.__module__}.{kernel.__name__}" for kernel in kernels - reached))
"""


def test_warmup_reaches_every_kernel_but_the_clusters():
    done = subprocess.run([sys.executable, "-c", UNREACHED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    n_kernels, *unreached = done.stdout.split()
    assert int(n_kernels) > 50
    assert [name for name in unreached if not name.startswith("hornbeam.dask.")] == [], (
        "Add a call that reaches each to cli/warmup_fits.py."
    )
