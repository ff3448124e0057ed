"""Open files that a worker may have written."""

import os
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO

MAX_TEXT_BYTES = 1024**2


def open_inside(folder: Path, name: str) -> BinaryIO:
    """Open a regular file below the folder, following no link on the way."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # opening a FIFO would otherwise block
    descriptor = os.open(folder, flags | os.O_DIRECTORY)
    for part in PurePosixPath(name).parts:
        parent = descriptor
        try:
            descriptor = os.open(part, flags, dir_fd=parent)
        finally:
            os.close(parent)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file")
    return os.fdopen(descriptor, "rb")


def read_inside(folder: Path, name: str, offset: int = 0) -> str:
    with open_inside(folder, name) as file:
        file.seek(offset)
        return file.read(MAX_TEXT_BYTES).decode(errors="replace")


def stat_inside(folder: Path, name: str) -> os.stat_result:
    with open_inside(folder, name) as file:
        return os.fstat(file.fileno())
