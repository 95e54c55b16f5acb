"""Safetensors files with one JSON header: the container of all that a run stores as arrays."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from nncli import __version__
from nncli.base.arrays import Array, copy_into
from nncli.base.files import replacing, to_json
from nncli.data.matrix import Matrix, spans
from nncli.errors import ModelFileError

FORMAT = 3
KEY = "nncli"  # a single key, because safetensors writes several in a random order
CHECKSUM = ',"crc32":'
"""The header's last key. It covers the text before it and the tensors; null waives it."""
_DTYPES = {"float32": "F32", "float64": "F64", "uint64": "U64"}


def write(path: Path, kind: str, header: dict[str, Any], tensors: Mapping[str, Matrix]) -> None:
    """safetensors' own writer leaves a file behind if it is killed, and cannot read from disk."""
    text = to_json({"format": FORMAT, "kind": kind, "version": __version__} | header)
    index: dict[str, Any] = {
        "__metadata__": {KEY: f"{text[:-1]}{CHECKSUM}{_checksum(text[:-1], tensors)}}}"}
    }
    names, end = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name)), 0
    for name in names:
        shape, dtype = tensors[name].shape, tensors[name].dtype
        start, end = end, end + math.prod(shape) * dtype.itemsize
        index[name] = {"dtype": _DTYPES[dtype.name], "shape": shape, "data_offsets": [start, end]}
    encoded = to_json(index).encode()
    encoded += b" " * (-len(encoded) % 8)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for name in names:
            file.writelines(_bytes(tensors[name]))


def read(
    path: Path, kind: str, allowed: tuple[str, ...] = ("F32", "F64")
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the tensors. safetensors checks each stated size against the file's."""
    with _opened(path, kind) as file:
        metadata = file.metadata() or {}
        header = _header(path, kind, metadata)
        names = file.keys()
        if any(file.get_slice(name).get_dtype() not in allowed for name in names):
            raise damaged(path, f"it holds tensors that are not {' or '.join(allowed)}")
        tensors = {name: file.get_tensor(name) for name in names}
    before, _, _ = metadata[KEY].rpartition(CHECKSUM)
    if header.get("crc32", 0) is not None and header.get("crc32") != _checksum(before, tensors):
        raise damaged(path, "it does not match its checksum")
    return header, tensors


def read_header(path: Path, kind: str) -> dict[str, Any]:
    """Without the tensors, and so unchecked."""
    with _opened(path, kind) as file:
        return _header(path, kind, file.metadata() or {})


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise ModelFileError(
            f"{path} is damaged, or is no {kind} file ({error}). Use one that `nncli train` wrote."
        ) from None
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error}") from None


def check_format(path: Path, header: Any) -> None:
    version = header.get("format") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise damaged(path, "it states no format version")
    if version > FORMAT:
        raise ModelFileError(
            f"{path} has the newer format {version}, and this nncli reads up to {FORMAT}. "
            "Upgrade nncli."
        )


def damaged(path: Path, reason: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged: {reason}. Restore it from a copy, or train again.")


def _header(path: Path, kind: str, metadata: dict[str, str]) -> dict[str, Any]:
    if KEY not in metadata:
        raise ModelFileError(
            f"{path} is a safetensors file, but not nncli's. Use one that `nncli train` wrote."
        )
    try:
        header: dict[str, Any] = json.loads(metadata[KEY])
    except (ValueError, RecursionError):
        raise damaged(path, "its header is not JSON") from None
    check_format(path, header)
    if header.get("kind") != kind:
        raise ModelFileError(f"{path} is no {kind} file. Pass the run's folder instead.")
    return header


def _checksum(header: str, tensors: Mapping[str, Matrix]) -> int:
    checksum = zlib.crc32(header.encode())
    for name in sorted(tensors):
        for piece in _bytes(tensors[name]):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _bytes(tensor: Matrix) -> Iterator[memoryview]:
    for span in spans(tensor.shape[0], math.prod(tensor.shape[1:]), 1 << 20):
        if not (part := tensor[span]).flags.c_contiguous:
            part = copy_into(np.empty(part.shape, part.dtype), part)
        yield part.ravel().data
