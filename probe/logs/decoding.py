"""Turn a byte stream into blocks of whole UTF-8 lines, within fixed limits."""

import codecs
import html
import re
from collections.abc import Iterable, Iterator

from probe.errors import ProbeError

MIB = 1 << 20
BLOCK_SIZE = MIB
MAX_LINE = 8 * MIB

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ENTITY = re.compile(rb"&(?:amp;)?(?:lt|gt|amp|quot|apos|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")
_TERMINAL_ESCAPE = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_QUOTED_PRINTABLE = re.compile(rb"=(3D|20|09|22|27|C2=A0)")
_TYPOGRAPHY = {
    "\ufeff": "", "\u200b": "", "\u00ad": "", "\u00a0": " ", "\u202f": " ", "\u2018": "'", "\u2019": "'",
    "\u201c": '"', "\u201d": '"', "\u2026": "...", "\u2011": "-", "\u2013": "-", "\u2212": "-",
}  # fmt: skip
_WINDOWS_TYPOGRAPHY = bytes.maketrans(b"\x91\x92\x93\x94\x96\xa0", b"''\"\"- ")


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same chunks, recoded if the first shows UTF-16 or UTF-32."""
    decoder = None
    for number, chunk in enumerate(chunks):
        if number == 0 and (encoding := _wide_encoding(chunk)):
            decoder = codecs.getincrementaldecoder(encoding)("replace")
        yield decoder.decode(chunk).encode(errors="replace") if decoder else chunk


def is_binary(start: bytes) -> bool:
    """Whether a file's first bytes are no text. A log can hold a run of NULs after a crash."""
    sample = start[:8192].replace(b"\0", b"")
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]", sample))
    return start.startswith((b"\x7fELF", b"MZ\x90")) or (controls > 16 and controls * 25 > len(sample))


def line_blocks(chunks: Iterable[bytes], source: str) -> Iterator[bytes]:
    """Blocks of lines joined by newlines, with what editors and mail programs add taken out."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        end = data.rfind(b"\n")
        if end < 0:
            end = data.rfind(b"\r", 0, -1)
        if len(rest) + (len(chunk) if end < 0 else max(chunk.find(b"\n"), 0)) > MAX_LINE:
            raise ProbeError(f"{source} has a line of over {MAX_LINE // MIB} MiB, so it is not a log")
        if end >= 0:
            yield _cleaned(data[:end])
        rest = data[end + 1 :]
    if rest:
        yield _cleaned(rest)


def _wide_encoding(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    sample = start[:2048]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) * 3 > len(sample) and min(even, odd) * 20 < len(sample):
        return "utf-16-be" if even > odd else "utf-16-le"
    return ""


def _cleaned(block: bytes) -> bytes:
    if b"\0" in block:
        block = block.replace(b"\0", b"")
    if b"\r" in block:
        block = block.rstrip(b"\r").replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\x1b" in block:
        block = _TERMINAL_ESCAPE.sub(b"", block)
    if b";" in block and b"&" in block:
        block = _ENTITY.sub(_unescaped, block)
    if len(block) < BLOCK_SIZE // 2 and (b" =3D " in block or b"=20\n" in block or _has_soft_breaks(block)):
        block = _QUOTED_PRINTABLE.sub(lambda code: bytes.fromhex(code[1].replace(b"=", b"").decode()), block)
        block = block.replace(b"=\n", b"\\\n")
    return block if block.isascii() else _plain_typography(block)


def _has_soft_breaks(block: bytes) -> bool:
    return b"=\n" in block and bool(re.search(rb"(?m)^.{72,75}=$", block))


def _unescaped(entity: "re.Match[bytes]") -> bytes:
    character = html.unescape(html.unescape(entity[0].decode()))
    return b" " if character.isspace() else character.encode()


def _plain_typography(block: bytes) -> bytes:
    try:
        text = block.decode()
    except UnicodeDecodeError:
        lines = block.split(b"\n")
        text = "\n".join(map(_decoded_line, lines))
    for fancy, plain in _TYPOGRAPHY.items():
        text = text.replace(fancy, plain)
    return text.encode()


def _decoded_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        # Stray bytes must not split a key phrase, so they are dropped.
        return line.translate(_WINDOWS_TYPOGRAPHY).decode(errors="ignore")
