"""`model.safetensors`: all that a prediction needs, in one file that holds no code."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nncli.base.arrays import Array
from nncli.base.options import check_plugins, plain
from nncli.data.encoding.migration import from_format_1
from nncli.data.encoding.schema import Encoding, numbered
from nncli.data.summary.schema import Summary
from nncli.errors import ConfigError
from nncli.model import tensorfile
from nncli.model.background import Background, Importance
from nncli.model.intervals import Errors
from nncli.model.model import Model, Origin
from nncli.model.output_layer import check_output_layer
from nncli.model.statistics import BINS
from nncli.nn.architecture import Architecture
from nncli.nn.layers import weight_sites
from nncli.nn.network import NeuralNetwork, count_values

LONGEST_LIST = 20_000
"""A longer list of numbers is stored as a tensor, since safetensors limits a header's size."""


class _HeaderPart(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _WeightSummary(_HeaderPart):
    mean: float
    std: float
    min: float
    max: float
    zero_fraction: float
    histogram: list[int] = Field(min_length=BINS, max_length=BINS)


class _Initial(_HeaderPart):
    weights: _WeightSummary
    biases: _WeightSummary


class _Stuck(_HeaderPart):
    dead: float
    saturated: float


class _LayerHistory(_HeaderPart):
    initial: _Initial
    moved: float | None
    activations: _Stuck | None = None


class _ModelHeader(_HeaderPart):
    architecture: Architecture
    encoding: Encoding
    start: list[_LayerHistory]
    guess: list[float]
    origin: Origin | None
    status: str
    summary: Summary | None = None
    threshold: float | None = Field(None, ge=0, le=1)
    intervals: tuple[Errors, ...] = ()
    background: Background | None = None
    importance: Importance | None = None


def save_model(model: Model, path: Path) -> None:
    architecture = model.members[0].architecture
    header = {
        "architecture": architecture.replace(
            weights_from=None, ensemble=len(model.members)
        ).plain(),
        "encoding": model.encoding.plain(),
        "status": model.status,
        "start": model.start,
        "guess": np.asarray(model.guess).tolist(),
        "origin": model.origin and model.origin._asdict(),
        "summary": model.summary and model.summary.plain(),
        "threshold": model.threshold,
        "intervals": plain(model.intervals),
        "background": model.background and model.background.model_dump(),
        "importance": model.importance and model.importance.model_dump(),
    }
    tensors = _tensors(model.members)
    for name, holder, key in _per_feature(header):
        if len(holder[key]) > LONGEST_LIST:
            tensors[name] = np.array(holder.pop(key), np.float64)
    if len(model.encoding.targets) > LONGEST_LIST:  # only arrays have so many, all numbered
        del header["encoding"]["targets"]
    tensorfile.write(path, "model", header, tensors)


def _per_feature(header: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each list that grows with the features: its name as a tensor, and its place in the header."""
    encoding = header["encoding"]
    for key in ("fill", "center", "scale", "flagged"):
        yield f"encoding.scaling.{key}", encoding["scaling"], key
    for key in ("target_center", "target_scale", "target_max", "never_negative"):
        yield f"encoding.{key}", encoding, key
    yield "guess", header, "guess"


def _restore_lists(header: dict[str, Any], tensors: dict[str, Array]) -> None:
    with suppress(LookupError, TypeError):  # validation names what is amiss
        for name, holder, key in _per_feature(header):
            if name in tensors:
                holder[key] = tensors.pop(name).tolist()
        if "targets" not in (encoding := header["encoding"]):
            stem = "x" if encoding["task"] == "reconstruction" else "y"
            encoding["targets"] = numbered(stem, len(encoding["target_center"]))


def load_model(path: Path) -> Model:
    header, tensors = tensorfile.read(path, "model")
    _restore_lists(header, tensors)
    try:
        stored = _ModelHeader.model_validate(header)
        members = _members(stored, tensors)
    except ValidationError as error:
        check_plugins(error, path)
        first = error.errors()[0]
        raise tensorfile.damaged(
            path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None
    except (ConfigError, RecursionError) as error:
        raise tensorfile.damaged(path, str(error).rstrip(".")) from None
    start = [layer.model_dump() for layer in stored.start]
    encoding = from_format_1(stored.encoding) if header["format"] == 1 else stored.encoding
    return Model(
        encoding,
        members,
        start,
        np.array(stored.guess),
        stored.origin,
        stored.status,
        summary=stored.summary,
        threshold=stored.threshold,
        intervals=stored.intervals,
        background=stored.background,
        importance=stored.importance,
    )


def _members(stored: _ModelHeader, tensors: dict[str, Array]) -> list[NeuralNetwork]:
    architecture, layout = stored.architecture, stored.encoding.layout
    if not (architecture.output.units and architecture.output.activation and architecture.loss):
        raise ConfigError("its output layer is not described")
    check_output_layer(architecture, stored.encoding)
    if len(stored.guess) != len(stored.encoding.classes or stored.encoding.targets):
        raise ConfigError("its baseline does not fit its outputs")
    if stored.summary and not stored.summary.fits(stored.encoding, architecture.ensemble):
        raise ConfigError("its summary does not fit its columns")
    if len(stored.intervals) not in (0, len(stored.guess)) or any(
        column > layout.columns for each in stored.intervals for column in each.ramps.columns
    ):
        raise ConfigError("its intervals do not fit its inputs and outputs")
    nodes = architecture.place(layout)
    if (
        stored.background
        and not stored.background.fits(stored.encoding, architecture.ensemble, nodes[0].n_out)
    ) or (stored.importance and not stored.importance.fits(stored.encoding)):
        raise ConfigError("its background or importance does not fit its columns")
    methods = [site.layer.methods().values() for site in weight_sites(nodes)]
    if len(methods) != len(stored.start) or any(
        not method or method.type == "auto" for pair in methods for method in pair
    ):
        raise ConfigError("it does not say how each layer started")
    # Counted first, so that a header cannot ask for more memory than the file's size.
    stated = architecture.ensemble * count_values(nodes)[1]
    if stated != (held := sum(tensor.size for tensor in tensors.values())):
        raise ConfigError(f"its layers have {stated:,} numbers, but it holds {held:,}")
    dtype = np.result_type(*{tensor.dtype for tensor in tensors.values()})
    members = [NeuralNetwork(architecture, layout, dtype) for _ in range(architecture.ensemble)]
    for name, view in _tensors(members).items():
        if name not in tensors or tensors[name].shape != view.shape:
            raise ConfigError(f"it has no tensor {name} of shape {view.shape}")
        view[...] = tensors.pop(name)
    if not all(np.isfinite(member.values).all() for member in members):
        raise ConfigError("some weights are not finite")
    return members


def _tensors(members: list[NeuralNetwork]) -> dict[str, Array]:
    if len(members) == 1:
        return members[0].tensors()
    return {
        f"members.{index}.{name}": tensor
        for index, member in enumerate(members)
        for name, tensor in member.tensors().items()
    }
