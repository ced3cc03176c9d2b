"""Files and folders are written whole, also on mounts, and drafts do not pile up."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

from hornbeam.data.atomic import fill_folder, replace_file


def write(path, content=b"new"):
    with replace_file(path) as file:
        file.write(content)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def mounted(tmp_path, monkeypatch):
    """A file that refuses to be replaced, as a bind mount does."""

    def refuse(source, target):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), str(source))

    monkeypatch.setattr(os, "replace", refuse)
    (tmp_path / "out").write_bytes(b"old and longer")
    return tmp_path / "out"


def test_a_mounted_file_is_written_in_place(mounted):
    write(mounted)
    assert mounted.read_bytes() == b"new"
    assert names_in(mounted.parent) == ["out"]


def test_a_mounted_file_in_a_closed_folder_is_drafted_elsewhere(mounted, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != mounted.parent)
    with replace_file(mounted) as file:
        file.write(b"new")
        assert names_in(mounted.parent) == ["out"]
    assert mounted.read_bytes() == b"new"


def test_the_result_is_kept_if_the_mounted_file_cannot_take_it(mounted, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfileobj", fill_up)
    with pytest.raises(OSError, match="The result is kept in") as caught:
        write(mounted)
    (kept,) = mounted.parent.glob("*-out")
    assert kept.read_bytes() == b"new"
    assert str(kept) in str(caught.value)


@pytest.mark.parametrize("opener", [replace_file, fill_folder])
def test_a_failure_leaves_nothing_and_names_the_users_path(tmp_path, opener):
    with pytest.raises(KeyboardInterrupt), opener(tmp_path / "out"):
        raise KeyboardInterrupt
    assert names_in(tmp_path) == []
    with pytest.raises(FileNotFoundError, match="absent/out"), opener(tmp_path / "absent" / "out"):
        pass


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_is_filled_at_the_end_and_never_replaced(tmp_path, exists):
    target = tmp_path / "out"
    if exists:
        target.mkdir()
        before = target.stat()
    with fill_folder(target) as draft:
        (draft / "year").mkdir()
        write(draft / "year" / "a")
        assert not (target / "year").exists()
    assert (target / "year" / "a").read_bytes() == b"new"
    assert names_in(tmp_path) + names_in(target) == ["out", "year"]
    assert not exists or os.path.samestat(before, target.stat())


@pytest.mark.skipif(sys.platform == "win32", reason="there, a draft is removed only after a day")
@pytest.mark.parametrize("opener", ["replace_file", "fill_folder"])
def test_a_draft_outlives_its_process_only_until_the_next_write(tmp_path, opener):
    code = f"from hornbeam.data.atomic import *\nwith {opener}('first'): input('writing\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        write(tmp_path / "second")
        assert len(names_in(tmp_path)) == 2
        writer.kill()
    write(tmp_path / "third")
    assert names_in(tmp_path) == ["second", "third"]


def test_another_machines_draft_is_left_for_a_day(tmp_path):
    for name in (".hornbeam-elsewhere-1.part", ".hornbeam-elsewhere-2.part", ".theirs.part"):
        (tmp_path / name).touch()
    for name in (".hornbeam-elsewhere-2.part", ".theirs.part"):
        os.utime(tmp_path / name, (0, 0))
    write(tmp_path / "out")
    assert names_in(tmp_path) == [".hornbeam-elsewhere-1.part", ".theirs.part", "out"]
