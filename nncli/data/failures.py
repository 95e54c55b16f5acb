"""One error for a file that a library cannot read."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from nncli.errors import DataError

_BROKEN = (OSError, EOFError, zlib.error, zipfile.BadZipFile)


@contextmanager
def reading(origin: object, *failures: type[BaseException]) -> Iterator[None]:
    """`failures` are what the library raises, besides the errors of files and archives."""
    try:
        yield
    except DataError:
        raise
    except _BROKEN + failures as error:
        cause = str(error).strip().partition("\n")[0]
        raise DataError(f"Cannot read {origin}: {cause}. Save or fetch it again.") from None
