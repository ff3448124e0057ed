"""Join the lines of a record, and find the messages in them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from probe.logs.layout import cut

_NEARBY_LINES = 4  # before and after a key phrase, that may hold its file name and error
_MAIL_MARGINS = (70, 80)  # columns
_NEW_ERROR = re.compile(r"ERROR|Error\b|[A-Z_]{2,20}:\d")
_COMMAND = re.compile(r"[$#%>] ?\S{0,60}condor_\w+(?: \S+){0,6}\s*$")
_NEW_SENTENCE = re.compile(r"[A-Z][a-z]* [a-z]|[A-Z]+: |\$ |\[\w+@")


class Piece(NamedTuple):
    """One line of a longer message."""

    number: int
    text: str  # without quoting or header
    width: int  # of the whole line
    indented: bool = False


def joined(pieces: Sequence[Piece]) -> tuple[str, list[int]]:
    """The pieces' words as one text, and where in it each piece starts."""
    lines = [" ".join(cut(piece.text).split()) for piece in pieces]
    starts = accumulate((len(line) + bool(line) for line in lines[:-1]), initial=0)
    return " ".join(filter(None, lines)), list(starts)


def statements(
    pieces: Sequence[Piece], text: str, starts: Sequence[int], key_phrases: Sequence["re.Pattern[str]"]
) -> Iterator[tuple[int, str]]:
    """Split unwrapped text around its key phrases, since nothing else marks where a message starts."""
    spans = sorted(
        (bisect_right(starts, match.start()) - 1, bisect_right(starts, match.end() - 1) - 1)
        for phrase in key_phrases
        for match in phrase.finditer(text)
    )
    groups: list[list[int]] = []
    for first, last in spans:
        if (
            groups
            and first - groups[-1][1] <= _NEARBY_LINES
            and _is_wrapped(pieces[groups[-1][1] : first + 1])
        ):
            groups[-1][1] = max(groups[-1][1], last)
        else:
            groups.append([first, last])
    ends = [*starts[1:], len(text)]
    taken = 0
    for position, (first, last) in enumerate(groups):
        limit = groups[position + 1][0] if position + 1 < len(groups) else len(pieces)
        limit = min(limit, last + 1 + _NEARBY_LINES)
        earliest = max(taken, first - _NEARBY_LINES)
        while first > earliest and _continues(pieces[first - 1], pieces[first]):
            first -= 1
        while last + 1 < limit and _continues(pieces[last], pieces[last + 1]):
            last += 1
        taken = last + 1
        yield pieces[first].number, cut(text[starts[first] : ends[last]].strip())


def _is_wrapped(lines: Sequence[Piece]) -> bool:
    """Whether each line broke off at a mail's margin, so that all are of one message."""
    return all(
        line.width <= _MAIL_MARGINS[1]
        and line.width + len(following.text.partition(" ")[0]) >= _MAIL_MARGINS[0]
        and _continues(line, following)
        and not _NEW_ERROR.match(following.text)
        for line, following in zip(lines, lines[1:])
    )


def _continues(line: Piece, following: Piece) -> bool:
    """Whether the second line looks like the wrapped rest of the first."""
    ended = (
        bool(_COMMAND.search(line.text[:200]))
        or line.text.rstrip().endswith((".", "!", "?"))
        or line.width + len(following.text.partition(" ")[0]) < 38
    )
    return not ended and (line.text.rstrip().endswith((":", ")")) or not _NEW_SENTENCE.match(following.text))
