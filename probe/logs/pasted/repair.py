"""Undo what a mail program, a web page or a terminal changed, but only where the text shows such damage."""

import binascii
import html
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from probe.catalogue import Catalogue
from probe.logs.decoding import with_start
from probe.logs.layout import MAX_MESSAGE
from probe.logs.pasted.unwrapping import NARROWEST_TERMINAL, unwrap
from probe.logs.wrapping import Piece, joined

_WIDEST_TERMINAL = 250
_RAGGED_EDGE = 12  # columns that wrapping between words leaves empty

_DECLARED = re.compile(rb"(?im)^Content-Transfer-Encoding: *quoted-printable")
_ENCODED = re.compile(rb"(?m) =3D |^.{72,75}=$")
_RAW_EQUALS_SIGN = re.compile(rb"(?m)=(?![0-9A-F]{2}|$)")
# Signs of mail or HTML: quoting, headers, or quotes, spaces and brackets that HTCondor never writes.
_MANGLED = re.compile(
    r"(?m)^(?:>[> ]*\d+[/ -]|Subject: |On .{5,200} wrote:$|```)"
    r"|^[\d/: -]{4,20}\u00a0|^\u00a0|^\w+\u00a0=\u00a0"
    r"|(?:ERROR|^\w+ =)[ \u00a0](?:&quot;|[\u201c\u201d])|^[^<\n]*&(?:amp;)?lt;\d+\.\d+\.\d+\.\d+:"
)
_STARTS_A_RECORD = re.compile(r"\s|\Z|\d+[/:-]\d|\d{3} \(|\d{10}|\.\.\.|\w+ = ")
_QUOTING = re.compile(r"(?m)^(?:> ?)+")
_ENTITY = re.compile(r"&(?:amp;)?(?:lt|gt|amp|quot|apos|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")
_TERMINAL_ESCAPE = re.compile(rb"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_TYPOGRAPHY = str.maketrans({
    "\ufeff": "", "\u200b": "", "\u00ad": "", "\u00a0": " ", "\u202f": " ", "\u2018": "'", "\u2019": "'",
    "\u201c": '"', "\u201d": '"', "\u2026": "...", "\u2011": "-", "\u2013": "-", "\u2212": "-", "\ufffd": "",
})  # fmt: skip
_MAY_BE_MANGLED = re.compile(rb"&[#\w]{2,6};|\xc2[\xa0\xad]|\xe2[\x80\x88]|\xef[\xbb\xbf]")


class Repair:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._matching = lru_cache(maxsize=1024)(self._patterns_matching)
        self._mangled = False  # with HTML entities, curly quotes or no-break spaces
        self.wrapped = False

    def blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """The repaired blocks, with the same line numbers. The kind of damage is detected at the start."""
        start, blocks = with_start(blocks)
        text = start.decode(errors="replace")
        encoded = _DECLARED.search(start) or (_ENCODED.search(start) and not _RAW_EQUALS_SIGN.search(start))
        self._mangled = bool(encoded or _MANGLED.search(text))
        self.wrapped = self._mangled or _is_wrapped(_QUOTING.sub("", text).split("\n"))
        for block in blocks:
            if b"\x1b" in block:
                block = _TERMINAL_ESCAPE.sub(b"", block)
            if encoded:
                block = b"\n".join(map(_unquoted, block.split(b"\n")))
            is_plain = block.isascii() and not (b"&" in block and re.search(rb"&[#\w]{2,6};", block))
            yield (
                block
                if is_plain or b"<a n=" in block
                else b"\n".join(map(self._restored, block.split(b"\n")))
            )

    def _restored(self, line: bytes) -> bytes:
        """Real logs can have curly quotes, so in unmangled text only a change that alters a match is made."""
        if not _MAY_BE_MANGLED.search(line):
            return line
        written = line.decode(errors="replace")
        plain = _unmangled(written)
        return plain.encode() if self._mangled or self._matching(plain) != self._matching(written) else line

    def joined(self, pieces: Sequence[Piece]) -> tuple[str, list[int]]:
        """Join the lines. In text that shows no damage, a repair is kept only if more signatures match."""
        vocabulary = self._catalogue.index.vocabulary
        plain = unwrap(pieces, vocabulary) if self.wrapped else joined(pieces)
        if not plain[0].isascii() or "&" in plain[0]:
            pieces = [piece._replace(text=_unmangled(piece.text)) for piece in pieces]
        elif self.wrapped or len(pieces) == 1:
            return plain
        repaired = unwrap(pieces, vocabulary)
        if repaired[0] == plain[0] or self._matching(repaired[0]) <= self._matching(plain[0]):
            return plain
        return repaired

    def _patterns_matching(self, text: str) -> frozenset[str]:
        matches = self._catalogue.matches(" ".join(text[:MAX_MESSAGE].split()), is_reason=True)
        return frozenset(match.re.pattern for _, match in matches)


def _is_wrapped(lines: list[str]) -> bool:
    """Whether many lines run up to one margin and go on in the next line."""
    margin = max(map(len, lines))
    if not NARROWEST_TERMINAL - _RAGGED_EDGE <= margin <= _WIDEST_TERMINAL:
        return False
    shapes = [re.sub(r"\d", "0", line) for line in lines]  # a message that recurs counts once
    full = {
        line
        for line, following in zip(shapes, shapes[1:])
        if len(line) > margin - _RAGGED_EDGE and not _STARTS_A_RECORD.match(following)
    }
    return len(full) * 7 >= len(set(shapes))


def _unmangled(text: str) -> str:
    return _ENTITY.sub(_unescaped, text).translate(_TYPOGRAPHY)


def _unquoted(line: bytes) -> bytes:
    """A soft line break becomes a backslash, which keeps the line's number and marks it as cut."""
    if _RAW_EQUALS_SIGN.search(line):
        return line
    return binascii.a2b_qp(line).replace(b"\n", b" ") + (b"\\" if line.endswith(b"=") else b"")


def _unescaped(entity: "re.Match[str]") -> str:
    character = html.unescape(html.unescape(entity[0]))
    return " " if character.isspace() else character
