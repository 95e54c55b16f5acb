"""Writing files and locking folders, through kills and on drives that refuse things."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from nncli.base import files
from nncli.errors import InputError

DIES_WHILE_SAVING = """
import os, pathlib, sys
from nncli.base import files
folder = pathlib.Path(sys.argv[1])
with files.locked(folder), files.replacing(folder / "out.csv") as partial:
    partial.write_text("half")
    os._exit(0)
"""
USERS = {".thesis.pdf.partial", ".notes.txt.123.partial", ".nncli-notes.partial", "a.lock"}


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture
def killed(tmp_path):
    """A folder with a user's files, in which a process died while it saved."""
    for name in USERS:
        (tmp_path / name).write_text("mine")
    source = Path(files.__file__).parents[2]
    subprocess.run([sys.executable, "-c", DIES_WHILE_SAVING, tmp_path], cwd=source, check=True)
    assert len(names(tmp_path) - USERS) == 2
    return tmp_path


def test_a_kill_leaves_no_stale_lock_and_only_our_scratch_files_are_removed(killed):
    with files.locked(killed):
        files.remove_partials(killed)
        files.remove_partials(killed / "absent")
    assert names(killed) == USERS


def test_writing_an_output_again_removes_what_a_kill_left_of_it(killed):
    files.write_text(killed / "out.csv", "whole")
    assert names(killed) == USERS | {"out.csv", files.LOCK}


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with files.locked(tmp_path / "run"):
        for _ in range(2):  # a refusal leaves the lock in force
            with (
                pytest.raises(InputError, match="Another training"),
                files.locked(tmp_path / "run"),
            ):
                pass
    with files.locked(tmp_path / "run"):
        pass
    assert not names(tmp_path / "run")


def test_a_folder_that_cannot_be_made_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"), files.locked(tmp_path / "file" / "run"):
        pass


def test_a_drive_without_modes_or_folder_sync_is_written_to(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "chmod", refuse)
    monkeypatch.setattr(os, "fsync", lambda file: stat.S_ISDIR(os.fstat(file).st_mode) and refuse())
    files.write_text(tmp_path / "a", "text")
    assert (tmp_path / "a").read_text() == "text"

    monkeypatch.setattr(os, "fsync", refuse)  # data that did not reach the disk is another matter
    with pytest.raises(PermissionError):
        files.write_text(tmp_path / "a", "lost")
    assert (tmp_path / "a").read_text() == "text" and names(tmp_path) == {"a"}


def test_a_drive_without_locks_is_written_all_the_same(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with files.locked(tmp_path):
        files.write_text(tmp_path / "out.csv", "whole")
    assert names(tmp_path) == {"out.csv"}
