"""Read everything that `diagnose` was given: files, folders, standard input and saved runs."""

import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from probe.catalogue import Catalogue
from probe.errors import ProbeError
from probe.logs import saved_runs
from probe.logs.decoding import as_utf8, is_binary, line_blocks
from probe.logs.files import CutShort, chunks_of, files_in
from probe.logs.reader import Reader
from probe.logs.sample import Sample
from probe.model import Evidence, Report, Unread

STANDARD_INPUT = "standard input"
_SAVED_RUN = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:schema"|canaries"\s*:\s*\[)')


class Inputs:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._sample = Sample()
        self._seen: set[Path] = set()
        self.runs: dict[str, Report] = {}
        self.recognised: list[str] = []  # sources with HTCondor's output in them
        self.foreign: list[str] = []  # sources without
        self.unread: list[Unread] = []

    def evidence(self) -> list[Evidence]:
        return self._sample.evidence()

    def add(self, name: str) -> None:
        """A file that was named must be readable. One that was found in a folder is noted and passed over."""
        if name == "-":
            if sys.stdin is None:
                raise ProbeError("standard input is closed")
            self._read(sys.stdin.buffer, STANDARD_INPUT)
            return
        if not name:
            raise ProbeError("cannot read a file with an empty name")
        try:
            is_folder = Path(name).is_dir()
        except OSError as error:
            raise ProbeError(f"cannot read {name}: {error.strerror}") from error
        if not is_folder:
            self._read_file(Path(name))
            return
        for path in files_in(Path(name), self.unread):
            try:
                self._read_file(path)
            except ProbeError as error:
                self.unread.append(Unread(str(path), str(error).replace(f"cannot read {path}: ", "")))

    def _read_file(self, path: Path) -> None:
        try:
            with path.open("rb") as stream:
                if path.resolve() not in self._seen:
                    self._seen.add(path.resolve())
                    self._read(stream, str(path))
        except OSError as error:
            raise ProbeError(f"cannot read {path}: {error.strerror or error}") from error

    def _read(self, stream: IO[bytes], source: str) -> None:
        source = source.encode(errors="replace").decode()
        chunks = as_utf8(self._until_damage(stream, source))
        start = next(chunks, b"")
        if start[257:262] == b"ustar" or start.startswith(b"PK\3\4"):
            raise ProbeError(f"{source} is an archive; unpack it and name the folder")
        if _SAVED_RUN.match(start):
            self.runs[source] = saved_runs.parse_run(
                _at_most(chain([start], chunks), saved_runs.MAX_RUN_BYTES), source
            )
            self.recognised.append(source)
        elif is_binary(start):
            self.foreign.append(source)
        else:
            reader = Reader(source, self._catalogue, self._sample)
            reader.read(line_blocks(chain([start], chunks), source))
            (self.recognised if reader.saw_htcondor else self.foreign).append(source)

    def _until_damage(self, stream: IO[bytes], source: str) -> Iterator[bytes]:
        try:
            yield from chunks_of(stream, source)
        except CutShort as error:
            self.unread.append(Unread(source, str(error)))


def _at_most(chunks: Iterator[bytes], limit: int) -> bytes:
    """The chunks joined, up to just past the limit."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limit:
            break
    return bytes(data)
