import numpy as np
import pytest

from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset
from nncli.data.inputs import read_inputs


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a mapping of columns, and gives the path."""

    def write(content, name="data.csv"):
        if isinstance(content, dict):
            rows = [content, *zip(*content.values(), strict=True)]
            content = "".join(",".join(map(str, row)) + "\n" for row in rows)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    """Loads a path, or what `write` takes. The target is `y` unless it is given."""

    def load(content=None, seed=0, options=None, **config):
        if content is not None:
            is_content = isinstance(content, str | bytes | dict)
            config = {"path": write(content) if is_content else content, "target": "y"} | config
        return load_dataset(DataConfig.model_validate(config), seed, **(options or {}))

    return load


@pytest.fixture
def whole():
    """All of a part's x and y, in file order."""

    def whole(rows):
        blocks = list(rows.blocks())
        return np.concatenate([b.x for b in blocks]), np.concatenate([b.y for b in blocks])

    return whole


@pytest.fixture
def raw(load, whole):
    """The features as read, with nothing held out or scaled."""

    def raw(content, **config):
        dataset = load(
            content, validation=0, preprocess="none", options={"dtype": "float64"}, **config
        )
        return whole(dataset.train)[0]

    return raw


@pytest.fixture
def reread(write):
    """The x, y and warnings that a trained model's encoding makes of other rows."""

    def reread(dataset, content, labelled=False):
        source = write(content, "new.csv") if isinstance(content, str | bytes | dict) else content
        warnings = []
        chunks = list(
            read_inputs(dataset.encoding, source, labelled=labelled, warn=warnings.append)
        )
        y = np.concatenate([chunk.y for chunk in chunks]) if labelled else None
        return np.concatenate([chunk.x for chunk in chunks]), y, warnings

    return reread


@pytest.fixture
def people():
    """Sixty rows with a number, a category, a date and a label."""
    rng = np.random.default_rng(0)
    return {
        "income": rng.normal(0, 9000, 60).round(2).tolist(),
        "city": rng.choice(["Köln", "New York", "Rome"], 60).tolist(),
        "joined": (np.datetime64("2020-01-01") + rng.integers(0, 900, 60)).astype(str).tolist(),
        "y": rng.choice(["bot", "human"], 60).tolist(),
    }


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a short file span many batches."""
    monkeypatch.setattr("nncli.data.tables.formats.text.CHUNK_BYTES", 700)
