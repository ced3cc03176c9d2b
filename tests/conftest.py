import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from shared_data import DATA, needs_data

from hornbeam.learn.auto.effort import EFFORTS

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # Or scikit-learn skips one of its estimator checks.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _fail_unexpected_skip(report):
    """CI installs all that the tests need, but for the reference data, which only developers have."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if DATA.is_dir() or reason != needs_data.kwargs["reason"]:
            report.outcome = "failed"
            report.longrepr = f"In CI no test may be skipped, but this one was: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_unexpected_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_unexpected_skip((yield))


@pytest.fixture(autouse=True)
def few_automatic_trees(monkeypatch):
    """`kinds.make` asks for the quick effort, and here that means as few trees as the other ensembles get."""
    monkeypatch.setitem(EFFORTS, "quick", EFFORTS["quick"]._replace(most_rounds=10, n_trees=10, haste=3.0))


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
