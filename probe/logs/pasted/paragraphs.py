"""Decide whether a line continues a record, where lines may be wrapped or have blank ones between."""

from probe.logs import ads
from probe.logs.layout import Form, Layout
from probe.logs.pieces import Record

_OPEN_ENDED = (":", ",", "held.", "exception!")


def runs_on(record: Record, layout: Layout, line: str) -> bool:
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
