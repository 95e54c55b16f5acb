"""The example configs, which a wheel carries inside the package and a checkout beside it."""

from pathlib import Path

from nncli.errors import InputError, suggestion

_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def example_text(name: str) -> str:
    stem, names = name.lower().removesuffix(".yaml"), example_names()
    if stem not in names:
        raise InputError(f"There is no example '{name}'. {suggestion(stem, names)}")
    return (_FOLDER / f"{stem}.yaml").read_text(encoding="utf-8")
