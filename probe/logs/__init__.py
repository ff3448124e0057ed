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
    """The telling lines, events and ads in any HTCondor text.

    Pass the site's catalogue to keep the log lines that only its own signatures match.
    """
    data = text.encode(errors="replace")
    chunks = (data[start : start + BLOCK_SIZE] for start in range(0, len(data), BLOCK_SIZE))
    sample = Sample()
    Reader(source, catalogue or load_catalogue(), sample).read(line_blocks(chunks, source), first_line)
    return sample.evidence()
