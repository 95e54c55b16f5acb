"""Draws the pictures of docs/initialisation.md, with the commands that the page shows."""

import tempfile
from pathlib import Path

from nncli.cli.app import run

ROOT = Path(__file__).parents[2]
DEEP = ["--layers", "16,64,10", "--set", "model.layers.0.repeat=30"]


def draw(name: str, *arguments: object) -> None:
    nncli(*arguments, ROOT / "docs" / "pictures" / f"{name}.png", "--force")


def nncli(*arguments: object) -> None:
    if status := run([str(argument) for argument in arguments]):
        raise SystemExit(status)


def main() -> None:
    saturated = ["--activation", "tanh", "--weights", "normal_random"]
    draw("saturated", "inspect-init", *DEEP, *saturated, "--plot")
    draw("methods", "inspect-init", *DEEP, "--compare", "lecun,orthogonal,he_normal,auto", "--plot")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        nncli("train", ROOT / "configs" / "spirals.yaml", "--out", folder)
        draw("moved", "inspect", folder, "--plot")
        draw("curves", "plot", folder, "--out")


if __name__ == "__main__":
    main()
