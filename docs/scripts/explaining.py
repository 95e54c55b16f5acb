"""Draws docs/pictures/effects.png, by the commands that docs/explaining.md shows."""

import tempfile
from pathlib import Path

from nncli.cli.app import run

DOCS = Path(__file__).parents[1]

with tempfile.TemporaryDirectory() as scratch:
    config, folder = str(Path(scratch, "config.yaml")), str(Path(scratch, "churn"))
    table, picture = DOCS.parent / "examples" / "sales.csv", DOCS / "pictures" / "effects.png"
    raise SystemExit(
        run(["new", str(table), "--target", "churn", "--out", config])
        or run(["train", config, "--out", folder])
        or run(["explain", folder, "--plot", str(picture), "--force"])
    )
