"""Match events, hold reasons and attributes to signatures, once for all texts that differ only in digits."""

from functools import cache, lru_cache
from typing import Any, Optional

from probe.catalogue import Catalogue
from probe.catalogue.catalogue import ECHO, HARMLESS, ROUTINE, UNEXPLAINED, Sign
from probe.catalogue.phrases import Phrase
from probe.logs import events
from probe.logs.layout import ZERO_DIGITS, tidy

_NO_FAILURE = (ECHO, HARMLESS, ROUTINE, UNEXPLAINED)


class Signs:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._candidates = lru_cache(maxsize=4096)(self._for_shape)

    def of(self, text: str, event: Optional[int] = None, kind: str = "event") -> Optional[Sign]:
        """The highest-ranked signature of a failure that the text matches."""
        if event in (events.SUBMITTED, events.EXECUTING):
            return None
        if "\\" in text:
            text = tidy(text)
        shape = text.encode(errors="replace").translate(ZERO_DIGITS)
        for phrase, is_certain in self._candidates(shape, event in events.WITH_REASON, kind):
            if is_certain or (phrase.regex.search(text) and not phrase.meaning.rules_out(text)):
                return phrase.meaning
        return None

    def may_be_in(self, shape: str) -> bool:
        """Whether an event of this shape could match a signature, leaving out those only for hold reasons."""
        return bool(self._for_shape(tidy(shape).encode(), False, "event"))

    def _for_shape(self, shape: bytes, is_reason: bool, kind: str) -> list[tuple[Phrase[Sign], bool]]:
        """The phrases that may match, each with whether it does whatever the digits. Such a one is last."""
        text = shape.decode()
        found = []
        for phrase in (self._catalogue.reason_index if is_reason else self._catalogue.index).candidates(text):
            sign = phrase.meaning
            if sign.symptom in _NO_FAILURE or not sign.signature.applies_in(kind):
                continue
            matches = _matches(phrase, text)
            if matches is False:
                continue
            vetoes = [_matches(_phrase(each), text) for each in (sign.signature.unless, *sign.vetoes) if each]
            if not any(vetoes):
                is_certain = matches is True and None not in vetoes
                found.append((phrase, is_certain))
                if is_certain:
                    break
        return found


def _matches(phrase: Phrase[Any], shape: str) -> Optional[bool]:
    """Whether the phrase matches the texts of this shape, or None if their digits decide."""
    if phrase.tells_digits_apart:
        return None if all(map(shape.lower().__contains__, phrase.literals)) else False
    return bool(phrase.regex.search(shape))


@cache
def _phrase(pattern: str) -> Phrase[None]:
    return Phrase(pattern, None)
