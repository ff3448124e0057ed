"""Put wrapped lines together again, and find the messages in them."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from probe.logs.layout import MAX_MESSAGE, tidy

_NEARBY_LINES = 4  # before and after a key phrase, that may hold its file name and error
_NEW_SENTENCE = re.compile(r"[A-Z][a-z]* [a-z]|[A-Z]+: |\$ |\[\w+@")
_NARROWEST_TERMINAL = 40
_USUAL_TERMINALS = (80, 100, 120, 132)


class Piece(NamedTuple):
    """One line of a longer message."""

    number: int
    text: str  # without quoting or header
    width: int  # of the whole line
    indented: bool = False


def unwrap(pieces: Sequence[Piece], vocabulary: Collection[str]) -> tuple[str, list[int]]:
    """The pieces as one text, and where in it each starts."""
    cut_at = _terminal_width(pieces)
    text = ""
    starts = []
    previous = None
    for piece in pieces:
        words = tidy(piece.text[:MAX_MESSAGE])
        if previous and text:
            marked = text.endswith("\\")
            text = text.removesuffix("\\")
            last, first = _edges(text, words)
            both_words = len(last) > 1 and len(first) > 1 and last in vocabulary and first in vocabulary
            one_word = bool(last and first) and last + first in vocabulary and not both_words
            cut = marked or (previous.width == cut_at and not previous.text.endswith(" ") and not both_words)
            if not one_word and (piece.indented or not cut):
                text += " "
        starts.append(len(text))
        text += words
        previous = piece
    return text, starts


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
        if groups and first <= groups[-1][1]:
            groups[-1][1] = max(groups[-1][1], last)
        else:
            groups.append([first, last])
    ends = [*starts[1:], len(text)]
    taken = 0
    for position, (first, last) in enumerate(groups):
        limit = groups[position + 1][0] if position + 1 < len(groups) else len(pieces)
        limit = min(limit, last + 1 + _NEARBY_LINES)
        earliest = max(taken, first - _NEARBY_LINES)
        while first > earliest and _runs_on(pieces[first - 1], pieces[first]):
            first -= 1
        while last + 1 < limit and _runs_on(pieces[last], pieces[last + 1]):
            last += 1
        taken = last + 1
        yield pieces[first].number, text[starts[first] : ends[last]].strip()[:MAX_MESSAGE]


def _runs_on(line: Piece, following: Piece) -> bool:
    """Whether the second line looks like the wrapped rest of the first."""
    ended = (
        line.text.rstrip().endswith((".", "!", "?"))
        or line.width + len(following.text.partition(" ")[0]) < 38
    )
    return not ended and (line.text.rstrip().endswith((":", ")")) or not _NEW_SENTENCE.match(following.text))


def _terminal_width(pieces: Sequence[Piece]) -> int:
    """The column at which a terminal cut these lines, or 0 if they were wrapped between words."""
    widths = [piece.width for piece in pieces[:-1]]
    widest = max(widths, default=0)
    if widest < _NARROWEST_TERMINAL or pieces[-1].width > widest:
        return 0
    cut = widths.count(widest)
    ragged = sum(widest - 15 < width < widest for width in widths)
    return widest if (cut > 1 and cut > 2 * ragged) or (widest in _USUAL_TERMINALS and not ragged) else 0


def _edges(before: str, after: str) -> tuple[str, str]:
    """The letters on either side of a line break."""
    end, start = before[-40:].lower(), after[:40].lower()
    return end[len(end.rstrip(ascii_lowercase)) :], start[: len(start) - len(start.lstrip(ascii_lowercase))]
