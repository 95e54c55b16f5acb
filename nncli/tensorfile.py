"""Safetensors files with one JSON header: the container of models and checkpoints alike."""

from __future__ import annotations

import errno
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from nncli import __version__
from nncli.arrays import Array
from nncli.errors import ModelFileError
from nncli.files import replacing, to_json

FORMAT = 1
KEY = "nncli"  # a single key, because safetensors writes several in a random order
CHECKSUM = ',"crc32":'
"""The header's last key. It covers the text before it and the tensors; null waives it."""


def write(path: Path, kind: str, header: dict[str, Any], tensors: dict[str, Array]) -> None:
    # safetensors would scramble a transposed view without a word.
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    text = to_json({"format": FORMAT, "kind": kind, "version": __version__} | header)
    text = f"{text[:-1]}{CHECKSUM}{_checksum(text[:-1], tensors)}}}"
    with replacing(path) as partial:
        try:
            save_file(tensors, partial, {KEY: text})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error).rpartition("error: ")[2]) from None


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the tensors. safetensors checks each stated size against the file's."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            header = _header(path, kind, metadata)
            names = file.keys()
            if any(file.get_slice(name).get_dtype() not in ("F32", "F64") for name in names):
                raise damaged(path, "it holds tensors that are neither float32 nor float64")
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise ModelFileError(
            f"{path} is damaged, or is no {kind} file ({error}). Use one that `nncli train` wrote."
        ) from None
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error}") from None
    before, _, _ = metadata[KEY].rpartition(CHECKSUM)
    if header.get("crc32", 0) is not None and header.get("crc32") != _checksum(before, tensors):
        raise damaged(path, "it does not match its checksum")
    return header, tensors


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


def _checksum(header: str, tensors: dict[str, Array]) -> int:
    checksum = zlib.crc32(header.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return checksum
