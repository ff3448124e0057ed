"""Fit text to a terminal's width without cutting a word."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

# Where a path, address or list that is longer than a whole line may break, the least harmful first.
_BREAKS = (r"(?<= )(?! )", r"(?<=[/,;&?])", r"(?<=[-_.:=@+])", r"(?<=.)")
_NARROWEST = 20


def wrap(text: str, width: int) -> list[str]:
    rows = [""]
    for piece in _pieces(text, width, _BREAKS):
        if cell_len(rows[-1] + piece.rstrip(" ")) > width:
            rows.append("")
        rows[-1] += piece
    return [row.rstrip(" ") for row in rows if row.strip(" ")]


def hanging(lead: str, text: str, width: int) -> list[str]:
    """The text after `lead`, with its further rows under the first."""
    first, *rest = wrap(text, max(width - cell_len(lead), _NARROWEST)) or [""]
    return [f"{lead}{first}".rstrip(" "), *(" " * cell_len(lead) + row for row in rest)]


def _pieces(text: str, width: int, breaks: Sequence[str]) -> Iterator[str]:
    for piece in re.split(breaks[0], text):
        if breaks[1:] and cell_len(piece.rstrip(" ")) > width:
            yield from _pieces(piece, width, breaks[1:])
        else:
            yield piece
