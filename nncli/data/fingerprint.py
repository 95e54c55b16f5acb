"""Telling whether data has changed."""

import hashlib
from pathlib import Path

from nncli.data.arrays.files import array_files, holds_arrays
from nncli.data.config import DataConfig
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
    """The SHA-256 of a data file; for arrays in several files, that of their digests."""
    check_file(path)
    digests = []
    for _, file in sorted(array_files(path).items()) if holds_arrays(path) else [("", path)]:
        with file.open("rb") as opened:
            digests.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else text_fingerprint(" ".join(digests))


def fingerprints(config: DataConfig) -> dict[str, str]:
    """That of each input, by the key that names it."""
    found = {key: fingerprint_of(path) for key, path in config.paths().items()}
    if config.builtin is not None:
        found["path"] = text_fingerprint(str(config.builtin.plain()))
    return found


def text_fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
