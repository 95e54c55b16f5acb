import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from hypothesis import settings

from nncli.cli.app import run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Compiled kernels stay out of the home folder."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def shared():
    """The folder of public data sets beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not here")
    return folder


@pytest.fixture
def configs():
    return ROOT / "configs"


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def invoke(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *(text.replace(os.linesep, "\n") for text in capfd.readouterr()))

    return invoke


@pytest.fixture
def write_config(tmp_path):
    """Writes YAML text, or a mapping, and gives its path."""

    def write(config, name="config.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        text = config if isinstance(config, str) else yaml.safe_dump(config)
        path.write_text(text, encoding="utf-8", newline="")
        return path

    return write
