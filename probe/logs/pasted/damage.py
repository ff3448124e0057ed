"""Tell from a text's start what it has been through. Each kind of repair needs a proof of its own."""

import re
from typing import NamedTuple

NARROWEST_TERMINAL = 40
_WIDEST_TERMINAL = 250
_RAGGED_EDGE = 12  # columns that wrapping between words leaves empty

_DECLARED = re.compile(rb"(?im)^Content-Transfer-Encoding: *quoted-printable")
_ENCODED = re.compile(rb"(?m) =3D |^.{72,75}=$")
RAW_EQUALS_SIGN = re.compile(rb"(?m)=(?![0-9A-F]{2}|$)")
# A mail's own marks, or HTCondor's punctuation in a form that it never writes.
_RETYPED = re.compile(
    r"(?m)^(?:>[> ]*\d+[/ -]|Subject: |On .{5,200} wrote:$|```)"
    r"|^[\d/: -]{4,20}\u00a0|^\u00a0|^\w+\u00a0=\u00a0"
    r"|(?:ERROR|^\w+ =)[ \u00a0](?:&quot;|[\u201c\u201d])|^[^<\n]*&(?:amp;)?lt;\d+\.\d+\.\d+\.\d+:"
)
_BEGINS_ANEW = re.compile(r"\s|\Z|\d+[/:-]\d|\d{3} \(|\d{10}|\.\.\.|\w+ = ")
_QUOTING = re.compile(r"(?m)^(?:> ?)+")


class Damage(NamedTuple):
    quoted_printable: bool = False
    retyped: bool = False  # with HTML entities, curly quotes or no-break spaces
    wrapped: bool = False


def damage_in(start: bytes) -> Damage:
    text = start.decode(errors="replace")
    encoded = bool(_DECLARED.search(start) or (_ENCODED.search(start) and not RAW_EQUALS_SIGN.search(start)))
    mailed = encoded or bool(_RETYPED.search(text))
    return Damage(encoded, mailed, mailed or _is_wrapped(_QUOTING.sub("", text).split("\n")))


def _is_wrapped(lines: list[str]) -> bool:
    """Whether many lines run up to one margin and go on in the next line."""
    margin = max(map(len, lines))
    if not NARROWEST_TERMINAL - _RAGGED_EDGE <= margin <= _WIDEST_TERMINAL:
        return False
    shapes = [re.sub(r"\d", "0", line) for line in lines]  # a message that recurs counts once
    full = {
        line
        for line, following in zip(shapes, shapes[1:])
        if len(line) > margin - _RAGGED_EDGE and not _BEGINS_ANEW.match(following)
    }
    return len(full) * 7 >= len(set(shapes))
