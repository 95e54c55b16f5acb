"""A figure that ends up in a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nncli.errors import import_extra
from nncli.files import replacing


@contextmanager
def sheet(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    with import_extra("matplotlib", "plot").rc_context({"text.parse_math": False, "font.size": 12}):
        figure = import_extra("matplotlib.figure", "plot").Figure(inches, layout="constrained")
        yield figure
        with replacing(path) as partial:
            figure.savefig(partial, format=path.suffix[1:], dpi=125)
