"""Follow a terminal session, to tell which of HTCondor's tools printed a line."""

import re
from collections.abc import Iterable, Sequence
from typing import Optional

from probe.catalogue.messages import TOOL_OF_ERROR
from probe.logs.wrapping import Piece
from probe.model import Evidence

_COMMAND = re.compile(
    r"(?:^|[$#%>] ?)(?:sudo (?:-u \S+ )?)?(?:\w+=\S+ )*(?:\S*/)?"
    r"(?P<tool>condor_[a-z_]{1,30}|htcondor)(?=\s|$)|^(?P<submit>Submitting job\(s\))"
)
_PROMPT = re.compile(r"(?:\(\S+\) )?(?:\[?[\w.-]+@[\w.-]+[^$#%]{0,100})?[$#%](?: |$)")
_PROSE = re.compile(r" (?:is|was|and|the|but|fails?|gives|says|shows|returns|with|to|from)\b|[,?]|\. |\.$")
_PRINTS_DATA = re.compile(
    r" -(?:af|autoformat|format|json|xml|l(?:ong)?\b|dump)|condor_(?:config_val|tail|fetchlog)"
)
_LISTS_REASONS = re.compile(
    r" -(?:af|autoformat)\S* (?:\w+ )*(?i:(?:Last)?HoldReason)\s*(?:$|\|(?!.*\bwc\b))"
)
_ROW = re.compile(r"[^A-Za-z]|.*\S {3}")
_OUTPUT_LINES = 8


class Terminal:
    def __init__(self) -> None:
        self._tool = ""
        self._command = 0  # the number of the line that ran the tool
        self._seen = 0  # the last line looked at
        self._in_message = False  # every line since the command has been a message, not a table or data

    def see(self, pieces: Iterable[Piece], until: int) -> None:
        for piece in pieces:
            if self._seen < piece.number <= until:
                self._see(piece.text[:300].rstrip(), piece.number)
                self._seen = piece.number

    def _see(self, text: str, line: int) -> None:
        command = _COMMAND.search(text) if "condor" in text or text.startswith("Submitting") else None
        if command and (command["submit"] or not _PROSE.search(text, command.end())):
            self._tool = "condor_submit" if command["submit"] else command["tool"].replace("_ce_", "_")
            self._command, self._in_message = line, not _PRINTS_DATA.search(text)
        elif self._tool and _PROMPT.match(text):
            self._tool = ""
        elif text.startswith(("ERROR", "Error:")) and not self.tool_at(line):
            self._tool = next((tool for tool, words in TOOL_OF_ERROR.items() if words.search(text)), "")
            self._command, self._in_message = line, False
        elif self._in_message:
            self._in_message = line == self._seen + 1 and not _ROW.match(text)

    def tool_at(self, line: int) -> str:
        return self._tool if 0 <= line - self._command <= _OUTPUT_LINES else ""

    def is_output(self, line: int) -> bool:
        """Whether the line is a tool's message, and neither its data nor the prose of whoever pasted it."""
        return self._in_message and line > self._command and bool(self.tool_at(line))


def is_from_tool(line: Evidence) -> bool:
    return line.kind.startswith(("condor_", "htcondor"))


def with_reason(pieces: Iterable[Piece], first: int) -> str:
    """A refusal that starts on line `first`, together with the lines under it, which give the reason."""
    words: list[str] = []
    for piece in (each for each in pieces if first <= each.number <= first + _OUTPUT_LINES):
        if words and _PROMPT.match(piece.text):
            break
        words += piece.text.split()
    return " ".join(words)


def listed_reason(pieces: Sequence[Piece]) -> Optional[Piece]:
    """The first row that a command such as `condor_q -af HoldReason` printed."""
    for command, row in zip(pieces, pieces[1:]):
        if _LISTS_REASONS.search(command.text[:300]) and _COMMAND.search(command.text[:300]):
            return None if _PROMPT.match(row.text) or row.text.rstrip().endswith("undefined") else row
    return None
