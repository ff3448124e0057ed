"""Find which of several hundred regular expressions match a message, without trying them all."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Generic, TypeVar

Meaning = TypeVar("Meaning")

WORD = re.compile(r"[a-z]+")
_GAP = "\0"  # stands for any part of a pattern that is not plain text
_WORD_EDGE = "\1"
_ESCAPE_OR_CLASS = re.compile(r"\\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|\d+|.)|\[\^?\]?(?:\\.|[^\]\\])*\]")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_NOT_LITERAL = re.compile(r".(?:[?*+]|\{[\d,]*\})[?+]?|[.^$]")
_VERBOSE_FLAG = re.compile(r"\(\?[a-z]*x")
_ENDLESS = r"(?:[*+]|\{\d*,\})"
_NESTED_REPEAT = re.compile(rf"\((?:\?:|\?P<\w+>)?(?:.{_ENDLESS}\??(?:.[?*+])*|(.+)\|\1+)\)+{_ENDLESS}")


class Phrase(Generic[Meaning]):
    """One regular expression, with the plain text that every match of it must contain."""

    def __init__(self, pattern: str, meaning: Meaning, *, whole_words: bool = True) -> None:
        self.pattern = pattern
        self.meaning = meaning
        outline = _outline(pattern)
        # Digits are left out so that one answer serves all lines that differ only in their numbers.
        self.literals = [part for part in re.split(r"[\x00\x01\d]+", outline) if len(part) > 2]
        self.longest = max(self.literals, key=len, default="")  # checked first, as it rules out most texts
        edge = " " if whole_words else _GAP
        self.words = re.findall(r"(?<=[^a-z\0])[a-z]+(?=[^a-z\0])", edge + outline + edge)

    @cached_property
    def tells_digits_apart(self) -> bool:
        return bool(re.search(r"\d|\(\?P=", re.sub(r"(?<!\\)\{[\d,]*\}", "", self.pattern)))

    @cached_property
    def regex(self) -> "re.Pattern[str]":
        return compiled(self.pattern)


class PhraseIndex(Generic[Meaning]):
    """Phrases filed under their rarest word. Results keep the order the phrases were given in."""

    def __init__(self, phrases: Iterable[Phrase[Meaning]]) -> None:
        self.phrases = list(phrases)
        uses = Counter(word for phrase in self.phrases for word in phrase.words)
        self.vocabulary = frozenset(uses)
        self._without_words: list[int] = []
        self._by_word: dict[str, list[int]] = {}
        for position, phrase in enumerate(self.phrases):
            if phrase.words:
                rarest = min(phrase.words, key=lambda word: (len(word) < 5, uses[word], -len(word)))
                self._by_word.setdefault(rarest, []).append(position)
            else:
                self._without_words.append(position)

    def candidates(self, text: str) -> list[Phrase[Meaning]]:
        """The phrases that may match this text, or the same text with other digits."""
        lowered = text.lower()
        positions = list(self._without_words)
        for word in self._by_word.keys() & WORD.findall(lowered):
            positions += self._by_word[word]
        phrases = map(self.phrases.__getitem__, sorted(positions))
        return [
            each
            for each in phrases
            if each.longest in lowered and all(map(lowered.__contains__, each.literals))
        ]

    def for_shape(self, shape: str) -> list[Phrase[Meaning]]:
        """The candidates, without those that cannot match this text whatever its digits are."""
        return [
            each for each in self.candidates(shape) if each.tells_digits_apart or each.regex.search(shape)
        ]

    def search(self, text: str) -> Iterator[tuple[Meaning, "re.Match[str]"]]:
        for phrase in self.candidates(text):
            if match := phrase.regex.search(text):
                yield phrase.meaning, match


@cache
def compiled(pattern: str) -> "re.Pattern[str]":
    """The pattern, ignoring case. The catalogue has more patterns than `re` caches, so this has its own."""
    return re.compile(pattern, re.IGNORECASE)


def repeats_a_repeat(pattern: str) -> bool:
    """Whether a pattern has a form such as `(\\w+ ?)+`, which can take exponential time."""
    return bool(_NESTED_REPEAT.search(_ESCAPE_OR_CLASS.sub("_", pattern)))


def _outline(pattern: str) -> str:
    """The pattern in lower case, with a gap wherever it allows more than one text."""
    if _VERBOSE_FLAG.search(pattern):
        return _GAP
    # Escaped punctuation is set aside as private-use characters while the operators are removed.
    outline = _ESCAPE_OR_CLASS.sub(_placeholder, pattern)
    removed = 1
    while removed:
        outline, removed = _INNERMOST_GROUP.subn(_GAP, outline)
    if "|" in outline:
        return _GAP
    outline = _NOT_LITERAL.sub(_GAP, outline)
    return re.sub("[\ue000-\ue07f]", lambda match: chr(ord(match[0]) - 0xE000), outline).lower()


def _placeholder(match: "re.Match[str]") -> str:
    token = match[0]
    if token == r"\b":
        return _WORD_EDGE
    is_punctuation = len(token) == 2 and token[0] == "\\" and token.isascii() and not token[1].isalnum()
    return chr(0xE000 + ord(token[1])) if is_punctuation else _GAP
