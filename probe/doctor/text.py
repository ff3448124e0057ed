"""The checklist for a person at a terminal."""

from probe.doctor.checklist import TOPICS, Checklist
from probe.formats.wording import printable
from probe.system.wrapping import hanging

_MARK_WIDTH = len("CRITICAL ")
_INDENT = _MARK_WIDTH + max(map(len, TOPICS)) + 1


def render(checklist: Checklist, width: int) -> str:
    """Only a command may exceed the width, so that it can be copied whole."""

    def block(lead: str, text: str) -> list[str]:
        return hanging(lead, printable(text), width)

    indent = " " * _INDENT
    lines = [*block("", f"HTCONDOR {checklist.status}: {checklist.summary}"), ""]
    for item in checklist.items:
        lines += block((item.status.ljust(_MARK_WIDTH) + item.topic).ljust(_INDENT), item.summary)
        lines += block(indent, f"Fix: {item.fix}") if item.fix else []
        lines += [f"{indent}$ {printable(command)}" for command in item.commands]
    if checklist.unchecked:
        lines += ["", *block("", f"Not checked: {', '.join(checklist.unchecked)}.")]
    return "".join(f"{line}\n" for line in lines)
