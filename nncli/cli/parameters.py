"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

MAX_JOBS = 1024


def path_option(metavar: str, text: str) -> Any:
    """A place to write to."""
    return Option(metavar=metavar, help=text, parser=_named)


def _named(text: str | Path) -> Path:
    """To `Path`, the empty text of an unset shell variable would be the working folder."""
    if not str(text).strip():
        raise BadParameter("it is empty. Give a name, or leave the option out.")
    return Path(text)


ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="A YAML config.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run's folder, or its model.safetensors.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a config value: training.epochs=5."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace the output if it exists.")]
Require = Annotated[
    list[str] | None,
    Option("--require", metavar="CHECK", help="Exit 1 unless this holds: 'accuracy>=0.9'."),
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="Load your own components from this Python file."),
]
Threshold = Annotated[
    float | None,
    Option("--threshold", help="The probability from which a row counts as positive."),
]
Interval = Annotated[
    float | None,
    Option(
        "--interval",
        metavar="LEVEL",
        help="Add `lower` and `upper` to a regression, around this share of true values: 0.9.",
    ),
]
