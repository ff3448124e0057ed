"""Put wrapped lines together again."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from probe.logs.layout import MAX_MESSAGE, tidy

_LAST_WORD = re.compile(r"[a-z]{0,40}\Z")
_FIRST_WORD = re.compile(r"[a-z]{0,40}")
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
        if previous and text.endswith("\\"):
            text = text[:-1] + " " * piece.indented * (not _splits_word(text[:-1], words, vocabulary))
        elif previous and text:
            cut = previous.width == cut_at and not previous.text.endswith(" ") and not piece.indented
            if not _splits_word(text, words, vocabulary) and (
                not cut or _both_words(text, words, vocabulary)
            ):
                text += " "
        starts.append(len(text))
        text += words
        previous = piece
    return text, starts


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
    last = _LAST_WORD.search(before[-40:].lower())
    first = _FIRST_WORD.match(after[:40].lower())
    return (last[0] if last else ""), (first[0] if first else "")


def _splits_word(before: str, after: str, vocabulary: Collection[str]) -> bool:
    last, first = _edges(before, after)
    return bool(last and first) and last + first in vocabulary and not _both_words(before, after, vocabulary)


def _both_words(before: str, after: str, vocabulary: Collection[str]) -> bool:
    last, first = _edges(before, after)
    return len(last) > 1 and len(first) > 1 and last in vocabulary and first in vocabulary
