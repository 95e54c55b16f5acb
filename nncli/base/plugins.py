"""Loading users' components. Only a command line or an installed package can name code to run."""

import sys
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from nncli.errors import InputError

GROUP = "nncli.plugins"
ADVICE = "If a plugin defines it, pass --plugin FILE, or import the plugin in Python."
FILES: dict[str, tuple[Path, bytes]] = {}
"""The path and the source of each file that is loaded, by the name of its module."""


def _load(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"--plugin {path}: there is no such file. Name a Python file.")
    try:
        _run(path, path.read_bytes())
    except (Exception, SystemExit) as error:
        place = _place(error, [path]) or path
        raise InputError(f"The plugin {place} cannot be loaded. {_cause(error)}") from error


@contextmanager
def loaded(paths: list[Path]) -> Iterator[None]:
    """Load the files, and blame them for what goes wrong in their code."""
    with redirect_stdout(sys.stderr):  # stdout may be for one JSON document
        for path in paths:
            _load(path)
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or not (place := _place(error, paths)):
            raise
        raise InputError(f"The plugin failed at {place}. {_cause(error)}") from error


def _place(error: BaseException, paths: list[Path]) -> str | None:
    """The last line of these files that the error came through."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((f"{f.filename}:{f.lineno}" for f in frames if Path(f.filename) in paths), None)


def _run(path: Path, source: bytes) -> ModuleType:
    """Once for each text, since a cluster's workers outlive an edit of the file."""
    name = f"nncli_plugin_{zlib.crc32(source):08x}"
    if name not in FILES:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(source, str(path), "exec"), vars(module))
        FILES[name] = path, source
    return sys.modules[name]


def blank_instance(path: Path, source: bytes, name: str) -> Any:
    """Unpickling's first step for a class of a plugin file, which a worker may not have."""
    kind = getattr(_run(path, source), name)
    return kind.__new__(kind)


@cache
def load_installed() -> tuple[str, ...]:
    """Import the entry points. Returns a sentence for each that fails, which stops no other."""
    from importlib.metadata import entry_points

    failures = []
    for entry in entry_points(group=GROUP):
        try:
            entry.load()
        except Exception as error:
            failures.append(f"The installed plugin {entry.name} cannot be loaded. {_cause(error)}")
    return tuple(failures)


def _cause(error: BaseException) -> str:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{str(error).strip().rstrip('.')}."
