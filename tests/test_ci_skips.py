"""In CI, a skip that nobody expected fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest
from shared_data import needs_data

@needs_data
def test_with_data(): pass

def test_with_a_program(): pytest.skip("it is not installed")

@pytest.mark.xfail
def test_known_fault(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "summary"), [("true", "1 failed, 1 skipped, 1 xfailed, 1 error"), ("", "3 skipped, 1 xfailed")]
)
def test_only_absent_reference_data_excuses_a_skip(tmp_path, ci, summary):
    folder = tmp_path / "checkout" / "tests"
    folder.mkdir(parents=True)
    for name in ("conftest.py", "shared_data.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    (folder / "test_some.py").write_text(TESTS)
    (folder / "test_all.py").write_text("import pytest; pytest.importorskip('an_absent_package')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"CI": ci}, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(summary)
