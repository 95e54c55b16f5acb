"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="A YAML config.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run's folder, or its model.safetensors.")]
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
Threshold = Annotated[
    float | None,
    Option("--threshold", help="The probability from which a row counts as positive."),
]
