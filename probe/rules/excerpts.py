"""Cut a message down to the part that says what went wrong."""

import re

from probe.catalogue import messages
from probe.logs.layout import MAX_MESSAGE, tidy
from probe.privacy import scrub

LONGEST = 220
_LONGEST_WORD = 90
_GAP = " ... "
# Pasted text brings along the command that printed it.
_PROMPT = re.compile(
    r"^.{0,200}?[$#%] (?:sudo )?(?:\S*/)?(?:ht)?condor\w*\s.{0,300}?(?=\b(?:ERROR|Error|Failed)\b)"
)
_NEXT_PROMPT = re.compile(r" (?:\[?\w[\w.-]*@[\w.-]+[: ][^\s$#]*\]? ?[$#]|\$)(?: .*)?$")
_UNCLOSED_QUOTE = re.compile(r"""(?<=\s)(?:'(?=[^']*$)|"(?=[^"]*$))(?=\S)""")
_REST_OF_CLAUSE = re.compile(r"(?:(?!\. |; ).){0,60}(?=\s|\.|;|$)")


def excerpt(message: str, *, focus: str = "", room: int = LONGEST, transfer: bool = False) -> str:
    """The message without prompts and boilerplate. If it is longer than `room`, the `focus` is kept."""
    text = scrub(tidy(message[:MAX_MESSAGE]))
    bare = _NEXT_PROMPT.sub("", _PROMPT.sub("", messages.IGNORED_ERROR.sub("", text)))
    for _ in range(3):
        bare = messages.BOILERPLATE.sub("", bare).strip()
    if transfer:
        details = (detail[0] for each in messages.TRANSFER_ERROR_DETAILS if (detail := each.search(bare)))
        bare = next((detail for detail in details if focus in detail), bare)
    for wrapper, shorter in messages.ABBREVIATIONS:
        bare = wrapper.sub(shorter, bare)
    if re.fullmatch(r'"[^"]*"', bare):
        bare = bare[1:-1]
    elif bare.count('"') % 2:
        bare = bare[1:] if bare.startswith('"') else bare.removesuffix('"')
    return cut(_UNCLOSED_QUOTE.sub("", bare).strip(":; ") or text, focus, room)


def cut(text: str, focus: str = "", room: int = LONGEST) -> str:
    """A long text keeps its start and its focus, or else its end, where a chain of errors has its cause."""
    text = " ".join(map(_shortened, text.split()))
    if len(text) <= room:
        return text
    start = f"{text[: room - 3].rpartition(' ')[0].rstrip('.')}..."
    if not focus and ": " not in text[room // 2 :]:  # not a chain of errors, so the start matters most
        return start
    found = text.rfind(focus) if focus else -1
    rest = _REST_OF_CLAUSE.match(text, found + len(focus)) if found >= 0 else None
    end = rest.end() if rest else found + len(focus) if found >= 0 else len(text)
    if end <= room * 2 // 3:  # there is room for the end too
        head, end = text[:end], len(text)
    elif end <= room - 3:
        return f"{text[:end]}..."
    elif 0 <= found <= room // 3:  # the start holds the focus already
        return start
    else:
        head = text[: room // 3].rpartition(" ")[0]
        if found >= 0:  # the focus matters more than the rest of its clause
            end = max(found + len(focus), min(end, found - 1 + room - len(head) - len(_GAP)))
    tail = text[end - (room - len(head) - len(_GAP)) : end]
    return f"{head}{_GAP}{tail.partition(' ')[2] or tail}".lstrip()


def _shortened(word: str) -> str:
    """A long path keeps its start and its file name."""
    return word if len(word) <= _LONGEST_WORD else f"{word[:20]}...{word[23 - _LONGEST_WORD :]}"
