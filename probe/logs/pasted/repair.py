"""The repairs that one text needs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from probe.catalogue import Catalogue
from probe.logs.decoding import with_start
from probe.logs.layout import MAX_MESSAGE
from probe.logs.pasted.characters import as_typed, restored
from probe.logs.pasted.damage import Damage, damage_in
from probe.logs.pasted.unwrapping import unwrap
from probe.logs.pieces import Piece
from probe.logs.wrapping import joined


class Repair:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._meaning = lru_cache(maxsize=1024)(self._patterns_matching)
        self.damage = Damage()

    def blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        start, blocks = with_start(blocks)
        self.damage = damage_in(start)
        for block in blocks:
            yield restored(block, self.damage, self._meaning)

    def joined(self, pieces: Sequence[Piece]) -> tuple[str, list[int]]:
        """Without proof of damage, the lines are repaired only where that mends a known message."""
        vocabulary = self._catalogue.index.vocabulary
        plain = unwrap(pieces, vocabulary) if self.damage.wrapped else joined(pieces)
        if not plain[0].isascii() or "&" in plain[0]:
            pieces = [piece._replace(text=as_typed(piece.text)) for piece in pieces]
        elif self.damage.wrapped or len(pieces) == 1:
            return plain
        repaired = unwrap(pieces, vocabulary)
        if repaired[0] == plain[0] or self._meaning(repaired[0]) <= self._meaning(plain[0]):
            return plain
        return repaired

    def _patterns_matching(self, text: str) -> frozenset[str]:
        matches = self._catalogue.matches(" ".join(text[:MAX_MESSAGE].split()), is_reason=True)
        return frozenset(match.re.pattern for _, match in matches)
