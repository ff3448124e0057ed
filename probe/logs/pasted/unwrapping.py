"""Put lines together again that a terminal or an editor cut, even in the middle of a word."""

from collections.abc import Collection, Sequence
from string import ascii_lowercase

from probe.logs.layout import cut, tidy
from probe.logs.wrapping import Piece

NARROWEST_TERMINAL = 40
_USUAL_TERMINALS = (80, 100, 120, 132)


def unwrap(pieces: Sequence[Piece], vocabulary: Collection[str]) -> tuple[str, list[int]]:
    """The pieces as one text, and where in it each starts."""
    cut_at = _terminal_width(pieces)
    text = ""
    starts = []
    previous = None
    for piece in pieces:
        words = tidy(cut(piece.text))
        if previous and text:
            marked = text.endswith("\\")
            text = text.removesuffix("\\")
            last, first = _edges(text, words)
            both_words = len(last) > 1 and len(first) > 1 and last in vocabulary and first in vocabulary
            one_word = bool(last and first) and last + first in vocabulary and not both_words
            broken = marked or (
                previous.width == cut_at and not previous.text.endswith(" ") and not both_words
            )
            if not one_word and (piece.indented or not broken):
                text += " "
        starts.append(len(text))
        text += words
        previous = piece
    return text, starts


def _terminal_width(pieces: Sequence[Piece]) -> int:
    """The column at which a terminal cut these lines, or 0 if they were wrapped between words."""
    widths = [piece.width for piece in pieces[:-1]]
    widest = max(widths, default=0)
    if widest < NARROWEST_TERMINAL or pieces[-1].width > widest:
        return 0
    cut = widths.count(widest)
    ragged = sum(widest - 15 < width < widest for width in widths)
    return widest if (cut > 1 and cut > 2 * ragged) or (widest in _USUAL_TERMINALS and not ragged) else 0


def _edges(before: str, after: str) -> tuple[str, str]:
    """The letters on either side of a line break."""
    end, start = before[-40:].lower(), after[:40].lower()
    return end[len(end.rstrip(ascii_lowercase)) :], start[: len(start) - len(start.lstrip(ascii_lowercase))]
