import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # Or scikit-learn skips one of its estimator checks.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "examples" / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interruptible():
    """Ctrl-C is lost if it lands in the callback that Hypothesis gives the garbage collector."""
    callbacks, gc.callbacks[:] = gc.callbacks[:], []
    yield
    gc.callbacks[:] = callbacks
