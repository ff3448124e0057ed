"""Readers that turn HTCondor's logs, events, ads and tool output into evidence."""

from typing import Optional

from probe.catalogue import Catalogue, load_catalogue
from probe.logs.decoding import BLOCK_SIZE, line_blocks
from probe.logs.reader import Reader
from probe.logs.sample import Sample
from probe.model import Evidence


def read_text(
    text: str, source: str, *, first_line: int = 1, catalogue: Optional[Catalogue] = None
) -> list[Evidence]:
    """The lines, events and ads that bear on a failure, in HTCondor text that may have been mailed or pasted.

    Pass the site's catalogue to keep the log lines that only its own signatures match.
    """
    return _read(text, source, first_line, catalogue, verbatim=False)


def read_log_text(
    text: str, source: str, *, first_line: int = 1, catalogue: Optional[Catalogue] = None
) -> list[Evidence]:
    """Like `read_text`, for an unaltered log: nothing is repaired, and only a newline ends a line."""
    return _read(text.replace("\r", " "), source, first_line, catalogue, verbatim=True)


def _read(
    text: str, source: str, first_line: int, catalogue: Optional[Catalogue], *, verbatim: bool
) -> list[Evidence]:
    data = text.encode(errors="replace")
    chunks = (data[start : start + BLOCK_SIZE] for start in range(0, len(data), BLOCK_SIZE))
    sample = Sample()
    reader = Reader(source, catalogue or load_catalogue(), sample, verbatim=verbatim)
    reader.read(line_blocks(chunks, source), first_line)
    return sample.evidence()
