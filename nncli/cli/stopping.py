"""What a command that can be resumed says when it is stopped."""

from pathlib import Path
from typing import Any

from nncli.base import plugins
from nncli.cli.output import command_line
from nncli.errors import Interrupted, Resumable


def with_resume_command(
    stop: Resumable, lead: str, command: str, config: Path, **options: Any
) -> Interrupted:
    """`stop`, with the command line that goes on. An option given as a list is repeated."""
    words = ["nncli", command, str(config), "--out", str(stop.folder), "--resume"]
    options["plugin"] = [path for path, _ in plugins.FILES.values()]
    for name, given in options.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return Interrupted(stop.number, f"{lead}\n{command_line(words)}")
