"""Failures that are the user's to read, each with its JSON kind and exit status."""

import difflib
import importlib
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType


class NncliError(Exception):
    """A run that failed. The message names the cause and the fix."""

    kind = "run"
    exit_status = 1


class InputError(NncliError, ValueError):
    """An argument, file or value that cannot be used."""

    kind = "input"
    exit_status = 2


class ConfigError(InputError):
    kind = "config"


class DataError(InputError):
    kind = "data"


class ModelFileError(InputError):
    kind = "model"


class DivergedError(NncliError):
    kind = "diverged"


class Interrupted(KeyboardInterrupt):
    """SIGINT or SIGTERM. Like Ctrl-C, it passes through `except Exception`."""

    kind = "interrupted"

    def __init__(self, number: int = signal.SIGINT, message: str = "Interrupted.") -> None:
        super().__init__(message)
        self.number = number
        self.exit_status = 128 + number


class Resumable(Interrupted):
    """An interruption of work that can go on from `folder`."""

    def __init__(self, stop: KeyboardInterrupt, folder: Path) -> None:
        super().__init__(getattr(stop, "number", signal.SIGINT), str(stop) or "Interrupted.")
        self.folder = folder


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists some."""
    by_lower = {option.lower(): option for option in valid}
    if nearest := difflib.get_close_matches(name.lower()[:100], by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    options = list(by_lower.values())
    return f"Choose from: {', '.join(options[:30])}{', …' if len(options) > 30 else '.'}"


def metric_hint(name: str, valid: Sequence[str]) -> str:
    """Only a slip of the keys is corrected: `mse` is near `rmse`, but is another metric."""
    if slip := difflib.get_close_matches(name.lower()[:100], valid, n=1, cutoff=0.9):
        return f"Did you mean '{slip[0]}'?"
    return f"nncli has no such metric. Choose from: {', '.join(valid)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This needs {module}. Install it, in nncli's folder, with: pip install '.[{extra}]'"
        ) from None
