"""Turn a byte stream into blocks of whole UTF-8 lines, within fixed limits."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import webencodings

from probe.errors import ProbeError

MIB = 1 << 20
BLOCK_SIZE = MIB
MAX_LINE = 8 * MIB
JUDGED_BYTES = 64 << 10  # a text's format is detected from this much of its start


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same chunks in valid UTF-8, with no byte-order mark and none of the NULs that a crash leaves."""
    texts = webencodings.iter_decode(chunks, "utf-8")[0]
    return filter(None, (text.replace("\0", "").encode() for text in texts))


def is_binary(start: bytes) -> bool:
    """Whether a file's first bytes are binary. A log can hold a run of NULs after a crash."""
    sample = start[:8192].replace(b"\0", b"")
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]", sample))
    return start.startswith((b"\x7fELF", b"MZ\x90")) or (controls > 16 and controls * 25 > len(sample))


def line_blocks(chunks: Iterable[bytes], source: str) -> Iterator[bytes]:
    """Blocks of lines joined by newlines. A carriage return ends a line only in a text with no newline."""
    rest = b""
    has_newlines = False
    for chunk in chunks:
        data = rest + chunk
        end = data.rfind(b"\n")
        has_newlines = has_newlines or end >= 0
        if not has_newlines and len(data) >= BLOCK_SIZE:
            end = data.rfind(b"\r", 0, -1)
        if len(rest) + (len(chunk) if end < 0 else max(chunk.find(b"\n"), 0)) > MAX_LINE:
            raise ProbeError(f"{source} has a line of over {MAX_LINE // MIB} MiB, so it is not a log")
        if end >= 0:
            yield _lines(data[:end], has_newlines)
        rest = data[end + 1 :]
    if rest:
        yield _lines(rest, has_newlines)


def with_start(blocks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Peek at a text: its first JUDGED_BYTES, and an iterator that still gives all of it."""
    rest = iter(blocks)
    first: list[bytes] = []
    size = 0
    for block in rest:
        first.append(block)
        size += len(block) + 1
        if size > JUDGED_BYTES:
            break
    whole = b"\n".join(first)
    return whole[:JUDGED_BYTES], chain([whole], rest)


def _lines(block: bytes, has_newlines: bool) -> bytes:
    if b"\0" in block:  # a crash, or a rotation that truncates the file, leaves NULs
        block = block.replace(b"\0", b"")
    if b"\r" not in block:
        return block
    block = block.rstrip(b"\r").replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
    return block if has_newlines else block.replace(b"\r", b"\n")
