"""The files in a tar or zip archive, read where they are. Nothing is written to disk."""

import io
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple, Optional

from probe.logs.decoding import MIB
from probe.logs.files import ChunkStream, UnpackLimits, blocks_of, damaged, in_memory

MAX_MEMBERS = 10_000  # in one file, with those of the archives in it
MAX_NESTING = 3
MAX_BUFFERED = 256 * MIB  # a zip's index is at its end, so one from a pipe or an archive is held in memory
_READ_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
)


class Member(NamedTuple):
    name: str
    chunks: Optional[Iterator[bytes]] = None  # valid only until the next member is read
    problem: str = ""  # why it cannot be read, if `chunks` is None


def is_tar(start: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\3\4", b"PK\5\6"))


class _StrictInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end, which would hide the files after it."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_StrictInfo":
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error


def in_tar(limits: UnpackLimits, chunks: Iterator[bytes], source: str, depth: int) -> Iterator[Member]:
    names, links = {"."}, {}
    stream = io.BufferedReader(ChunkStream(chunks))
    try:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictInfo) as archive:
            for entry in archive:
                _count_members(limits, 1)
                name = posixpath.normpath(entry.name).lstrip("/")
                if entry.issym():
                    links[name] = entry.linkname
                    continue
                names.update((name, posixpath.dirname(name)))
                if entry.isfile():
                    limits.check_size(entry.size, depth)
                    yield Member(name, _contents(limits, archive.extractfile(entry), source, depth))
                elif not entry.isdir() and not entry.islnk():
                    yield Member(name, problem="it is a pipe or a device, not a file")
        if any(chunk.strip(b"\0") for chunk in blocks_of(stream)):
            raise tarfile.ReadError("more follows its end mark")
    except _READ_ERRORS as error:
        raise damaged(source, error) from error
    yield from _dangling_links(links, names)


def in_zip(limits: UnpackLimits, file: IO[bytes], source: str, depth: int) -> Iterator[Member]:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            _count_members(limits, len(entries))
            limits.check(sum(entry.file_size for entry in entries), depth)
            links = {}
            for entry in entries:
                if problem := _problem_with(entry):
                    yield Member(entry.filename, problem=problem)
                elif stat.S_ISLNK(entry.external_attr >> 16):
                    links[entry.filename] = archive.open(entry).read(4096).decode(errors="replace")
                elif not entry.is_dir():
                    yield Member(entry.filename, _contents(limits, archive.open(entry), source, depth))
    except _READ_ERRORS as error:
        raise damaged(source, error) from error
    names = {entry.filename.rstrip("/") for entry in entries} - links.keys()
    yield from _dangling_links(links, {".", *names, *map(posixpath.dirname, names)})


def buffered(limits: UnpackLimits, chunks: Iterator[bytes]) -> IO[bytes]:
    file = in_memory(chunks, MAX_BUFFERED)
    if file.tell() > MAX_BUFFERED:
        raise limits.refusal(f"holds a zip archive of over {MAX_BUFFERED // MIB} MiB")
    return file


def _count_members(limits: UnpackLimits, members: int) -> None:
    limits.members += members
    if limits.members > MAX_MEMBERS:
        raise limits.refusal(f"has over {MAX_MEMBERS:,} members")


def _contents(limits: UnpackLimits, file: Optional[IO[bytes]], source: str, depth: int) -> Iterator[bytes]:
    assert file
    try:
        with file:
            yield from limits.count(blocks_of(file), depth)
    except _READ_ERRORS as error:
        raise damaged(source, error) from error


def _problem_with(entry: zipfile.ZipInfo) -> str:
    if entry.flag_bits & 1:
        return "it is encrypted"
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile sets no bound on what one read of the other methods expands to.
        return "it is zipped by a method other than deflate; unpack it yourself"
    return ""


def _dangling_links(links: dict[str, str], names: set[str]) -> Iterator[Member]:
    for name, target in links.items():
        inside = posixpath.normpath(posixpath.join(posixpath.dirname(name), target)).lstrip("/")
        if inside not in names and inside not in links:
            yield Member(name, problem="it is a link to something that the archive does not hold")
