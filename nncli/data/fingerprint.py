"""Telling whether data has changed."""

import hashlib
from pathlib import Path

from nncli.data.array_files import array_files, holds_arrays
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


def fingerprint_of(path: Path) -> str:
    """The SHA-256 of a data file; for arrays in several files, that of their digests."""
    check_readable(path)
    digests = []
    for _, file in sorted(array_files(path).items()) if holds_arrays(path) else [("", path)]:
        with file.open("rb") as opened:
            digests.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else text_fingerprint(" ".join(digests))


def text_fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
