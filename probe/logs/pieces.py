"""A record, which is one line with those that continue it, and its pieces."""

from typing import NamedTuple

from msgspec import Struct

from probe.logs.layout import Layout


class Piece(NamedTuple):
    """One line of a longer message."""

    number: int
    text: str  # without quoting or header
    width: int  # of the whole line
    indented: bool = False


class Record(Struct, gc=False):
    layout: Layout
    head: str
    number: int
    rest: tuple[Piece, ...] = ()
    spaced: int = 0  # blank lines inside it
    before: bytes = b""  # the line before it, where a sign asks for that

    @property
    def pieces(self) -> list[Piece]:
        return [Piece(self.number, self.head[self.layout.start :], len(self.head)), *self.rest]

    def extend(self, layout: Layout, line: str, number: int) -> None:
        start = layout.margin
        self.rest += (Piece(number, line[start:], len(line), start > self.layout.margin),)
