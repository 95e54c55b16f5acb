"""Draws docs/pictures/layers.png, from the config that docs/watching.md shows."""

import tempfile
from pathlib import Path

from nncli.cli.app import run

DOCS = Path(__file__).parents[1]

page = (DOCS / "watching.md").read_text(encoding="utf-8")
with tempfile.TemporaryDirectory() as scratch:
    config, folder = Path(scratch, "hot.yaml"), str(Path(scratch, "hot"))
    config.write_text(page.partition("<<'END'\n")[2].partition("END\n")[0])
    picture = str(DOCS / "pictures" / "layers.png")
    raise SystemExit(
        run(["train", str(config), "--out", folder, "--set", "training.watch=10"])
        or run(["plot", folder, "--layers", "--out", picture, "--force"])
    )
