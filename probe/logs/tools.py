"""Follow a terminal session, to tell which of HTCondor's tools printed a line."""

import re
from collections.abc import Iterable

from probe.logs.pieces import Piece
from probe.model import Evidence

_PROMPT = re.compile(
    r"(?:^|[$#%>] ?)(?:sudo (?:-u \S+ )?)?(?:\w+=\S+ )*(?:\S*/)?"
    r"(?P<tool>condor_[a-z_]{1,30}|htcondor)(?=\s|$)"
    r"|^(?P<submit>Submitting job\(s\))"
)
_ANY_PROMPT = re.compile(r"(?:\(\S+\) )?(?:\[?[\w.-]+@[\w.-]+[^$#%]{0,100})?[$#%](?: |$)")
_PROSE = re.compile(r" (?:is|was|and|the|but|fails?|gives|says|shows|returns|with|to|from)\b|[,?]|\. |\.$")
_OUTPUT_LINES = 8


class Terminal:
    def __init__(self) -> None:
        self._tool = ""
        self._command = 0  # its line
        self._unbroken = 0  # the last line that follows the command with no blank line between

    def see(self, pieces: Iterable[Piece], until: int) -> None:
        for piece in pieces:
            if not self._unbroken < piece.number <= until:
                continue
            text = piece.text[:300]
            prompt = _PROMPT.search(text) if "condor" in text or text.startswith("Submitting") else None
            if prompt and not _PROSE.search(text, prompt.end()):
                self._tool = "condor_submit" if prompt["submit"] else prompt["tool"].replace("_ce_", "_")
                self._command = self._unbroken = piece.number
            elif self._tool and _ANY_PROMPT.match(text):
                self._tool = ""
            elif piece.number == self._unbroken + 1:
                self._unbroken = piece.number

    def tool_at(self, line: int) -> str:
        return self._tool if 0 <= line - self._command <= _OUTPUT_LINES else ""

    def is_output(self, line: int) -> bool:
        """Whether the line follows a command so closely that it cannot be the writer's own prose."""
        return bool(self.tool_at(line)) and line <= self._unbroken


def is_a_tools(line: Evidence) -> bool:
    return line.kind.startswith(("condor_", "htcondor"))


def with_reason(pieces: Iterable[Piece], first: int) -> str:
    """A refusal that starts on line `first`, together with the lines under it, which give the reason."""
    lines: list[str] = []
    for piece in (each for each in pieces if first <= each.number <= first + _OUTPUT_LINES):
        if lines and _ANY_PROMPT.match(piece.text):
            break
        lines += piece.text.split()
    return " ".join(lines)
