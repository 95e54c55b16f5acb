"""`trained-rows.safetensors`: hashes of the rows that a run trained on, and which it held out.

They would let anyone test whether a given row was in the data, so they stay out of the model file.
"""

import base64
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from nncli.data.split.selection import HeldOutRows
from nncli.data.split.trained_rows import Generation, TrainedRows
from nncli.model import tensorfile
from nncli.model.model import Model

KIND = "trained rows"


class _RowsHeader(BaseModel):
    model_config = ConfigDict(defer_build=True)

    generations: list[tuple[str, tuple[float, float]]]
    as_bytes: bool
    is_complete: bool


def save_trained_rows(rows: TrainedRows, held_out: HeldOutRows, model: Model, path: Path) -> None:
    header = rows._asdict() | {"generations": [each[1:] for each in rows.generations]}
    packed = base64.b64encode(zlib.compress(np.packbits(held_out.marks).data)).decode()
    header |= {"held_out": [held_out.part, packed, held_out.is_shared], "model": _mark(model)}
    tensors = {str(at): each.hashes for at, each in enumerate(rows.generations)}
    tensorfile.write(path, KIND, header, tensors)


def load_held_out_rows(model: Model, path: Path) -> HeldOutRows | None:
    """From the header alone, since the hashes may be many. zlib has a checksum of its own."""
    header = tensorfile.read_header(path, KIND) if path.is_file() else {}
    if header.get("model") != _mark(model) or "held_out" not in header:
        return None
    try:
        part, packed, is_shared = header["held_out"]
        bits = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
    except (ValueError, TypeError, zlib.error):
        raise tensorfile.damaged(path, "its held-out rows cannot be read") from None
    return HeldOutRows(part, np.unpackbits(bits).view(bool), is_shared)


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
