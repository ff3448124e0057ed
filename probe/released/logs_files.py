"""Of `probe.logs.files`."""

from collections.abc import Iterator
from typing import IO

from probe.logs import files


def chunks_of(stream: IO[bytes], source: str) -> Iterator[bytes]:
    """The stream's contents, decompressed if its first bytes say so."""
    limits = files.UnpackLimits(source)
    return files.decompressed(limits.count(files.blocks_of(stream), 0), source, limits, 1)
