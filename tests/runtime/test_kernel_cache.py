"""Machine code on disk, as new processes meet it."""

import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from elftools.elf.elffile import ELFFile
from kinds import make, mixed_table

import hornbeam as hb
from hornbeam.runtime.kernels import cache, loader
from hornbeam.runtime.kernels.processors import FAMILIES

CALLEE = """
from hornbeam.runtime.jit import routine

STEP = 1

@routine
def advance(number):
    return number + STEP

def unrelated():
    return 0
"""
CALLER = """
from callee import advance
from hornbeam.runtime.jit import kernel

@kernel
def answer(number):
    return advance(number)
"""
ASK = "import caller, sys; print(caller.answer(1), 'compiled' if 'numba' in sys.modules else 'read')"


@pytest.fixture
def run(tmp_path):
    """Run code in a new process, which has the two modules above and a cache of its own."""
    (tmp_path / "callee.py").write_text(CALLEE)
    (tmp_path / "caller.py").write_text(CALLER)
    own = {
        "NUMBA_CACHE_DIR": tmp_path / "cache",
        "XDG_CACHE_HOME": tmp_path / "home",
        "PYTHONDONTWRITEBYTECODE": 1,
    }

    def run(code=ASK, **changes):
        environment = os.environ | {name: str(value) for name, value in (own | changes).items()}
        command = [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return (done.stdout + done.stderr).strip()

    return run


def files_in(folder):
    return sorted(folder.rglob("*.gz"))


def test_a_kernel_is_compiled_again_only_if_what_it_reaches_has_changed(run, tmp_path):
    assert [run(), run()] == ["2 compiled", "2 read"]
    for old, new, expected in [
        ("return 0", "return 5", "2 read"),
        ("STEP = 1", "# Lower in its file.\nSTEP = 1", "2 read"),
        ("STEP = 1", "STEP = 2", "3 compiled"),
        ("number + STEP", "number - STEP", "0 compiled"),
    ]:
        (tmp_path / "callee.py").write_text(CALLEE.replace(old, new))
        assert run() == expected


def test_a_file_that_is_replaced_under_a_running_process_leaves_no_wrong_code(run):
    edit = f"import caller; open('callee.py', 'w').write({CALLEE.replace('+', '-')!r}); "
    assert [run(edit + ASK), run()] == ["2 compiled", "0 compiled"]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-9], lambda data: data[:200] + bytes(100) + data[300:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_file_is_compiled_again(run, tmp_path, damage):
    run()
    (file,) = files_in(tmp_path)
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == ["2 compiled", "2 read"]


READ_ONLY = """
import pathlib
def refuse(path, *_, write=pathlib.Path.write_bytes, **__):
    if "home" not in path.parts[-3:]:
        raise PermissionError
    write(path, *_)
pathlib.Path.write_bytes = refuse
"""


@pytest.mark.parametrize("in_package", [False, True])
def test_a_filled_folder_is_read_by_one_who_cannot_write_there(run, tmp_path, in_package):
    """Permissions do not stop root, so the refusal is staged."""
    shutil.copytree(
        Path(hb.__file__).parent, tmp_path / "hornbeam", ignore=shutil.ignore_patterns("__pycache__")
    )
    where = {"NUMBA_CACHE_DIR": ""} if in_package else {}
    assert [run(**where), run(READ_ONLY + ASK, **where)] == ["2 compiled", "2 read"]
    assert len(files_in(tmp_path / ("hornbeam/__pycache__" if in_package else "cache"))) == 1
    another = READ_ONLY + ASK.replace("(1)", "(1.5)")
    assert [run(another, **where), run(another, **where)] == ["2.5 compiled", "2.5 read"]
    assert len(files_in(tmp_path / "home")) == 1


def test_kernels_run_where_nothing_can_be_written(run, tmp_path):
    nowhere = tmp_path / "callee.py"  # A file in a folder's place stops even root.
    assert run(NUMBA_CACHE_DIR=nowhere, XDG_CACHE_HOME=nowhere) == "2 compiled"
    assert not files_in(tmp_path)


def test_processes_that_start_together_leave_a_sound_cache(run):
    with ThreadPoolExecutor(2) as pool:
        assert {printed.split()[0] for printed in pool.map(run, [ASK] * 2)} == {"2"}
    assert run() == "2 read"


def test_code_built_for_every_family_serves_each_processor_with_the_best_that_fits(run, tmp_path):
    build = """
from hornbeam.runtime.kernels import loader, processors
import caller
with loader.compiling_for(processors.FAMILIES):
    caller.answer(1)
"""
    run(build)
    assert len(files_in(tmp_path)) == len(FAMILIES)
    spy = """
from hornbeam.runtime.kernels import cache
read = cache.read
cache.read = lambda name: (code := read(name)) and (print(name.split(".")[1], end=" ") or code)
"""
    present = llvm.get_host_cpu_features()
    usable = [family.name for family in FAMILIES if all(present[name] for name in family.features)]
    assert run(spy + ASK, HORNBEAM_PROCESSOR="baseline") == "baseline 2 read"
    for name in usable:
        assert run(spy + ASK, HORNBEAM_PROCESSOR="") == f"{name} 2 read"
        next(tmp_path.rglob(f"*.{name}.gz")).unlink()
    assert run() == "2 compiled"


WORKSPACE = """
from typing import NamedTuple
from hornbeam.runtime.jit import kernel, routine
from hornbeam.runtime.reference import by_reference

class Workspace(NamedTuple):
    {}: int
    {}: int

@routine
def first(work):
    return work.a

@kernel
def answer(fields):
    return first(by_reference(fields))
"""


def test_like_named_kernels_and_types_from_two_processes_work_in_a_third(run, tmp_path):
    (tmp_path / "one.py").write_text(WORKSPACE.format("a", "b"))
    (tmp_path / "two.py").write_text(WORKSPACE.format("b", "a"))
    one, two = (f"import {name}; print({name}.answer({name}.Workspace(1, 2)));" for name in ("one", "two"))
    assert [run(one), run(two), run(one + two)] == ["1", "2", "1\n2"]
    assert run(one + two, NUMBA_CACHE_DIR=tmp_path / "empty") == "1\n2"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's object files")
def test_no_kernel_shows_a_name_that_another_has():
    """Of all the machine code that the tests have compiled so far, each shows its own fingerprint alone."""
    for name in ["CARTClassifier", "C45Classifier", "GradientBoostingClassifier"]:
        make(name).fit(*mixed_table(100))
    fingerprints = [symbol.lstrip("_") for symbol in loader._loaded]
    files = [file for folder in [cache.SHIPPED, *cache._folders()] for file in files_in(folder)]
    assert set(fingerprints) <= {file.name.split(".")[0] for file in files}
    for file in files:
        if code := cache.read(file.name):  # Another process may be writing it.
            shown = ELFFile(io.BytesIO(code.object_file)).get_section_by_name(".symtab").iter_symbols()
            names = [
                s.name for s in shown if s["st_info"]["bind"] != "STB_LOCAL" and s["st_shndx"] != "SHN_UNDEF"
            ]
            assert [name.lstrip("_") for name in names] == [file.name.split(".")[0]]


USERS_NUMBA = """
import gc, numba
from numba.core import event
import caller
{}
caller.answer(1)
made = {{}}
exec("def twice(x): return 2 * x", made)
print(numba.njit(made["twice"])(2), gc.isenabled(), "hornbeam" in repr(event._registered))
"""


def test_the_users_own_numba_and_garbage_collector_are_left_alone(run, tmp_path):
    assert run(USERS_NUMBA.format("")) == "4 True False"
    assert run(USERS_NUMBA.format("gc.disable()"), NUMBA_CACHE_DIR=tmp_path / "empty") == "4 False False"


EVERY_KIND_OF_OPERATION = """
import numba.core.codegen, numpy as np, collections
del numba.core.codegen.JITCodeLibrary
from hornbeam.runtime import bits, jit, lanes, reference, simd
Work = collections.namedtuple("Work", "numbers")

@jit.inline
def add_up(work):
    return lanes.lane_sum(simd.take_of_eight(simd.stretch(work.numbers, 1, 8), 0, lanes.lane_numbers()))

@jit.kernel
def answer(fields):
    return add_up(reference.by_reference(fields)) + bits.trailing_zeros(4)

print(answer(Work(np.arange(9.0))))
"""


def test_a_numba_whose_internals_have_moved_still_compiles(run):
    printed = run(EVERY_KIND_OF_OPERATION)
    assert printed.startswith("38.0")
    assert "compiles slowly" in printed


@pytest.mark.parametrize(
    "scene",
    ["sys.stderr.isatty = lambda: True", "sys.modules['ipykernel'] = None"],
    ids=["terminal", "notebook"],
)
def test_compiling_is_announced_once_where_a_person_waits(run, scene):
    code = f"import sys; {scene}; {ASK}; caller.answer(0.5)"
    assert [run(code).count("hornbeam: compiling"), run(code).count("hornbeam: compiling")] == [1, 0]
