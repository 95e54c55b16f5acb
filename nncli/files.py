"""Writing files so that a crash or a mistake loses nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pydantic_core

from nncli.errors import InputError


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
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write, which then takes `path`'s place whole and durably."""
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe is written to, never replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.touch()
        mode = (path if path.exists() else partial).stat().st_mode
        yield partial
        sync(partial)
        partial.chmod(mode)
        partial.replace(path)
        sync(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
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
    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null").decode()
