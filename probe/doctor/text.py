"""The checklist for a person at a terminal."""

from probe.doctor.checklist import TOPICS, Checklist
from probe.formats.wording import printable
from probe.system.wrapping import wrap

_MARK_WIDTH = len("CRITICAL ")
_INDENT = _MARK_WIDTH + max(map(len, TOPICS)) + 1


def render(checklist: Checklist, width: int) -> str:
    """Only a command may exceed the width, so that it can be copied whole."""

    def block(lead: str, text: str, indent: int = _INDENT) -> list[str]:
        rows = wrap(printable(text), max(width - indent, 20))
        return [("" if n else lead).ljust(indent) + row for n, row in enumerate(rows)]

    lines = [*block("", f"HTCONDOR {checklist.status}: {checklist.summary}", 0), ""]
    for item in checklist.items:
        lines += block(item.status.ljust(_MARK_WIDTH) + item.topic, item.summary)
        lines += block("", f"Fix: {item.fix}") if item.fix else []
        lines += [f"{' ' * _INDENT}$ {printable(command)}" for command in item.commands]
    if checklist.unchecked:
        lines += ["", *block("", f"Not checked: {', '.join(checklist.unchecked)}.", 0)]
    return "".join(f"{line}\n" for line in lines)
