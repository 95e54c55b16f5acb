"""Writing files so that a crash or a mistake loses nothing."""

import errno
import os
import re
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import pydantic_core

from nncli.errors import InputError

LOCK = ".nncli-lock"
PARTIAL = re.compile(r"\.nncli-(?P<target>[0-9a-f]{8})-(?P<pid>[0-9]{1,9})\.partial")


def check_output(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an output that is an input, is taken or cannot be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.is_file():
        if any(source.exists() and path.samefile(source) for source in _files_of(inputs)):
            raise InputError(f"{path} is an input of this command. Write to another file.")
        if not force:
            raise InputError(f"{path} exists. Pass --force to replace it, or name another file.")
    elif path.exists():
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


def _files_of(inputs: Iterable[Path]) -> Iterator[Path]:
    for source in inputs:
        yield source
        for pattern in ("*.npy", "*ubyte*"):  # what is read from a folder of data
            yield from source.glob(pattern)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    path = folder / LOCK  # a lock on the folder itself would not cross machines, on NFS
    held: AbstractContextManager[object] = nullcontext()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another training is writing to {folder}. Wait for it, or name another folder."
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # some shared drives have no locks
            cause = error.strerror or error
            raise InputError(f"Cannot write {folder}: {cause}. Name another.") from None
    with held:
        try:
            yield
        finally:
            # Before the release, since filelock never takes a lock on a file that has been removed.
            # Windows refuses this, and there filelock removes the file itself.
            with suppress(OSError):
                if not path.stat().st_size:
                    path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which then takes `path`'s place whole and durably."""
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe is written to, never replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    target = f"{zlib.crc32(os.fsencode(path.name)):08x}"  # the name itself may leave no room
    _remove_abandoned(path.parent, target)
    partial = path.with_name(f".nncli-{target}-{os.getpid()}.partial")
    try:
        partial.touch()
        mode = (path if path.exists() else partial).stat().st_mode
        yield partial
        sync(partial)
        with suppress(OSError):  # shared and Windows drives may have no modes
            partial.chmod(mode)
        move(partial, path)
        sync(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def move(source: Path, target: Path) -> None:
    """Windows refuses while either file is open, as virus scanners hold new files for a moment."""
    for pause in (0.01, 0.05, 0.2, 0.5, 1) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def remove_partials(folder: Path) -> None:
    """Delete the scratch files that a kill left in a locked folder. Subfolders are not searched."""
    for found in _partials(folder):
        with suppress(OSError):
            (folder / found[0]).unlink()


def _remove_abandoned(folder: Path, target: str) -> None:
    """No lock guards a single output, so its scratch file goes only if its writer is dead."""
    for found in _partials(folder):
        if found["target"] == target:
            import psutil

            if not psutil.pid_exists(int(found["pid"])):
                with suppress(OSError):
                    (folder / found[0]).unlink()


def _partials(folder: Path) -> list[re.Match[str]]:
    with suppress(OSError):
        return [found for path in folder.iterdir() if (found := PARTIAL.fullmatch(path.name))]
    return []


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def sync(path: Path) -> None:
    """Flush a file or a folder to the disk. Windows and many shared drives refuse a folder."""
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def decode(raw: bytes, encoding: str = "windows-1252") -> str:
    """Bytes as text, however an editor saved them. `encoding` is tried after UTF-8."""
    if raw.isascii():
        return raw.decode()  # spares most commands the import
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(raw, user_encodings=["utf-8", encoding]).unicode_markup or ""


def to_json(value: object, indent: int | None = None) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    try:
        raw = pydantic_core.to_json(value, indent=indent, inf_nan_mode="null")
    except pydantic_core.PydanticSerializationError:
        raw = pydantic_core.to_json(_escaped(value), indent=indent, inf_nan_mode="null")
    return raw.decode()


def _escaped(value: object) -> object:
    """JSON cannot hold the bytes of a path that are not UTF-8, so they are spelt out."""
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    if isinstance(value, str | Path):
        return str(value).encode(errors="backslashreplace").decode()
    return value
