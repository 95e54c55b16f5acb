"""Telling whether data has changed."""

import hashlib
from pathlib import Path

from nncli.data.arrays.files import array_files, holds_arrays
from nncli.data.config import DataConfig
from nncli.data.failures import reading
from nncli.data.images.folders import holds_images, list_images
from nncli.errors import DataError


def check_readable(path: Path) -> None:
    try:
        if path.is_file():
            path.open("rb").close()
        path.stat()
    except FileNotFoundError:
        raise DataError(
            f"{path} does not exist. Check the path; in a config it is relative to that file."
        ) from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def check_file(path: Path) -> None:
    check_readable(path)
    if not (path.is_file() or path.is_dir()):
        raise DataError(f"{path} is a pipe or a device. Save the data as a file.")


def fingerprint_of(path: Path) -> str:
    """The SHA-256 of a data file; for several files, that of their digests."""
    check_file(path)
    if holds_images(path):  # an image's name holds its class and its place among the rows
        folder, _ = list_images(path)
        return text_fingerprint(ascii([*folder.names, *map(_digest, folder.files())]))
    files = sorted(array_files(path).items()) if holds_arrays(path) else [("", path)]
    digests = [_digest(file) for _, file in files]
    return digests[0] if len(digests) == 1 else text_fingerprint(" ".join(digests))


def _digest(file: Path | str) -> str:
    digest = hashlib.sha256()
    with reading(file), open(file, "rb", buffering=0) as opened:  # noqa: PTH123
        while piece := opened.read(1 << 16):
            digest.update(piece)
    return digest.hexdigest()


def fingerprints(config: DataConfig) -> dict[str, str]:
    """That of each input, by the key that names it."""
    found = {key: fingerprint_of(path) for key, path in config.paths().items()}
    if config.builtin is not None:
        found["path"] = text_fingerprint(str(config.builtin.plain()))
    if config.frame:
        found["path"] = config.frame.fingerprint()
    return found


def text_fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
