"""Find the files to read, and open them whether or not they are compressed."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Callable

from probe.errors import ProbeError
from probe.logs.decoding import BLOCK_SIZE, MIB
from probe.model import Unread

MAX_DECOMPRESSED = 2048 * MIB
# Real logs shrink by a few tens of times. Judging the ratio stops a bomb long before the size does.
MAX_EXPANSION = 500
EXPANSION_JUDGED_FROM = 16 * MIB

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
# What HTCondor keeps beside its logs: address files, claim ids, queue and accounting databases.
_NOT_A_LOG = re.compile(r"\.\w+_(?:address|classad|claim_id)\b|core\.|job_queue\.log|Accountantnew\.log")
_ROTATED = re.compile(r"(?:\.old|\.\d{8}T\d{6}|[.-]\d+)?(?:\.gz|\.bz2|\.xz)?\Z")


class CutShort(ProbeError):
    """A compressed file ended early or is damaged. What came before is good."""


def files_in(folder: Path, unread: list[Unread]) -> Iterator[Path]:
    """Every regular file under a folder, each rotated log before its successor."""

    def note(error: OSError) -> None:
        unread.append(Unread(str(error.filename), error.strerror or str(error)))

    for parent, folders, names in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(
            names, key=lambda name: (_ROTATED.sub("", name), not _ROTATED.findall(name)[0], name)
        ):
            path = Path(parent, name)
            if not _NOT_A_LOG.match(name) and os.path.isfile(path):
                yield path


def chunks_of(stream: IO[bytes], source: str) -> Iterator[bytes]:
    """The stream's contents, decompressed if its first bytes say so."""
    start = stream.read(BLOCK_SIZE)
    for magic, decompressor in _DECOMPRESSORS.items():
        if start.startswith(magic):
            yield from _decompressed(_Replayed(start, stream), decompressor, source)
            return
    while start:
        yield start
        start = stream.read(BLOCK_SIZE)


class _Replayed(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, stream: IO[bytes]) -> None:
        self._start = io.BytesIO(start)
        self._stream = stream
        self.consumed = 0

    def read(self, size: int = -1) -> bytes:
        data = self._start.read(size) or self._stream.read(size)
        self.consumed += len(data)
        return data


def _decompressed(
    packed: _Replayed, decompressor: Callable[[IO[bytes]], io.BufferedIOBase], source: str
) -> Iterator[bytes]:
    total = 0
    block = bytearray()
    try:
        with decompressor(packed) as stream:  # type: ignore[arg-type]
            while piece := stream.read1(BLOCK_SIZE):
                total += len(piece)
                _check_size(total, packed.consumed, source)
                block += piece
                if len(block) >= BLOCK_SIZE:
                    yield bytes(block)
                    block.clear()
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        yield bytes(block)
        raise CutShort(f"{source} is damaged or cut short: {error}") from error
    yield bytes(block)


def _check_size(total: int, packed: int, source: str) -> None:
    advice = "decompress it yourself if it is a log"
    if total > MAX_DECOMPRESSED:
        raise ProbeError(f"{source} decompresses to over {MAX_DECOMPRESSED // MIB} MiB; {advice}")
    if total > EXPANSION_JUDGED_FROM and total > packed * MAX_EXPANSION:
        raise ProbeError(f"{source} decompresses to over {MAX_EXPANSION} times its size; {advice}")
