"""Writing a file so that nobody ever sees half of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".cdva-part"

_unfinished: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole and on the disk."""
    target = Path(path)
    partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    _unfinished.add(partial)
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def discard_unfinished() -> None:
    """For a process that is about to end without unwinding."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)
