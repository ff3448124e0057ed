"""Put back the characters that a mail program, a web page or a terminal changed."""

import binascii
import html
import re
from typing import Callable

from probe.logs.pasted.damage import RAW_EQUALS_SIGN, Damage

_ENTITY = re.compile(r"&(?:amp;)?(?:lt|gt|amp|quot|apos|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")
_TERMINAL_ESCAPE = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_TYPOGRAPHY = str.maketrans({
    "\ufeff": "", "\u200b": "", "\u00ad": "", "\u00a0": " ", "\u202f": " ", "\u2018": "'", "\u2019": "'",
    "\u201c": '"', "\u201d": '"', "\u2026": "...", "\u2011": "-", "\u2013": "-", "\u2212": "-", "\ufffd": "",
})  # fmt: skip
_MAY_BE_RETYPED = re.compile(rb"&[#\w]{2,6};|\xc2[\xa0\xad]|\xe2[\x80\x88]|\xef[\xbb\xbf]")


def restored(block: bytes, damage: Damage, meaning: Callable[[str], object]) -> bytes:
    """The block, line for line, with its damage undone.

    A real log may quote a curly quote or an entity. So without proof of retyping, a line is changed
    only if that changes its `meaning`: if it then says something in HTCondor's own words.
    """
    if b"\x1b" in block:
        block = _TERMINAL_ESCAPE.sub(b"", block)
    if damage.quoted_printable:
        block = b"\n".join(map(_unquoted, block.split(b"\n")))
    if (block.isascii() and not (b"&" in block and re.search(rb"&[#\w]{2,6};", block))) or b"<a n=" in block:
        return block
    lines = block.split(b"\n")
    for index, line in enumerate(lines):
        if _MAY_BE_RETYPED.search(line):
            written = line.decode(errors="replace")
            plain = as_typed(written)
            if damage.retyped or meaning(plain) != meaning(written):
                lines[index] = plain.encode()
    return b"\n".join(lines)


def as_typed(text: str) -> str:
    return _ENTITY.sub(_unescaped, text).translate(_TYPOGRAPHY)


def _unquoted(line: bytes) -> bytes:
    """A soft line break becomes a backslash, which keeps the line's number and marks it as cut."""
    if RAW_EQUALS_SIGN.search(line):
        return line
    return binascii.a2b_qp(line).replace(b"\n", b" ") + (b"\\" if line.endswith(b"=") else b"")


def _unescaped(entity: "re.Match[str]") -> str:
    character = html.unescape(html.unescape(entity[0]))
    return " " if character.isspace() else character
