"""Reading arrays: .npz, .npy and MNIST's IDX layout."""

import gzip
import math
import re
import zipfile
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from nncli.base.arrays import Array
from nncli.base.text import listed
from nncli.data.failures import reading
from nncli.data.grid import Grid
from nncli.data.matrix import DiskMatrix, Matrix, Picked, spans, stacked
from nncli.errors import DataError

_IDX_NAME = re.compile(r"(train|t10k|test)[-_](images|labels)[-_.]idx\d[-_.]\w+(\.gz)?$", re.I)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MOST_COMPRESSION = 1032  # the limit of deflate
_BLOCK_CELLS = 1 << 21


class Arrays(NamedTuple):
    x: Matrix
    """(rows, features)"""
    y: Matrix | None
    shape: tuple[int, ...]
    """The shape that a row of `x` had."""


def holds_arrays(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".npy", ".npz") or _is_idx(path)


def is_array_file(path: Path) -> bool:
    """Whether a folder with this file in it holds arrays."""
    return path.name.lower() == "x.npy" or _is_idx(path)


def array_files(path: Path) -> dict[str, Path]:
    """The files behind `path`, under the keys x, y, test_x and test_y."""
    if not path.is_dir():
        name = re.sub(r"(?<![a-z])[xX](?![a-z])", "y", path.name.replace("images", "labels"))
        beside = path.with_name(name.replace("idx3", "idx1"))
        paired = path.suffix.lower() != ".npz" and beside != path and beside.is_file()
        return {"x": path, "y": beside} if paired else {"x": path}
    found: dict[str, Path] = {}
    for file in sorted(filter(Path.is_file, path.iterdir())):
        if file.name.startswith("._"):  # macOS keeps a file's attributes in these
            continue
        if file.name.lower() in ("x.npy", "y.npy"):
            found[file.stem.lower()] = file
        elif match := _IDX_NAME.search(file.name):
            part = "" if match[1].lower() == "train" else "test_"
            key = part + ("x" if match[2].lower() == "images" else "y")
            first = found.setdefault(key, file)
            if first.name.removesuffix(".gz") != file.name.removesuffix(".gz"):
                raise DataError(f"{path} holds several data sets. Give each a folder of its own.")
    if "x" not in found and "test_x" not in found:
        raise DataError(
            f"{path} is a folder with neither IDX files (train-images-idx3-ubyte and so on) "
            "nor x.npy nor PNG or JPEG images. For a table, name the file itself."
        )
    return found


def read_arrays(path: Path, *, test: bool = False, on_disk: bool = False) -> Arrays:
    """The arrays at `path`; with `test`, a folder's test files if it has any."""
    files = array_files(path)
    prefix = "test_" if test and "test_x" in files else ""
    if prefix + "x" not in files:
        raise DataError(f"{path} has test files only. Add train-images-idx3-ubyte and its labels.")
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return as_arrays(*_read_npz(path), str(path))
    x, y = (_read(files[prefix + key], on_disk) if prefix + key in files else None for key in "xy")
    assert x is not None
    return as_arrays(x, y, str(path))


def as_arrays(x: Matrix, y: Matrix | None, origin: str) -> Arrays:
    if x.dtype.kind not in "biuf":
        raise DataError(f"{origin}: x holds {x.dtype}, not numbers. Save it as a float array.")
    if not x.shape or not math.prod(x.shape):
        raise DataError(f"{origin}: x has the shape {x.shape}, so it holds no rows of features.")
    if y is not None and (y.shape[:1] != x.shape[:1] or y.dtype.kind not in "biufUS"):
        raise DataError(
            f"{origin}: x has {x.shape[0]:,} rows, and y is {y.dtype} of shape {y.shape}. "
            "y needs one number, label or row of numbers for each row of x."
        )
    row_shape = x.shape[1:] or (1,)
    return Arrays(_flat(x), None if y is None else _flat(y), row_shape)


def in_order_of(grid: Grid | None, shape: tuple[int, ...], arrays: Arrays, origin: str) -> Arrays:
    """`arrays`, with the channels where earlier rows of this grid and shape had them."""
    if grid is None or arrays.shape == shape or arrays.x.shape[1] != grid.size:
        return arrays
    order = grid.reordering(arrays.shape, origin)
    return arrays if order is None else Arrays(Picked(arrays.x, order.tolist()), arrays.y, shape)


def _flat(matrix: Matrix) -> Matrix:
    shape = (matrix.shape[0], math.prod(matrix.shape[1:]))
    if isinstance(matrix, DiskMatrix):
        matrix.shape = shape  # in place, as a temporary file lasts only as long as its matrix
        return matrix
    return np.ascontiguousarray(matrix[:]).reshape(shape)


def _is_idx(path: Path) -> bool:
    return _IDX_NAME.search(path.name) is not None


def _read(path: Path, on_disk: bool) -> Matrix:
    with reading(path, ValueError), path.open("rb") as file:
        if _is_idx(path):
            return _read_idx(file, path.stat().st_size)
        shape, by_column, dtype = _npy_header(file)
        if file.tell() + math.prod(shape) * dtype.itemsize > path.stat().st_size:
            raise ValueError("it is cut short")
        if on_disk and shape and not by_column:
            return DiskMatrix(path, file.tell(), shape, dtype)
        if on_disk and math.prod(shape) > _BLOCK_CELLS:
            return stacked(_in_row_order(file, shape, dtype), on_disk, shape[0])
        array: Array = np.load(path)
        return array


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is stored by column, and the type."""
    is_first_version = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)
    if header[2].hasobject:
        raise ValueError("it is no plain array, and Python objects are never loaded")
    return header


def _in_row_order(
    file: BufferedReader, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Iterator[Array]:
    """The blocks of a Fortran-ordered array, for a copy in which each row is one read."""
    rows, width, offset = shape[0], math.prod(shape[1:]), file.tell()
    for span in spans(rows, width, _BLOCK_CELLS):
        columns = np.empty((width, span.stop - span.start), dtype)
        for at, column in enumerate(columns):
            file.seek(offset + (at * rows + span.start) * dtype.itemsize)
            file.readinto(column.data)
        yield columns.reshape(*shape[:0:-1], -1).T


def _read_npz(path: Path) -> tuple[Array, Array | None]:
    with reading(path, ValueError), zipfile.ZipFile(path) as archive:
        names = {member: member.removesuffix(".npy") for member in archive.namelist()}
        members = {name.lower(): member for member, name in names.items()}
        if "x" not in members:
            raise DataError(
                f"{path} holds {listed(names.values()) or 'nothing'}, and no array named x. "
                "Save it with numpy.savez(path, x=features, y=targets)."
            )
        arrays = {}
        for key in filter(members.__contains__, "xy"):
            with archive.open(members[key]) as file:
                _npy_header(file)
                file.seek(0)
                arrays[key] = npy.read_array(file)
        return arrays["x"], arrays.get("y")


def _read_idx(raw: BufferedReader, file_size: int) -> Array:
    file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise ValueError("it is not an IDX file")
    shape = np.frombuffer(file.read(4 * magic[3]), ">u4").tolist()
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    size = math.prod(shape) * dtype.itemsize
    if size > file_size * _MOST_COMPRESSION:
        raise ValueError("it is cut short")
    buffer = np.empty(size, np.uint8)
    for start in range(0, size, 1 << 20):
        piece = buffer[start : start + (1 << 20)]
        if file.readinto(piece.data) < len(piece):
            raise ValueError("it is cut short")
    file.read(1)  # gzip verifies its checksum only at the end
    return buffer.view(dtype).reshape(shape)
