"""What a model keeps in order to explain itself. It holds averages, and no row."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, PlainSerializer, PlainValidator

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.data.encoding.schema import Encoding

PAIRS = 4
"""The fewest pairs of references, over all members."""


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
    base: list[FiniteFloat]
    """Each output's mean."""
    offsets: Packed
    """(outputs, features): each feature's mean share, which a contribution is measured from."""

    def fits(self, encoding: Encoding, members: int, inputs: int) -> bool:
        shape, outputs = self.references.shape, len(explained_names(encoding))
        return (
            shape in [(members, 1 + pairs, inputs) for pairs in range(1, PAIRS + 1)]
            and self.offsets.shape == (outputs, len(encoding.features))
            and len(self.base) == outputs
        )


class Importance(BaseModel):
    """Each feature's importance on some rows, and its standard error."""

    model_config = ConfigDict(defer_build=True)

    part: str
    rows: int
    checked: int
    """How many of the rows were new to the model, and had a target."""
    mean: Packed
    spread: Packed

    def fits(self, encoding: Encoding) -> bool:
        return self.mean.shape == self.spread.shape == (len(encoding.features),)

    def report(self, encoding: Encoding, output: int | None = None) -> dict[str, Any]:
        names, mean, spread = encoding.features, self.mean.tolist(), self.spread.tolist()
        ranking = [
            {"column": names[at], "importance": mean[at], "spread": spread[at]}
            for at in np.argsort(-self.mean, stable=True)
        ]
        rows = self.model_dump(exclude={"mean", "spread"})
        return {"importance": ranking, "of": subject(encoding, output), **rows}


def explained_names(encoding: Encoding) -> tuple[str, ...]:
    """The classes or targets whose log-odds or values can be explained."""
    if encoding.positive is not None:
        return (encoding.classes[encoding.positive],)
    return encoding.classes or encoding.targets


def has_columns(encoding: Encoding) -> bool:
    """Whether a model predicts from columns that mean something one by one, unlike pixels."""
    return encoding.grid is None and encoding.task != "reconstruction"


def subject(encoding: Encoding, output: int | None) -> str:
    """What contributions are contributions to, in words."""
    names = explained_names(encoding)
    if output is not None or len(names) == 1:
        kind = "predicted" if encoding.task == "regression" else "log-odds of"
        return f"the {kind} {quoted(names[output or 0])}"
    if encoding.task == "regression":
        return "the predictions, each in its target's scale"
    return f"the log-odds of {'the predicted class' if encoding.classes else 'the labels'}"
