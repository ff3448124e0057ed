"""Read everything that `diagnose` was given: files, directories, archives, standard input and saved runs."""

import os
import posixpath
import re
import stat
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, Optional

from probe.catalogue import Catalogue
from probe.errors import ProbeError
from probe.logs import archives, saved_runs
from probe.logs.archives import Member
from probe.logs.decoding import as_utf8, is_binary, line_blocks
from probe.logs.files import (
    CutShort,
    OverLimit,
    UnpackLimits,
    Unreadable,
    blocks_of,
    decompressed,
    files_in,
    in_memory,
    is_non_log,
)
from probe.logs.landmarks import kind_by_name
from probe.logs.period import Period
from probe.logs.reader import Reader
from probe.logs.sample import ExcusedLine, Sample
from probe.model import Evidence, Report, Unread

STANDARD_INPUT = "standard input"
_CORE_DUMP = re.compile(rb"\x7fELF.{12}(?:\x04\0|\0\x04)", re.DOTALL)


class _Container(NamedTuple):
    """The file or archive that a stream comes from."""

    limits: UnpackLimits
    nesting: int = 0
    among_others: bool = False  # it was found in a directory or an archive, not named


class Inputs:
    def __init__(self, catalogue: Catalogue, period: Optional[Period] = None) -> None:
        self._catalogue = catalogue
        self._sample = Sample(period)
        self._seen: set[tuple[int, int]] = set()
        self.runs: dict[str, Report] = {}
        self.recognised: list[str] = []  # sources with HTCondor's output in them
        self.foreign: list[str] = []  # sources with none
        self.bystanders: list[str] = []  # foreign sources that were found in a directory or an archive
        self.companions: list[str] = []  # address files, locks, sockets and the like
        self.unread: list[Unread] = []

    def evidence(self) -> list[Evidence]:
        return self._sample.evidence()

    @property
    def excused(self) -> list[ExcusedLine]:
        return list(self._sample.excused.values())

    @property
    def doubts(self) -> dict[str, str]:
        return self._sample.doubts

    def add(self, name: str) -> None:
        """Read a file or directory. An unreadable file raises, unless it is in a directory or an archive."""
        if name == "-":
            if sys.stdin is None:
                raise ProbeError("standard input is closed")
            self._read(sys.stdin.buffer, STANDARD_INPUT)
        elif not name:
            raise ProbeError("cannot read a file with an empty name")
        elif not os.path.isdir(name):
            self._read_file(Path(name))
        else:
            for path in files_in(Path(name), self.unread, self.companions):
                try:
                    self._read_file(path, among_others=True)
                except ProbeError as error:
                    self._not_read(str(path), error)

    def _not_read(self, source: str, error: ProbeError) -> None:
        entry = Unread(_printable(source), error.reason if isinstance(error, Unreadable) else str(error))
        if entry not in self.unread[-1:]:
            self.unread.append(entry)

    def _read_file(self, path: Path, *, among_others: bool = False) -> None:
        try:
            with path.open("rb") as stream:
                status = os.fstat(stream.fileno())
                if (status.st_dev, status.st_ino) not in self._seen:
                    self._seen.add((status.st_dev, status.st_ino))
                    size = status.st_size if stat.S_ISREG(status.st_mode) else 0
                    self._read(stream, _printable(str(path)), size, among_others)
        except OSError as error:
            reason = str(error.strerror or error)
            raise Unreadable(f"cannot read {path}: {reason}", reason) from error

    def _read(self, stream: IO[bytes], source: str, size: int = 0, among_others: bool = False) -> None:
        limits = UnpackLimits(source)
        container = _Container(limits, among_others=among_others)
        if size:
            is_zip = archives.is_zip(stream.read(4))
            stream.seek(0)
            if is_zip:
                limits.packed = size
                self._read_members(archives.in_zip(limits, stream, source, 2), source, container)
                return
        self._unpack(limits.count(blocks_of(stream), 0), source, container)

    def _unpack(self, packed: Iterator[bytes], source: str, container: _Container) -> None:
        limits, depth = container.limits, 2 * container.nesting + 1  # each archive may also be compressed
        chunks = self._until_damage(decompressed(packed, source, limits, depth), source)
        start = next(chunks, b"")
        chunks = chain([start], chunks)
        if archives.is_tar(start):
            self._read_members(archives.in_tar(limits, chunks, source, depth + 1), source, container)
        elif archives.is_zip(start):
            file = archives.buffered(limits, chunks)
            self._read_members(archives.in_zip(limits, file, source, depth + 1), source, container)
        elif _CORE_DUMP.match(start):
            self.unread.append(Unread(source, "it is a core dump: a program crashed"))
        elif start or not container.among_others:
            self._read_text(as_utf8(chunks), source, container.among_others)

    def _read_members(self, members: Iterator[Member], source: str, container: _Container) -> None:
        if container.nesting >= archives.MAX_NESTING:
            raise container.limits.refusal(f"has archives nested over {archives.MAX_NESTING} deep")
        inside = container._replace(nesting=container.nesting + 1, among_others=True)
        try:
            for member in members:
                self._read_member(member, _printable(f"{source}/{member.name}"), inside)
        except CutShort as error:
            self._not_read(source, error)

    def _read_member(self, member: Member, source: str, container: _Container) -> None:
        if is_non_log(posixpath.basename(member.name)):
            self.companions.append(source)
        elif member.chunks is None:
            self.unread.append(Unread(source, member.problem))
        else:
            try:
                self._unpack(member.chunks, source, container)
            except OverLimit:
                raise
            except ProbeError as error:
                self._not_read(source, error)

    def _read_text(self, chunks: Iterator[bytes], source: str, among_others: bool) -> None:
        start = next(chunks, b"")
        chunks = chain([start], chunks)
        if (begin := saved_runs.run_begins_at(start)) is not None:
            data = in_memory(chunks, saved_runs.MAX_RUN_BYTES).getvalue()
            self.runs[source] = saved_runs.parse_run(data[begin:].rstrip().removesuffix(b"```"), source)
            self.recognised.append(source)
        elif is_binary(start):
            self.unread.append(Unread(source, "it is binary, with no HTCondor output that can be read"))
        else:
            reader = Reader(source, self._catalogue, self._sample, whole=among_others)
            reader.read(line_blocks(chunks, source))
            if reader.saw_htcondor:
                self.recognised.append(source)
            elif among_others and start.strip() and kind_by_name(source) not in ("", "ProcLog"):
                self.unread.append(Unread(source, "it is named like a log, but holds no HTCondor output"))
            else:
                self.foreign.append(source)
                self.bystanders += [source] if among_others else []

    def _until_damage(self, chunks: Iterator[bytes], source: str) -> Iterator[bytes]:
        try:
            yield from filter(None, chunks)
        except CutShort as error:
            self._not_read(source, error)


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
