"""Tell where a path with spaces in it ends. HTCondor seldom quotes one, so in doubt the path is longer."""

import re

_LONGEST_REST = 300
# What always ends a path: the end of a clause, a quotation, an address, another path, an error's number.
_TERMINATOR = re.compile(r"""[:;|"<>\n]|'(?!\w)|\s(?:['/]|[A-Za-z]:\\|\w+://|\((?:errno|\d+ |\s))|\. |\Z""")
_HTCONDORS_WORD = re.compile(
    r"to|for|as|from|in|is|was|has|with|on|at|of|by|and|or|but|when|while|because|does|did|not|cannot|could|proves"
    r"|\w+ed|-.*|\.\.\.\)?|.*=.*"
)
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,7}\Z")


def rest_of_path(text: str, start: int) -> str:
    """What still belongs to a path whose first word ends at `start`."""
    following = text[start : start + _LONGEST_REST]
    terminator = _TERMINATOR.search(following)
    assert terminator
    words = list(re.finditer(r"\S+", following[: terminator.start()]))
    ends_clause = terminator[0] in (":", "") or terminator[0].endswith("(errno")
    end = max((word.end() for word in words if "/" in word[0] or "\\" in word[0]), default=0)
    if words and terminator[0] == ":" and _FILE_NAME.match(words[-1][0]):
        end = words[-1].end()
    for word in words:
        if word.end() <= end:
            continue
        if _HTCONDORS_WORD.fullmatch(word[0].lstrip(",")):
            break
        if _FILE_NAME.match(word[0]) or (ends_clause and word is words[-1] and word[0].strip(",.()")):
            end = word.end()
    return following[:end]
