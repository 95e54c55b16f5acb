"""`trained-rows.safetensors`: hashes of the rows that a run trained on.

They would let anyone test whether a given row was in the data, so they stay out of the model file.
"""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from nncli.data.split.trained_rows import Generation, TrainedRows
from nncli.model import tensorfile
from nncli.model.model import Model

KIND = "trained rows"


class _RowsHeader(BaseModel):
    model_config = ConfigDict(defer_build=True)

    generations: list[tuple[str, tuple[float, float]]]
    as_bytes: bool
    is_complete: bool


def save_trained_rows(rows: TrainedRows, model: Model, path: Path) -> None:
    header = rows._asdict() | {"generations": [each[1:] for each in rows.generations]}
    tensors = {str(at): each.hashes for at, each in enumerate(rows.generations)}
    tensorfile.write(path, KIND, header | {"model": _mark(model)}, tensors)


def load_trained_rows(model: Model, path: Path) -> TrainedRows:
    """They are unknown if the file is absent, or by now belongs to another training."""
    header, tensors = tensorfile.read(path, KIND, ("U64",)) if path.is_file() else ({}, {})
    if header.get("model") != _mark(model):
        return TrainedRows(is_complete=False)
    try:
        stored = _RowsHeader.model_validate(header)
        generations = tuple(
            Generation(tensors[str(at)], *about) for at, about in enumerate(stored.generations)
        )
    except (ValidationError, KeyError):
        raise tensorfile.damaged(path, "its header does not fit its hashes") from None
    return TrainedRows(generations, stored.as_bytes, stored.is_complete)


def _mark(model: Model) -> list[object]:
    origin = model.origin
    return [len(model.members), origin and origin.fingerprints, origin and origin.sample]
