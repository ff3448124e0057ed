"""Find the sign of an event, a reason or an attribute, once for all texts that differ only in digits."""

from functools import lru_cache
from typing import Optional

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

    def of(self, text: str, event: Optional[int] = None) -> Optional[Sign]:
        """The most telling sign of a failure in the text."""
        if event in (events.SUBMITTED, events.EXECUTING):
            return None
        if "\\" in text:
            text = tidy(text)
        for phrase in self._candidates(text.encode().translate(ZERO_DIGITS), event in events.WITH_REASON):
            sign = phrase.meaning
            if (not phrase.tells_digits_apart or phrase.regex.search(text)) and not sign.rules_out(text):
                return sign
        return None

    def may_be_in(self, shape: str) -> bool:
        """Whether a text that is no reason could show a failure, with any choice of digits."""
        return bool(self._for_shape(tidy(shape).encode(), False))

    def _for_shape(self, shape: bytes, is_reason: bool) -> list[Phrase[Sign]]:
        index = self._catalogue.reason_index if is_reason else self._catalogue.index
        return [each for each in index.for_shape(shape.decode()) if each.meaning.symptom not in _NO_FAILURE]
