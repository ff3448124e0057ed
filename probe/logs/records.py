"""Gather a text's lines into records: a log line with its wrapped rest, an event, an ad, a paragraph."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Optional

from probe.logs.layout import ZERO_DIGITS, Form, Layout, Layouts
from probe.logs.pasted.paragraphs import runs_on
from probe.logs.pieces import Record

_MANY_LINES = 60
_MAY_CONTINUE = (Form.LOOSE, Form.REASON, Form.ATTRIBUTE)


def records(blocks: Iterable[bytes], layouts: Layouts, first_line: int) -> Iterator[Record]:
    """Every record that may matter. Log lines of no interest are passed over without being decoded."""
    continues = _continues if layouts.verbatim else runs_on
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
                record = passed_over(lines[index - 1] if index else before, number - 1, layouts)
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


def passed_over(line: bytes, number: int, layouts: Layouts) -> Record:
    """A log line that was of no interest until the next line was seen."""
    shape = line.translate(ZERO_DIGITS).decode(errors="replace")
    return Record(layouts.of(shape), line.decode(errors="replace"), number)


def _has_room(record: Record, layout: Layout) -> bool:
    """A long paragraph is best cut where a key phrase starts, since that cuts none in two."""
    return len(record.rest) < (_MANY_LINES if layout.signs else 2 * _MANY_LINES)


def _continues(record: Record, layout: Layout, line: str) -> bool:
    """As HTCondor writes: an event runs to its dots, and a message to the next header."""
    head, form = record.layout.form, layout.form
    if head is Form.EVENT:
        return form not in (Form.SEPARATOR, Form.EVENT)
    if head is Form.LOG and form is Form.REASON:
        return record.head.rstrip().endswith(":")
    return form is Form.LOOSE and head not in (Form.BLANK, Form.SEPARATOR, Form.ATTRIBUTE)
