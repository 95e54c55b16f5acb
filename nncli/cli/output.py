"""Writing to the terminal. Results go to stdout; progress, notes and errors go to stderr."""

from __future__ import annotations

import errno
import io
import math
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

from nncli.base.text import printable
from nncli.errors import Interrupted, NncliError

if TYPE_CHECKING:
    from rich.console import Console


def command_line(words: Iterable[object]) -> str:
    """A command to be pasted into this system's shell."""
    return " ".join(map(_windows_word if sys.platform == "win32" else shlex.quote, map(str, words)))


def _windows_word(word: str) -> str:
    """Double quotes are the only kind that cmd, PowerShell and Git Bash all know."""
    if re.fullmatch(r"[\w=:./-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the shell
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="replace")
            if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ:
                stream.reconfigure(encoding="utf-8", errors="replace")  # in a pipe too


def write(text: str, stream: TextIO | None = None) -> None:
    """A reader that has left, such as `head`, changes neither the work nor the exit status."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        silence(stream)
        if stream is sys.stdout and not _is_broken_pipe(error):
            raise


@contextmanager
def binary_stdout() -> Iterator[BinaryIO]:
    """Bytes go to a pipe or a file as they are, and to a terminal with control characters shown."""
    if sys.stdout.isatty():
        yield (captured := io.BytesIO())
        write(printable(captured.getvalue().decode()))
        return
    try:
        yield sys.stdout.buffer
        sys.stdout.flush()
    except OSError as error:
        silence(sys.stdout)
        if not _is_broken_pipe(error):
            raise


@contextmanager
def file_or_stdout(path: Path | None) -> Iterator[BinaryIO]:
    from nncli.base.files import replacing

    if path is None:
        with binary_stdout() as stdout:
            yield stdout
        return
    with replacing(path) as partial, partial.open("wb") as file:
        yield file
    note(f"Wrote {path}")


def _is_broken_pipe(error: OSError) -> bool:
    is_windows_kind = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return is_windows_kind or isinstance(error, BrokenPipeError)


def silence(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@cache
def console(stream: TextIO) -> Console:
    """A console that takes all text literally: there is no markup for data to slip into."""
    from rich.console import Console

    class Quiet(Console):
        def on_broken_pipe(self) -> None:
            silence(stream)

    return Quiet(file=stream, markup=False, emoji=False, highlight=False)


def show(*renderables: Any) -> None:
    """Print results, one below another. A line of text is never wrapped, so it can be copied."""
    screen = console(sys.stdout)

    def draw() -> None:
        for item in renderables:
            is_text = isinstance(item, str)
            screen.print(printable(item) if is_text else item, soft_wrap=is_text)

    if screen.legacy_windows and screen.is_terminal:  # it takes colours by calls, not as text
        draw()
        return
    with screen.capture() as captured:
        draw()
    write(captured.get())


def show_json(document: Any) -> None:
    from nncli.base.files import to_json

    # Beyond ASCII, characters are escaped: any locale can then carry them, and no terminal obeys.
    write(re.sub("[^\0-~]+", _json_escape, to_json(document, indent=2)) + "\n")


def _json_escape(match: re.Match[str]) -> str:
    digits = match[0].encode("utf-16-be").hex()
    return "".join(f"\\u{digits[start : start + 4]}" for start in range(0, len(digits), 4))


def note(text: str, label: str = "", style: str = "") -> None:
    if not sys.stderr.isatty():  # no colour to draw, so no need to import Rich
        write(f"{label}{printable(text)}\n", sys.stderr)
        return
    from rich.text import Text

    console(sys.stderr).print(Text.assemble((label, style), printable(text)), soft_wrap=True)


def warn(text: str) -> None:
    note(text, "Warning: ", "bold yellow")


def fail(error: NncliError | Interrupted, as_json: bool) -> int:
    """Report a failure, and return its exit status."""
    message = str(error).encode(errors="backslashreplace").decode()
    note(message, "" if isinstance(error, Interrupted) else "Error: ", "bold red")
    if as_json:
        show_json({"error": {"kind": error.kind, "message": message}})
    return error.exit_status


def status_of(checks: list[dict[str, Any]]) -> int:
    """Say how each requirement fared, and return the exit status."""
    for check in checks:
        value = check["value"]
        found = f"{value:.6g}" if math.isfinite(value) else "undefined"
        rows = "given" if check["rows"] == "data" else check["rows"]
        text = f"{check['requirement']}: {check.get('reason') or f'{found} on the {rows} rows'}."
        if check["rows"] == "validation":
            text += " They also chose the epoch."
        note(text, *(("Met: ", "green") if check["passed"] else ("Not met: ", "bold red")))
    return 0 if all(check["passed"] for check in checks) else 1
