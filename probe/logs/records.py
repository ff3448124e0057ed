"""Gather a text's lines into records: a log line with its wrapped rest, an event, an ad, a paragraph."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Optional

from msgspec import Struct

from probe.logs import ads
from probe.logs.layout import ZERO_DIGITS, Form, Layout, Layouts
from probe.logs.wrapping import Piece

_MANY_LINES = 60
_MAY_CONTINUE = (Form.LOOSE, Form.REASON, Form.ATTRIBUTE)
_OPEN_ENDED = (":", ",", "held.", "exception!")


class Record(Struct, gc=False):
    layout: Layout
    head: str
    number: int
    rest: tuple[Piece, ...] = ()
    spaced: int = 0  # blank lines inside it
    before: bytes = b""  # the previous line, if the signature has `wants_last_words`

    @property
    def pieces(self) -> list[Piece]:
        return [Piece(self.number, self.head[self.layout.start :], len(self.head)), *self.rest]

    def extend(self, layout: Layout, line: str, number: int) -> None:
        start = layout.margin
        self.rest += (Piece(number, line[start:], len(line), start > self.layout.margin),)


def records(blocks: Iterable[bytes], layouts: Layouts, first_line: int) -> Iterator[Record]:
    """Every record that may matter. Log lines of no interest are passed over without being decoded."""
    continues = _continues if layouts.verbatim else _continues_when_pasted
    record: Optional[Record] = None
    last = first_line - 1  # the number of the last line looked at
    before = b""  # the line before this block
    for block in blocks:
        lines = block.split(b"\n")
        found = list(map(layouts.__getitem__, block.translate(ZERO_DIGITS).split(b"\n")))
        for index in compress(range(len(found)), found):
            layout = found[index]
            assert layout
            number = first_line + index
            line = lines[index].decode(errors="replace")
            if record and (layout.stamped or number > last + 1):
                yield record
                record = None
            if not layout.stamped and number > last + 1 and layout.form in _MAY_CONTINUE:
                record = skipped_record(lines[index - 1] if index else before, number - 1, layouts)
            last = number
            if record is None:
                record = Record(layout, line, number)
            elif not _has_room(record, layout) or not continues(record, layout, line):
                yield record
                record = Record(layout, line, number)
            elif layout.form is not Form.BLANK:
                record.extend(layout, line, number)
            if layout.wants_last_words and record.number == number:
                record.before = lines[index - 1] if index else before
        first_line += len(lines)
        before = lines[-1]
    if record:
        yield record


def skipped_record(line: bytes, number: int, layouts: Layouts) -> Record:
    """The record of a line that was skipped, for when the next line turns out to need it."""
    shape = line.translate(ZERO_DIGITS).decode(errors="replace")
    return Record(layouts.of(shape), line.decode(errors="replace"), number)


def _has_room(record: Record, layout: Layout) -> bool:
    """Whether the record may grow. A long one ends before a line that matches, so as to split no message."""
    return len(record.rest) < (_MANY_LINES if layout.signs else 2 * _MANY_LINES)


def _continues(record: Record, layout: Layout, line: str) -> bool:
    """Whether the line belongs to the record. An event runs to its `...`, a message to the next header."""
    head, form = record.layout.form, layout.form
    if head is Form.EVENT:
        return form not in (Form.SEPARATOR, Form.EVENT)
    if head is Form.LOG and form is Form.REASON:
        return record.head.rstrip().endswith(":")
    return form is Form.LOOSE and head not in (Form.BLANK, Form.SEPARATOR, Form.ATTRIBUTE)


def _continues_when_pasted(record: Record, layout: Layout, line: str) -> bool:
    """Whether the line belongs to the record, in text that may be wrapped or double-spaced."""
    head, form = record.layout.form, layout.form
    if head is form is Form.ATTRIBUTE:  # unless a string was wrapped before words such as "code = 1"
        return line[layout.start].islower() and _is_in_a_string(record)
    if head is Form.BLANK and form is Form.BLANK:
        return True
    if head in (Form.BLANK, Form.SEPARATOR) or form in (Form.SEPARATOR, Form.EVENT, Form.HELD_ROW):
        return False
    if form is Form.BLANK:
        # Some mail programs put a blank line after every line.
        double_spaced = head in (Form.EVENT, Form.REASON) and record.spaced == len(record.rest)
        record.spaced += 1
        return double_spaced
    if head is Form.REASON and record.spaced and not record.rest:
        return record.head.rstrip().endswith(_OPEN_ENDED) or line[layout.start].islower()
    if form is Form.LOOSE:
        return head is not Form.ATTRIBUTE or _is_unfinished(record, line[layout.start :])
    if head is Form.EVENT:
        return not line[layout.job]
    last = (record.rest[-1].text if record.rest else record.head).rstrip()
    if form is Form.ATTRIBUTE:  # the end of a wrapped line, such as "errno = 104", or what a parser quotes
        text = line[layout.start :]
        return last.endswith("in expression:") or (text[:1].islower() and not ads.identifies(text))
    return last.endswith(('"', "=", *_OPEN_ENDED)) and not line[layout.job]


def _is_unfinished(record: Record, following: str) -> bool:
    """Whether an attribute's value goes on in the next line."""
    text = "".join(piece.text for piece in record.pieces).rstrip()
    if text.startswith("<"):
        return not text.endswith(("</a>", "</c>", "?>"))
    if _is_in_a_string(record) or text.endswith(("=", ":", "\\")):
        return True
    return '= "' not in text and "Reason =" in text and not following.startswith(("$", "[", "-"))


def _is_in_a_string(record: Record) -> bool:
    return sum(piece.text.count('"') - piece.text.count('\\"') for piece in record.pieces) % 2 == 1
