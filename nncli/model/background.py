"""What a model keeps in order to explain itself. It holds averages, and no row."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding


def _unpacked(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value.astype(np.float32)
    try:
        array = np.frombuffer(base64.b64decode(value["float32"]), "<f4").reshape(value["shape"])
    except (LookupError, TypeError):
        raise ValueError("it is no array") from None
    if not np.isfinite(array).all():
        raise ValueError("some numbers are not finite")
    return array


def _packed(array: Array) -> dict[str, Any]:
    return {"shape": array.shape, "float32": base64.b64encode(array.astype("<f4").tobytes())}


Packed = Annotated[Array, PlainValidator(_unpacked), PlainSerializer(_packed)]
"""An array in a model file's header, so that the file's tensors stay those of the network."""


class Background(BaseModel):
    """The training rows that a row is compared with. An output is one of `explained_names`."""

    model_config = ConfigDict(defer_build=True)

    references: Packed
    """(members, 1 + pairs, inputs): the input stage's mean output, and deviations from it."""
    base: list[float]
    """Each output's mean."""
    offsets: Packed
    """(outputs, features): each feature's mean share, which a contribution is measured from."""


class Importance(BaseModel):
    """The mean size of each feature's contributions on some rows, and its standard error."""

    model_config = ConfigDict(defer_build=True)

    part: str
    rows: int
    mean: Packed
    spread: Packed

    def ranking(self, encoding: Encoding) -> list[dict[str, Any]]:
        names, mean, spread = encoding.features, self.mean.tolist(), self.spread.tolist()
        return [
            {"column": names[at], "importance": mean[at], "spread": spread[at]}
            for at in np.argsort(-self.mean, stable=True)
        ]


def explained_names(encoding: Encoding) -> tuple[str, ...]:
    """The classes or targets whose log-odds or values can be explained."""
    if encoding.positive is not None:
        return (encoding.classes[encoding.positive],)
    return encoding.classes or encoding.targets


def has_columns(encoding: Encoding) -> bool:
    """Whether a model predicts from columns that mean something one by one, unlike pixels."""
    return encoding.grid is None and encoding.task != "reconstruction"
