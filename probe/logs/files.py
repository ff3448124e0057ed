"""Find the files to read in a directory, and open them whether or not they are compressed."""

import io
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Optional

from probe.errors import ProbeError
from probe.logs.decoding import BLOCK_SIZE, MIB
from probe.model import Unread

MAX_DECOMPRESSED = 2048 * MIB
# Real logs shrink by a few tens of times. A limit on the ratio stops a decompression bomb early.
MAX_EXPANSION = 500
EXPANSION_JUDGED_FROM = 16 * MIB
_PIECE = 512

# What HTCondor keeps beside its logs, and what a desktop adds to a copy of them.
_NOT_A_LOG = re.compile(
    r"\.\w+_(?:address|classad|claim_id)\b|job_queue\.log|Accountantnew\.log|shared_port_ad|procd_pipe"
    r"|[\w.-]*(?:Lock|\.lock|\.pid)\Z|GridmanagerLock|\._|\.DS_Store\Z|Thumbs\.db\Z"
)
_COPIES = (".git", ".snapshot", ".zfs")
_ROTATED = re.compile(r"(?:\.old|\.\d{8}T\d{6}|[.-]\d+)?(?:\.gz|\.bz2|\.xz|\.zst)?\Z")


class Unreadable(ProbeError):
    """One file cannot be read. In a directory or an archive, the others still are."""

    def __init__(self, message: str = "", reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # the message without the file's name


class CutShort(Unreadable):
    """A compressed file ended early or is damaged. What came before is good."""


class OverLimit(Unreadable):
    """Nothing more of this file, or of the archive that holds it, is read."""


def is_non_log(name: str) -> bool:
    """Whether a file's name shows that it is not a log, but an address file, a lock or the like."""
    return bool(_NOT_A_LOG.match(name))


def files_in(folder: Path, unread: list[Unread], companions: Optional[list[str]] = None) -> Iterator[Path]:
    """Every regular file under a directory and its links, each rotated log before its successor."""

    def note(error: OSError) -> None:
        unread.append(Unread(str(error.filename), error.strerror or str(error)))

    real = Path(os.path.realpath(folder))
    visited = {real, *real.parents}  # a link back up would lead in a circle
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        folders.sort()
        for name in list(folders):
            target = Path(os.path.realpath(Path(parent, name)))
            if name in _COPIES:
                unread.append(Unread(str(Path(parent, name)), "it holds old copies; name it to have it read"))
            if name in _COPIES or target in visited:
                folders.remove(name)
            visited.add(target)
        for name in sorted(
            names, key=lambda name: (_ROTATED.sub("", name), not _ROTATED.findall(name)[0], name)
        ):
            path = Path(parent, name)
            if is_non_log(name) or (os.path.exists(path) and path.is_socket()):
                if companions is not None:
                    companions.append(str(path))
            elif problem := _problem_with(path):
                unread.append(Unread(str(path), problem))
            else:
                yield path


def _problem_with(path: Path) -> str:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        dangles = isinstance(error, FileNotFoundError) and os.path.islink(path)
        return "it is a link to nothing" if dangles else str(error.strerror)
    return "" if stat.S_ISREG(mode) else "it is a pipe or a device, not a file"


class UnpackLimits:
    """Counts the bytes unpacked from one file at each level of nesting, to stop a decompression bomb."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._unpacked: Counter[int] = Counter()
        self.packed = 0  # bytes of the file itself
        self.members = 0  # files seen in it, if it is an archive

    def count(self, chunks: Iterable[bytes], depth: int) -> Iterator[bytes]:
        for chunk in chunks:
            if depth:
                self.check(len(chunk), depth)
                self._unpacked[depth] += len(chunk)
            else:
                self.packed += len(chunk)
            yield chunk

    def check_size(self, more: int, depth: int) -> None:
        if self._unpacked[depth] + more > MAX_DECOMPRESSED:
            raise self.refusal(f"decompresses to over {MAX_DECOMPRESSED // MIB} MiB")

    def check(self, more: int, depth: int) -> None:
        self.check_size(more, depth)
        if self._unpacked[depth] + more > max(EXPANSION_JUDGED_FROM, self.packed * MAX_EXPANSION):
            raise self.refusal(f"decompresses to over {MAX_EXPANSION} times its size")

    def refusal(self, what: str) -> Unreadable:
        reason = f"{what}; unpack it yourself if it holds logs"
        return OverLimit(f"{self._source} {reason}", f"it {reason}")


class ChunkStream(io.RawIOBase):
    """Chunks as a stream, for a library that wants one."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_SIZE), b"")


def in_memory(chunks: Iterable[bytes], limit: int) -> io.BytesIO:
    """The chunks in one buffer. Reading stops just past the limit, so that the caller can notice."""
    file = io.BytesIO()
    for chunk in chunks:
        file.write(chunk)
        if file.tell() > limit:
            break
    return file


def decompressed(chunks: Iterator[bytes], source: str, limits: UnpackLimits, depth: int) -> Iterator[bytes]:
    from xopen import xopen  # only files need it, and it is slow to import

    packed = io.BufferedReader(ChunkStream(chunks))
    with xopen(packed, "rb", threads=0) as stream:
        yield from (
            blocks_of(packed) if stream is packed else limits.count(_read_until_damage(stream, source), depth)
        )


def _read_until_damage(stream: Any, source: str) -> Iterator[bytes]:
    """Read in small pieces, since the piece that meets a damaged end is lost."""
    block = bytearray()
    try:
        while piece := stream.read1(_PIECE):
            block += piece
            if len(block) >= BLOCK_SIZE:
                yield bytes(block)
                block.clear()
    except Exception as error:  # each decompressor has errors of its own
        yield bytes(block)
        raise error if isinstance(error, ProbeError) else damaged(source, error) from None
    yield bytes(block)


def damaged(source: str, error: object) -> Unreadable:
    reason = f"is damaged or cut short: {error}"
    return CutShort(f"{source} {reason}", f"it {reason}")
